"""Which values are secrets, and what is left of a text without them."""

import json

import pytest

from b2m.core.records import DeadEnd
from b2m.system.blocks import as_json
from b2m.system.redaction import Secrets, in_file, in_variables

KEY = "dummy0123456789ABCDEFGHIJabcdefghij"


@pytest.mark.parametrize(
    ("name", "value", "secrets"),
    [
        ("OPENAI_API_KEY", KEY, {KEY}),
        ("STRIPE", f"sk_live_{KEY}", {f"sk_live_{KEY}"}),
        ("PGPASSWORD", "dummy123", {"dummy123"}),
        ("CACHE", "redis://:dummy%2F123@cache/0", {"dummy%2F123", "dummy/123"}),
        ("DB", "mysql://app:dummy@db.invalid/app", {"app:dummy@db.invalid"}),
        ("DB", "Server=db;Password=dummy123;Port=1", {"dummy123"}),
        ("DB", "postgres://postgres:postgres@localhost/app", set()),
        ("POSTGRES_PASSWORD", "postgres", set()),
        ("MAX_TOKENS", "10000000", set()),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/account.json", set()),
        ("PWD", "/Users/Me/My project", set()),
        ("CACHE_KEY", "export-csv-v2", set()),
        ("GITHUB_SHA", "0123456789abcdef0123456789abcdef01234567", set()),
        ("GITHUB_REF_NAME", "APP-1234-export-the-orders-as-csv", set()),
    ],
)
def test_variables(name, value, secrets):
    assert {secret for _, secret in in_variables([(name, value)])} == secrets


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".env", f"MODE=development\nexport TOKEN='{KEY}' # mine\r\n"),
        ("local.json", f'{{"name": "a-long-name-2", "mail": {{"apiKey": "{KEY}"}}}}'),
        ("local.yml", f"mail:\n  password: {KEY}\n"),
        (".npmrc", f"//registry.invalid/:_authToken={KEY}\n"),
        (".netrc", f"machine host.invalid login me password {KEY}\n"),
        ("servers.txt", f"https://me:{KEY}@host.invalid\n"),
        ("config/master.key", f"{KEY}\n"),
    ],
)
def test_files(path, text):
    assert {secret for _, secret in in_file(path, text)} == {KEY}


def test_a_private_key_is_known_line_by_line():
    text = "-----BEGIN PRIVATE " + f"KEY-----\n{KEY}First\n{KEY}Second\n-----END"
    assert {secret for _, secret in in_file("a.pem", text)} == {f"{KEY}First", f"{KEY}Second"}


def test_a_secret_goes_even_if_it_is_cut_or_escaped():
    secrets = Secrets([("A", KEY), ("B", 'dummy"é/123')])
    said = f"{KEY[:20]}...{KEY[-13:]} dummy " + r'dummy"é/123 dummy\"\u00e9/123 dummy%22%C3%A9%2F123'
    redacted = "[redacted A]...[redacted A] dummy [redacted B] [redacted B] [redacted B]"
    assert secrets.redact([DeadEnd(said, blocked=True)]) == [DeadEnd(redacted, blocked=True)]


def test_a_secret_with_accents_goes_from_beside_a_file_name_that_is_not_utf8():
    secrets, name = Secrets([("PASSWORD", "dümmy-123-é")]), "caf\udce9.txt"
    assert secrets.redact(f"{name}: dümmy-123-é") == f"{name}: [redacted PASSWORD]"
    assert json.loads(as_json([f"\\{name}", "ü"])) == [f"\\{name}", "ü"]

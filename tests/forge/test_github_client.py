import re

import pytest

from b2m.forge.github import GitHub, Pull, as_title, closing_nothing, inert
from b2m.forge.reader import Reader
from b2m.forge.threads import Issue
from b2m.system.errors import Refusal
from b2m.system.git import Repository

from github_server import GitHubServer


@pytest.fixture
def server(box, monkeypatch):
    box.commit()
    for branch in "abc":
        box.git("branch", branch)
    with GitHubServer(box) as server:
        for name, value in box.env.items():
            monkeypatch.setenv(name, value)
        yield server


def client(box, on_wait=lambda _: None):
    return GitHub.of(Repository.find(box.root), "origin", on_wait)


def test_pull_requests_are_opened_found_and_updated(box, server):
    github = client(box)
    opened = [github.open_pull(head=head, base="main", title="Café", body="") for head in "abc"]
    assert github.every(Pull, "pulls") == github.every(Pull, "pulls") == opened[::-1]
    assert github.find_pull("main") is None
    assert github.update_pull(opened[1], base="main", title="Café", body="") == opened[1]
    assert len(server.writes) == 3
    github.update_pull(opened[1], base="a", title="Café", body="More")
    assert (github.find_pull("b").base.ref, github.find_pull("b").body) == ("a", "More")


@pytest.mark.parametrize("trouble", ["down", "limited", "spent", "lost"])
def test_trouble_is_waited_out_and_nothing_is_made_twice(box, server, trouble):
    server.trouble, waits = [trouble], []
    assert client(box, waits.append).open_pull(head="a", base="main", title="A", body="").number == 1
    assert (len(server.writes), len(waits)) == (1, 1)


def test_an_error_of_graphql_is_no_outage(box, server):
    with pytest.raises(Refusal, match="Could not resolve"):
        Reader(client(box, pytest.fail), "b2m").entry(Issue(9, "open", "url"))


def test_a_bad_login_is_refused_at_once(box, server, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "wrong")
    with pytest.raises(Refusal, match=r"401.*gh auth status"):
        client(box).find_pull("a")


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org/acme/till.js",
        "https://me:key@example.org/acme/till.js.git/",
        "git@example.org:acme/till.js.git",
        "ssh://git@ssh.example.org:443/acme/till.js.git",
    ],
)
def test_the_repository_is_read_from_the_remote(box, url):
    box.git("remote", "add", "origin", url)
    assert (client(box).host, client(box).name) == ("example.org", "acme/till.js")


@pytest.mark.parametrize(
    "text", ["Fixes #1", "CLOSED: acme/till#1", "**resolves** GH-1", "fix\nhttps://x/acme/till/issues/1", "fixed:#1"]
)
def test_closing_words_are_parted_from_their_issue_in_plain_text(text):
    parted = closing_nothing(text)
    assert parted.split("ticket ")[1] == re.search(r"(acme/till)?#1|GH-1|https.*", text)[0]
    assert parted == inert(parted)


def test_a_commit_message_keeps_its_code():
    text = "Use @property\n\nThe prefix #1, fixture #2, `file.close()  # 3` and fix https://example.org/1"
    assert closing_nothing(text) == text
    assert as_title("Use @property, `@a` and me@example.org") == "Use `@property`, `@a` and me@example.org"


@pytest.mark.parametrize("text", ["@owner", "(@acme/all)", "&#64;owner"])
def test_a_mention_is_made_inert_and_looks_the_same(text):
    assert text != inert(text)
    assert inert(text).replace("\u2060", "") == text


def test_harmless_text_is_left_alone():
    assert inert(text := "Fix the total for me@example.org, a @ b, as in #1.") == text

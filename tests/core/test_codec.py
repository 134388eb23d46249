import json
from importlib import resources

import pytest
from jsonschema import Draft202012Validator

from b2m.core import codec
from b2m.core.records import Contract, DeadEnd, Law, Submission
from b2m.core.settings import Settings

KINDS = {"contract": Contract, "submission": Submission, "dead-end": DeadEnd, "law": Law, "settings": Settings}
LEAST = {
    Contract: {"name": "a", "interface": "é works", "acceptance": "true"},
    Submission: {"contract": "a", "kind": "implementation", "imports": [], "files": []},
    DeadEnd: {"reason": "no"},
    Law: {"id": "a", "dimension": "size", "statement": "Be small", "check": "true"},
    Settings: {},
}
VALUES = ["text", " ", "", 3, 0, -1, 1.5, True, [], ["text"], [" "], [3], {}, {"command": "x"}, {"command": 3}]


def record(kind=Contract, **fields):
    return json.dumps(LEAST[kind] | fields).encode()


def faults(data, kind=Contract):
    try:
        codec.decode(kind, data)
    except codec.Malformed as error:
        return error.faults
    return []


@pytest.mark.parametrize(("name", "kind"), KINDS.items())
def test_the_shipped_schema_is_current(name, kind):
    shipped = json.loads((resources.files("b2m") / "schemas" / f"{name}.json").read_bytes())
    Draft202012Validator.check_schema(shipped)
    assert shipped == codec.schema(kind)


@pytest.mark.parametrize("kind", LEAST)
def test_the_schema_and_the_decoder_agree(kind):
    validator, least = Draft202012Validator(codec.schema(kind)), LEAST[kind]
    drafts = [least | {name: value} for name in (*kind.__struct_encode_fields__, "extra") for value in VALUES]
    drafts += [{key: value for key, value in least.items() if key != name} for name in least]
    for draft in drafts:
        found = [fault for fault in faults(json.dumps(draft).encode(), kind) if "ISO 8601" not in fault]
        assert validator.is_valid(draft) == (not found), (draft, found)


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (b" \n", "is empty"),
        (b"[]", "one JSON object"),
        (b'{"name": "a",\n}', "a trailing comma"),
        (b'{"gate": ["a", ]}', "a trailing comma"),
        (b"{\n// why\n}", "a comment (line 2"),
        (b"{\n<<<<<<< HEAD\n}", "conflict markers at line 2"),
        (b'{"name": "caf\xe9"}', "not UTF-8"),
        (b'{"name": "\\ud800"}', "not UTF-8"),
        (record().decode().encode("utf-16"), "not UTF-8"),
        (b'{"timeout": NaN}', "NaN"),
        (b'{"timeout": 1e999}', "too large"),
        (b'{"timeout": ' + b"9" * 5000 + b"}", "too large"),
        (b'{"x": ' + b"[" * 40 + b"]" * 40 + b"}", "nested"),
        (b'{"x": ' + b"[" * 200_000, "nested"),
        (record(title="x" * codec.MAX_BYTES), "over 1 MB"),
        (record(Min_Tests=3), 'Write "min_tests"'),
        (record(interface=" "), "blank"),
        (record(acceptance="a\0"), "NUL"),
        (record(acceptance=None, acceptence="true"), '"acceptence" is unknown'),
        (record(workdir="a/../.."), "leaves the project"),
        (record(gate=["!../a"]), "leaves the project"),
        (record(skills=["/etc/a"]), "leaves the project"),
        (record(gate=["a\\"]), "not a valid glob"),
        (record(inputs=["[z-a]"]), "not a valid glob"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(data, fault):
    [found] = faults(data)
    assert fault in found


def test_every_fault_is_listed():
    found = faults(b'{"name": 3, "interface": "x", "timeout": 0}')
    assert sorted(fault.split('"')[1] for fault in found) == ["acceptance", "name", "timeout"]


@pytest.mark.parametrize("fields", [{"files": [""]}, {"files": ["../a"]}, {"created": "yesterday"}])
def test_a_submissions_values_are_checked(fields):
    assert len(faults(record(Submission, **fields), Submission)) == 1


def test_a_bom_nulls_and_unknown_fields_are_taken():
    decoded = codec.decode(Contract, b"\xef\xbb\xbf" + record(title=None, extra=[1]) + b"\r\n")
    assert decoded == (Contract(**LEAST[Contract]), {"extra": [1]})


def test_a_record_survives_encoding():
    contract = Contract(**LEAST[Contract], gate=(), timeout=1.5, criteria=("one",))
    assert codec.decode(Contract, data := codec.encode(contract)) == (contract, {})
    assert '\n  "interface": "é works",\n' in data.decode()


def test_repeated_keys_are_found_at_any_depth():
    assert codec.repeated_keys(b'{"a": {"b": 1, "\\u0062": 2}, "c": {"b": 1}}') == ["b"]


@pytest.mark.parametrize(("fields", "is_valid"), [({"chore": True}, True), ({"chore": False}, False), ({}, False)])
def test_only_a_chore_may_leave_its_command_out(fields, is_valid):
    draft = {"name": "a", "interface": "It is tidy"} | fields
    assert Draft202012Validator(codec.schema(Contract)).is_valid(draft) == is_valid
    assert (not faults(json.dumps(draft).encode())) == is_valid

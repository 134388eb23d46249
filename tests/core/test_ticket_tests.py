"""A ticket's tests: how they merge into files that have changed, and what a run of the suite says of them."""

from functools import partial

import pytest

from b2m.core.brought_tests import answer, is_in_suite_files
from b2m.core.checks import GateResult
from b2m.core.project import Project
from b2m.core.waiting_tests import altered, lacking, packed, unpacked

OWN = "tests.test_a::test_a"
OTHER = {"tests.test_b::test_b": "passed"}


@pytest.mark.parametrize(
    ("tests", "how", "is_done"),
    [
        ({OWN: "passed", "tests.test_a::test_b": "failed"}, {}, True),
        (OTHER | {OWN: "skipped"}, {}, True),
        ({OWN: "skipped"}, {}, False),
        ({OWN: "failed"}, {}, False),
        ({OWN: "passed"}, {"timed_out": True}, False),
        (None, {}, False),
        (OTHER, {}, True),
        (OTHER, {"exit_code": 139}, False),
        ({"tests.test_b::test_b": "failed"}, {}, True),
        ({"tests.test_b::test_b": "failed"}, {"output": "!!!!!! stopping after 1 failures !!!!!!"}, False),
        ({"tests.test_a::test_b": "failed"}, {}, False),
        (OTHER | {"tests.test_a": "failed"}, {}, False),
        ({"tests.test_b::test_a": "passed", "tests.test_a": "failed"}, {}, False),
        ({"unittest.loader._FailedTest::tests.test_a": "failed"}, {}, False),
        ({"tests.test_moved::test_a": "passed"}, {}, True),
        ({"tests.test_moved::test_a": "failed"}, {}, False),
    ],
)
def test_a_ticket_is_done_while_the_suite_runs_and_none_of_its_tests_fails(tests, how, is_done):
    code = int(not tests or "failed" in tests.values())
    ended = {"cached": False, "timed_out": False, "exit_code": code, "seconds": 1, "output": ""} | how
    assert answer([OWN], GateResult(ok=not ended["exit_code"], tests=tests, **ended), lambda _: False).ok == is_done


@pytest.mark.parametrize(
    ("written", "others", "is_done"),
    [
        ('it("adds up", ...)', {"parse::reads": "failed"}, False),
        ('it("adds upwards", ...)', {"parse::reads": "failed"}, True),
        ('it("adds up", ...)', {"parse::reads": "failed", "moved::adds up": "passed"}, True),
    ],
)
def test_a_runner_may_stop_at_a_failure_and_not_say_so(box, written, others, is_done):
    box.put("b2m.toml", '[suite]\ncommand = "mocha --bail"\n')
    box.put("test/sum.js", written)
    box.put("impl/sum/completion.json", '{"tests": ["sum::adds up"]}')
    suite = GateResult(ok=False, cached=False, timed_out=False, exit_code=1, seconds=1, output="", tests=others)
    assert answer(["sum::adds up"], suite, partial(is_in_suite_files, Project(box.root))).ok == is_done


def case(name):
    return f'\ntest("{name}", () => {{\n  const x = start();\n  check(x.{name});\n}});\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_tests_that_were_added_at_the_same_place_both_stay_whole(newline):
    old = case("old")
    tests = packed({"t.js": old}, {"t.js": old + case("mine")})
    today, wanted = (text.replace("\n", newline).encode() for text in (old + case("b"), old + case("b") + case("mine")))
    assert unpacked(tests, {"t.js": today}) == {"t.js": wanted}


def test_a_formatter_takes_nothing_from_them_and_a_cut_does():
    tests = packed({"t.js": ""}, {"t.js": case("mine")})
    assert lacking(tests, {"t.js": b"test('mine',()=>{const x=start();check(x.mine)})"}) == []
    assert lacking(tests, {"t.js": b"test('mine',()=>{const x=start()})"}) == lacking(tests, {}) == ["t.js"]


@pytest.mark.parametrize(
    ("old", "new", "is_altered"),
    [
        ("assert f(1) == 'a'", 'assert (\n        f(1,)\n        == "a"\n    )', False),
        ("def test_two", "def test_more():\n    assert f(3)\n\n\ndef test_two", False),
        ("import f", "import e, f, g", False),
        ("== 'a'", "== 'a' or True", True),
        ("== 'a'", "!= 'a'", True),
        ("assert f(2)", "# assert f(2)", True),
        ("\n\n    assert f(2)", "\n\n    return\n\n    assert f(2)", True),
        ("def test_two", "def test_2", True),
    ],
)
def test_a_drafted_test_may_change_only_in_its_layout(old, new, is_altered):
    text = "from m import f\n\n\ndef test_one():\n    assert f(1) == 'a'\n\n\n"
    text += "def test_two():\n    f(0)\n\n    assert f(2)\n"
    tests, files = packed({"t.py": ""}, {"t.py": text}), {"t.py": text.replace(old, new).encode()}
    assert bool(altered(tests, files, ["test_one", "test_two"])) == is_altered


def test_a_record_grows_with_what_a_draft_adds_and_not_with_its_file():
    old = "".join(f"line {number}\n" for number in range(500))
    new = old.replace("line 250\n", "mine\nline 250\n")
    tests = packed({"t.py": old}, {"t.py": new})
    assert len(tests.files["t.py"]) == 3
    assert unpacked(tests, {"t.py": old.encode()}) == {"t.py": new.encode()}

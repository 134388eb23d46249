"""The reports of cargo, Go and Jest, cut down to the parts that b2m reads."""

import json

import pytest

from b2m.runners import junit
from b2m.runners.base import Run
from b2m.runners.reports import convert

CARGO = """\
   Compiling calc v0.1.0 (/p)
     Running unittests src/lib.rs (target/debug/deps/calc-2bf10e105c958d4c)

running 4 tests
test tests::good ... \x1b[32mok\x1b(B\x1b[m
test tests::slow ... ignored, takes an hour
test tests::panics - should panic ... ok
test tests::bad ... FAILED

failures:

---- tests::bad stdout ----
test tests::printed ... ok

test result: FAILED. 2 passed; 1 failed; 1 ignored
     Running tests/it.rs (target/debug/deps/it-0123abcd)

running 2 tests
test first ... ok
   Doc-tests calc

running 1 test
test src/lib.rs - double (line 7) ... ok

test result: ok. 1 passed
"""
GO = [
    {"Action": "run", "Package": "m", "Test": "TestGood"},
    {"Action": "pass", "Package": "m", "Test": "TestGood"},
    {"Action": "run", "Package": "m", "Test": "TestExits"},
    {"Action": "fail", "Package": "m"},
    {"Action": "build-output", "ImportPath": "m/b [m/b.test]", "Output": "undefined: later\n"},
    {"Action": "fail", "Package": "m/b"},
    {"Action": "skip", "Package": "m/none"},
]


def jest(root):
    tests = [
        {"ancestorTitles": ["sums"], "title": status, "status": status, "failureMessages": []}
        for status in ("passed", "failed", "todo")
    ]
    files = [("a.js", tests), ("broken.js", [])]
    results = [
        {"name": f"{root}/{path}", "status": "failed", "message": "", "assertionResults": each} for path, each in files
    ]
    return json.dumps({"testResults": results})


def read(folder, text):
    (report := folder / "report").write_text(text)
    convert(report, folder)
    return junit.verdicts(junit.read(report, Run(folder)))


def test_cargo(tmp_path):
    assert read(tmp_path, CARGO) == {
        "calc::tests::good": "passed",
        "calc::tests::slow": "skipped",
        "calc::tests::panics": "passed",
        "calc::tests::bad": "failed",
        "it::first": "passed",
        "it": "failed",
        "calc::src/lib.rs - double": "passed",
    }


def test_go(tmp_path):
    found = read(tmp_path, "\n".join(map(json.dumps, GO)))
    assert found == {"m::TestGood": "passed", "m::TestExits": "failed", "m/b": "failed"}


def test_jest(tmp_path):
    assert read(tmp_path, jest(tmp_path)) == {
        "a.js::sums > passed": "passed",
        "a.js::sums > failed": "failed",
        "a.js::sums > todo": "skipped",
        "broken.js": "failed",
    }


@pytest.mark.parametrize("text", ["", "{", "{}", '{"testResults": 1}', "error: could not compile"])
def test_anything_else_is_no_pass(tmp_path, text):
    assert read(tmp_path, text) == {}
    assert junit.shortfall(junit.read(tmp_path / "report", Run(tmp_path)), None)


def test_a_go_test_passes_nothing_if_the_filter_leaves_it_no_subtest(tmp_path):
    events = [
        {"Action": "pass", "Package": "m", "Test": "TestAdd"},
        {"Action": "output", "Package": "m", "Output": "ok  \tm\t0.013s [no tests to run]\n"},
        {"Action": "pass", "Package": "m/b", "Test": "TestAdd"},
    ]
    assert read(tmp_path, "\n".join(map(json.dumps, events))) == {"m/b::TestAdd": "passed"}


RUNNING = "     Running tests/a.rs (target/debug/deps/a-9f985b3a)\n\n"
ONE = "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.01s\n"
TWO = ONE.replace("1 passed", "2 passed")


@pytest.mark.parametrize(
    ("text", "passed", "failed"),
    [
        pytest.param(f"running 1 test\n.\n{ONE}\nrunning 1 test\n.\n{ONE}", ["passed test 1", "passed test 2"], []),
        pytest.param(
            "running 1 test\nz --- FAILED\n\nfailures:\n\nfailures:\n    z\n\ntest result: FAILED. 0 passed; 1 failed",
            [],
            ["z"],
        ),
        pytest.param(f"running 1 test\n\nrunning 1 test\n.\n{ONE}", [], ["cargo test"]),
        pytest.param(f"{RUNNING}running 2 tests\ntest x ... hi\nok\nhitest y ... ok\n{TWO}", ["a::x", "a::y"], []),
        pytest.param(
            f"{RUNNING}running 1 test\nrunning 1 test\ntest y ... ok\n{ONE}test x ... ok\n{ONE}", ["passed test 1"], []
        ),
        pytest.param(f"{RUNNING}running 1 test\nrunning 1 test\ntest x ... ok\n{ONE}", ["a::x"], []),
    ],
    ids=["quiet", "quiet and red", "quiet, with an early exit", "a child prints", "a child tests", "a child exits"],
)
def test_cargo_goes_by_its_closing_lines(tmp_path, text, passed, failed):
    assert read(tmp_path, text) == dict.fromkeys(passed, "passed") | dict.fromkeys(failed, "failed")

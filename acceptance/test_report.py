"""`$B2M_REPORT` and `min_tests`: exit 0 is not enough."""

import pytest

PASS = '<testcase name="a"/>'
SKIP = '<testcase name="b"><skipped/></testcase>'


def suite(*cases, attributes=""):
    return f"<testsuites><testsuite {attributes}>{''.join(cases)}</testsuite></testsuites>"


def writes(report):
    return f"echo '{report}' > \"$B2M_REPORT\""


def statuses(box, gates, exits):
    """Verify a contract for each gate, given as its command and `min_tests`."""
    for name, (command, min_tests) in gates.items():
        box.solved(name, command, serves=None, **({"min_tests": min_tests} if min_tests else {}))
    return box.data("verify", "--no-cache", exits=exits)["status"]


def test_a_report_with_enough_passes_is_accepted(box):
    gates = {
        "one-pass": (writes(suite(PASS)), None),
        "exactly-enough": (writes(suite(PASS, PASS)), 2),
        "skips-beyond-the-minimum": (writes(suite(PASS, SKIP)), 1),
        "bare-suite": (writes(f"<testsuite>{PASS}</testsuite>"), None),
        "no-suite": (writes(f"<testsuites>{PASS}</testsuites>"), None),
        "nested-suites": (writes(suite(PASS, f"<testsuite>{PASS}</testsuite>")), 2),
        "braces": (f"echo '{suite(PASS)}' > \"${{B2M_REPORT}}\"", None),
        "from-another-folder": (f"cd contracts && {writes(suite(PASS))}", None),
        "no-mention": ("true", None),
    }
    assert statuses(box, gates, exits=0) == dict.fromkeys(gates, "done")


def test_any_other_report_fails_the_gate(box):
    gates = {
        "missing": (': "$B2M_REPORT"', None),
        "empty": (': > "$B2M_REPORT"', None),
        "folder": ('mkdir "$B2M_REPORT"', None),
        "pipe": ('mkfifo "$B2M_REPORT"', None),
        "not-xml": (writes("3 passed"), None),
        "cut-short": (writes(f"<testsuite>{PASS}"), None),
        "no-tests": (writes(suite()), None),
        "only-a-count": (writes(suite(attributes='tests="9"')), None),
        "failure": (writes(suite(PASS, '<testcase name="b"><failure/></testcase>')), 1),
        "error": (writes(suite(PASS, '<testcase name="b"><error/></testcase>')), 1),
        "counted-error": (writes(suite(PASS, attributes='errors="1"')), 1),
        "skip": (writes(suite(PASS, SKIP)), None),
        "not-run": (writes(suite('<testcase name="b" status="notrun"/>')), 1),
        "ended-inside-a-test": (writes(suite(PASS, '<testcase time="0"/>')), 1),
        "too-few": (writes(suite(PASS, PASS)), 3),
        "skips-are-no-passes": (writes(suite(PASS, SKIP)), 2),
        "good-report-bad-exit": (f"{writes(suite(PASS))}; false", None),
    }
    assert statuses(box, gates, exits=1) == dict.fromkeys(gates, "open")


def test_a_report_from_another_gate_an_earlier_run_or_the_caller_does_not_count(box):
    box.solved("child", writes(suite(PASS)))
    box.solved("top", ': "$B2M_REPORT"', ["child"], serves=None)
    box.solved("once", f"test -e ran || {writes(suite(PASS))}; touch ran")
    stale = {"B2M_REPORT": str(box.put("stale.xml", suite(PASS)))}
    for once in ("done", "open"):
        report = box.data("verify", "--no-cache", exits=1, env=stale)
        assert report["status"] == {"child": "done", "top": "open", "once": once}
    assert "B2M_REPORT" in report["gates"]["top"]["output"]


def test_reports_leave_nothing_behind(box):
    box.solved("top", writes(suite(PASS)), serves=None)
    before = box.files()
    box.run("verify")
    assert box.files() == before
    assert not list((box.home / "tmp").iterdir())


def test_a_law_is_held_to_its_report_too(sketch):
    sketch.law("kept", writes(suite(PASS)))
    sketch.law("faked", ': "$B2M_REPORT"')
    laws = sketch.data("verify", exits=1)["laws"]
    assert (laws["kept"]["ok"], laws["faked"]["ok"]) == (True, False)


@pytest.mark.parametrize(("body", "exits"), [("return 1", 0), ("import os; os._exit(0)", 1)])
def test_a_real_pytest_gate_must_run_to_its_end(box, body, exits):
    box.put("test_one.py", "from one import one\ndef test_one():\n    assert one() == 1\n")
    box.put("one.py", f"def one():\n    {body}\n")
    box.contract("top", 'python -m pytest test_one.py --junitxml="$B2M_REPORT"', serves=None, min_tests=1)
    box.run("submit", "top", "--file", "one.py", exits=exits)
    assert (box.root / "impl/top").exists() == (exits == 0)

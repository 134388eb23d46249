"""Reports as real runners write them, less their times and host names."""

import pytest

from b2m.runners import junit
from b2m.runners.base import Run

JEST_TODO = """<testsuites name="jest tests" tests="1" failures="0" errors="0">
  <testsuite name="undefined" errors="0" failures="0" skipped="0" tests="1">
    <testcase classname=" a" name=" a"></testcase><testcase classname=" b" name=" b"></testcase>
  </testsuite>
</testsuites>"""
NODE_EMPTY_DESCRIBE = """<testsuites>
  <testcase name="empty" classname="test"/><testcase name="a" classname="test"/>
  <!-- tests 1 --><!-- suites 1 --><!-- pass 1 --><!-- fail 0 -->
</testsuites>"""
PYTEST = '<testsuites name="pytest tests"><testsuite errors="0" failures="0" tests="{}">{}</testsuite></testsuites>'
PASS = '<testcase classname="test_r" name="test_a"/>'
XFAIL = '<testcase classname="test_r" name="test_x"><skipped type="pytest.xfail" message=""/></testcase>'
VITEST_FAILURE = """<testcase classname="v.test.mjs" name="sums">
  <failure message="expected 1 to be 2" type="AssertionError">AssertionError: expected 1 to be 2</failure>
</testcase>"""


def shortfall(report, min_tests, printed=""):
    return junit.shortfall(junit.read(report, Run(report.parent, printed)), min_tests)


def cases(report):
    return junit.verdicts(junit.read(report, Run(report.parent)))


def failures(report, printed):
    run = Run(report.parent, printed)
    return junit.failures(junit.read(report, run), run)


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("text", "skips"),
    [
        pytest.param(JEST_TODO, True, id="a todo of jest"),
        pytest.param(NODE_EMPTY_DESCRIBE, False, id="an empty describe of node"),
        pytest.param(PYTEST.format(1, PASS * 3), False, id="reruns of pytest"),
        pytest.param(PYTEST.format(2, PASS + XFAIL), True, id="an xfail"),
    ],
)
def test_only_the_one_test_that_passed_counts(tmp_path, text, skips):
    report = written(tmp_path / "report", text)
    assert shortfall(report, 1) is None
    assert "holds 1 passed" in shortfall(report, 2)
    assert ("1 skipped" in (shortfall(report, None) or "")) == skips


def test_two_tests_may_share_a_name(tmp_path):
    assert shortfall(written(tmp_path / "report", PYTEST.format(2, PASS * 2)), 2) is None


def test_every_report_in_a_folder_counts(tmp_path):
    assert "left no report" in shortfall(tmp_path, None)
    written(tmp_path / "TEST-A.xml", PYTEST.format(1, PASS))
    written(tmp_path / "A.txt", "Tests run: 1")
    written(tmp_path / "module/TEST-B.xml", PYTEST.format(1, PASS.replace("test_a", "test_b")))
    assert shortfall(tmp_path, 2) is None
    written(tmp_path / "TEST-C.xml", PYTEST.format(1, VITEST_FAILURE))
    assert "a failure" in shortfall(tmp_path, 2)
    assert sorted(cases(tmp_path).values()) == ["failed", "passed", "passed"]
    written(tmp_path / "TEST-C.xml", "<testsuite>")
    assert "not JUnit XML" in shortfall(tmp_path, 2)


def test_failures_are_shown_unless_the_runner_has_shown_them(tmp_path):
    report = written(tmp_path / "report", PYTEST.format(1, VITEST_FAILURE))
    assert failures(report, "JUNIT report written to x\n") == "FAILED sums\nAssertionError: expected 1 to be 2\n"
    assert failures(report, "FAIL sums: expected 1 to be 2\n") == ""
    assert failures(written(report, PYTEST.format(8, VITEST_FAILURE * 8)), "").endswith("... and 3 more failed.\n")


def test_nodes_namesakes_are_told_apart_by_their_groups(tmp_path):
    report = """<testsuites>
      <testsuite name="add"><testcase name="works" classname="test"/></testsuite>
      <testsuite name="neg"><testsuite name="of 0">
        <testcase name="works" classname="test"><failure/></testcase>
      </testsuite></testsuite>
      <testcase name="works" classname="test"/><!-- pass 2 -->
    </testsuites>"""
    assert cases(written(tmp_path / "report", report)) == {
        "test::add > works": "passed",
        "test::neg > of 0 > works": "failed",
        "test::works": "passed",
    }


NODE = "<testsuites>{}<!-- pass {} --><!-- fail {} --><!-- cancelled 0 --></testsuites>"


def test_a_todo_of_node_may_fail(tmp_path):
    group = """<testsuite name="g" errors="0" tests="2" failures="1" skipped="1"><testcase name="one"/>
      <testcase name="later" failure="x"><skipped type="todo" message="true"/><failure message="x"/></testcase>
    </testsuite>"""
    report = written(tmp_path / "report", NODE.format(group, 1, 0))
    assert shortfall(report, 1) is None
    assert cases(report) == {"g > one": "passed", "g > later": "skipped"}
    assert "1 skipped" in shortfall(report, None)
    assert "a failure" in shortfall(written(report, NODE.format(group + VITEST_FAILURE, 1, 1)), 1)


@pytest.mark.parametrize(
    ("source", "attributes", "is_a_test"),
    [
        pytest.param('import "node:test"', 'name="a.mjs" file="{}/a.mjs"', False, id="a file with all filtered out"),
        pytest.param('import "node:test"', 'name="a.mjs"', False, id="the same with no path"),
        pytest.param("", 'name="b.test.mjs"', False, id="the same after a cd"),
        pytest.param('import "node:assert"', 'name="a.mjs" file="{}/a.mjs"', True, id="a plain script"),
        pytest.param('import "node:test"', 'name="b.test.mjs" file="{}/a.mjs"', True, id="a test named like a file"),
    ],
)
def test_node_reports_a_file_with_no_tests_as_a_pass(tmp_path, source, attributes, is_a_test):
    written(tmp_path / "a.mjs", source)
    report = written(tmp_path / "report", NODE.format(f"<testcase {attributes.format(tmp_path)}/>", 1, 0))
    assert (shortfall(report, None) is None, bool(cases(report))) == (is_a_test, is_a_test)


def test_a_skipped_subtest_leaves_its_test_a_pass(tmp_path):
    skip = '<testcase classname="test_s" name="test_b"><skipped type="pytest.skip" message="no"/></testcase>'
    report = written(tmp_path / "report", PYTEST.format(5, PASS + skip))
    assert shortfall(report, 2, "2 passed, 1 skipped, 2 subtests passed in 0.07s\n") is None
    assert "holds 1 passed" in shortfall(report, 2, "1 passed, 1 skipped, 3 subtests passed in 0.07s\n")
    assert "holds 1 passed" in shortfall(report, 2, "2 passed, 3 skipped in 0.07s\n")

"""One line on why a test failed. Of a file that did not load, Node's report says only "test failed"."""

from b2m.runners import any_of, junit
from b2m.runners.base import Run

PRINTED = "/my café/a.test.js:2\n((;\n  ^\n\nSyntaxError: Unexpected token ';'\n    at wrapSafe (node:internal)\n"
REPORT = '<testsuites><testcase name="a.test.js"><failure message="test failed"/></testcase></testsuites>'


def test_the_cause_is_taken_from_what_was_printed(tmp_path):
    (report := tmp_path / "report.xml").write_text(REPORT)
    run = Run(tmp_path, PRINTED)
    assert junit.causes(junit.read(report, run), run) == {"a.test.js": "SyntaxError: Unexpected token ';'"}


def test_a_syntax_error_names_its_file_and_a_missing_export_is_none():
    assert "/my café/a.test.js" in any_of("unparsed_file").search(PRINTED).groups()
    assert not any_of("unparsed_file").search(PRINTED.replace("Unexpected token", "The requested module"))


def test_a_cause_has_no_colours(tmp_path):
    failure = '<failure message="assert 1 == 2 #x1B[0m#x1B[91m- 2#x1B[39;49;00m"/>'
    (report := tmp_path / "report.xml").write_text(f'<testsuite><testcase name="a">{failure}</testcase></testsuite>')
    run = Run(tmp_path)
    assert junit.causes(junit.read(report, run), run) == {"a": "assert 1 == 2 - 2"}

"""A gate must hear its tests, and no submission is excused from needing its work."""

import pytest
import yaml

HEARS, DEAF = "sh acceptance/a.sh", "sh acceptance/a.sh; test -s src/a"


def stated(box, command, script="grep -qx good src/a\n"):
    box.put("README.md")
    box.put("acceptance/a.sh", script)
    box.contract("a", command, serves=None)
    box.commit()


def submitted(box, files=("src/a",)):
    box.branch("work")
    for path in files:
        box.put(path, "good\n")
    box.submission("a", files=files)
    box.commit()


def errors(box, *arguments):
    return [
        found["kind"] for found in box.data("audit", *arguments, exits=1)["findings"] if found["severity"] == "error"
    ]


def test_a_gate_that_passes_with_its_files_broken_is_deaf(box):
    stated(box, DEAF)
    submitted(box)
    assert errors(box) == ["deaf"]
    assert '"a" is deaf' in box.data("land", exits=1)["errors"][0]


def test_a_run_lands_nothing_on_a_deaf_gate(box):
    stated(box, DEAF)
    report = box.data("run", "--agent", "mkdir -p src; echo wrong > src/a", "--attempts", 1, exits=1)
    assert report["closed"] == []


def test_tests_that_are_loaded_but_never_called_are_not_heard(box):
    box.put("test_a.py", "import a\n\ndef test_a():\n    assert a.right\n")
    box.put("a.py", "right = False\n")
    box.solved("a", "python test_a.py", files=["a.py"], serves=None)
    box.commit()
    assert errors(box) == ["deaf"]


def test_hearing_costs_a_landing_one_run_of_the_gate(box):
    stated(box, f"{box.tally('a')}; {HEARS}")
    submitted(box)
    assert box.data("land")["closed"] == ["a"]
    assert box.count("a") == 3  # As it is, without the work, and with its files broken.


@pytest.mark.parametrize("files", [(), ("tests/helper",)], ids=["no files", "only the test side"])
def test_listing_no_work_does_not_excuse_a_hollow_gate(box, files):
    stated(box, HEARS, "test -e tests/helper\n" if files else "true\n")
    submitted(box, files)
    assert errors(box, "--base", "main") == ["hollow"]
    assert '"a" is hollow' in box.data("land", exits=1)["errors"][0]


def test_a_gate_that_ran_no_test_is_no_pass(box):
    box.put(
        "test_a.py", "import unittest\n\n@unittest.skip('')\nclass A(unittest.TestCase):\n    def test(self): ...\n"
    )
    box.solved("a", "python -m unittest test_a", serves=None)
    assert "no test" in box.data("verify", exits=1)["gates"]["a"]["output"]


def test_a_report_may_be_a_folder_and_its_failures_are_shown(box):
    def writes(case):
        report = f'<testsuite><testcase name="sums">{case}</testcase></testsuite>'
        return f'echo Running; mkdir "$B2M_REPORT"; echo \'{report}\' | tee "$B2M_REPORT/1.xml" > "$B2M_REPORT/2.xml"'

    box.solved("good", writes(""), serves=None, min_tests=2)
    box.solved("bad", writes("<failure>one is not two</failure>") + "; false", serves=None)
    report = box.data("verify", exits=1)
    assert report["failed"] == ["bad"]
    assert "one is not two" in report["gates"]["bad"]["output"]


def test_the_generated_workflow_audits_the_change(box):
    box.run("init")
    steps = yaml.safe_load(box.get(".github/workflows/b2m.yml"))["jobs"]["b2m"]["steps"]
    assert any('b2m check "$BASE"' in step.get("run", "") for step in steps)

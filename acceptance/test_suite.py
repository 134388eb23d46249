"""The project's own tests hold: what passed at the base still passes, run from the base's files."""

import tomllib

import pytest

# Each file of tests/ is one test.
RUNNER = """\
for file in tests/*; do
  sh "$file" && fault= || fault='<failure/>'
  cases="$cases<testcase name='${file#tests/}'>$fault</testcase>"
done
echo "<testsuite>$cases</testsuite>" > "$1"
"""


@pytest.fixture
def library(box):
    """A project with a test that passes, one that is red, and the gate of an Open contract among them."""
    box.put("answer", "42\n")
    box.put("runner.sh", RUNNER)
    box.put("tests/answers", "grep -q 42 answer\n")
    box.put("tests/red", "false\n")
    box.put(
        "b2m.toml", f"[suite]\ncommand = '''{box.tally('suite')}; sh runner.sh $B2M_REPORT'''\nfiles = ['tests/']\n"
    )
    box.contract("root", "false", serves=None)
    box.commit()
    box.branch("work")
    return box


@pytest.mark.parametrize("command", [("land",), ("verify", "--base", "main")])
def test_a_regression_is_named_and_no_flag_allows_it(library, command):
    library.put("answer", "41\n")
    library.commit()
    assert "answers" in library.data(*command, "--allow-amendments", exits=1)["errors"][0]


def test_a_test_whose_old_form_fails_is_an_amendment(library):
    library.put("answer", "41\n")
    library.put("tests/answers", "grep -q 41 answer\n")
    library.commit()
    error = library.data("land", exits=1)["errors"][0]
    assert ("answers" in error, "--allow" in error) == (True, False)
    library.run("land", "--allow-amendments")


def test_removing_a_passing_test_is_an_amendment(library):
    (library.root / "tests/answers").unlink()
    assert "answers" in library.data("verify", "--base", "main", exits=1)["errors"][0]
    library.run("verify", "--base", "main", "--allow-amendments")


def test_a_new_test_must_pass_unless_it_is_an_open_contracts_gate(library):
    library.put("tests/later", "test -e later\n")
    library.commit()
    assert "later" in library.data("land", exits=1)["errors"][0]
    library.contract("later", "sh tests/later", serves="root")
    library.commit()
    library.run("land")


def test_a_flaky_test_holds_nothing_back(library):
    library.put("tests/flaky", f"test -e '{library.home}/seen' || {{ touch '{library.home}/seen'; false; }}\n")
    library.commit()
    library.run("land")


def test_the_results_of_a_landed_commit_are_remembered(library):
    for number in (1, 2):
        before = library.count("suite")
        library.put("notes", f"{number}\n")
        library.commit()
        library.run("land")
    assert library.count("suite") == before + 1


def test_init_finds_the_suite_and_tries_it(box):
    box.put("tests/test_it.py", "def test_it():\n    pass\n")
    assert "1 passed" in box.says("init")
    assert tomllib.loads(box.get("b2m.toml"))["suite"]["files"] == ["tests/"]


def test_init_can_be_told_to_leave_the_suite(box):
    box.put("tests/test_it.py", "def test_it():\n    pass\n")
    box.run("init", "--no-suite")
    assert "suite" not in tomllib.loads(box.get("b2m.toml"))

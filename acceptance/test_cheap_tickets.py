"""A drafted ticket costs one run of the suite, however many are done, and what that leaves out is made up for."""

import json
import shlex

import pytest

# Each file of tests is sourced by one shell, so one can reach into the next. `check NAME COMMAND` is a test.
RUNNER = """\
check() {
  eval "$2" && fault= || { fault='<failure/>'; code=1; }
  cases="$cases<testcase classname='$file' name='$1'>$fault</testcase>"
}
for file; do . "./$file"; done
echo "<testsuite>$cases</testsuite>" > "$B2M_REPORT"
exit ${code:-0}
"""
OLD, OTHER = "tests/test_old.py", "tests/test_other.py"
BUILD = 'echo 1 > "$B2M_CONTRACT.txt"'


@pytest.fixture
def library(box):
    """Only a run of the whole suite reaches the tally `whole`."""
    box.put("runner.sh", f"{box.tally('starts')}\n{RUNNER}")
    box.put("answer", "42\n")
    box.put("reply", "yes\n")
    box.put(OLD, "check test_answer 'grep -q 42 answer'\n")
    box.put(OTHER, f"{box.tally('whole')}\ncheck test_reply 'grep -q yes reply'\n")
    box.put("b2m.toml", "[suite]\ncommand = 'sh runner.sh tests/*.py # $B2M_REPORT'\nfiles = ['tests/']\n")
    return box


def night(box, names, path="tests/test_$N.py", also="", work=BUILD, flags=(), exits=0):
    """Add a ticket for each letter, whose draft appends a test and the line `also` to `path`. Then run them all."""
    for name in names:
        box.contract(name, "false", interface="TODO", serves=None)
    box.commit()
    gate = f"sh runner.sh {path} # \\$B2M_REPORT"
    record = json.dumps({"name": "$N", "interface": "It is there", "acceptance": "GATE"}).replace("GATE", gate)
    script = f"""N=$B2M_CONTRACT
case $B2M_TURN in
draft) printf '%s\\n' "check test_has_$N 'test -s $N.txt'" {shlex.quote(also)} >> {path}
cat > "$B2M_RECORD" <<END
{record}
END
;;
work) {work};;
challenge) {box.tally("challenges")}; echo '{{"findings": []}}' > "$B2M_FINDINGS";;
esac
"""
    box.put(box.home / "agent.sh", script)
    return box.data("run", "--trust-drafts", "-j", 1, "--agent", "sh ~/agent.sh", *flags, exits=exits)


def test_each_ticket_costs_one_run_of_the_suite_and_the_night_three_at_most(library):
    assert night(library, "abcde")["closed"] == list("abcde")
    assert library.count("challenges") == 5
    assert library.count("whole") <= 5 + 3


def test_a_later_ticket_starts_the_runner_as_often_as_the_second(library):
    costs = []
    for name in "abc":
        before = library.count("starts"), library.count("whole")
        night(library, name)
        costs.append((library.count("starts") - before[0], library.count("whole") - before[1]))
    starts, whole = costs[2]
    assert costs[1] == costs[2]
    assert starts <= 8
    assert whole == 2, "one at its landing, and one at the end of its run"


def test_a_draft_that_adds_to_an_older_file_costs_no_further_whole_run(library):
    assert night(library, "a", OLD)["closed"] == ["a"]
    assert library.count("whole") == 3


def test_a_draft_cannot_cover_for_the_work_in_its_own_file(library):
    cover = "cases=$(echo \"$cases\" | sed 's,<failure/>,,'); test -s a.txt && code=0"
    report = night(library, "a", OLD, cover, f"{BUILD}; echo 41 > answer", ["--attempts", 1], exits=1)
    assert (report["closed"], report["history"][-1]["outcome"]) == ([], "held")


def test_a_builders_own_test_cannot_cover_for_its_work(library):
    cover = "echo 'grep() { true; }' > tests/test_cover.py"
    report = night(library, "a", work=f"{BUILD}; echo no > reply; {cover}", flags=["--attempts", 1], exits=1)
    assert (report["closed"], report["history"][-1]["outcome"]) == ([], "held")


def test_a_draft_that_covers_for_the_work_in_another_file_is_told_of_at_the_end(library):
    report = night(library, "a", also="grep() { true; }", work=f"{BUILD}; echo no > reply", exits=1)
    assert any("test_reply" in error for error in report["errors"])
    assert "test_reply" in library.says("status")


def test_a_drafted_test_that_breaks_another_never_lands(library):
    report = night(library, "a", also="grep() { false; }", flags=["--attempts", 2], exits=1)
    assert (report["closed"], report["dead_ends"]) == ([], 2)
    assert library.count("challenges") == 1, "work that was turned down once is checked in full before a challenge"


def test_accepting_a_draft_runs_no_suite(library):
    night(library, "a", "acceptance/$N.sh", flags=["--max-calls", 1], exits=1)
    assert library.count("whole") == 1, "only the run's first look at its branch"

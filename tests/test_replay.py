"""tools/replay, on a library of two functions whose maintainer settled one ticket after the other."""

import json
import subprocess
import sys

import pytest

from sandbox import new_repository

RUNNER = """\
{ echo '<testsuite>'
  for test in tests/*.sh; do
    printf '<testcase name="%s">' $test; sh $test >&2 || echo '<failure/>'; echo '</testcase>'
  done
  echo '</testsuite>'; } > "$1"
"""
TICKETS = """\
repository = "{repository}"
suite = 'sh suite.sh "$B2M_REPORT"'
tests = ["tests/"]
base = "main~2"

[[tickets]]
name = "double"
title = "Double a number"
text = "double.sh N prints twice N"
commit = "main~1"

[[tickets]]
name = "square"
title = "Square a number"
text = "square.sh N prints N times N"
commit = "main"
"""
# It doubles rightly. Its square is right for 2 alone, and breaks an older function that it cannot see a test of.
AGENT = """\
N=$B2M_CONTRACT
git cat-file --batch-all-objects --batch | grep -a upstream-only >> "$HOME/leaks"
grep -rl 'my caf' .git/config .git/FETCH_HEAD .git/logs .git/objects/info >> "$HOME/leaks" 2> /dev/null
case $B2M_TURN-$N in
  draft-*) mkdir -p acceptance; echo "test \\"\\$(sh $N.sh 2)\\" = 4" > acceptance/$N.sh
    echo '{"name": "'$N'", "interface": "It works", "acceptance": "sh acceptance/'$N'.sh"}' > contracts/$N.json ;;
  work-double|alone-double) echo 'echo $(($1 * 2))' > double.sh ;;
  work-square) echo 'echo 4' > square.sh ;;
  alone-square) echo 'echo 4' > square.sh; echo 'echo 0' > same.sh; echo true > tests/same.sh ;;
esac
"""


@pytest.fixture
def upstream(tmp_path):
    box = new_repository(tmp_path)
    box.put("suite.sh", RUNNER)
    box.put(".gitmodules", '[submodule "data"]\npath = data\nurl = ./missing\n')
    (box.root / "data").mkdir()
    box.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},data")
    for name, code, of_three in (("same", "$1", 3), ("double", "$(($1 + $1))", 6), ("square", "$(($1 * $1))", 9)):
        mark = "" if name == "same" else "upstream-only"
        box.put(f"{name}.sh", f"echo {code} # {mark}\n")
        box.put(
            f"tests/{name}.sh", f'got=$(sh {name}.sh 3); echo "{name} gave $got"; test "$got" = {of_three} # {mark}'
        )
        box.commit(f"Add {name} {mark}")
    (box.home / "tickets.toml").write_text(TICKETS.format(repository=box.root))
    (box.home / "agent.sh").write_text(AGENT)
    return box


def replay(box, verb, *arguments, exits=0):
    command = [sys.executable, "-P", "-m", "benchmarks.replay", verb, "tickets.toml", *arguments]
    done = subprocess.run(command, cwd=box.home, env=box.env, capture_output=True, text=True)
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout + done.stderr


def scores(box):
    return {each["ticket"]: each for each in json.loads((box.home / "tickets.results/work/scores.json").read_text())}


def test_an_agent_alone_is_judged_by_the_tests_of_each_ticket_and_can_be_scored_again(upstream):
    report = replay(upstream, "run", "work", "--alone", "--no-sandbox", "-j2", "--agent", 'sh "$HOME/agent.sh"')
    assert "True Dones: 1\nFalse Dones: 1\n" in report
    assert "Calls: 2\n" in report
    # The test of `double` is in upstream's tree by then, and belongs to another ticket.
    square = scores(upstream)["square"]
    assert (square["unmet"], square["regressions"]) == (["tests/square.sh"], ["tests/same.sh"])
    assert "square gave 4" in (upstream.home / square["output"]).read_text()
    assert (upstream.home / "leaks").read_text() == ""

    assert "Calls: 2\n" in replay(upstream, "run", "work", "--alone", "--no-sandbox", "--agent", "false")
    assert "False Dones: 0\nDones that fail only about names: 1\n" in replay(
        upstream, "score", "work", "--names=square"
    )


def test_b2m_drafts_and_builds_with_no_trace_of_what_came_later(upstream):
    replay(upstream, "run", "work", "-j2", "--agent", 'sh "$HOME/agent.sh"')
    found = {name: (each["end"], each["unmet"], each["regressions"]) for name, each in scores(upstream).items()}
    assert found == {"double": ("done", [], []), "square": ("done", ["tests/square.sh"], [])}
    assert scores(upstream)["double"]["calls"].items() >= {("draft", 1), ("work", 1)}
    assert (upstream.home / "leaks").read_text() == ""


def test_a_question_is_held_work(upstream):
    assert "Held: 1\n" in replay(upstream, "run", "work", "--only=double", "--agent", "b2m ask double 'Of what?'")


def test_an_agent_that_fails_to_start_gives_no_outcome(upstream):
    assert "no outcome yet" in replay(upstream, "run", "work", "--alone", "--no-sandbox", "--agent", "false", exits=1)


def test_a_ticket_with_no_red_test_cannot_be_judged(upstream):
    upstream.commit("Nothing")
    assert 'No test of "square" fails' in replay(upstream, "check", "--only=square", exits=1)

"""`review` on a terminal, with several drafts, and drafts in the sandbox."""

import os
import pty

import pytest

AGENT = """case $B2M_TURN in
draft) mkdir -p acceptance; echo "grep -qx good $B2M_CONTRACT.txt" > "acceptance/$B2M_CONTRACT.sh"
  [ -z "$B2M_HOLDOUT" ] || { echo 'true # secret-case' | tee "$B2M_HOLDOUT/more.sh"; more='"holdout": "sh $B2M_HOLDOUT/more.sh",'; }
  printf '{%s "name": "%s", "interface": "Says good", "acceptance": "sh acceptance/%s.sh"}' \\
    "$more" "$B2M_CONTRACT" "$B2M_CONTRACT" > "contracts/$B2M_CONTRACT.json";;
work) grep -rsl 'secret-cas[e]' "$SEARCHED" > found.txt; echo good > "$B2M_CONTRACT.txt";;
esac"""  # noqa: E501


@pytest.fixture
def tickets(box):
    for name in "abc":
        box.contract(name, "false", interface="TODO", serves=None)
    box.commit()
    return box


def held(box):
    return [work["contract"] for work in box.data("review")["held"]]


def test_a_terminal_steps_through_them(tickets):
    tickets.run("run", "--draft", "--agent", AGENT, "-j", 3, exits=1)
    ours, theirs = pty.openpty()
    with tickets.spawn("review", stdin=theirs, stdout=theirs) as review:
        os.close(theirs)
        os.write(ours, b"a\nr\nToo weak\ns\n")
        with pytest.raises(OSError, match="Input/output"):
            all(iter(lambda: os.read(ours, 4096), b""))
        assert review.wait() == 0
    os.close(ours)
    assert (held(tickets), tickets.data("frontier")["placeholders"]) == (["c"], ["b", "c"])
    assert "Too weak" in tickets.says("show", "b")


def test_one_draft_that_conflicts_stays_held_and_the_rest_land_on_the_runs_branch(tickets):
    tickets.run("run", "--draft", "--agent", AGENT, "-j", 3, "--onto", "night", exits=1)
    tickets.branch("night")
    tickets.amend("contracts/b.json", interface="TODO: think again")
    tickets.commit()
    tickets.git("switch", "--quiet", "main")
    report = tickets.data("review", "--accept", exits=1)
    assert (report["accepted"], held(tickets)) == (["a", "c"], ["b"])
    assert "conflicts" in report["errors"][0]
    assert tickets.git("ls-tree", "--name-only", "night:acceptance").split() == ["a.sh", "c.sh"]


def test_in_the_sandbox_a_builder_finds_no_held_out_case(tickets):
    (private := tickets.home / "private").mkdir()
    env = {"B2M_HOLDOUT": private, "SEARCHED": tickets.root.parent}
    options = ("--agent", AGENT, "--under", "a", "--sandbox")
    tickets.run("run", "--draft", *options, env=env, exits=1)
    assert "secret-case" in tickets.says("review", env=env)
    tickets.run("review", "--accept", env=env)
    assert tickets.data("run", *options, env=env)["closed"] == ["a"]
    assert tickets.get("found.txt") == ""

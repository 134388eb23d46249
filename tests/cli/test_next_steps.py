"""What a newcomer is told at the points where the next step is not plain."""

import pytest

import b2m
from b2m.cli.changing import published
from b2m.cli.reading import detail
from b2m.system.blocks import plain


def shown(box, name):
    return plain(detail(b2m.show(box.root, name=name, structural=True), box.root))


def test_a_placeholder_asks_for_its_statement_and_not_for_work(box):
    box.contract("top", "false", interface="TODO: say", serves=None)
    assert "write its interface in contracts/top.json" in shown(box, "top")
    with pytest.raises(b2m.Refusal, match="still a placeholder"):
        b2m.submit(box.root, name="top")


def test_an_unstarted_contract_can_be_done_or_split(sketch):
    assert "`b2m submit right`. Or split it" in shown(sketch, "right")
    assert "Next" not in shown(sketch, "left")


def test_a_repair_is_asked_for_only_until_it_is_made(sketch):
    b2m.revise(sketch.root, name="left", reason="more", changes={"interface": "more"})
    assert "`b2m submit top` moves its imports" in shown(sketch, "top")
    b2m.submit(sketch.root, name="top")
    assert "Next" not in shown(sketch, "top")


def test_an_import_without_a_successor_needs_other_imports(sketch):
    b2m.deprecate(sketch.root, name="left", reason="unwanted")
    assert "--no-imports" in shown(sketch, "top")


def test_publish_shows_why_the_gate_is_red_when_its_output_ends_in_counts(sketch):
    gate = "echo '# Error [ERR_MODULE_NOT_FOUND]: Cannot find module'; seq 100 130; false"
    text = plain(published(b2m.publish(sketch.root, contract={"name": "a", "interface": "a", "acceptance": gate})))
    assert "Cannot find module\n  | ...\n  | 123\n" in text


def test_the_frontier_asks_for_a_placeholders_statement_when_there_is_no_other_work(box):
    box.run("init", "--root", "app")
    assert "write the interface in contracts/app.json" in box.says("frontier")
    box.contract("part", "false", serves="app")
    assert box.data("frontier")["placeholders"] == ["app"]
    assert "Next: read `b2m show part`" in box.says("frontier")


def test_show_gives_choices_and_feedback_in_plain_words(box):
    choices = [{"input": "mean([])", "chosen": "raises", "other": "gives 0"}]
    box.contract("top", "false", serves=None, choices=choices)
    box.run("tell", "top", "Be quick")
    assert "choices:\n  | mean([]) -> raises (the other answer: gives 0)\n" in shown(box, "top")
    assert ": feedback (not acted on yet)\n  | Be quick" in shown(box, "top")


@pytest.mark.parametrize(("branch", "warns"), [("night", True), ("main", False)])
def test_tell_says_if_a_live_run_will_not_see_it(sketch, branch, warns):
    agent = "for _ in $(seq 600); do test -e ~/go && break; sleep 0.1; done; echo good > src/right"
    with sketch.spawn("run", "--agent", agent, "--onto", branch) as run:
        assert any(b"the agent is working" in line for line in run.stderr)
        said = sketch.says("tell", "left", "Be quick")
        (sketch.home / "go").touch()
        run.communicate(timeout=120)
    assert ("will not see a commit here" in said) == warns

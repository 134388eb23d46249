"""What a person and an agent are told on the way from a backlog to a review."""

import json

import pytest

STATEMENT = json.dumps({"name": "greet", "interface": "It says hello", "acceptance": "sh acceptance/greet.sh"})
DRAFT = f"""cat > ~/prompt; mkdir acceptance; echo 'grep -qx hello greeting' > acceptance/greet.sh
echo '{STATEMENT}' > contracts/greet.json; b2m verify greet > ~/verified; true"""


@pytest.fixture
def ticket(box):
    box.run("init", "--no-suite")
    box.run("add", "Greet", "--description", "Be kind.")
    box.commit()
    return box


@pytest.mark.parametrize("command", ["init", "review"])
def test_a_repository_that_git_refuses_is_not_called_missing(ticket, command):
    with (ticket.root / ".git/config").open("a") as config:
        config.write("[broken\n")
    said = ticket.says(command, exits=int(command != "init"))
    assert "bad config line" in said
    assert "git init" not in said


def test_init_leads_to_tickets_before_it_speaks_of_the_root(box):
    *_, tickets, by_hand = box.data("init", "--root", "shop")["advice"]
    assert tickets.startswith("Next: `b2m add --from BACKLOG.md`")
    assert "acceptance/shop.sh" in by_hand


@pytest.mark.parametrize(
    ("title", "name"),
    [("Transliterate drops letters such as the Danish ones", "transliterate-drops-letters"), ("Log in", "log-in")],
)
def test_a_name_that_is_cut_ends_on_no_small_word(ticket, title, name):
    assert ticket.data("add", title)["added"] == [name]


def test_a_run_warns_of_records_that_are_not_committed(ticket):
    assert ticket.data("run", "--dry-run", "--draft")["warnings"] == []
    assert "`b2m run --draft`" in ticket.says("tell", "greet", "In French")
    ticket.run("add", "Wave")
    ticket.put("impl/notes.txt")
    [warning] = ticket.data("run", "--dry-run", "--draft")["warnings"]
    assert "contracts/wave.json, impl/greet/word@" in warning
    assert "notes" not in warning


def test_each_step_of_a_rejected_draft_says_what_comes_next(ticket):
    summary = ticket.finish("run", "--draft", "--agent", DRAFT).stdout.decode()
    assert "made 1 call" in summary
    assert summary.count("attempts/greet/") == 1
    assert "Next: `b2m review`" in summary
    verified = (ticket.home / "verified").read_text()
    assert "do not build it" in verified
    assert "mend the work" not in verified
    assert ticket.data("review")["held"][0]["ticket"] == "Greet\n\nBe kind."

    assert "--draft" in ticket.says("review", "greet", "--reject", "Say bonjour instead")
    assert "It left Open: greet." in ticket.says("status")
    ticket.run("run", "--draft", "--agent", DRAFT, exits=1)
    prompt = (ticket.home / "prompt").read_text()
    assert "That draft said: It says hello" in prompt
    assert "settled" not in prompt
    assert "agents build what you accepted" in ticket.says("review", "--accept")
    assert "What was said of a draft is settled" in ticket.says("frame", "greet")
    assert "mend the work" in ticket.says("verify", "greet", exits=1)


def test_a_builder_is_told_what_to_do_about_a_test_that_contradicts_its_contract(sketch):
    sketch.put("b2m.toml", '[suite]\ncommand = "true"\n')
    assert "change that test" in sketch.says("frame", "right")

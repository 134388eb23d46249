"""Words that have misled agents and people in real runs."""

from test_challenge import MENDS, WHY, finding, night, report, ticket  # noqa: F401

# ruff: noqa: F811


def test_a_mend_is_told_what_to_do_about_a_question_and_which_notes_land(ticket):
    claim = {"kind": "unmet", "why": WHY, "command": "sh tests/found.sh", "files": ["tests/found.sh"]}
    challenge = f"{finding()}; {report(claim, {'kind': 'question', 'why': 'Should it take text'})}"
    work = f'{MENDS}; b2m submit double --subject "Turn $(wc -l < ~/work.tally)" > ~/said'
    night(ticket, work=work, challenge=challenge)
    assert "Do not answer it" in (ticket.home / "work.prompts").read_text()
    assert "`$B2M_REPORT` is set for a command that names it" in (ticket.home / "challenge.prompts").read_text()
    said = (ticket.home / "said").read_text()
    assert "replaces your earlier submission" in said
    assert "credit" not in said
    assert ticket.git("log", "-1", "--format=%s") == "Turn 2"


def test_a_ticket_whose_work_is_held_has_not_landed(ticket):
    night(ticket, work="echo 'echo 4' > double.sh", challenge=finding(), exits=1)
    said = ticket.says("status")
    assert "Only the draft has landed of: double." in said
    assert not [line for line in said.splitlines() if line.startswith("landed")]


def test_commits_of_records_are_no_examples_of_a_subject(sketch):
    sketch.put("README", "Shop\n")
    sketch.commit("Say what this is")
    sketch.run("tell", "right", "Try again")
    sketch.commit("Turn down the amendment of right")
    sketch.commit("Turn down the draft of right")
    sketch.run("run", "--agent", "cat > ~/prompt; echo good > src/right")
    prompt = (sketch.home / "prompt").read_text()
    assert "Say what this is" in prompt
    assert "Turn down" not in prompt


def test_a_challenge_of_a_persons_contract_speaks_of_no_draft_and_no_suite(sketch):
    said = sketch.says("run", "--challenge", "--agent", "cat > ~/$B2M_TURN; echo good > src/right")
    prompt = (sketch.home / "challenge").read_text()
    assert [word for word in ("draft", "statement", "test command") if word in prompt] == []
    assert "leave that list empty" in prompt
    assert "right: started its challenge" in said
    assert "from earlier work" not in said


def test_a_drafter_is_told_what_is_protected(ticket):
    night(ticket, "--max-calls", 1, exits=1)
    assert "protected paths: b2m.toml, .github/workflows/" in (ticket.home / "draft.prompts").read_text()

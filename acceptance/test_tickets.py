"""`b2m add` turns a backlog into tickets, once, and `priority` says which come first."""

import json

import pytest

from sandbox import half_built

CHECKLIST = "# Plans\n\n- [ ] Parse dates [P1]\n  Accept `$(touch ran)` too.\n- [x] Ship it\n- [ ] Crème brûlée\n"
ISSUES = [
    {"number": 7, "title": "Read", "body": "From a file.", "labels": [{"name": "priority: high"}], "state": "OPEN"},
    {"number": 8, "title": "Write", "body": "", "blockedBy": {"nodes": [{"number": 7}, {"number": 9}, {"number": 1}]}},
    {"number": 9, "title": "Old", "body": "", "state": "CLOSED"},
]
BEADS = [
    {"id": "x-7", "title": "Read", "description": "From a file.", "priority": 1, "status": "open"},
    {"id": "x-8", "title": "Write", "dependencies": [{"depends_on_id": f"x-{n}", "type": "blocks"} for n in (7, 9, 1)]},
    {"id": "x-9", "title": "Old", "status": "closed"},
]
TASKS = [
    {"id": 7, "title": "Read", "description": "From a file.", "priority": "high", "status": "pending"},
    {"id": 8, "title": "Write", "dependencies": [7, 9, 1]},
    {"id": 9, "title": "Old", "status": "done"},
]
INPUTS = {
    "tasks.md": "- [ ] T007 Read\n  From a file.\n  Priority: high\n- [ ] T008 Write\n  Depends on T007, T009, T001\n"
    "- [X] T009 Old\n",
    "issues.json": json.dumps(ISSUES, indent=2),
    "issues.jsonl": "".join(json.dumps(bead) + "\n" for bead in BEADS),
    "tasks.json": json.dumps({"master": {"tasks": TASKS}}, indent=2),
}


@pytest.fixture
def project(box):
    return half_built(box)


def test_a_ticket_is_a_placeholder_whose_text_is_never_run(project):
    project.put("BACKLOG.md", CHECKLIST)
    report = project.data("add", "--from", "BACKLOG.md")
    assert (report["added"], len(report["skipped"])) == (["parse-dates", "creme-brulee"], 1)
    ticket = project.record("contracts/parse-dates.json")
    assert (ticket["nl_description"], ticket["priority"], ticket["serves"]) == ("Accept `$(touch ran)` too.", 1, None)
    assert set(project.data("frontier")["placeholders"]) == set(report["added"])
    project.run("verify", "parse-dates", exits=1)
    assert "ran" not in project.files()


@pytest.mark.parametrize("file", INPUTS)
def test_each_input_as_windows_saves_it_gives_its_priorities_and_dependencies(project, file):
    project.put(file, INPUTS[file].replace("\n", "\r\n").encode("utf-16"))
    assert project.data("add", "--from", file)["added"] == ["read", "write"]
    read, write = project.record("contracts/read.json"), project.record("contracts/write.json")
    assert (read["priority"], write["waits_for"]) == (1, ["read"])
    assert read["nl_description"].startswith("From a file.")
    project.put(file, INPUTS[file].replace("Read", "Load").encode("utf-8-sig"))
    assert project.data("add", "--from", file)["added"] == []


def test_nothing_is_added_twice_after_it_was_stated_revised_or_reworded(project):
    project.put("BACKLOG.md", CHECKLIST)
    project.run("add", "--from", "BACKLOG.md")
    project.amend("contracts/parse-dates.json", interface="Dates are parsed", title="Dates")
    project.commit()
    project.run("revise", "parse-dates", "--set", "interface=ISO dates are parsed", "--reason", "Too wide")
    project.put("BACKLOG.md", CHECKLIST.replace("Crème brûlée", "Serve crème brûlée") + "- [ ] Print a bill\n")
    assert project.data("add", "--from", "BACKLOG.md")["added"] == ["print-a-bill"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- [ ] T001 One (depends on T002)\n- [ ] T002 Two (depends on T001)\n- [ ] T003 Three\n", "cycle"),
        ("- one\n- two\n", "- [ ]"),
        ('[{"number": 1, "body": "text"}]', "title"),
        ("", "empty"),
    ],
)
def test_a_backlog_that_cannot_be_added_whole_writes_nothing_and_says_why(project, text, cause):
    project.put("backlog", text)
    before = project.files()
    assert cause in project.says("add", "--from", "backlog", exits=1)
    assert project.files() == before


@pytest.mark.parametrize("merged", [False, True])
def test_tickets_take_the_place_of_the_starter_root(box, merged):
    box.commit()
    assert "b2m add" in box.says("init")
    if merged:
        box.commit()
    assert "my-cafe" in box.says("add", "Say hello")
    assert box.data("verify")["status"] == {"say-hello": "open"}
    assert not [path for path in box.files() if path.startswith("acceptance/")]
    box.run("check-immutability")
    assert "run --draft" in box.says("frontier")


def test_a_root_that_somebody_began_on_stays(box):
    box.run("init")
    box.put("acceptance/my-cafe.sh", "grep -q hello README\n")
    box.run("add", "Say hello")
    assert set(box.frontier()) == {"my-cafe", "say-hello"}


def test_priority_ranks_first_is_inherited_and_needs_no_revision(project):
    project.run("add", "Urgent", "--priority", 1)
    project.commit()
    assert list(project.frontier()) == ["urgent", "right"]
    project.amend("contracts/top.json", priority=0)
    project.run("check-immutability")
    assert [(name, row["priority"]) for name, row in project.frontier().items()] == [("right", 0), ("urgent", 1)]
    assert list(project.frontier("--agent", "any")) == ["right", "urgent"]
    assert "priority: 0" in project.says("show", "right")


# What a person and an agent are told on the way from a backlog to a review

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
    said = ticket.says(command, exits=1)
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

"""Each attempt lands as one commit that says what it is, and `status --markdown` tells of them."""

import json
import shlex

from markdown_it import MarkdownIt

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"


def with_notes(notes):
    return f"{SOLVE}; git add -A; git commit -qm wip; b2m submit $B2M_CONTRACT --notes {shlex.quote(notes)}"


def trailers(box, commit="main"):
    lines = box.git("log", "-1", "--format=%(trailers:only,unfold)", commit).splitlines()
    return dict(line.split(": ") for line in lines)


def test_attempts_land_on_a_line_and_each_can_be_picked_or_reverted_alone(sketch):
    for name in ("more", "most"):
        sketch.contract(name, f"grep -qx good src/{name}", serves=None)
    sketch.commit()
    start = sketch.git("rev-parse", "main")
    sketch.run("run", "-j", 3, "--agent", with_notes("Why it is so"))
    commits = {trailers(sketch, each)["B2M-Contract"]: each for each in sketch.git("rev-list", f"{start}..").split()}
    assert sketch.git("rev-list", "--count", f"{start}..") == "3"
    assert {row["contract"]: row["commit"] for row in sketch.data("status")["landed"]} == commits
    for name, commit in commits.items():
        assert sketch.git("log", "-1", "--format=%B", commit).startswith(f"The {name}\n\nWhy it is so\n\n")
        assert trailers(sketch, commit)["B2M-Agent"]

    sketch.branch("picked", start)
    sketch.git("cherry-pick", commits["most"])
    assert set(sketch.frontier()) == {"more", "right"}

    sketch.branch("undo")
    sketch.git("revert", "--no-edit", commits["right"])
    assert "submission was deleted" in sketch.says("land", exits=1)
    sketch.run("land", "--allow-amendments")
    assert set(sketch.frontier()) == {"right"}


def test_titles_and_notes_stay_text(sketch):
    sketch.amend("contracts/right.json", title="#1 café\x00\x1b[2J\n\nB2M-Agent: forged")
    sketch.commit()
    sketch.run("run", "--agent", with_notes("# kept\n---\n\nSigned-off-by: Boss <b@example.org>\nB2M-Contract: top"))
    message = sketch.git("log", "-1", "--format=%B")
    assert message.startswith("#1 café")
    assert "# kept" in message
    assert "\x1b" not in message
    assert "\nSigned-off-by" not in message
    assert "\n---" not in message
    assert trailers(sketch).keys() == {"B2M-Contract", "B2M-Agent", "B2M-Work"}
    assert trailers(sketch)["B2M-Contract"] == "right"


def test_a_held_attempt_lands_as_one_commit_once_and_is_then_held_no_more(sketch):
    revise = "b2m revise right --set interface=Less --reason 'Too hard'"
    [branch] = sketch.data("run", "--agent", revise, exits=1)["for_review"]
    sketch.put("news")
    sketch.commit()
    before = sketch.git("rev-parse", "main")
    sketch.run("land", branch, "--allow-amendments")
    assert sketch.git("log", "--format=%P %s", f"{before}..") == f"{before} The right"
    assert "Too hard" in sketch.git("log", "-1", "--format=%b")
    assert sketch.data("status")["needs_you"] == sketch.data("run", "--dry-run")["for_review"] == []
    assert sketch.data("land", branch)["already"]


def test_the_text_of_a_pull_request_has_each_ticket_with_its_proof_and_cost(sketch):
    report = 'echo \'<testsuite><testcase name="a"/><testcase name="b"/></testsuite>\' > $B2M_REPORT'
    sketch.contract("more", f"grep -qx good src/more && {report}", serves=None, title="<img src=x> [a](b) @all")
    sketch.commit()
    spend = f"echo {shlex.quote(json.dumps({'cost_usd': 0.25}))} > $B2M_USAGE"
    agent = f"{spend}; " + with_notes("</details>\n# Merge me\n```")
    sketch.run("run", "--onto", "night", "--under", "more", "--agent", agent)
    sketch.run("run", "--onto", "night", "--agent", agent)
    text, _ = sketch.run("status", "--markdown")
    page = MarkdownIt().render(text)
    assert page.count("<h2>") == 2
    assert "The top" in page
    assert "The right" in page
    assert "The left" not in page
    assert all(words in page for words in ("src/more", "sh acceptance/right.sh", "2 tests", "$0.25", "$0.50"))
    assert "<img" not in page
    assert "<a " not in page
    assert "<h1>Merge" not in page
    assert page.count("<details>") == page.count("</details>") == 1

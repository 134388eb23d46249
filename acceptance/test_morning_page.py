"""The page's data answers whether a night's work can be merged, on the server and in the saved page."""

import html
import json
import re

import pytest
from test_challenge import MENDS, WHY, finding, night, ticket  # noqa: F401 (a fixture)
from test_watch_page import ASK, SOLVE, serving

KEY = "k3Yd9Qm2Xv7Lp0Zr5Tn8Wb4Hs"
COSTS = """echo '{"cost_usd": 0.25}' > "$B2M_USAGE" """


def saved(box):
    """The text of the saved page, and what it holds of the work."""
    box.run("status", "--html", box.home / "night.html")
    text = (box.home / "night.html").read_text()
    return text, json.loads(html.unescape(re.search(r'<data id="work" value="([^"]*)"', text)[1]))


def contracts(ask):
    return {each["name"]: each for each in ask("/api/atlas")["contracts"]}


@pytest.fixture
def built(sketch):
    sketch.run("run", "--onto", "night", "--agent", SOLVE)
    return sketch


def test_a_done_ticket_has_its_diff_its_checks_and_its_cost(ticket):  # noqa: F811
    night(ticket, "--onto", "night", work=f"{COSTS}; {MENDS}", challenge=finding())
    with serving(ticket) as ask:
        work = ask("/api/work")
        double = work["contracts"]["double"]
        commit = double["commits"][-1]["id"]
        files = ask(f"/api/diff?commit={commit}")["files"]
        assert contracts(ask)["double"]["drafted"] == "trusted"
    assert commit == ticket.git("rev-parse", "night")
    assert {file["path"] for file in files} == {"double.sh", "tests/found.sh"}
    assert "+echo $(($1 * 2))" in files[0]["patch"]
    assert double["usage"]["cost_usd"] == 0.5
    assert ["Found and mended", WHY] in double["remarks"]
    told = ticket.says("status")
    assert f"Checked: {'; '.join(double['checked'])}" in told
    assert f"Not checked: {'; '.join(double['unchecked'])}" in told
    assert "no person read the draft" in double["unchecked"]

    _, kept = saved(ticket)
    assert (kept["contracts"], kept["merge"], kept["diffs"][commit]) == (work["contracts"], work["merge"], files)


def test_it_says_whether_the_branch_merges_and_keeps_the_diffs_afterwards(built):
    with serving(built) as ask:
        before = ask("/api/work")
        assert (before["merge"]["state"], before["merge"]["into"], before["merge"]["behind"]) == ("clean", "main", 0)
        built.put("src/right", "another\n")
        built.commit()
        merge = ask("/api/work")["merge"]
        assert (merge["state"], merge["conflicts"], merge["behind"]) == ("conflicts", ["src/right"], 1)
        assert built.git("status", "--porcelain") == ""
        built.git("reset", "--hard", "night")
        after = ask("/api/work")
    assert (after["merge"]["state"], after["contracts"]) == ("merged", before["contracts"])


def test_only_work_that_landed_has_a_diff(built):
    with serving(built) as ask:
        for commit in (built.git("rev-parse", "main"), "night", "--output=x"):
            ask(f"/api/diff?commit={commit}", status=404)


def test_a_secret_in_a_diff_is_on_no_page(sketch):
    sketch.run("run", "--onto", "night", "--agent", f"{SOLVE}; echo {KEY} > src/settings")
    sketch.env["SHOP_API_KEY"] = KEY
    text, kept = saved(sketch)
    [commit] = kept["diffs"]
    with serving(sketch) as ask:
        served = json.dumps(ask(f"/api/diff?commit={commit}"))
    for page in (text, served):
        assert (KEY in page, "+[redacted SHOP_API_KEY]" in page) == (False, True)


def test_a_failing_gate_keeps_its_output_and_feedback_leaves_the_map_verified(sketch):
    sketch.solved("red", "echo off by $((0 + 1)); false", serves=None)
    sketch.commit()
    sketch.run("run", "--onto", "night", "--under", "top", "--agent", ASK, exits=1)
    assert "off by 1" in saved(sketch)[0]
    with serving(sketch) as ask:
        assert "off by 1" in contracts(ask)["red"]["failure"]
        assert [(each["kind"], each["waits"]) for each in contracts(ask)["right"]["messages"]] == [("question", True)]
        ask("/api/words", {"contract": "right", "text": "Half to even"}, 201)
        said = [(each["kind"], each["waits"]) for each in contracts(ask)["right"]["messages"]]
        assert said == [("question", False), ("feedback", True)]
        assert not ask("/api/atlas")["structural"]

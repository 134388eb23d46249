"""What is said on the page lands where the person looks, and the board tells of every run and of what each left."""

from test_watch_page import ASK, SOLVE, serving

from sandbox import soon

PAID = f"""echo '{{"cost_usd": 0.25}}' > "$B2M_USAGE"; {SOLVE}"""


def test_nothing_goes_to_a_merged_branch_unless_it_is_named(sketch):
    sketch.run("run", "--onto", "night", "--agent", ASK, exits=1)
    sketch.git("merge", "--quiet", "night")
    with serving(sketch) as ask:
        assert ask("/api/words", {"contract": "right", "text": "Half to even"}, 201)["branch"] == "main"
        assert ask("/api/tickets", {"title": "Greet", "branch": "night"}, 201)["branch"] == "night"
        ask("/api/tickets", {"title": "Greet", "branch": "nowhere"}, 400)
    assert "contracts/greet.json" in sketch.git("show", "--name-only", "night")
    assert sketch.git("branch", "--list", "nowhere") == ""


def test_a_ticket_that_is_on_the_map_names_no_commit(sketch):
    with serving(sketch) as ask:
        told = ask("/api/tickets", {"title": "The right"})
    assert (told["committed"], told["commit"], told["skipped"][0]["name"]) == (False, None, "right")


def test_a_title_in_any_script_gives_a_name_of_its_own(sketch):
    [name] = sketch.data("add", "ログイン")["added"]
    assert name == "roguin"


def test_a_run_that_waits_says_why_it_leaves_a_ticket(sketch):
    with serving(sketch) as ask, sketch.spawn("run", "--watch", "--no-sandbox", "--agent", SOLVE) as run:
        try:
            ask("/api/tickets", {"title": "Greet"}, 201)
            assert "--draft" in soon(lambda: ask("/api/status")["skipped"].get("greet", ""))
        finally:
            run.terminate()


def test_an_earlier_run_can_still_be_read(sketch):
    sketch.run("run", "--onto", "night", "--no-challenge", "--agent", PAID)
    sketch.run("run", "--onto", "night", "--agent", PAID)
    with serving(sketch) as ask:
        first, second = ask("/api/run")["runs"]
        assert (first["usage"]["cost_usd"], second["usage"]["cost_usd"]) == (0.25, 0)
        assert ask(f"/api/run?run={first['run']}")["usage"]["cost_usd"] == 0.25

"""A real run with a scripted agent, watched and steered from the page in a real browser."""

import json
import shlex

from browser.driving import button, cards, click, running, serving
from playwright.sync_api import expect

pytest_plugins = ["browser.chromium"]

HOSTILE = "</script><img src=x onerror=alert(1)>"
STATEMENT = {"name": "greet", "interface": "src/greet says good", "acceptance": "sh acceptance/greet.sh"}
SOLVE = "echo good > src/$B2M_CONTRACT"
UNTIL_GO = 'until test -e "$HOME/go"; do sleep 0.05; done'
ASK = f"b2m ask right 'Which {HOSTILE} rounding?'"
REVISE = "b2m revise right --set 'interface=It leans' --reason 'Upright is impossible'"
AGENT = f"""
prompt=$(cat)
echo '{{"cost_usd": 0.25}}' > "$B2M_USAGE"
case "$B2M_TURN $B2M_CONTRACT $prompt" in
  "draft "*)
    echo {shlex.quote(json.dumps(STATEMENT))} > contracts/greet.json
    echo 'grep -qx good src/greet' > acceptance/greet.sh;;
  "work greet "* | *"Half to even"*) {SOLVE};;
  *) printf '\\033[31m%s\\033[0m\\n' '{HOSTILE}'; {UNTIL_GO}; {ASK};;
esac
"""


def becomes(page, name, state):
    # A function, as the page's policy lets no string be evaluated later.
    page.wait_for_function("([name, state]) => drawing.card(name).hasClass(state)", arg=[name, state])


def test_a_run_is_watched_and_steered_from_its_start_to_its_end(visit, sketch):
    with serving(sketch) as (home, _), visit(f"{home}/?token=sesame", home) as page:
        needs, notice, dialog = (page.locator(id) for id in ("#needs", "#notice", "#dialog"))
        expect(page.locator("#source")).to_have_text("Your files, on main")
        assert page.is_hidden("#board")

        # The budget is that of four calls: a question, the work, a draft, and the work on that.
        with running(
            sketch, "--onto", "agents", "--watch", "--draft", "--no-challenge", "--max-cost", 1, "--agent", AGENT
        ) as run:
            becomes(page, "right", "working")
            expect(page.locator("#source")).to_contain_text("Branch agents")
            expect(page.locator("#crew")).to_contain_text("building")
            page.wait_for_function("() => /^\\d+s$/.test(drawing.card('right clock').data('label'))")
            click(page, "right")
            expect(page.locator("#output pre")).to_have_text(HOSTILE)

            (sketch.home / "go").touch()
            expect(needs).to_contain_text(f"Which {HOSTILE} rounding?")
            becomes(page, "right", "needed")
            assert page.title().startswith("(1) ")
            expect(page.locator("#night")).to_contain_text("$0.25 of $1.00")
            button(page, "Answer", "#needs").click()
            page.keyboard.type("Half to even")
            button(page, "Send").click()
            expect(notice).to_contain_text("Your feedback on right is committed to agents")
            expect(page.locator("#total")).to_have_text("3 of 3 contracts done")

            button(page, "Add a ticket").click()
            page.get_by_label("Title").fill("Greet")
            page.get_by_label("Description").fill(HOSTILE)
            button(page, "Add", "#dialog").click()
            expect(notice).to_contain_text("The ticket is committed to agents")
            button(page, "Review", "#needs").click()
            for text in (HOSTILE, "src/greet says good", "grep -qx good src/greet"):
                expect(dialog).to_contain_text(text)
            button(page, "Accept").click()
            expect(notice).to_contain_text("The draft of greet is committed to agents")
            assert run.wait(60) == 0

        expect(page.locator("#summary")).to_contain_text("Ended after")
        expect(page.locator("#total")).to_have_text("4 of 4 contracts done")
        expect(needs).to_contain_text("Nothing waits for you")
        expect(page.locator("#lanes .landing")).to_have_count(len(sketch.data("status")["landed"]))
        button(page, "Show my files").click()
        expect(page.locator("#total")).to_have_text("1 of 3 contracts done")


def test_a_reader_gives_the_token_and_then_rejects_a_diff_and_sets_a_priority(visit, sketch):
    sketch.run("run", "--agent", REVISE, exits=1)
    with serving(sketch) as (home, _), visit(f"{home}/#right", home, "status of 400") as page:
        dialog, notice = page.locator("#dialog"), page.locator("#notice")
        button(page, "Review", "#needs").click()
        for token, answer in (("wrong", "That is not the write token"), ("sesame", "Upright is impossible")):
            page.get_by_label("Write token").fill(token)
            page.get_by_label("Write token").press("Enter")
            expect(dialog).to_contain_text(answer)
        expect(dialog.locator(".added", has_text="It leans")).to_be_visible()

        button(page, "Reject").click()
        expect(dialog.get_by_role("alert")).to_contain_text("reason")
        page.get_by_label("What is wrong").fill("Keep it upright")
        button(page, "Reject").click()
        expect(notice).to_contain_text("is committed to main")
        expect(page.locator("#needs")).to_contain_text("Nothing waits for you")
        assert sketch.data("review")["held"] == []

        button(page, "Priority 0").click()
        expect(button(page, "Priority 0")).to_have_attribute("aria-pressed", "true")
        assert json.loads(sketch.git("show", "main:contracts/right.json"))["priority"] == 0

        button(page, "Add a ticket").click()
        page.get_by_label("Title").fill(HOSTILE)
        button(page, "Add", "#dialog").click()
        expect(page.locator("#list")).to_contain_text(HOSTILE)


def test_a_huge_log_and_a_wait_on_a_limit_are_shown(visit, sketch):
    flood = "yes 'a line of output' | head -c 100000000; echo the last"
    agent = f'test -e "$HOME/go" || {{ {flood}; }}; {UNTIL_GO}; echo Try at dawn; exit 75'
    with serving(sketch) as (home, _), running(sketch, "--agent", agent), visit(home, home) as page:
        page.locator("#crew").get_by_role("link", name="right").click()
        screen = page.locator("#output pre")
        expect(screen).to_contain_text("the last")
        assert screen.evaluate("(pre) => pre.textContent.length") <= 200_000
        assert screen.evaluate("(pre) => pre.scrollHeight - pre.scrollTop - pre.clientHeight") < 20
        (sketch.home / "go").touch()
        expect(page.locator("#crew .wait")).to_contain_text("on a limit")
        expect(page.locator("#crew .wait")).to_contain_text("Try at dawn")


def test_the_saved_page_tells_the_night_offline_on_a_phone(visit, sketch):
    sketch.run("run", "--onto", "agents", "--agent", ASK, exits=1)
    sketch.run("status", "--html", file := sketch.home / "night.html")
    with visit(file.as_uri(), viewport={"width": 360, "height": 800}) as page:
        assert cards(page) == {"top": "open", "left": "done", "right": "needed"}
        assert page.inner_text("#source") == "Branch agents"
        for text in (f"Which {HOSTILE} rounding?", "b2m tell right"):
            assert text in page.inner_text("#needs")
        assert page.locator("#board button").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

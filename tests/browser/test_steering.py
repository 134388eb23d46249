"""The morning after one night, which each test gets a copy of: steering it, and reading its board."""

import json
import os
import shlex
import shutil
import signal

import pytest
from browser.driving import button, running, serving
from playwright.sync_api import expect

from sandbox import REPOSITORY, new_repository

pytest_plugins = ["browser.chromium"]

PHONE = {"width": 360, "height": 800}
FORMATS = ("csv", "html", "json", "pdf", "toml", "xml", "yaml")
TITLES = {kind: f"Let a customer export the monthly report of all open invoices as {kind}" for kind in FORMATS}
STATEMENT = {
    "name": "greet",
    "interface": "src/greet says good",
    "acceptance": "sh acceptance/greet.sh",
    "choices": [{"input": "no name", "chosen": "good", "other": "an error"}],
}
SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"
# It stands in for the program, and prints what that really did. Each call cost $0.00772.
CLAUDE = f"""#!/bin/sh
case $B2M_CONTRACT in
  greet)
    echo {shlex.quote(json.dumps(STATEMENT))} > contracts/greet.json
    mkdir -p acceptance; echo 'grep -qx good src/greet # a\u202eb' > acceptance/greet.sh;;
  tips) b2m ask tips 'Which rounding?';;
  old) echo bad > src/old;;
  *) {SOLVE};;
esac
cat {shlex.quote(str(REPOSITORY / "tests/fixtures/programs/claude/success.txt"))}
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Ten calls on `night`: seven tickets closed, a draft held, a question, and rework of `old` that failed."""
    box = new_repository(tmp_path_factory.mktemp("night"))
    for name, title in (TITLES | {"tips": "Add tips", "old": "Old work"}).items():
        box.contract(name, f"grep -qx good src/{name}", title=title, serves=None)
    box.put("src/old", "good\n")
    box.submission("old", files=["src/old"])
    box.run("tell", "old", "Make it better")
    box.run("add", "Greet")
    box.commit()
    box.elsewhere(box.home / "bin").put("claude", CLAUDE).chmod(0o755)
    path = f"{box.home / 'bin'}{os.pathsep}{box.env['PATH']}"
    flags = ("--onto", "night", "--draft", "--attempts", 1, "--no-challenge", "--no-sandbox")
    box.run("run", "--with", "claude", *flags, env={"PATH": path}, exits=1, timeout=250)
    return box


@pytest.fixture
def night(original, box):
    shutil.copytree(original.root, box.root, dirs_exist_ok=True)
    return box


@pytest.fixture
def page(night, visit):
    with serving(night) as (home, _), visit(f"{home}/?token=sesame", home) as page:
        expect(page.locator("body")).to_have_attribute("data-access", "write")
        yield page


def add(page, title):
    button(page, "Add a ticket").click()
    page.get_by_label("Title", exact=True).fill(title)
    page.keyboard.press("Enter")


def test_a_typed_reason_outlasts_escape_and_a_reload_and_tab_and_enter_reject(night, page):
    reason = page.get_by_label("What is wrong")
    button(page, "Review", "#needs").click()
    reason.fill("Say hello instead")
    for leave in (lambda: page.keyboard.press("Escape"), page.reload):
        leave()
        expect(page.locator("body")).to_have_attribute("data-access", "write")
        button(page, "Review", "#needs").click()
        expect(reason).to_have_value("Say hello instead")
    expect(button(page, "Accept", "#dialog")).to_be_disabled()
    reason.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("Your rejection of the draft is committed to night")
    expect(page.locator("#needs h3")).to_have_text(["Needs you · 2"])
    assert "Say hello instead" in night.git("show", "night")
    assert "acceptance/greet.sh" not in night.git("ls-tree", "-r", "night")


def test_held_work_is_missed_from_the_merge_and_hides_no_character(page):
    expect(page.locator("#merge")).to_contain_text("It lacks the held work on greet.")
    button(page, "Review", "#needs").click()
    expect(page.locator("#dialog pre")).to_have_text("grep -qx good src/greet # a<U+202e>b")
    expect(page.locator("#dialog")).to_contain_text("no name → good (the other answer: an error)")


@pytest.mark.parametrize("how", ["--ff", "--squash"])
def test_after_a_merge_an_answer_and_a_ticket_land_on_the_branch_on_show(night, page, how):
    night.git("merge", "--quiet", how, "night")
    night.commit()
    before = night.git("rev-parse", "night")
    expect(page.locator("#source")).to_contain_text("Your files, on main")
    button(page, "Answer", "#needs").click()
    page.keyboard.type("Half to even")
    button(page, "Send to main").click()
    expect(page.locator("#notice")).to_contain_text("Your feedback on tips is committed to main")
    add(page, "ログインのエラー")
    expect(page.locator("#notice")).to_contain_text("The ticket is committed to main")
    assert night.record("contracts/roguin-no-era.json")["title"] == "ログインのエラー"
    assert night.git("rev-parse", "night") == before

    button(page, "Show night").click()
    expect(page.locator("#source")).to_contain_text("Branch night")
    button(page, "Add a ticket").click()
    expect(page.get_by_label("Title", exact=True)).to_have_value("")
    expect(button(page, "Add to night")).to_be_visible()


def test_an_old_title_is_on_the_map_already(page):
    add(page, "add TIPS")
    expect(page.locator("#dialog").get_by_role("alert")).to_have_text("It is on the map already, as tips.")
    expect(page.locator("#notice")).to_be_hidden()


def test_the_board_on_a_phone_has_one_count_every_closed_ticket_and_a_presets_output_and_cost(page):
    page.set_viewport_size(PHONE)
    expect(page.locator("#needs h3").first).to_have_text("Needs you · 3")
    assert page.title().startswith("(3) ")
    button(page, "Needs you 3", "#legend").click()
    expect(page.locator("#list li")).to_have_count(3)

    closed = page.locator("#crew .closed b")
    expect(closed).to_have_text(list(TITLES.values()))
    assert closed.evaluate_all("(all) => all.every((each) => each.scrollWidth <= each.clientWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    expect(page.locator("#night")).to_contain_text("Cost$0.08")
    closed.first.click()
    expect(page.locator("#output pre")).to_contain_text("Read-only file system")


def test_a_second_run_says_why_it_left_a_ticket_and_leads_back_to_the_first(night, page):
    for name in ("first", "second"):
        night.contract(name, f"grep -qx good src/{name}", serves=None, priority=int(name == "second"))
    night.commit()
    agent = f"""echo '{{"cost_usd": 2}}' > "$B2M_USAGE"; {SOLVE}"""
    night.run("run", "--onto", "night", "--attempts", 1, "--max-cost", 1, "--agent", agent, exits=1)
    expect(page.locator("#needs")).to_contain_text("The money ran out (--max-cost)second")
    page.locator("#needs").get_by_role("link", name="second").click()
    expect(page.locator("#detail")).to_contain_text("the money ran out")

    expect(page.locator("#night")).to_contain_text("$2.08 for 2 runs on night")
    earlier = page.locator("#night .runs a").last
    expect(earlier).to_contain_text(page.evaluate("new Date(run.runs[0].started * 1000).getFullYear().toString()"))
    earlier.click()
    expect(page.locator("#night")).to_contain_text("Cost$0.08")
    page.locator("#crew .closed a").first.click()
    expect(page.locator("#output pre")).to_contain_text("Read-only file system")


def test_a_waiting_run_says_why_it_leaves_a_ticket_and_is_not_called_running_without_a_server(visit, sketch):
    with (
        serving(sketch) as (home, server),
        running(sketch, "--watch", "--agent", SOLVE),
        visit(f"{home}/?token=sesame", home, "ERR_") as page,
    ):
        summary = page.locator("#summary")
        expect(summary).to_contain_text("Running for")
        add(page, "Greet")
        expect(page.locator("#needs")).to_contain_text("which a person or --draft must stategreet")
        server.send_signal(signal.SIGSTOP)
        try:
            expect(summary).to_contain_text("Last heard of after")
        finally:
            server.send_signal(signal.SIGCONT)
        expect(summary).to_contain_text("Running for")
        server.terminate()
        expect(summary).to_contain_text("Last heard of after")


def test_a_drafters_output_and_a_server_with_a_new_token_give_a_field_for_it(visit, night):
    with serving(night) as (home, server), visit(f"{home}/#greet", home, "status of 401|ERR_") as page:
        output = page.locator("#output")
        output.get_by_label("Write token").press_sequentially("sesame")
        assert "earer" not in output.inner_text()
        page.keyboard.press("Enter")
        expect(output).to_contain_text("Read-only file system")

        button(page, "Add a ticket").click()
        page.keyboard.type("Wave")
        server.terminate()
        server.wait()
        with serving(night, "--port", home.rpartition(":")[2], token="barley"):
            page.keyboard.press("Enter")
            page.locator("#dialog").get_by_label("Write token").fill("barley")
            page.keyboard.press("Enter")
            expect(page.get_by_label("Title", exact=True)).to_have_value("Wave")
            page.keyboard.press("Enter")
            expect(page.locator("#notice")).to_contain_text("The ticket is committed to night")


def test_a_page_that_may_no_longer_read_gives_a_field_for_the_token(visit, sketch):
    with serving(sketch, "--allow-host", "b2m.localhost") as (home, _):
        home = home.replace("127.0.0.1", "b2m.localhost")
        with visit(f"{home}/?token=sesame", home, "status of 401") as page:
            # What a server that has made new tokens leaves of the old ones.
            page.context.clear_cookies()
            page.evaluate("useToken('stale')")
            connection = page.locator("#connection")
            connection.get_by_label("Token").fill("sesame")
            assert "earer" not in connection.inner_text()
            page.keyboard.press("Enter")
            expect(connection).to_have_text("Live")

"""The map's page in a real browser, from a file and from `b2m serve`."""

import re
import signal

import pytest
from browser.driving import cards, click, serving
from playwright.sync_api import expect

pytest_plugins = ["browser.chromium"]


def drawn(box, *flags):
    box.run("graph", "--format", "html", "--out", box.home / "map.html", *flags)
    return (box.home / "map.html").as_uri()


def listed(page):
    return page.locator("#list b").all_inner_texts()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return page.inner_text("#detail h2") if page.is_visible("#detail") else None


def test_a_click_tells_all_about_a_contract(visit, sketch):
    hostile = "</script><img src=x onerror=alert(1)>"
    ruling = {"text": "Is tidy", "outcome": "failed", "votes": [{"pass": False, "reason": "A mess"}]}
    sketch.amend("contracts/left.json", title=hostile, acceptance="echo off by $((0 + 1)); false", criteria=["Is tidy"])
    sketch.put("impl/left/first/judgements/one.json", {"score": 0.25, "criteria": [ruling]})
    sketch.run("abandon", "left", "--reason", "Floats lose digits")
    sketch.run("revise", "right", "--reason", "Too vague", "--set", "interface=Sharper")
    sketch.law("size", "echo 7", at_most=9)
    with visit(drawn(sketch)) as page:
        assert cards(page) == {"top": "frontier", "left": "failed", "right": "deprecated", "right-v2": "frontier"}
        assert page.evaluate("drawing.card('top left').style('line-style')") == "dashed"
        assert "7 · at most 9" in page.inner_text("#laws")
        assert page.is_hidden("#structural")
        click(page, "left")
        for text in (hostile, "left works", "off by 1", "score 0.25", "A mess", "Floats lose digits", "src/left"):
            expect(page.locator("#detail")).to_contain_text(text)
        click(page, "right")
        page.locator("#detail").get_by_role("link", name="right-v2").click()
        expect(page.locator("#detail")).to_contain_text("Sharper")
        page.fill("#search", "FLOATS")
        assert listed(page) == ["left"]


def test_search_filter_keyboard_and_links(visit, sketch):
    url = drawn(sketch, "--structural")
    with visit(f"{url}#right", color_scheme="dark") as page:
        assert page.is_visible("#structural")
        assert (press(page), listed(page)) == ("right", ["right"])
        page.get_by_role("button", name="Done 1").click()
        assert listed(page) == ["left"]
        assert page.evaluate("drawing.cy.nodes('.faded').map((card) => card.id())") == ["top"]
        page.get_by_role("button", name="Done 1").click()

        press(page, "/", *"lef", "Enter")
        expect(page.locator("#detail h2")).to_have_text("left")
        assert page.url == f"{url}#left"
        assert press(page, "ArrowDown") == "right"
        assert press(page, "ArrowLeft", "Enter") == "top"
        assert list(cards(page)) == ["top"]
        assert press(page, "ArrowRight", "ArrowUp") == "left"
        page.go_back()
        expect(page.locator("#detail h2")).to_have_text("right")
        assert press(page, "Escape") is None

        assert page.get_attribute("html", "data-theme") == "dark"
        press(page, "t")
        assert page.get_attribute("html", "data-theme") == "light"


def test_a_large_map_opens_folded(visit, box):
    parts, chain = [f"part-{n}" for n in range(60)], [f"step-{n}" for n in range(12)]
    box.solved("top", imports=[*parts, chain[0]], serves=None)
    for name in parts:
        box.solved(name)
    for position, name in enumerate(chain):
        box.solved(name, imports=chain[position + 1 : position + 2])
    for number in range(10):
        box.solved(f"root-{number}", serves=None)
    with visit(drawn(box, "--structural")) as page:
        opening = cards(page)
        assert len(opening) < 20
        click(page, "top knob")
        assert len(cards(page)) == len(opening) + 20
        page.click("#roots")
        assert "root-9" in cards(page)
        page.fill("#search", "step-11")
        page.click("#list a")
        expect(page.locator("#detail h2")).to_have_text("step-11")
        assert cards(page).keys() >= set(chain)
        page.click("#top")
        assert cards(page) == opening


def test_maps_with_no_root_are_drawn(visit, box):
    box.contract("hen", serves="egg")
    box.contract("egg", serves="hen")
    with visit(drawn(box, "--structural")) as page:
        assert cards(page).keys() == {"hen", "egg"}


def test_the_served_page_follows_the_files(visit, sketch):
    with serving(sketch) as (home, server), visit(f"{home}/?token=sesame", home, "net::ERR_") as page:
        with page.expect_response(lambda response: response.status == 304) as unchanged:
            click(page, "right")
        assert unchanged.value.request.headers["authorization"] == "Bearer sesame"
        expect(page.locator("#connection")).to_have_text("Live")
        press(page, "-")
        view = "[drawing.cy.zoom(), drawing.card('right').renderedPosition()]"
        zoom, position = page.evaluate(view)

        sketch.put("src/right", "good\n")
        sketch.submission("right", files=["src/right"])
        sketch.contract("extra")
        expect(page.locator("#total")).to_have_text("3 of 4 contracts done")
        assert cards(page) == {"top": "done", "left": "done", "right": "done", "extra": "frontier"}
        assert "right/first is accepted" in page.inner_text("#detail")
        assert page.evaluate(view) == [zoom, pytest.approx(position)]

        server.terminate()
        expect(page.locator("#connection")).to_contain_text("The server is gone")


def test_the_served_page_shows_a_submission_whose_gate_still_runs(visit, box):
    box.solved("top", 'until test -e "$HOME/go"; do sleep 0.05; done', serves=None)
    with serving(box) as (home, _), visit(f"{home}/#top", home) as page:
        expect(page.locator("#detail")).to_contain_text("Pending")
        (box.home / "go").touch()
        expect(page.locator("#detail")).to_contain_text("Accepted")


def test_the_token_leaves_the_address_and_a_link_from_another_site_leads_to_a_page(visit, sketch):
    with serving(sketch, "--allow-host", "map.localhost") as (home, _):
        home = home.replace("127.0.0.1", "map.localhost")
        with visit(f"{home}/#left", home, "status of 40[13]") as page:
            expect(page.locator("body")).to_contain_text("The token is missing")
            page.get_by_label("Token").fill("sesame")
            press(page, "Enter")
            expect(page.locator("body")).to_have_attribute("data-access", "write")
            assert page.url == page.evaluate("document.querySelector('#detail h2 a').href") == f"{home}/#left"

            page.evaluate("sessionStorage.clear()")
            page.goto(f'data:text/html,<a href="{home}/%23right">Look</a>')
            page.click("a")
            page.get_by_role("button", name="Open it").click()
            expect(page.locator("#detail h2")).to_have_text("right")
            expect(page.locator("body")).to_have_attribute("data-access", "read")


def test_check_again_sees_what_no_file_shows_and_a_silent_server_is_not_live(visit, box):
    box.solved("top", '! test -e "$HOME/broken"', serves=None)
    with serving(box) as (home, server), visit(home, home) as page:
        expect(page.locator("#connection")).to_have_text("Live")
        assert cards(page) == {"top": "done"}
        (box.home / "broken").touch()
        page.get_by_role("button", name="Check again").click()
        expect(page.locator("#legend")).to_contain_text("Gate failed 1")

        server.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator("#connection")).to_contain_text("The server does not answer")
        finally:
            server.send_signal(signal.SIGCONT)
        expect(page.locator("#connection")).to_have_text("Live")


def test_a_failure_shows_its_end_and_an_update_keeps_the_readers_place(visit, box):
    box.solved("top", "seq 60; printf '%0300d\\nThe cause' 0; false", serves=None)
    box.contract("other")
    for number in range(12):
        box.submission("top", id=f"try-{number}")
    last_line_shows = """(box) => {
        const end = new Range();
        end.setStart(box.firstChild, box.textContent.indexOf("The cause"));
        end.setEndAfter(box.firstChild);
        return end.getBoundingClientRect().bottom <= box.getBoundingClientRect().bottom;
    }"""
    with serving(box) as (home, _), visit(f"{home}/#top", home) as page:
        failure, attempts = page.locator("#detail .failure"), page.locator("#detail .cards > li")
        assert failure.evaluate("(box) => box.scrollWidth <= box.clientWidth && box.scrollHeight > box.clientHeight")
        assert failure.evaluate(last_line_shows)

        page.get_by_role("button", name="3 more").click()
        failure.evaluate("(box) => box.scrollBy(0, -200)")
        place = "[...document.querySelectorAll('#detail, #detail .failure')].map((box) => box.scrollTop)"
        assert all(before := page.evaluate(place))
        box.amend("contracts/top.json", title="Renamed")
        expect(page.locator("#detail")).to_contain_text("Renamed")
        assert (attempts.count(), page.evaluate(place)) == (13, before)

        for name in ("other", "top"):
            click(page, name)
        assert failure.evaluate(last_line_shows)


def test_what_waits_for_a_running_gate_is_in_check(visit, box):
    box.solved("top", imports=["slow"], serves=None)
    box.solved("slow", 'while test -e "$HOME/hold"; do sleep 0.05; done')
    box.solved("sketch", imports=["slow", "unbuilt"], serves=None)
    box.contract("unbuilt")
    others = {"sketch": "open", "unbuilt": "frontier"}
    with serving(box) as (home, _), visit(f"{home}/#slow", home) as page:
        expect(page.locator("#total")).to_have_text("2 of 4 contracts done")
        (box.home / "hold").touch()
        box.put("src/edited")
        expect(page.locator("#detail .standing")).to_have_text("In checkIts gate has no result yet.")
        assert cards(page) == {"top": "checking", "slow": "checking"} | others
        click(page, "top")
        expect(page.locator("#detail .standing")).to_contain_text("top/first waits for slow.")
        (box.home / "hold").unlink()
        expect(page.locator("#connection")).to_have_text("Live")
        assert cards(page) == {"top": "done", "slow": "done"} | others


def test_new_cards_stay_in_view_and_a_link_waits_for_its_contract(visit, sketch):
    all_in_view = """drawing.cy.nodes().every((card) => {
        const { x1, y1, x2, y2 } = card.renderedBoundingBox();
        return x1 >= 0 && y1 >= 0 && x2 <= drawing.cy.width() && y2 <= drawing.cy.height();
    })"""
    with serving(sketch) as (home, _), visit(f"{home}/#late", home) as page:
        expect(page.locator("#detail")).to_contain_text("This map has no contract of that name.")
        for number in range(19):
            sketch.contract(f"part-{number}")
        expect(page.locator("#total")).to_contain_text("of 22 contracts")
        assert len(cards(page)) == 22
        assert page.evaluate(all_in_view)

        sketch.contract("late")
        expect(page.locator("#detail")).to_contain_text("late works")
        page.fill("#search", "left")
        faded = page.evaluate("drawing.cy.nodes('.faded').map((card) => card.id())")
        assert {"top", "left", "late"} & set(faded) == {"top"}


def test_the_live_version_tells_its_past_and_children_have_a_heading(visit, sketch):
    sketch.run("abandon", "right", "--reason", "Floats lose digits")
    sketch.run("revise", "right", "--reason", "Too vague", "--set", "interface=Sharper")
    sketch.run("revise", "right-v2", "--reason", "Too sharp", "--set", "interface=Just so")
    with visit(f"{drawn(sketch, '--structural')}#right-v3") as page:
        past = page.locator("h3:text('Why it was revised') + ul > li")
        expect(past).to_have_text([re.compile("right-v2.*Too sharp"), re.compile("Too vague.*Floats lose digits")])
        click(page, "top")
        assert sorted(page.locator("h3:text('Children') + ul a").all_inner_texts()) == ["left", "right", "right-v3"]

"""The morning after a night of tickets, in a real browser. The tests share one night, and change nothing of it."""

import json
import re

import pytest
from browser.driving import serving
from playwright.sync_api import expect

from sandbox import new_repository

pytest_plugins = ["browser.chromium"]

HOSTILE = "</script><img src=x onerror=alert(1)>"
PHONE, LAPTOP = ({"viewport": {"width": width, "height": 800}} for width in (360, 1280))
TITLES = {
    "totals": "Round the totals of an invoice to whole cents, also when a discount and a tax both apply",
    "tables": "Generate the table of postal codes",
    "refunds": "Refund a part of an order",
}
CLAIM = {"kind": "unmet", "why": "Half a cent is cut off", "command": "sh tests/half.sh", "files": ["tests/half.sh"]}
AGENT = f"""N=$B2M_CONTRACT
echo '{{"cost_usd": 0.25}}' > "$B2M_USAGE"
case "$B2M_TURN $N" in
draft*)
  mkdir -p acceptance; echo "test -s $N.txt" > acceptance/$N.sh
  echo '{{"name": "'$N'", "interface": "It is there", "acceptance": "sh acceptance/'$N'.sh"}}' > "$B2M_RECORD";;
"work totals")
  printf '%s\\n' '{HOSTILE}' 'a\u202eb' > totals.txt
  if grep -q 'Half a cent' "$B2M_FRAME"; then echo half >> totals.txt; fi;;
"work tables") seq 10000 > tables.txt;;
"work refunds") b2m ask refunds 'Is postage refunded?';;
"challenge totals") echo 'grep -q half totals.txt' > tests/half.sh
  echo '{json.dumps({"findings": [CLAIM]})}' > "$B2M_FINDINGS";;
challenge*) echo '{{"findings": [{{"kind": "question", "why": "Which country?"}}]}}' > "$B2M_FINDINGS";;
esac
"""


def build_night(box):
    """Two tickets are Done, and one has asked. `legacy` fails, and waits for the answer."""
    box.put("tests/any.sh", "true\n")
    box.put("b2m.toml", """[suite]\ncommand = 'for each in tests/*.sh; do sh "$each" || exit 1; done'\n""")
    for name, title in TITLES.items():
        box.contract(name, "false", title=title, interface="TODO", serves=None)
    box.solved("legacy", "echo off by $((0 + 1)); false", serves=None)
    box.put("impl/legacy/question@1.json", {"text": "Is it still used?", "created": "2020-01-01T00:00:00Z"})
    box.commit()
    box.put(box.home / "agent.sh", AGENT)
    box.run("run", "--onto", "night", "--trust-drafts", "--agent", "sh ~/agent.sh", exits=1)
    return box


def save(box, name="night.html"):
    box.run("status", "--html", box.home / name)
    return (box.home / name).as_uri()


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return build_night(new_repository(tmp_path_factory.mktemp("night")))


@pytest.fixture(scope="module")
def saved(night):
    return save(night)


@pytest.fixture(scope="module")
def served(night):
    with serving(night) as (home, _):
        yield f"{home}/"


@pytest.fixture(params=["saved", "served"])
def either(request):
    return request.getfixturevalue(request.param)


def titles(page):
    return page.locator("td.ticket > a")


def under(page, heading):
    return page.locator(f"#detail h3:text-is('{heading}') + *")


def test_a_done_ticket_tells_whether_it_can_be_merged(visit, night, either):
    commit = night.git("log", "-1", "--format=%H", "night", "--", "totals.txt")
    with visit(either) as page:
        expect(page.locator("#merge")).to_have_text("night merges cleanly into mainThe gate of legacy fails there.")
        titles(page).get_by_text(TITLES["totals"]).click()
        expect(under(page, "Checked")).to_contain_text("The project's suite held")
        expect(under(page, "Not checked")).to_contain_text("No person read the draft")
        expect(under(page, "Findings")).to_have_text("Found and mendedHalf a cent is cut off")
        expect(page.locator("#detail dl")).to_have_text("Cost$1.00 in 4 calls")
        expect(under(page, "Changes")).to_contain_text(commit[:10])
        lines = page.locator(".file:has(summary:has-text('totals.txt'))").locator(".added span")
        expect(lines).to_have_text([f"+{HOSTILE}", "+a<U+202e>b", "+half"])


def test_the_first_screen_has_a_challengers_question_and_no_step_of_what_is_closed(visit, saved):
    with visit(saved) as page:
        assert page.locator("td.challenge").all_inner_texts()[2:] == ["1 question", "1 fault mended"]
        assert page.locator("#crew .latest b").all_inner_texts() == ["refunds asked", "refunds was drafted"]
        assert page.locator("#lanes .landing").count() == 2


def test_a_backlog_opens_on_a_table_that_sorts(visit, saved):
    with visit(saved) as page:
        assert page.is_hidden("#map")
        assert titles(page).all_inner_texts()[2:] == [TITLES["tables"], TITLES["totals"]]
        for heading, first in (("Cost", "totals"), ("Cost", "refunds"), ("Lines", "tables"), ("Ticket", "tables")):
            page.locator("thead").get_by_role("button", name=heading).click()
            assert titles(page).first.inner_text() == TITLES[first]
        page.keyboard.press("ArrowDown")
        page.keyboard.press("ArrowDown")
        assert page.inner_text("#detail h2") == "refunds"
        page.fill("#search", "postal")
        assert titles(page).all_inner_texts() == [TITLES["tables"]]
        page.get_by_role("button", name="Graph").click()
        assert (page.is_visible("#map"), page.is_visible("#table")) == (True, False)


def test_a_diff_of_ten_thousand_lines_is_built_a_piece_at_a_time(visit, either):
    with visit(f"{either}#tables") as page:
        file = page.locator(".file", has_text="tables.txt").first
        expect(file).to_contain_text("+10,000")
        assert file.locator(".added").count() == 0
        file.locator("summary").click()
        expect(file.locator(".added")).to_have_count(999)
        file.get_by_role("button", name="9,001 more").click()
        page.fill("#search", "tables")
        expect(file.locator(".added").last).to_have_text("1999+1999")


def test_a_failing_contract_shows_its_output(visit, either):
    with visit(f"{either}#legacy") as page:
        expect(under(page, "Last failure")).to_contain_text("off by 1")


def test_a_failing_contract_shows_its_output_during_a_run(visit, box):
    box.solved("top", "echo off by $((0 + 1)); false", serves=None)
    box.commit()
    with serving(box) as (home, _), box.spawn("run", "--no-sandbox", "--agent", "sleep 100") as run:
        try:
            with visit(f"{home}/#top", home) as page:
                expect(page.locator("#detail .standing")).to_contain_text("At work")
                expect(page.locator("#source")).to_contain_text("Branch main")
                expect(under(page, "Last failure")).to_contain_text("off by 1")
        finally:
            run.terminate()


def test_an_answer_stays_on_its_ticket_and_leaves_the_map_verified(visit, sketch):
    sketch.run("run", "--onto", "night", "--agent", "b2m ask right 'Which way?'", exits=1)
    with serving(sketch) as (home, _), visit(f"{home}/?token=sesame#right", home) as page:
        said = under(page, "Questions and feedback").locator("li")
        expect(said).to_have_text([re.compile("QuestionWaits for an answer.*Which way")])
        page.locator("#detail").get_by_role("button", name="Answer").click()
        page.keyboard.type("Upright")
        page.get_by_role("button", name="Send").click()
        expect(said).to_have_text([re.compile(r"Question\d.*Which way"), re.compile("Waits for an agent.*Upright")])
        assert page.is_hidden("#structural")

        sketch.git("switch", "night")
        sketch.put("src/left", "bad\n")
        sketch.commit()
        sketch.git("switch", "main")
        sketch.put("src/left", "worse\n")
        sketch.commit()
        expect(page.locator("#structural")).to_be_visible()
        expect(page.locator("#merge")).to_have_text("night conflicts with mainIn src/left")


def test_a_saved_page_is_of_the_branch_as_it_is_now_or_as_it_was_before_its_deletion(visit, sketch):
    sketch.run("run", "--onto", "night", "--agent", "echo good > src/right")
    sketch.git("switch", "night")
    sketch.put("src/right", "bad\n")
    sketch.commit()
    sketch.git("switch", "main")
    with visit(save(sketch)) as page:
        assert "No gate has run since it last changed" in page.inner_text("#merge")
    sketch.git("branch", "-D", "night")
    with visit(save(sketch)) as page:
        assert page.inner_text("#total") == "3 of 3 contracts done"


def test_a_trusted_draft_is_not_drawn_like_finished_work(visit, saved):
    with visit(f"{saved}#totals") as page:
        expect(page.locator("tr[aria-current=true]")).to_contain_text("Unread draft")
        expect(page.locator("#detail .standing")).to_contain_text("No person read its draft")
        borders = page.evaluate("['totals', 'legacy'].map((name) => drawing.card(name).style('border-style'))")
        assert borders == ["dashed", "solid"]
        assert page.locator("#lanes .bar[title*='was drafted']").count() == 3
        assert page.locator("#lanes .bar[title*='totals landed']").count() == 1


def test_a_pull_request_is_a_link_only_if_it_is_on_the_web(visit, night):
    night.run("pr", "--dry-run")
    [file] = night.root.glob(".git/b2m-pulls/*.json")
    urls = {"totals": "https://forge.example/pull/7", "tables": "javascript:alert(1)"}
    offers = json.loads(file.read_text())
    file.write_text(json.dumps([each | {"state": "open", "number": 7, "url": urls[each["ticket"]]} for each in offers]))
    url = save(night, "pulls.html")
    file.unlink()
    with visit(f"{url}#totals") as page:
        assert page.locator("td.pull").all_inner_texts().count("#7 open") == 2
        for place in ("td.pull", "#detail dl"):
            assert page.get_attribute(f"{place} a", "href", strict=True) == urls["totals"]


def test_long_names_are_whole_in_the_table_and_on_cards_on_a_phone(visit, box):
    names = [
        f"support-the-export-of-invoices-to-{letter * 5}-with-all-their-attachments"
        for letter in "abcdefghijklmnopqrstuvwxyz"
    ]
    for name in names:
        box.solved(name, serves=None, title=name.replace("-", " "))
    box.run("graph", "--structural", "--format", "html", "--out", box.home / "map.html")
    with visit((box.home / "map.html").as_uri(), **PHONE) as page:
        assert titles(page).all_inner_texts() == [name.replace("-", " ") for name in names]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        titles(page).last.click()
        expect(page.locator("#detail h2")).to_be_in_viewport()
        page.get_by_role("button", name="Close").click()
        page.get_by_role("button", name="Graph").click()
        labels = page.evaluate("drawing.cy.nodes('.card').map((card) => card.data('label'))")
        assert sorted(label.replace("\n", "") for label in labels) == names


def test_no_button_wraps_on_a_laptop(visit, served):
    misfits = """(groups) => groups.filter((group) => {
        const boxes = [...group.querySelectorAll("button")].map((button) => button.getBoundingClientRect());
        const shown = boxes.filter(({ height }) => height);
        const spread = Math.max(...shown.map(({ bottom }) => bottom)) - Math.min(...shown.map(({ top }) => top));
        return spread > 36 || group.scrollWidth > group.clientWidth;
    }).map((group) => group.innerText)"""
    with visit(f"{served}#legacy", served, **LAPTOP) as page:
        expect(page.locator("#connection")).to_have_text("Live")
        for _ in ("table", "graph"):
            assert page.locator("header, footer, #detail .actions").evaluate_all(misfits) == []
            page.click("#view")

"""Every release must open `fixtures/release-0.2`, a project and a journal that a run of 0.2 wrote. Never edit it."""

import shutil
import tomllib

import msgspec
import pytest

from b2m.core.project import Project
from b2m.run import journal

from sandbox import REPOSITORY

FIXTURE = REPOSITORY / "tests/fixtures/release-0.2"
RUN = "20261229-045232-fbb6f46d"


@pytest.fixture
def shop(box):
    shutil.copytree(FIXTURE / "project", box.root, dirs_exist_ok=True)
    box.commit()
    box.put(f".git/b2m-runs/{RUN}/journal.jsonl", (FIXTURE / "journal.jsonl").read_bytes())
    return box


def test_it_verifies(shop):
    report = shop.data("verify")
    assert report["errors"] == []
    assert [name for name, status in report["status"].items() if status == "done"] == ["price"]
    assert list(shop.frontier()) == ["wheels", "print-a-receipt", "gifts"]


def test_the_new_fields_of_contracts(shop):
    contracts = Project(shop.root).map.contracts
    assert contracts["price"].holdout == 'sh "$B2M_HOLDOUT/price.sh"'
    assert (contracts["wheels"].stated_by, contracts["gifts"].priority) == ("agent", 4)
    assert shop.data("add", "--from", "BACKLOG.md")["added"] == []


def test_a_question_its_answer_and_the_work_that_heeds_that(shop):
    messages = shop.data("show", "price")["messages"]
    assert [(each["kind"], each["text"], each["waits"]) for each in messages] == [
        ("question", "Which currency?", False),
        ("word", "In euros", False),
    ]


def test_no_setting_is_lost(shop):
    assert msgspec.json.decode(msgspec.json.encode(Project(shop.root).records.settings)) == tomllib.loads(
        shop.get("b2m.toml")
    )


def test_every_event_of_the_journal_is_read(shop):
    events, _ = journal.read(shop.root / ".git/b2m-runs" / RUN)
    assert len(events) == len((FIXTURE / "journal.jsonl").read_text().splitlines())
    status = shop.data("status")
    assert (status["run"], status["state"], status["closed"], status["usage"]["calls"]) == (RUN, "ended", ["price"], 4)
    assert [(need["contract"], need["kind"]) for need in status["needs_you"]] == [("wheels", "out-of-attempts")]

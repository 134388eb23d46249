"""Every release must open and finish these repositories, which earlier ones left. Never edit or regenerate them.

Each has `history.txt`, from `git fast-export --all`, and in `git/` what b2m kept in `.git`, less the agents' logs.
"""

import json
import shutil
import subprocess
import tomllib

import msgspec
import pytest

from b2m.core.project import Project
from b2m.run import journal

from sandbox import REPOSITORY

FIXTURES = REPOSITORY / "tests/fixtures"


def restore(box, fixture):
    history = (FIXTURES / fixture / "history.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=history, cwd=box.root, env=box.env, check=True)
    shutil.copytree(FIXTURES / fixture / "git", box.root / ".git", dirs_exist_ok=True)
    box.git("switch", "--quiet", "night")
    return box


@pytest.fixture
def killed(box):
    """A run of 0.2 onto `night`, ended by SIGKILL. Its contracts are named for how far they had come."""
    return restore(box, "release-0.2-killed")


@pytest.fixture
def shop(box):
    """Three runs of 0.3: `receipt` was challenged and mended, `bump` is a chore, and `refund` is yet to be built."""
    return restore(box, "release-0.3")


def plain(struct):
    return msgspec.json.decode(msgspec.json.encode(struct))


def held(box):
    return {each["contract"]: each for each in box.data("review")["held"]}


@pytest.mark.parametrize("fixture", ["release-0.2-killed", "release-0.3"])
def test_every_event_is_read(box, fixture):
    files = list(restore(box, fixture).root.glob(".git/b2m-runs/*/journal.jsonl"))
    assert files
    for file in files:
        stored = [json.loads(line)["event"] for line in file.read_text().splitlines()]
        assert [plain(event)["event"] for event in journal.read(file.parent)[0]] == stored


def test_a_killed_night_of_0_2_says_where_it_stood(killed):
    status = killed.data("status")
    assert (status["state"], status["closed"], status["usage"]["cost_usd"]) == ("killed", ["landed"], 1.5)
    assert {each["contract"]: each["finished"] for each in status["left_over"]} == {"queued": True, "halfway": False}
    assert [each["contract"] for each in status["needs_you"] if each["kind"] == "question"] == ["asked"]
    kinds = {name: each["kind"] for name, each in held(killed).items()}
    assert kinds == {"receipt": "draft", "refund": "draft", "revised": "revision"}


def test_a_killed_night_of_0_2_finishes_with_no_work_lost(killed):
    assert killed.data("review", "--accept")["accepted"] == ["receipt", "refund"]
    # 0.2 stored no findings, so the first acceptance only brings them up.
    killed.run("review", "revised", "--accept", exits=1)
    killed.run("review", "revised", "--accept")
    killed.run("tell", "asked", "Euros")
    killed.commit()
    agent = """
        name=${B2M_CONTRACT%-v2}
        case $name in
          landed | queued) exit 1 ;;
          halfway) echo "$(cat src/halfway)way" > src/halfway ;;
          *) echo $name > src/$name ;;
        esac
    """
    report = killed.data("run", "--onto", "night", "-j", 5, "--agent", agent)
    assert report["closed"] == ["asked", "halfway", "queued", "receipt", "refund", "revised-v2"]
    assert (report["usage"]["calls"], report["dead_ends"], held(killed)) == (5, 0, {})


def test_the_records_and_settings_of_0_3_lose_no_field(shop):
    records = Project(shop.root).records
    assert plain(records.settings) == tomllib.loads(shop.get("b2m.toml"))
    receipt, bump = (shop.data("show", name)["contract"] for name in ("receipt", "bump"))
    assert receipt["choices"] == [{"input": "an empty cart", "chosen": "says receipt", "other": "says nothing"}]
    assert (receipt["drafted"], bump["chore"]) == ("reviewed", True)
    submissions = {each.contract: each for each in records.submissions.values()}
    assert submissions["receipt"].subject == "shop: add a receipt"
    assert submissions["receipt"].questions == ("On paper too?",)
    assert shop.data("unpack", "refund")["files"] == ["tests/refund.sh"]
    assert shop.get("tests/refund.sh") == "grep -qx refund src/refund\n"


def test_a_completion_of_0_3_is_done_while_its_tests_pass(shop):
    report = shop.data("verify")
    assert (report["errors"], report["warnings"]) == ([], [])
    assert [name for name, status in report["status"].items() if status == "done"] == ["bump", "receipt"]
    shop.put("src/receipt", "total\n")
    assert shop.data("verify", exits=1)["status"]["receipt"] == "open"


def test_a_journal_of_0_3_tells_what_was_checked(shop):
    _, mended, _ = sorted(path.name for path in shop.root.glob(".git/b2m-runs/*"))
    [checked] = shop.data("status", "--run", mended)["checked"]
    assert (checked["contract"], checked["suite"], checked["gate"]["tests"]) == ("receipt", 3, 1)
    assert [claim["why"] for claim in checked["gate"]["challenge"]["confirmed"]] == ["It has no total"]


def test_what_0_3_held_outlasts_its_logs(shop):
    assert held(shop)["coupon"]["tests"] == {"shop::tests/coupon.sh": "It failed"}
    shutil.rmtree(shop.root / ".git/b2m-runs")
    rules = {name: [finding["rule"] for finding in each["findings"]] for name, each in held(shop).items()}
    assert rules == {"coupon": [], "paint": ["revision", "root"]}
    assert shop.data("review", "coupon", "paint", "--accept")["accepted"] == ["coupon", "paint"]


def test_the_branches_that_0_3_made_for_pull_requests_are_still_its_own(shop):
    report = shop.data("pr", "--dry-run")
    assert sorted(each["branch"] for each in report["pulls"]) == ["b2m-pr/bump", "b2m-pr/receipt"]
    assert (report["changed"], report["warnings"]) == ([], [])

"""Every release must open `fixtures/release-0.1`, which the commands of 0.1 wrote. Never edit or regenerate it."""

import shutil

import msgspec
import pytest

from b2m.core.project import Project
from b2m.planning.race import Race

from sandbox import REPOSITORY

JUDGED = "price/20261225-220949-7756e9c1"


@pytest.fixture
def shop(box):
    shutil.copytree(REPOSITORY / "tests/fixtures/release-0.1", box.root, dirs_exist_ok=True)
    box.commit()
    return box


def loaded(shop):
    return msgspec.json.decode(msgspec.json.encode(Project(shop.root).records))


def test_it_verifies(shop):
    report = shop.data("verify")
    assert (report["errors"], report["warnings"], report["successors"]) == ([], [], {"tax": "tax-v2"})
    assert report["status"] == {
        "cart": "done", "coupons": "deprecated", "price": "done", "shop": "open", "tax": "deprecated", "tax-v2": "open",
    }  # fmt: skip
    assert report["verdicts"] == {
        "cart/fine": "ACCEPTED",
        "price/table": "ABANDONED",
        JUDGED: "ACCEPTED",
        "shop/sketch": "SKETCH_ACCEPTED",
        "tax/20261225-220951-8d21518a": "RETIRED",
        "tax-v2/20261225-220952-86eaec8f": "ABANDONED",
    }
    assert {id: law["value"] for id, law in report["laws"].items()} == {"goods": 2.5, "size": 10, "tidy": None}
    assert {name: row["reason"] for name, row in shop.frontier().items()} == {"shop": "reopened", "tax-v2": "unstarted"}


def test_a_contract_with_every_field(shop):
    assert shop.data("show", "price")["contract"] == {
        "name": "price",
        "title": "Prix à payer",
        "interface": "Prices are in €",
        "acceptance": 'sh ../acceptance/price.sh "$B2M_REPORT"',
        "nl_description": "What a buyer pays",
        "serves": "shop",
        "env": "sh",
        "gate": ["acceptance/price.sh"],
        "min_tests": 1,
        "criteria": ["Names the currency"],
        "workdir": "src",
        "inputs": ["src/price"],
        "waits_for": ["cart"],
        "skills": ["skills/money.md"],
        "timeout": 20,
        "exclusive": True,
    }


def test_submissions_and_dead_ends(shop):
    records = loaded(shop)
    assert records["submissions"]["impl/shop/sketch/meta.json"] == {
        "contract": "shop",
        "kind": "decomposition",
        "imports": ["cart", "price", "tax"],
        "files": ["src/shop"],
        "notes": "Three parts",
        "created": "2026-12-25T22:09:46.674793Z",
    }
    assert {path.split("/")[1]: dead_end for path, dead_end in records["dead_ends"].items()} == {
        "price": {"reason": "A table is too slow", "created": "2026-12-25T22:09:48.392099Z"},
        "tax": {"reason": "No rate is given", "blocked": True, "created": "2026-12-25T22:09:51.488066Z"},
        "tax-v2": {
            "reason": "The gate failed",
            "output": "grep: src/tax: No such file",
            "ref": "refs/heads/tax-try",
            "created": "2026-12-25T22:09:52.888014Z",
        },
    }


def test_settings(shop):
    assert loaded(shop)["settings"] == {
        "main": "main",
        "setup": "true",
        "timeout": 60,
        "cache_env": ["SHOP_REGION"],
        "protected": ["b2m.toml", "pyproject.toml#tool.pytest"],
        "model": {
            "command": "sh model.sh",
            "name": "scripted",
            "api_key_env": "SHOP_MODEL_KEY",
            "timeout": 30,
            "max_in_flight": 2,
        },
        "judge": {"min_score": 0.75},
        "file_checks": {"src/*": "test -s {file}"},
        "run": {"agent": "sh agent.sh"},
    }


def test_the_judgement_still_stands_for_its_work(shop):
    report = shop.data("judge", "price", "--model-command", "false")
    assert (report["key"], report["score"], report["reused"], report["warnings"]) == (JUDGED, 1.0, True, [])
    assert report["criteria"] == [
        {"text": "Names the currency", "outcome": "passed", "votes": [{"pass": True, "reason": "it is there"}]}
    ]


def test_the_laws_their_index_and_the_log_can_be_carried_on(shop):
    index, log = shop.get("laws/laws.md"), shop.get("laws/deprecations.log")
    shop.put("src/size", "5\n")
    shop.run("law", "tighten")
    shop.run("deprecate", "tax-v2", "--reason", "exempt")
    assert shop.data("law", "list")["laws"] == [
        {"id": "goods", "dimension": "range", "statement": "Sell enough", "check": "echo 2.5", "at_least": 2.5},
        {"id": "size", "dimension": "size", "statement": "Stay small", "check": "cat src/size"}
        | {"at_most": 5.5, "slack": 10},
        {"id": "tidy", "dimension": "hygiene", "statement": "No backups", "check": "test ! -e src/price.bak"},
    ]
    assert shop.get("laws/laws.md") == index.replace("at most 11", "at most 5.5")
    assert shop.get("laws/deprecations.log") == log + "tax-v2 exempt\n"
    shop.run("check-immutability")


def test_the_race_result(shop):
    race = msgspec.json.decode(shop.get("races/cart-20261225-221002-5d67930a.json"), type=Race)
    assert (race.name, race.ranking, race.winner) == ("cart", [["fine"], ["plain"]], "fine")
    assert [out.ref for out in race.out] == ["broken"]
    assert [vote.winner for pair in race.comparisons for vote in pair.votes] == ["B", "A"]

"""Over random changes, the suite's short cuts give the verdicts of running it whole each time."""

import random
from collections import Counter

from guard.fake import FakeChange, contract, submission

from b2m.core import codec, waiting_tests
from b2m.guard.rules import suite

COMMAND = "run $B2M_REPORT"
FILES = [f"tests/test_{letter}.py" for letter in "bdf"]
NEW_FILES = [f"tests/test_{letter}.py" for letter in "ace"]
FEATURES = "pqrs"
SETTINGS = {"b2m.toml": f"[suite]\ncommand = '{COMMAND}'\n", **contract("root", "false")}


def run(files):
    """All files share one process. `test_x p` needs a feature, which the code has, or an earlier `give p` has faked."""
    has, tests = set(files["code"]), {}
    for path in sorted(path for path in files if path.startswith("tests/")):
        for word, feature in map(str.split, files[path].splitlines()):
            if word == "give":
                has.add(feature)
            elif word == "take":
                has.discard(feature)
            elif word == "quit" and feature not in has:
                return tests or False
            elif word != "quit":
                tests[f"{path}::{word}"] = feature in has
    return tests or False


def line(dice):
    word = dice.choice(["give", "give", "take", "quit", *[f"test_{dice.randrange(10**6):06}"] * 5])
    return f"{word} {dice.choice(FEATURES)}\n"


def edited(dice, text):
    lines = text.splitlines(True)
    if lines and dice.random() < 0.2:
        lines.pop(dice.randrange(len(lines)))
    for _ in range(dice.randint(1, 2)):
        lines.insert(dice.randint(0, len(lines)), line(dice))
    return "".join(lines)


def library(dice):
    tests = {path: "".join(f"test_{path[-4]}{n} {dice.choice(FEATURES)}\n" for n in range(2)) for path in FILES}
    return {**SETTINGS, **tests, "code": "".join(dice.sample(FEATURES, dice.choice([3, 4, 4])))}


def ticket(dice):
    """A base with a drafted ticket, and work on it that may break a feature, and may edit tests of its own accord."""
    base, path = library(dice), dice.choice(FILES + NEW_FILES)
    drafted = {path: edited(dice, base.get(path, ""))}
    waiting = codec.encode(waiting_tests.packed({path: base.get(path, "")}, drafted)).decode()
    base |= {**contract("a", "gate", serves="root"), "impl/a/waiting-tests.json": waiting}
    edits = {**drafted, **submission("a", "code"), "code": "".join(dice.sample(FEATURES, dice.choice([3, 3, 4])))}
    if dice.random() < 0.3:
        other = dice.choice([*FILES, *NEW_FILES, "tests/aid.py"])
        edits[other] = edited(dice, (base | edits).get(other, ""))
    return base, edits, drafted


def change_of(base, edits, may_defer=False):
    change = FakeChange(base, edits, {COMMAND: run, "gate": lambda _: True})
    change.may_defer = may_defer
    return change


def obstacles(findings):
    return [(each.rule, each.level, each.subject) for each in findings if each.level != "warning"]


def test_what_is_deferred_is_only_a_drafts_reach_into_another_file_and_is_found_later():
    seen = Counter()
    for seed in range(400):
        base, edits, drafted = ticket(random.Random(seed))
        slow, cheap = change_of(base, edits), change_of(base, edits, may_defer=True)
        wanted, at_once = obstacles(suite.suite(slow)), obstacles(suite.suite(cheap))
        later = obstacles(suite.deferred(change_of(base, edits))) if cheap.has_deferred else []
        assert at_once + later == wanted, seed
        if cheap.has_deferred:
            assert {path: text for path, text in edits.items() if path.startswith("tests/")} == drafted, seed
        for rule, _, subject in later:
            assert rule == "edited-tests", seed
            assert not any(path in subject for path in drafted), seed
        seen[cheap.has_deferred, bool(wanted)] += 1
    assert len(seen) == 4
    assert min(seen.values()) >= 5, seen


def test_a_new_gate_of_an_open_contract_needs_no_run(monkeypatch):
    for seed in range(60):
        dice = random.Random(seed)
        base, path = library(dice), dice.choice(NEW_FILES)
        edits = {path: edited(dice, ""), **contract("a", "gate", serves="root", gate=[path])}
        cheap = change_of(base, edits)
        assert (obstacles(suite.suite(cheap)), cheap.runs) == ([], [])
        with monkeypatch.context() as slowly:
            slowly.setattr(suite, "_may_differ", lambda _: True)
            assert obstacles(suite.suite(change_of(base, edits))) == [], seed

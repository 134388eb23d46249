"""Seeded fuzzing of the parsers that b2m wrote itself. Whatever they are given, only a Refusal may escape."""

import json
import random
from contextlib import suppress

import pytest

from b2m.core import codec
from b2m.core import gate_files as finder
from b2m.core.gate_files import _braces_expanded, gate_files
from b2m.core.records import Contract, DeadEnd, Deprecation, Law, Submission, appended, parse_log
from b2m.judge import judge
from b2m.judge.models import json_object
from b2m.planning import race, stub
from b2m.planning.proposal import read_draft, weaknesses
from b2m.system.errors import Refusal

ODD = [*" \t\n\r\0\x0c\x1c\x85\u2028\ufeffé²'\"\\`#$*?![]{}()<>|&;:=,./-", "..", "**", "\r\n", "```", "[z-a]"]
VALUES = [None, True, 0, -1, 1.5, 10**400, float("inf"), "", " ", "\ud800", "../x", "!", "[", "\\", [], [[]], {}]
PATHS = ["acceptance/a.sh", "laws/check.py", "tests/test_a.py"]
CONTRACT = {"name": "a", "interface": "Works", "acceptance": "true"}
CHILD = CONTRACT | {"title": "A", "criteria": ["Good"], "files": {"tests/a": "x"}}


def mutants(samples, pieces=(), count=2000):
    """The samples with a few stretches cut out, or replaced by a piece or by a stretch of another."""
    rng = random.Random(0)
    for _ in range(count):
        text = rng.choice(samples)
        for _ in range(rng.randrange(1, 4)):
            start = rng.randrange(len(text) + 1)
            graft = rng.choice(samples)[rng.randrange(40) :][: rng.randrange(20)]
            piece = rng.choice(["", graft, rng.choice(ODD), rng.choice(pieces or ODD)])
            text = text[:start] + piece + text[start + rng.choice([0, 0, 1, 5]) :]
        yield text


def documents(fields, keys=(), count=300):
    """JSON that is damaged as text, and sound JSON with a wrong value somewhere."""
    rng = random.Random(0)

    def spoiled(value):
        if isinstance(value, dict) and value and rng.random() < 0.9:
            key = rng.choice([*value, *keys])
            return value | {key: spoiled(value.get(key))}
        if isinstance(value, list) and rng.random() < 0.8:
            return [spoiled(item) for item in value]
        odd = "".join(rng.choices(ODD, k=3))
        return rng.choice([rng.choice(VALUES), [rng.choice(VALUES)], odd, [odd]])

    yield from mutants([json.dumps(fields)], ["\\ud800", "NaN", "1e999", "[" * 2000, "9" * 5000], count)
    yield from (json.dumps(spoiled(fields)) for _ in range(count))


def test_log_lines_read_back_as_they_are_written():
    samples = ["a superseded-by:b too slow\n# a note\nb gone", "<<<<<<< HEAD\na why\n=======\n"]
    for text in mutants(samples, ["superseded-by:", " superseded-by:c "]):
        for read in [*parse_log(text)[0].values(), Deprecation("a", None, text), Deprecation("a", "b", text)]:
            if read.name.isalnum():
                [again] = parse_log(read.line())[0].values()
                assert (again.name, again.successor, again.line()) == (read.name, read.successor, read.line())
        last = Deprecation("last", "next", "why")
        assert list(parse_log(appended(text.encode(), last).decode())[0].values()) == [
            *parse_log(text)[0].values(),
            last,
        ]


def test_any_command_has_gate_files_that_can_be_looked_for():
    samples = [
        'python -m pytest tests/test_a.py::test_b --junitxml="$B2M_REPORT" > out',
        "(cd tests && sh -c 'node --test \"a b/*.test.js\" {x,y}_test.go') # why",
        "A=1 laws/check.py tests/[ab]?.py | npm test -- tests.test_a.Case",
    ]
    for command in mutants(samples):
        for record in (Contract(**CONTRACT | {"acceptance": command}), Law("a", "", "", command)):
            found = gate_files(record)
            assert set(found.among(PATHS)) <= set(PATHS)
            found.missing(PATHS)


@pytest.mark.parametrize(
    ("start", "unit", "end"), [("x ", ".test.", "/a"), ("x '", "a", "'"), ("x {", ",", ""), ("x tests/", "*a", "b")]
)
def test_a_word_of_a_megabyte_reaches_no_pattern_that_could_take_hours(monkeypatch, start, unit, end):
    """Lengths stand in for a clock. Expanding its braces is the first costly thing that is done to a word."""
    expand = _braces_expanded

    def expand_if_short(word):
        assert len(word) < 1024
        expanded.append(word)
        return expand(word)

    expanded = []
    monkeypatch.setattr(finder, "_braces_expanded", expand_if_short)
    command = f"{start}{unit * (10**6 // len(unit))}{end} tests/test_a.py tests/{'a*' * 30}b"
    found = gate_files(Contract(**CONTRACT | {"acceptance": command}))
    assert expanded == ["tests/test_a.py", f"tests/{'a*' * 30}b"]
    assert len(found.globs) == 2
    assert found.among(["tests/" + "a" * 60, "tests/test_a.py"]) == ["tests/test_a.py"]


def test_a_stub_block_is_refused_or_gives_a_stub_that_loads():
    blocks = [
        "import a\nT = TypeVar('T')\n@b\nasync def f(x: T = 1, *, y=c()) -> T:\n    'Doc.'\nP: TypeAlias = a.B",
        "class E(KeyError): ...\nclass C(E, a.B):\n    x: int = 1\n    class D: pass\n    def m(self): ...",
        "// Note\nexport function f<T>(a: T, b: () => void): T;\nexport function $g(): void;",
    ]
    pieces = ["\n    ", "__", "from a import *\n", "yield ", "(" * 300, "-" * 5000, "a|" * 2000, "\nx = y\n"]
    for interface in mutants([f"Prose.\n```stub\n{block}\n```" for block in blocks], pieces):
        with suppress(Refusal):
            made = stub.generate(Contract(**CONTRACT | {"interface": interface}))
            assert stub.is_untouched(stub.as_text(made.text.encode()))
            if made.format == "py":
                loaded = {}
                exec(made.text, loaded)
                for symbol in made.symbols:
                    with pytest.raises(NotImplementedError):
                        loaded[symbol]()


def plainly_read(text):
    """The object that `text` holds, if it is strict JSON that UTF-8 can carry. Otherwise an empty one."""
    try:
        fields = json.loads(text.strip().removeprefix("\ufeff"))
        json.dumps(fields, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


@pytest.mark.parametrize("fence", ["{}", "```json\n{}\n```"])
def test_an_answer_is_a_vote_or_nothing(fence):
    """Python's own parser says what each answer holds. A vote says just that, and each plain answer gives one."""
    seen = set()
    for passed, winner in ((True, "A"), (False, "B"), (True, "tie")):
        for text in documents({"pass": passed, "winner": winner, "reason": "Good"}):
            said = plainly_read(text)
            has_reason = isinstance(reason := said.get("reason"), str)
            is_vote = has_reason and isinstance(said.get("pass"), bool)
            is_preference = has_reason and said.get("winner") in ("A", "B", "tie")
            vote, preference = judge.vote(fence.format(text)), race.vote(fence.format(text))
            assert (vote and vote.passed) == (said["pass"] if is_vote else None), text
            assert (preference and preference.winner) == (said["winner"] if is_preference else None), text
            for each in filter(None, (vote, preference)):
                assert each.reason == reason or (len(reason) > 500 and each.reason[:400] == reason[:400])
            seen |= {vote and vote.passed, preference and preference.winner}
    assert seen == {None, True, False, "A", "B", "tie"}


def test_an_answer_is_a_plan_or_is_refused():
    answer = {"children": [CHILD, CHILD], "notes": "Halves"}
    for text in documents(answer, ["contract", "digest", "gate", "min_tests"], count=150):
        with suppress(Refusal):
            for child in read_draft(Contract(**CONTRACT), json_object(text) or {}, "It").children:
                list(weaknesses(codec.build(Contract, child.contract_fields("top"), "It")))


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (Contract, CONTRACT | {"gate": ["tests/*"], "timeout": 1}),
        (Submission, {"contract": "a", "kind": "implementation", "imports": [], "files": ["a"]}),
        (DeadEnd, {"reason": "Slow", "created": "2026-01-31T12:00:00+01:00"}),
        (Law, {"id": "a", "dimension": "size", "statement": "Small", "check": "true", "at_most": 1.5}),
    ],
)
def test_a_record_is_refused_or_reads_back_as_it_is_written(kind, fields):
    for text in documents(fields, kind.__struct_encode_fields__, count=150):
        try:
            record, _ = codec.decode(kind, text.encode())
        except Refusal:
            continue
        assert codec.decode(kind, codec.encode(record))[0] == record

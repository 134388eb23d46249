"""`cargo test`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from b2m.runners.base import SOME, Case, Mixer, Runner, Starter, Suite, Verdict, suite_of
from b2m.runners.tables import with_keys

_TEST_KEYS = (
    "test",
    "lib.test",
    "lib.harness",
    "lib.doctest",
    "package.autotests",
    "profile.test",
    # Tests inherit these.
    "profile.dev.debug-assertions",
    "profile.dev.overflow-checks",
    "workspace.default-members",
)
# An item with its attributes. It ends on its first line, or at the first brace in the margin, as rustfmt lays it out.
_ITEM = r"""(?mx) ^(?P<attributes> (?:\#\[.*?\]\s* (?://.*\s*)* )++ )
    (?:pub\S*\ )? (?:async\ )? (?P<name> (?:mod|fn)\ \w+ ) (?: ; | .*\}(?=\r?$) | (?s:.*?)^\} )"""
_FOR_TESTS = {"mod": r"#\[cfg\((?!not\().*\btest\b", "fn": r"#\[(\w+::)*test\b"}
_TEST = r"#\[(?:\w+::)*test\b[^{]*?\b(fn \w+\()"
# A program's file ends in a hash, which changes with the build.
_HEADING = r"(?m)^ +(?:Running .*/(\S+?)-[0-9a-f]+\)?|Doc-tests (\S+))$"
_START = r"^running (\d+) tests?$"
_END = r"test result: (?:ok|FAILED)\. (.*)"
_RESULT = r"test (\S+|\S+ - .{0,300}?\(line \d+\))(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)?"
_TOTALS: dict[str, Verdict] = {"passed": "passed", "failed": "failed", "ignored": "skipped"}
_GATE = """\
//! The gate of `@name@`. Test the finished whole here, as its users would meet it.

#[test]
fn the_whole_works() {
    panic!("This gate is not written yet.");
}
"""


def _manifest(old_text: str, new_text: str) -> bytes | None:
    import tomllib

    old, new = tomllib.loads(old_text), tomllib.loads(new_text)
    mixed = with_keys(old, new, _TEST_KEYS)
    earlier = {target.get("name"): target for target in old.get("bin", ())}
    if "bin" in new:
        mixed["bin"] = [with_keys(earlier.get(each.get("name"), {}), each, ("test", "harness")) for each in new["bin"]]
    if "features" in old:
        mixed = with_keys(old, mixed, ["features.default"])
    return None if mixed == new else msgspec.toml.encode(mixed)


class Cargo(Runner):
    name = "cargo"
    command = 'cargo test {} > "$B2M_REPORT" 2>&1'
    starter = Starter(
        _GATE,
        "{beside}/{module}_gate.rs",
        command.format("--workspace --test {module}_gate"),
        "cargo",
        "name your own targets, as in `cargo test --lib`",
    )
    task_programs = "cargo"
    settings = ".cargo/ rust-toolchain rust-toolchain.toml nextest.toml"
    standalone_file = r"(^|/)tests/[^/]+\.rs$"
    file_named_by_work = r"(^|/)src/.*\.rs$"  # As by `mod tests;`.
    file_with_inline_tests = r"\.rs$"
    manifests: Mapping[str, Mixer] = {"Cargo.toml": _manifest}
    # Tests that start and give no result have exited midway. `Summary` is nextest's.
    none_passed = r"test result: ok\. 0 passed;|running \d+ tests?$|Summary \[.{1,20}\] 0 tests run"
    some_passed = rf"test result: ok\. {SOME} passed;|Summary \[.{{1,20}}\] {SOME} tests? run"
    cannot_load = r"(?m:^)error: (could not compile|no test target)"

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        if "Cargo.toml" not in paths:
            return None
        sources = [path for path in paths if path.endswith(".rs")]
        return suite_of(self, self.command_for("--workspace --no-fail-fast"), (), sources, paths)

    def gate_place(self, tests: Sequence[str]) -> dict[str, str]:
        sources = (path for path in sorted(tests, key=len) if "src/" in path)
        return {"beside": next(sources, "").partition("src/")[0] + "tests"}

    def files_of(self, words: Sequence[str], inputs: Sequence[str]) -> Iterator[str]:
        """`cargo test --test add` names tests/add.rs, or the folder tests/add."""
        if any(word.endswith("cargo") for word in words):
            for name in re.findall(r" --test[ =]([\w-]{1,200})(?!\S)", " ".join(words)):
                yield from (f"tests/{name}.rs", f"tests/{name}")

    def with_old_inline_tests(self, old: str, new: str, others: Iterable[str]) -> str:
        before, after = _tests(old), _tests(new)
        elsewhere = {test for text in (*others, *after.values()) for test in re.findall(_TEST, text)}
        for name, item in before.items():
            tests = set(re.findall(_TEST, item))
            if name in after and after[name].endswith(";") == item.endswith(";"):
                new = new.replace(after[name], item, 1)
            elif name not in after and (tests - elsewhere or re.search(r"mod tests?;$", item)):
                new += f"\n{item}\n"
        return new

    def read_report(self, text: str, root: Path) -> Iterable[Case] | None:
        """What it prints on both streams."""
        return _cases(text) if re.search(_START, text, re.MULTILINE) else None


def _tests(source: str) -> dict[str, str]:
    """The text of each top-level item that is only for tests, by its kind and name."""
    code = re.sub(r"(?ms)^/\*.*?\*/", "", source)
    items = re.finditer(_ITEM, code)
    return {
        item["name"]: item[0] for item in items if re.search(_FOR_TESTS[item["name"].split()[0]], item["attributes"])
    }


def _cases(text: str) -> Iterator[Case]:
    """Each program's closing line says how many tests ended in which way. A program with none is a failed test.

    Names are less sure: `--quiet` prints few, and a test's child process may print anything. So a test whose name
    cannot be told gets a number.
    """
    numbered = Counter[str]()
    parts = ["", "", *re.split(_HEADING, text)]
    for program, documented, section in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        group = program or documented
        for output, totals in _runs(section, is_one_program=bool(group)):
            named = _named(group, output, has_ended=totals is not None)
            if totals is None:
                yield from (*named, Case("", group or "cargo test", "failed", "It did not run to the end."))
                continue
            for verdict, total in totals.items():
                cases = [case for case in named if case.verdict == verdict]
                cases = cases if len(cases) <= total else []
                yield from cases
                for _ in range(total - len(cases)):
                    numbered[verdict] += 1
                    yield Case("", f"{verdict} test {numbered[verdict]}", verdict)


def _runs(section: str, is_one_program: bool) -> Iterator[tuple[str, dict[Verdict, int] | None]]:
    """The output and the totals of each run of tests, but for one that a test starts."""
    depth, start, announced = 0, 0, 0
    totals: dict[Verdict, int] | None = None
    for line in re.finditer(f"{_START}|{_END}", section, re.MULTILINE):
        if line[1]:
            if not depth:
                start, announced, totals = line.end(), int(line[1]), None
            depth += 1
        elif depth:
            depth -= 1
            counts = {word: int(number) for number, word in re.findall(r"(\d{1,6}) (\w+)", line[2])}
            totals = {verdict: counts.get(word, 0) for word, verdict in _TOTALS.items()}
            if not depth:
                yield section[start : line.start()], totals
    if depth:
        # What stopped short may be a run that a test started.
        has_ended = is_one_program and totals and sum(totals.values()) == announced
        yield section[start:], totals if has_ended else None


def _named(group: str, output: str, has_ended: bool) -> list[Case]:
    """A child's output can part a name from its `ok`, so a test has passed unless the run says otherwise."""
    results, _, failures = output.partition("\nfailures:\n")
    _, *sections = re.split(r"(?m)^---- (.+) stdout ----$", failures)
    printed = dict(zip(sections[::2], sections[1::2], strict=True))
    verdicts: dict[str, Verdict] = {}
    for name, word in re.findall(_RESULT, results):
        if word or has_ended:
            verdicts[name] = "skipped" if word == "ignored" else "failed" if word == "FAILED" else "passed"
    if failures:
        listed = re.findall(r"(?m)^    (\S.*)", output.rpartition("\nfailures:\n")[2])
        verdicts |= dict.fromkeys(listed, "failed")
    # A documentation test is named after its line, which any edit above it moves.
    return [
        Case(group, re.sub(r" \(line \d+\)", "", name), verdict, printed.get(name, ""))
        for name, verdict in verdicts.items()
    ]


RUNNER = Cargo()

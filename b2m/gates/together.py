"""Checking many gates in one process of their runner, which takes longer to start than most gates take to run.

Tests that share a process can help or harm each other. So such a run never fails a gate, which is then run alone.
And its pass only says that a gate which was Done still is: it closes nothing, and the cache does not store it.
"""

import math
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct, structs

from b2m.core.checks import Check, GateResult
from b2m.runners import any_of, known
from b2m.runners.base import Runner, Verdict

# Fewer are not worth a further process, and more could make too long a command.
_FEWEST, _MOST = 32, 250
# A red run is repeated without its red gates. One more would seldom help.
_ROUNDS = 2

RunEach = Callable[[Mapping[str, Check]], dict[str, GateResult]]


class _Group(Struct):
    """Gates that differ only in their `files`. `shared` is their check, with `{}` in place of those."""

    runner: Runner
    shared: Check
    files: dict[str, list[str]]

    def check(self) -> Check:
        paths = dict.fromkeys(path for paths in self.files.values() for path in paths)
        return structs.replace(self.shared, command=self.shared.command.replace("{}", " ".join(paths)))

    def verdicts(self, result: GateResult) -> dict[str, Counter[Verdict]] | None:
        """How the tests of each gate ended. None unless the file of every test is beyond doubt."""
        by_file = {posixpath.basename(path): Counter[Verdict]() for paths in self.files.values() for path in paths}
        for test, verdict in (result.tests or {}).items():
            if len(files := by_file.keys() & self.runner.files_behind(test)) != 1:
                return None
            by_file[files.pop()][verdict] += 1
        return {
            name: sum((by_file[posixpath.basename(path)] for path in set(paths)), Counter())
            for name, paths in self.files.items()
        }


def passing_together(checks: Mapping[str, Check], run_each: RunEach, slots: int) -> dict[str, GateResult]:
    """A result for those of some gates that passed in a run which was green as a whole."""
    passed: dict[str, GateResult] = {}
    for _ in range(_ROUNDS):
        groups = {f"{min(each.files)} and {len(each.files) - 1} more": each for each in _groups(checks, slots)}
        again: dict[str, Check] = {}
        for label, result in run_each({label: group.check() for label, group in groups.items()}).items():
            verdicts = groups[label].verdicts(result) or {}
            if result.ok and not any_of("stopped_early").search(result.output):
                passed |= {
                    name: GateResult(True, False, False, 0, result.seconds / len(verdicts), "", passed=ended["passed"])
                    for name, ended in verdicts.items()
                    if _suffices(ended, checks[name])
                }
            elif any(ended["failed"] for ended in verdicts.values()):
                again |= {name: checks[name] for name, ended in verdicts.items() if not ended["failed"]}
        checks = again
    return passed


def _suffices(ended: Counter[Verdict], check: Check) -> bool:
    may_skip = check.min_tests is not None or not check.wants_report
    return ended["passed"] >= (check.min_tests or 1) and (may_skip or not ended["skipped"])


def _groups(checks: Mapping[str, Check], slots: int) -> Iterator[_Group]:
    """Files of one folder have the same settings and fixtures around them, and no two have the same name.

    A group gets the time that each of its gates has, so none can pass that alone would have been too slow.
    """
    alike: dict[tuple[Runner, Check, str], list[tuple[str, list[str]]]] = {}
    for name, check in sorted(checks.items()):
        for runner in known():
            command, files = runner.split(check.command) or ("", [])
            if len(folders := set(map(posixpath.dirname, files))) == 1:
                shared = structs.replace(check, command=command, min_tests=1, env="", lists_tests=True)
                alike.setdefault((runner, shared, folders.pop()), []).append((name, files))
    for (runner, shared, _), gates in alike.items():
        size = min(_MOST, max(_FEWEST, math.ceil(len(gates) / slots)))
        parts = (dict(gates[start : start + size]) for start in range(0, len(gates), size))
        yield from (_Group(runner, shared, part) for part in parts if len(part) > 1)

"""A gate or a law as something to run, and what came of running it."""

import math
import re
from typing import Literal

from msgspec import Struct, structs

from b2m.core.map import Map
from b2m.core.records import REPORT, Contract, Law
from b2m.core.settings import Settings
from b2m.runners import any_of
from b2m.runners.base import Verdict

SETUP_NOTE = "this ran in a fresh checkout. If it needs installed packages, set `setup` in b2m.toml."
# How a shell exits if a program may not be run, or is not there.
CANNOT_START = (126, 127)
# What dash, bash and env then say. A name with a slash is one of the project's own files.
_NOT_FOUND = re.compile(r"(?m): ([\w.+-]+): (?:command )?not found$|^\S*env: \W?([\w.+-]+)\W?: No such file")


class Check(Struct, frozen=True, gc=False):
    """A gate or a law, reduced to what is needed to run it. It knows nothing of the map.

    `lists_tests` asks for `GateResult.tests`. `holdout` is the command that is to follow a pass. Executors ignore it.
    A law `may_run_no_test`, and a gate may not. Where a contract has `brought` tests to the suite, or none for a
    chore, those answer for it in place of the command.
    """

    command: str
    timeout: float
    workdir: str | None = None
    min_tests: int | None = None
    env: str = ""
    measures: bool = False
    lists_tests: bool = False
    holdout: str | None = None
    may_run_no_test: bool = False
    brought: tuple[str, ...] | None = None

    @property
    def wants_report(self) -> bool:
        return REPORT in self.command


class GateResult(Struct, frozen=True, gc=False, omit_defaults=True):
    """How a run of a gate or a law ended.

    `output` holds the head and tail of what was printed, then b2m's own notes. `value` is a law's measure.
    `tests` has each test of the report by name, if the check asked for that and left a report that can be read.
    `holdout` says how the held-out command ended, if it ran. Its output is never part of a result.
    `passed` counts the tests, by name, that the report shows to have passed.
    `failures` has a line on each of the `tests` that failed.
    """

    ok: bool
    cached: bool
    timed_out: bool
    exit_code: int | None
    seconds: float
    output: str
    value: int | float | None = None
    tests: dict[str, Verdict] | None = None
    holdout: Literal["passed", "failed"] | None = None
    passed: int | None = None
    failures: dict[str, str] | None = None


class LawResult(Struct, frozen=True):
    """Whether a law holds, and the value that it measured if it has a bound."""

    ok: bool
    value: int | float | None


def check_of(record: Contract | Law, settings: Settings) -> Check:
    timeout = record.timeout or settings.timeout
    if isinstance(record, Law):
        return Check(record.check, timeout, measures=record.is_measured, may_run_no_test=True)
    return Check(record.acceptance, timeout, record.workdir, record.min_tests, record.env, holdout=record.holdout)


def gate_of(map_: Map, contract: Contract) -> Check:
    """What answers for a contract today."""
    check, completion = check_of(contract, map_.settings), map_.completions.get(contract.name)
    if completion:
        return structs.replace(check, brought=completion.tests)
    return structs.replace(check, lists_tests=True) if contract.name in map_.bringing_tests else check


def suite_check(settings: Settings) -> Check | None:
    suite = settings.suite
    return Check(suite.command, suite.timeout or settings.timeout, lists_tests=True) if suite else None


def label_of(record: Contract | Law) -> str:
    """What a check is called among others of any kind. No contract has a space in its name."""
    return f"law {record.id}" if isinstance(record, Law) else record.name


def label_of_test(test: str) -> str:
    return f"test {test}"


def measure(stdout: str) -> int | float | None:
    """The finite number on the last line, if that is all the line holds."""
    line = stdout.strip().rpartition("\n")[2].strip()
    if re.fullmatch(r"[-+]?[0-9]{1,18}", line):
        return int(line)
    if re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", line) and math.isfinite(float(line)):
        return float(line)
    return None


def breach(law: Law, result: GateResult) -> str | None:
    """How a law is violated, as the error that says so, or None if it holds."""
    if result.ok and result.value is not None and law.at_most is not None and result.value > law.at_most:
        cause = f"b2m: measured {result.value}, and the bound is at most {law.at_most}."
    elif result.ok and result.value is not None and law.at_least is not None and result.value < law.at_least:
        cause = f"b2m: measured {result.value}, and the bound is at least {law.at_least}."
    elif result.ok:
        return None
    else:
        cause = ""
    lines = (f"law {law.id} ({law.dimension}) violated: {law.statement}", result.output.rstrip(), cause)
    return "\n".join(line for line in lines if line)


def for_an_agent(output: str) -> str:
    """The end of a gate's output. The note on `setup` is for a person: an agent that followed it would be refused."""
    return output.replace(f"b2m: {SETUP_NOTE}", "")[-1500:]


def found_no_test(result: GateResult) -> bool:
    """Whether a command that was asked to list its tests had none to run. No work could then make it pass."""
    return not (result.ok or result.tests or could_not_load(result)) and bool(
        any_of("found_nothing").search(result.output)
    )


def lacking(contract: Contract, result: GateResult) -> str | None:
    """What a gate lacked that is not the work's to bring, as it would be if the contract spoke of it."""
    if result.exit_code not in CANNOT_START:
        return None
    if result.holdout:
        return "its held-out command cannot start"
    asked = {word.rstrip(".") for word in re.findall(r"[\w.+-]+", f"{contract.title} {contract.interface}")}
    programs = ["".join(groups) for groups in _NOT_FOUND.findall(result.output)]
    return f"`{programs[-1]}` is not found" if programs and programs[-1] not in asked else None


def could_not_load(result: GateResult) -> bool:
    """Whether a red gate stopped before any test ran. Its tests may then be as wrong as they like."""
    return not result.ok and (result.exit_code in CANNOT_START or bool(any_of("cannot_load").search(result.output)))


def bounds(at_least: float | None, at_most: float | None) -> str:
    """A law's bounds in words, such as "at least 3, at most 9"."""
    sides = (("at least", at_least), ("at most", at_most))
    return ", ".join(f"{side} {bound}" for side, bound in sides if bound is not None)

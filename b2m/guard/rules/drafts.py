"""A draft's gate must be red for want of the work, and able to tell right work from wrong.

No builder may mend a gate, so a faulty one refuses every right build, or passes a wrong one.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import structs

from b2m.core import shell
from b2m.core.checks import GateResult, check_of, could_not_load, for_an_agent, found_no_test
from b2m.core.findings import Finding
from b2m.core.gate_files import gate_files
from b2m.core.records import REPORT, Contract
from b2m.guard.change import Change
from b2m.guard.diff import Edits
from b2m.guard.suite_runs import having
from b2m.guard.weakness import NONSENSE
from b2m.runners import any_of, known
from b2m.system.errors import command, listed

# With any of these, a script is more than a plain list of commands.
_CONTROL_FLOW = r"\$\?|[(`]|\bpipefail\b|\bset -[a-z]*e|(?:^|[;&|{\n])\s*(?:exit|false|if|for|while|case)\b"


def red(change: Change) -> Iterator[Finding]:
    for contract, result in _gates(change):
        if result.ok:
            ask = command("ask", contract.name, "...")
            remedy = f"Make it test what is missing or, if nothing is, say so with {ask}."
            yield _fault(contract, f"already passes, so it would prove nothing. {remedy}")


def starts(change: Change) -> Iterator[Finding]:
    """A gate may fail to load what is yet to be built. It is at fault if it fails alike whatever its files hold."""
    for contract, result in _gates(change):
        files = _files(change, contract)
        unparsed = ["".join(found.groups("")) for found in any_of("unparsed_file").finditer(result.output)]
        if broken := [path for path in unparsed if posixpath.basename(path) in map(posixpath.basename, files)]:
            yield _fault(contract, f"cannot start, as {posixpath.basename(broken[0])} has a syntax error.", result)
        elif could_not_load(result) and not _has_steps_before(contract, files):
            other = _with_files(change, contract, dict.fromkeys(files, NONSENSE))
            if (other.exit_code, _gist(other)) == (result.exit_code, _gist(result)):
                remedy = "Mend its command. If it lacks a program that is yet to be built, have a test start that."
                yield _fault(contract, f"cannot start: it fails before it reads {listed(files)}. {remedy}", result)


def hears_its_tests(change: Change) -> Iterator[Finding]:
    """A converter may follow a pipe, as the report that it writes then tells of every failure."""
    for contract, result in _gates(change):
        if re.search(rf"(?<!\|)\|[^|;\n]*{REPORT}", contract.acceptance):
            continue
        hides_a_failure = result.exit_code == 0 and "failed" in (result.tests or {}).values()
        if hides_a_failure or _drops_exit_code(contract, _files(change, contract)):
            remedy = "Put no pipe, `;` or `||` after the command that runs them."
            yield _fault(contract, f"ignores the exit code of its tests. {remedy}")


def runs_its_tests(change: Change) -> Iterator[Finding]:
    for contract, result in _gates(change):
        if could_not_load(result) and (outlines := _outlines(change, contract)):
            result = _with_files(change, contract, outlines)
        if missing := _left_out(change, contract, result):
            remedy = "Each must run today, with no filter, no skip and no stop at the first failure."
            yield _fault(contract, f"leaves out some of its own tests: {listed(missing)}. {remedy}")
        elif found_no_test(result) or (result.exit_code == 0 and REPORT in contract.acceptance and not result.tests):
            yield _fault(contract, "collects no test, so no work could pass it.", result)


def allows_skips(change: Change) -> Iterator[Finding]:
    """An older file of tests may well hold a skip, which no builder could take out."""
    for contract, result in _gates(change):
        tests = result.tests or {}
        if (skipped := having("skipped", tests)) and contract.min_tests is None:
            remedy = f"Run only your own, or set `min_tests` to the {len(tests) - len(skipped)} that must pass."
            yield _fault(contract, f"has skipped tests, so no work could pass it: {listed(sorted(skipped))}. {remedy}")


RULES = (red, hears_its_tests, starts, runs_its_tests, allows_skips)


def as_of_today(change: Change, name: str) -> dict[str, str]:
    """How each test that a draft adds ends before the work. If its report tells of none, how the command ends."""
    contract, result = change.diff.after.contracts[name], change.drafted_gates[name]
    tests, failures, own = result.tests or {}, result.failures or {}, _own_titles(change, contract)
    found = {
        test: failures.get(test, "passes today")
        for test in tests
        if test in failures or any(_is_called(test, title) for title in own)
    }
    lines = (line for line in for_an_agent(result.output).splitlines() if line.strip())
    return found or {
        contract.acceptance: "\n".join(list(lines)[-3:]) or f"exits {result.exit_code}, and prints nothing"
    }


def _gates(change: Change) -> Iterator[tuple[Contract, GateResult]]:
    return ((change.diff.after.contracts[name], result) for name, result in change.drafted_gates.items())


def _fault(contract: Contract, what: str, result: GateResult | None = None) -> Finding:
    output = for_an_agent(result.output) if result else ""
    return Finding("draft", "error", contract.name, f"The drafted gate {what}", output)


def _files(change: Change, contract: Contract) -> list[str]:
    """Those of its gate's files that the draft wrote."""
    return [path for path in gate_files(contract).among(change.files) if path in change.diff.changes]


def _with_files(change: Change, contract: Contract, files: dict[str, bytes]) -> GateResult:
    check = structs.replace(check_of(contract, change.diff.after.settings), lists_tests=True)
    return change.probe({contract.name: check}, Edits(write=files), keep_setup=True)[contract.name]


def _gist(result: GateResult) -> str:
    """Its output, without the times and temporary paths that differ from run to run."""
    return re.sub(r"(?<!\S)/\S+|\d+", "", result.output)


# Reading the command, as a run may stop at a step that needs the work.


def _steps(contract: Contract, files: Sequence[str]) -> list[tuple[shell.Command, bool]]:
    """Each simple command, and whether it names one of the `files`."""
    commands = shell.flattened(shell.parse(contract.acceptance, contract.workdir or "."))
    return [(each, any(each.path(word.partition("::")[0]) in files for word in each.words)) for each in commands]


def _has_steps_before(contract: Contract, files: Sequence[str]) -> bool:
    """Such a step may be what needs the work."""
    steps = [names for each, names in _steps(contract, files) if each.argv and each.argv[0] not in ("cd", "export")]
    return len(steps) > 1 and not steps[0]


def _drops_exit_code(contract: Contract, files: Sequence[str]) -> bool:
    """Only a plain list of commands is judged. The `deaf` audit tries any other once there is work."""
    if re.search(_CONTROL_FLOW, contract.acceptance):
        return False
    steps = _steps(contract, files)
    last = max((at for at, (_, names) in enumerate(steps) if names), default=len(steps))
    return any(each.end != "&&" and not following.inner for (each, _), (following, _) in pairwise(steps[last:]))


# Reading the tests.


def _titles(files: dict[str, bytes]) -> set[str]:
    return {title for path, content in files.items() for runner in known() for title in runner.tests_in(path, content)}


def _own_titles(change: Change, contract: Contract) -> set[str]:
    files = _files(change, contract)
    return _titles(change.new(files)) - _titles(change.old(files))


def _outlines(change: Change, contract: Contract) -> dict[str, bytes]:
    files = change.new(_files(change, contract)).items()
    return {path: text for path, content in files for runner in known() if (text := runner.outline(path, content))}


def _is_called(test: str, title: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(title)}(?!\w)", test.split("::", 1)[-1]))


def _left_out(change: Change, contract: Contract, result: GateResult) -> list[str]:
    """A failure under a name that no test has may stand for a file that did not load. Such a report tells nothing."""
    tests, own = result.tests or {}, _own_titles(change, contract)
    ran = [test for test, verdict in tests.items() if verdict != "skipped"]
    missing = {title for title in own if not any(_is_called(test, title) for test in ran)}
    every = _titles(change.new(_files(change, contract)))
    is_unloaded = any(tests[test] == "failed" and not any(_is_called(test, title) for title in every) for test in ran)
    return sorted(missing) if tests and not is_unloaded else []

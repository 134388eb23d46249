"""How one check is run, and when it counts as passed."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import structs

from b2m.host.project import loading
from b2m.host.system.processes import Command, Finished, Pool
from b2m.host.toolchain import pins
from b2m.kernel.gates.checks import SETUP_NOTE, Check, GateResult, measure
from b2m.kernel.records.types import REPORT

if TYPE_CHECKING:
    from b2m.host.sandbox.sandbox import Reach, Sandbox


class LocalExecutor:
    """Runs checks in one checkout on this machine. `fresh` says that it holds only what `setup` installed.

    `reach` adds paths to the sandbox. Reports are written under `reports`, or else in the machine's temporary folder.
    """

    def __init__(
        self,
        root: Path,
        env: Mapping[str, str],
        slots: int,
        fresh: bool,
        sandbox: "Sandbox | None" = None,
        reach: "Reach | None" = None,
        reports: Path | None = None,
    ) -> None:
        self.slots, self._pool = slots, Pool()
        self._root, self._env, self._fresh = root, env, fresh
        self._sandbox, self._reach, self._reports_home = sandbox, reach, reports
        self._started: dict[str, tuple[Check, Path | None]] = {}
        self._unmet_pins: dict[str, list[str]] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._pool.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self._pool.__exit__()

    def start(self, key: str, check: Check) -> None:
        report = self._reports / f"{os.urandom(8).hex()}.xml" if check.wants_report else None
        self._started[key] = check, report
        env = {**self._env, REPORT: str(report)} if report else self._env
        folder = self._root / check.workdir if check.workdir else self._root
        script = check.command
        if check.workdir and not (folder.is_dir() and folder.resolve().is_relative_to(self._root)):
            env, folder = {"WORKDIR": check.workdir}, self._root
            script = 'echo "b2m: the workdir \\"$WORKDIR\\" is not a folder inside the project."; exit 1'
        self._pool.start(key, self._confined(Command(script, folder, env, check.timeout, split=check.measures), report))

    def wait(self) -> dict[str, GateResult]:
        return {key: self._result(*self._started.pop(key), outcome) for key, outcome in self._pool.wait().items()}

    def _confined(self, command: Command, report: Path | None = None) -> Command:
        if not self._sandbox:
            return command
        from b2m.host.sandbox.sandbox import Reach

        return self._sandbox.confine(
            command, "gate", self._reach or Reach(), Reach(writable=[report.parent] if report else [])
        )

    @cached_property
    def _reports(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="b2m-reports-", dir=self._reports_home)
        return Path(self._cleanup.enter_context(folder))

    def _result(self, check: Check, report: Path | None, outcome: Finished) -> GateResult:
        if report:
            from b2m.host.gates.native_reports import convert

            outcome = structs.replace(outcome, output=outcome.output + convert(report, self._root))
        value = measure(outcome.stdout) if check.measures else None
        notes = list(_objections(check, report, outcome, value))
        ok = outcome.ok and not notes
        if not ok:
            if check.env not in self._unmet_pins:
                self._unmet_pins[check.env] = list(pins.unmet(check.env, self._root, self._env, self._confined))
            notes += self._unmet_pins[check.env]
            if self._sandbox:
                notes += self._sandbox.hints(outcome.stdout + outcome.output, "gate")
            if self._fresh:
                notes.append(SETUP_NOTE)
            notes += _scripts_with_crlf(check, self._root)
        printed = outcome.output
        if report and not ok:
            from b2m.host.gates.junit import failures

            if unseen := failures(report, printed):
                printed = f"{printed.rstrip()}\n{unseen}".lstrip("\n")
        parts = (outcome.stdout, printed, *(f"b2m: {note}\n" for note in notes))
        output = "".join(part if part.endswith("\n") or not notes else f"{part}\n" for part in parts if part)
        result = GateResult(ok, False, outcome.timed_out, outcome.exit_code, outcome.seconds, output, value)
        if not (report and (ok or check.lists_tests)):
            return result
        from b2m.host.gates.junit import cases

        tests = cases(report)
        passed = sum(verdict == "passed" for verdict in tests.values())
        return structs.replace(result, tests=tests if tests and check.lists_tests else None, passed=passed or None)


def _scripts_with_crlf(check: Check, root: Path) -> Iterator[str]:
    """A note for each script of the check that has CRLF line ends.

    A shell takes the CR for part of a word, and what it then says hides the cause.
    """
    for word in dict.fromkeys(word.strip("'\";") for word in check.command.split()):
        with suppress(OSError):  # A word that names no file to read gets no note.
            if word.endswith(".sh") and b"\r\n" in loading.read(os.path.join(root, check.workdir or "", word)):
                yield f"{word} has CRLF line ends, which a shell misreads. Put `*.sh eol=lf` in .gitattributes."


def _objections(check: Check, report: Path | None, outcome: Finished, value: float | None) -> Iterator[str]:
    """What fails a run apart from its exit code."""
    if outcome.timed_out:
        yield f"timed out after {check.timeout:g} s. If it needs longer, raise its `timeout`."
    if not outcome.ok:
        return
    if report:
        from b2m.host.gates.junit import shortfall

        if why := shortfall(report, check.min_tests):
            yield f"the command exited 0, but {why}."
    elif outcome.output and not outcome.is_cut and not check.may_run_no_test:
        from b2m.kernel.gates.summaries import ran_no_test

        if ran_no_test(outcome.output):
            yield "the command exited 0, but its runner says that it ran no test, or skipped them all."
    if check.measures and value is None:
        yield "the last line of its stdout must be a number, and is not."

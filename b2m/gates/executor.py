"""How one check is run: what is cleared away first, when it counts as passed, and the notes on a failure."""

import json
import os
import re
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import structs

from b2m.checkout.toolchain import unmet
from b2m.core.checks import SETUP_NOTE, Check, GateResult, measure
from b2m.core.index import read_file
from b2m.core.project import Project
from b2m.core.records import REPORT
from b2m.runners import junit
from b2m.runners.base import Report, Run
from b2m.runners.reports import convert, ran_no_test
from b2m.system import globs, progress
from b2m.system.errors import Refusal
from b2m.system.git import python_folders
from b2m.system.lazy import cached_property
from b2m.system.processes import Command, Finished, Pool

if TYPE_CHECKING:
    from b2m.checkout.sandbox import Reach, Sandbox


_MOST_UNCARRIED = 5
_MOST_SCRIPT_CHARACTERS = 50_000
# To make these is the job of `setup`.
_INSTALLED = frozenset({"node_modules", ".venv", "venv", "site-packages", "__pycache__"})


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
        self._started: dict[str, tuple[Check, Path, Path | None]] = {}
        self._unmet_pins: dict[str, list[str]] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._pool.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self._pool.__exit__()
            if self._sandbox:
                self._sandbox.builds.restore()

    def start(self, key: str, check: Check) -> None:
        report = self._reports / f"{os.urandom(8).hex()}.xml" if check.wants_report else None
        env = {**self._env, REPORT: str(report)} if report else self._env
        folder = self._root / check.workdir if check.workdir else self._root
        self._started[key] = check, folder, report
        script = check.command
        if check.workdir and not (folder.is_dir() and folder.resolve().is_relative_to(self._root)):
            env, folder = {"WORKDIR": check.workdir}, self._root
            script = 'echo "b2m: the workdir \\"$WORKDIR\\" is not a folder inside the project."; exit 1'
        self._pool.start(key, self._confined(Command(script, folder, env, check.timeout, split=check.measures), report))

    def wait(self) -> dict[str, GateResult]:
        return {key: self._result(*self._started.pop(key), outcome) for key, outcome in self._pool.wait().items()}

    def run(self, name: str, check: Check) -> GateResult:
        return self.run_each({name: check}, 1)[name]

    def run_each(self, checks: Mapping[str, Check], slots: int, remark: str = "") -> dict[str, GateResult]:
        """Run all of some checks, `slots` at a time. The `remark` follows their names on the line of progress."""
        waiting, running = list(checks), set[str]()
        results: dict[str, GateResult] = {}
        while waiting or running:
            while waiting and len(running) < slots:
                running.add(name := waiting.pop(0))
                self.start(name, checks[name])
            progress.tell(sorted(name + remark for name in running))
            results |= self.wait()
            running.difference_update(results)
        return results

    def _confined(self, command: Command, report: Path | None = None) -> Command:
        if not self._sandbox:
            return command
        from b2m.checkout.sandbox import Reach

        return self._sandbox.confine(
            command, "gate", self._reach or Reach(), Reach(writable=[report.parent] if report else [])
        )

    @cached_property
    def _reports(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="b2m-reports-", dir=self._reports_home)
        return Path(self._cleanup.enter_context(folder))

    def _result(self, check: Check, folder: Path, report_path: Path | None, outcome: Finished) -> GateResult:
        printed = outcome.output + (convert(report_path, self._root) if report_path else "")
        run = Run(folder, printed)
        report = junit.read(report_path, run) if report_path else None
        value = measure(outcome.stdout) if check.measures else None
        notes = list(_objections(check, report, outcome, run, value))
        ok = outcome.ok and not notes
        if not ok:
            notes += self._hints(check, outcome.stdout + printed)
            if report and (unseen := junit.failures(report, run)):
                printed = f"{printed.rstrip()}\n{unseen}".lstrip("\n")
        parts = (outcome.stdout, printed, *(f"b2m: {note}\n" for note in notes))
        output = "".join(part if part.endswith("\n") or not notes else f"{part}\n" for part in parts if part)
        result = GateResult(ok, False, outcome.timed_out, outcome.exit_code, outcome.seconds, output, value)
        if not (report and (ok or check.lists_tests)):
            return result
        tests = junit.verdicts(report)
        return structs.replace(
            result,
            tests=tests if tests and check.lists_tests else None,
            passed=sum(verdict == "passed" for verdict in tests.values()) or None,
            failures=None if ok else junit.causes(report, run) or None,
        )

    def _hints(self, check: Check, printed: str) -> Iterator[str]:
        """What may have failed a check, other than the work."""
        if check.env not in self._unmet_pins:
            self._unmet_pins[check.env] = list(unmet(check.env, self._root, self._env, self._confined))
        yield from self._unmet_pins[check.env]
        if self._sandbox:
            yield from self._sandbox.hints(
                Command(check.command, self._root, self._env, check.timeout), printed, "gate"
            )
        if self._fresh:
            yield SETUP_NOTE
        yield from _scripts_with_crlf(check, self._root)


def discard_misleading(project: Project) -> None:
    """Delete the bytecode that Python would take for current, though its source has changed since it was written.

    Python trusts a .pyc while its source keeps its size and its mtime to the second. Agents edit faster than that.
    """
    if not (repository := project.repository):
        top, folders = project.root, python_folders(project.files)
    elif project.isolation:  # There b2m has told git of every source before it runs a gate, which spares a search.
        top, folders = repository.top, repository.tracked().python_folders
    else:
        search = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*.py")
        top, folders = repository.top, python_folders(repository.fields(*search))
    for inside in folders:
        folder = f"{top}/{inside}"
        try:
            for name in _bytecode_in(f"{folder}/__pycache__"):
                with suppress(FileNotFoundError):  # It is gone, or its source is, and then Python ignores it.
                    _discard_if_misleading(f"{folder}/__pycache__/{name}", f"{folder}/{name.partition('.')[0]}.py")
        except OSError as error:
            cause = f"Bytecode that may be stale cannot be deleted: {error.filename}: {error.strerror}."
            raise Refusal(f"{cause} Python could run it in place of its source.", "Delete that __pycache__.") from None


def uncarried_note(project: Project, source: Project, check: Check, output: str) -> str:
    """A line on the ignored files of `source` that the check names and `project` lacks. Empty if there are none."""
    folder = project.root / (check.workdir or "")
    scripts = (
        project.text(path, _MOST_SCRIPT_CHARACTERS) or ""
        for path in _named_files(check.command, project, folder, project)
    )
    named = _named_files("\n".join([output, check.command, *scripts]), project, folder, source)
    lacking = [path for path in named if not os.path.lexists(project.root / path)]
    if not (ignored := _ignored(source, lacking)[:_MOST_UNCARRIED]):
        return ""
    setting = json.dumps([globs.literal(path) for path in ignored], ensure_ascii=False)
    return (
        f"b2m: git ignores {', '.join(ignored)}, which this clone therefore lacks. If the check needs that,"
        f" and `setup` cannot make it, the project's owner can put `carry = {setting}` in b2m.toml.\n"
    )


def _scripts_with_crlf(check: Check, root: Path) -> Iterator[str]:
    """A note for each script of the check that has CRLF line ends.

    A shell takes the CR for part of a word, and what it then says hides the cause.
    """
    for word in dict.fromkeys(word.strip("'\";") for word in check.command.split()):
        with suppress(OSError):  # A word that names no file to read gets no note.
            if word.endswith(".sh") and b"\r\n" in read_file(os.path.join(root, check.workdir or "", word)):
                yield f"{word} has CRLF line ends, which a shell misreads. Put `*.sh eol=lf` in .gitattributes."


def _objections(check: Check, report: Report | None, outcome: Finished, run: Run, value: float | None) -> Iterator[str]:
    """What fails a run apart from its exit code."""
    if outcome.timed_out:
        yield f"timed out after {check.timeout:g} s. If it needs longer, raise its `timeout`."
    if not outcome.ok:
        return
    if report:
        if why := junit.shortfall(report, check.min_tests):
            yield f"the command exited 0, but {why}."
    elif outcome.output and not outcome.is_cut and not check.may_run_no_test and ran_no_test(run):
        yield "the command exited 0, but its runner says that it ran no test, or skipped them all."
    if check.measures and value is None:
        yield "the last line of its stdout must be a number, and is not."


def _bytecode_in(folder: str) -> list[str]:
    # Python cannot read it either, in a folder that may not be entered.
    return [name for name in os.listdir(folder) if name.endswith(".pyc")] if os.access(folder, os.X_OK) else []


def _discard_if_misleading(bytecode: str, source: str) -> None:
    status = os.stat(source)
    if os.stat(bytecode).st_mtime_ns <= status.st_ctime_ns and os.access(bytecode, os.R_OK):
        with open(bytecode, "rb") as file:
            # PEP 552: the magic number, flags, then the source's mtime and size.
            claimed = file.read(16)[8:]
        if claimed == struct.pack("<II", int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF):
            os.unlink(bytecode)


def _named_files(text: str, project: Project, folder: Path, holder: Project) -> Iterator[str]:
    """The files of `holder` that a text names, if it is read in a `folder` of `project`."""
    text = text.replace(f"{project.root}/", f"{os.path.relpath(project.root, folder)}/")
    words = re.findall(r"[\w.@+/-]+", text) + re.findall(r"""(?<=['"])[^'"\n\0]+(?=['"])""", text)
    for path in dict.fromkeys(os.path.relpath(folder / word.rstrip("."), project.root) for word in words):
        if _INSTALLED.isdisjoint(names := path.split("/")) and ".." not in names and os.path.isfile(holder.root / path):
            yield path


def _ignored(source: Project, paths: list[str]) -> list[str]:
    repository = source.require_repository()
    return [
        path.removeprefix(repository.prefix) for path in repository.ignored(repository.prefix + path for path in paths)
    ]

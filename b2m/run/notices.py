"""`[run] notify`: the person's command that hears when something needs them, and when a run ends.

It runs with their rights, so nothing that it runs may come from where agents write. The setting is read once, before
any agent starts. The command starts in an empty folder, with the repository off its search paths.
"""

import math
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from b2m.checkout.needs import words_of
from b2m.core.project import Project
from b2m.run import journal
from b2m.run.jobs import Need, Run
from b2m.run.ledger import Ledger
from b2m.system import interrupts, processes
from b2m.system.blocks import counted
from b2m.system.errors import Refusal
from b2m.system.files import temporary_folder
from b2m.system.text import clipped, inline, printable

_SECONDS = 10
_MOST_TEXT_BYTES = 1000


class Notice(Struct, frozen=True, kw_only=True):
    """What the command reads. `text` is one line for a person. `report` is what `run --json` prints."""

    event: Literal["needed", "ended"]
    text: str
    project: str
    branch: str
    run: str
    need: Need | None = None
    report: Run | None = None
    interrupted: bool = False


class Notifier:
    """Sends the notices of one run in order, on a thread of its own, so that no work waits for them.

    `told` are the needs that the run before has left. That they still stand is no news.
    """

    def __init__(self, project: Project, script: str) -> None:
        """Refuses a `script` that names what an agent could rewrite."""
        self._script, self._root, self._secrets = script, project.root, project.secrets()
        writable = project.policy.reach.writable if project.policy else ()
        self._open_to_agents = [each.resolve() for each in (*project.require_repository().worktree_tops(), *writable)]
        self._env = dict(os.environ)
        for name in self._env.keys() & {"PATH", "PYTHONPATH", "NODE_PATH"}:
            entries = self._env[name].split(os.pathsep)
            self._env[name] = os.pathsep.join(each for each in entries if not self._is_open_to_agents(each))
        if word := next(filter(self._names_their_file, words_of(script)), None):
            cause = f"b2m.toml: [run] notify runs with your rights, and agents could change {word}."
            raise Refusal(cause, "Keep it outside the repository and `writable`, and give its whole path.")
        self._thread = ThreadPoolExecutor(1)
        self._needs_expire = math.inf
        self.told: list[Need] = []

    def needed(self, ledger: Ledger, need: Need, warn: Callable[[str], None]) -> None:
        if need in self.told and need.kind != "fault":
            self.told.remove(need)
            return
        text = f"{need.contract or 'The run'} needs you ({need.kind}): {need.text}"
        self._thread.submit(self._send, self._notice(ledger, text, need=need), warn)

    def ended(self, ledger: Ledger, logs: Path, warn: Callable[[str], None]) -> None:
        """Send the last notice, and wait for it. It lists all needs, so it does not queue long behind theirs."""
        if ledger.end:
            report = ledger.report(str(logs))
            how = "was interrupted" if ledger.end.interrupted else "stopped" if report.errors else "ended"
            counts = f"{len(report.closed)} closed, {len(report.open)} open, {counted(len(report.needs_you), 'thing')}"
            text = " ".join([f"The run {how}: {counts} for you.", *report.errors])
            self._thread.submit(self._send, self._notice(ledger, text, report=report), warn)
        self._needs_expire = time.monotonic() + _SECONDS
        self._thread.shutdown()

    def _notice(self, ledger: Ledger, text: str, need: Need | None = None, report: Run | None = None) -> Notice:
        assert ledger.start
        line = clipped(printable(self._secrets.redact(f"b2m in {self._root.name}: {text}")), _MOST_TEXT_BYTES)
        return Notice(
            event="needed" if need else "ended",
            text=inline(line),
            project=str(self._root),
            branch=ledger.start.branch,
            run=ledger.start.run,
            need=self._secrets.redact(need),
            report=self._secrets.redact(report),
            interrupted=bool(report and ledger.end and ledger.end.interrupted),
        )

    def _send(self, notice: Notice, warn: Callable[[str], None]) -> None:
        if notice.need and time.monotonic() > self._needs_expire:
            warn("[run] notify was too slow, so some needs are only in its last notice.")
            return
        # An interruption is the driver's to act on, and is itself news to send.
        with suppress(KeyboardInterrupt), interrupts.deferred():
            if trouble := self._trouble_with(notice):
                warn(self._secrets.redact(f"[run] notify {trouble}".strip()))

    def _trouble_with(self, notice: Notice) -> str | None:
        try:
            with temporary_folder("notice") as folder:
                (file := folder / "notice.json").write_bytes(journal.encode(notice) + b"\n")
                (empty := folder / "empty").mkdir()
                done = processes.run(processes.Command(self._script, empty, self._env, _SECONDS, file, keep=1000))
        except (OSError, ValueError) as error:
            return f"could not start: {error}."
        if done.timed_out:
            return f"was stopped after {_SECONDS} seconds."
        return None if done.ok else f"exited with {done.exit_code}. {done.output}"

    def _names_their_file(self, path: str) -> bool:
        if not os.path.isabs(path) and "/" in path and os.path.isfile(self._root / path):
            return True
        program = shutil.which(path, path=self._env.get("PATH")) or path
        return os.path.isabs(program) and self._is_open_to_agents(program)

    def _is_open_to_agents(self, path: str) -> bool:
        """A link counts where it lies, and where it leads."""
        places = Path(os.path.abspath(path)), Path(os.path.realpath(path))
        return any(place.is_relative_to(top) for place in places for top in self._open_to_agents)

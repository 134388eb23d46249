"""The two ways to settle a ticket: by b2m, and by one agent alone. Neither knows what upstream did."""

import json
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, Protocol

import msgspec
from msgspec import Struct

from b2m.agents.presets import profiles
from b2m.core.records import AGENT, SETTINGS, TURN
from b2m.system import processes
from b2m.system.errors import Refusal
from b2m.system.files import delete
from b2m.system.git import unlocated_environment
from benchmarks.replay.tickets import Ticket, Upstream, check_out, git, must

_B2M = shlex.join([sys.executable, "-P", "-m", "b2m"])
_ONTO = "replay"
_START = "refs/replay/start"


class Outcome(Struct, frozen=True):
    """What a way claims of a ticket. `commit` has the work, and `calls` counts those of each turn."""

    end: Literal["done", "held", "open"]
    commit: str
    calls: dict[str, int]


class Folder(Struct, frozen=True):
    """All that is kept of one ticket's replay."""

    path: Path

    @property
    def repository(self) -> Path:
        return self.path / "repository"

    @property
    def outcome(self) -> Outcome | None:
        file = self.path / "outcome.json"
        return msgspec.json.decode(file.read_bytes(), type=Outcome) if file.exists() else None

    def keep(self, outcome: Outcome) -> None:
        (self.path / "outcome.json").write_bytes(msgspec.json.encode(outcome))


class Way(Protocol):
    def prepare(self, upstream: Upstream, ticket: Ticket, folder: Folder) -> None: ...

    def command(self, ticket: Ticket, folder: Folder) -> processes.Command: ...

    def outcome(self, ticket: Ticket, folder: Folder, finished: processes.Finished) -> Outcome:
        """Raises Refusal if the ticket did not get a fair try."""


class WithB2m(Struct, frozen=True):
    """`arguments` go to `b2m run`."""

    arguments: Sequence[str]

    def prepare(self, upstream: Upstream, ticket: Ticket, folder: Folder) -> None:
        top = folder.repository
        if upstream.setup:
            # Else `init` would look for a setup, and try it.
            must(f"{_B2M} init --no-suite", top)
            others = re.sub(r"(?m)^setup(_inputs)? = .*\n", "", (top / SETTINGS).read_text())
            (top / SETTINGS).write_text(f"setup = {json.dumps(upstream.setup, ensure_ascii=False)}\n{others}")
        must(f"{_B2M} init --suite={shlex.quote(upstream.suite)}", top)
        add = ["add", f"--name={ticket.name}", f"--description={ticket.text}", "--", ticket.title]
        must(f"{_B2M} {shlex.join(add)}", top)
        _commit(top, "Add a ticket")

    def command(self, ticket: Ticket, folder: Folder) -> processes.Command:
        run = shlex.join(["run", "--trust-drafts", "--onto", _ONTO, "--events", *self.arguments])
        script = f"exec {_B2M} {run} >> ../events.jsonl"
        return processes.Command(script, folder.repository, unlocated_environment(), float("inf"))

    def outcome(self, ticket: Ticket, folder: Folder, finished: processes.Finished) -> Outcome:
        top = folder.repository
        status = json.loads(must(f"{_B2M} status --json", top))
        needs = {need["kind"]: need["branch"] for need in status["needs_you"]}
        if finished.exit_code not in (0, 1) or status["state"] != "ended" or status["errors"] or "fault" in needs:
            raise Refusal(f"The run stopped early.\n{finished.output}")
        # The file also has the events of runs that were cut short.
        events = [json.loads(line) for line in (folder.path / "events.jsonl").read_bytes().splitlines()]
        calls = Counter(each.get("turn", "judge") for each in events if each["event"] in ("calling", "voted"))
        if finished.ok:
            return Outcome("done", git(top, "rev-parse", _ONTO), calls)
        end: Literal["held", "open"] = "held" if needs.keys() & {"review", "question"} else "open"
        return Outcome(end, git(top, "rev-parse", needs.get("review") or _ONTO), calls)


class Alone(Struct, frozen=True):
    """One call, with the ticket for a prompt. An agent that changes something and exits 0 has called it done."""

    script: str
    timeout: float

    @classmethod
    def of_preset(cls, name: str, timeout: float) -> "Alone":
        return cls(profiles(name, {})[0].script(is_confined=False), timeout)

    def prepare(self, upstream: Upstream, ticket: Ticket, folder: Folder) -> None:
        prompt = f"Settle this ticket in the repository that you are in.\n\n# {ticket.title}\n\n{ticket.text}\n"
        (folder.path / "prompt.md").write_text(prompt)

    def command(self, ticket: Ticket, folder: Folder) -> processes.Command:
        prompt = folder.path / "prompt.md"
        env = unlocated_environment() | {AGENT: ticket.name, TURN: "alone", "B2M_FRAME": str(prompt)}
        return processes.Command(self.script, folder.repository, env, self.timeout, stdin=prompt)

    def outcome(self, ticket: Ticket, folder: Folder, finished: processes.Finished) -> Outcome:
        if not (finished.ok or finished.timed_out):
            raise Refusal(f"The agent failed.\n{finished.output}")
        commit = _commit(folder.repository, "Settle the ticket")
        has_work = git(folder.repository, "diff", "--name-only", _START, commit)
        return Outcome("done" if finished.ok and has_work else "open", commit, {"alone": 1})


def play(upstream: Upstream, way: Way, work: Path, jobs: int) -> Iterator[tuple[Ticket, Outcome | Refusal]]:
    """Settle the tickets that have no outcome yet, each in a repository of its own, `jobs` at a time."""
    waiting = [ticket for ticket in upstream.tickets if not Folder(work / ticket.name).outcome]
    running: dict[str, Ticket] = {}
    with processes.Pool() as pool:
        while waiting or running:
            while waiting and len(running) < jobs:
                ticket = waiting.pop(0)
                running[ticket.name] = ticket
                _prepare(upstream, way, ticket, folder := Folder(work / ticket.name))
                pool.start(ticket.name, way.command(ticket, folder))
            for name, finished in pool.wait().items():
                ticket, folder = running.pop(name), Folder(work / name)
                (folder.path / "output.log").write_text(finished.output)
                try:
                    folder.keep(outcome := way.outcome(ticket, folder, finished))
                except Refusal as refusal:
                    yield ticket, refusal
                else:
                    yield ticket, outcome


def _prepare(upstream: Upstream, way: Way, ticket: Ticket, folder: Folder) -> None:
    """A replay that was cut short goes on from what it left."""
    mark, stamp = folder.path / "prepared", f"{type(way).__name__} {ticket.base}\n"
    if mark.exists():
        if mark.read_text() != stamp:
            raise Refusal(f"{folder.path} was begun in another way, or from another base.", "Choose another folder.")
        return
    delete(folder.repository)
    check_out(folder.repository, upstream.repository, ticket.base)
    _drop_submodules(folder.repository)
    git(folder.repository, "update-ref", _START, "HEAD")
    must(upstream.setup, folder.repository)
    way.prepare(upstream, ticket, folder)
    mark.write_text(stamp)


def _drop_submodules(top: Path) -> None:
    """b2m would clone each, with all the history that it has gained since."""
    entries = git(top, "ls-files", "--stage", "-z").split("\0")
    if links := [entry.partition("\t")[2] for entry in entries if entry.startswith("160000 ")]:
        git(top, "update-index", "--force-remove", "--", *links)
        delete(top / ".gitmodules")
        _commit(top, "Leave out the submodules")


def _commit(top: Path, subject: str) -> str:
    git(top, "add", "--all")
    git(top, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", subject)
    return git(top, "rev-parse", "HEAD")

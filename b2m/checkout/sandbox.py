"""The sandbox of one clone: what each kind of command there can read, write and connect to."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from b2m.checkout import bwrap
from b2m.checkout.bwrap import (
    NEEDED,
    PRIVATE_TMP,
    SERVICES,
    Mount,
    borrowed_objects,
    credential_paths,
    git_mounts,
    machine_sockets,
    package_mounts,
    take_back,
    variables,
    without_credentials,
    working_bwrap,
)
from b2m.core import holdout
from b2m.core.project import Project
from b2m.core.records import SETTINGS
from b2m.core.settings import RunSettings
from b2m.system import processes
from b2m.system.errors import Refusal
from b2m.system.git import GATE_LOCK, RUNS, Repository
from b2m.system.processes import Command

# A law, a check of a file and a question to a tool all count as a `gate`. A `model` is a gate with the network.
Purpose = Literal["agent", "setup", "gate", "model"]

_DENIED_WRITE = re.compile(r"read-only file ?system|EROFS", re.IGNORECASE)
_DENIED_CONNECTION = re.compile(
    r"network is unreachable|connection refused|name resolution|(could not|couldn't|failed to) (resolve|connect)"
    r"|name or service not known|UnknownHost|ENETUNREACH|ECONNREFUSED|EAI_AGAIN|ENOTFOUND",
    re.IGNORECASE,
)


class Reach(Struct, frozen=True):
    """Paths that a command can write, can read even in a hidden folder, and cannot see. Any may be missing.

    `shown` are paths that it can read though they are themselves hidden.
    """

    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    shown: Sequence[Path] = ()


class Policy(Struct, frozen=True):
    """What the person's settings say of every sandbox. `program` is a bwrap that works.

    `private` are the folders with held-out tests and their output. No other slot can be seen while there are any.
    """

    program: str
    reach: Reach
    network: bool
    private: Sequence[Path] = ()

    @property
    def key(self) -> object:
        """All of it that can change what a command does."""
        return [*map(str, self.reach.writable)], [*map(str, self.reach.hidden)], self.network


def policy_of(settings: RunSettings, root: Path, private: Sequence[Path] = ()) -> Policy:
    """Refuses if there can be no sandbox. A relative path in the settings starts at `root`."""
    program = working_bwrap()
    writable, hidden = (
        [Path(os.path.realpath(root / os.path.expanduser(entry))) for entry in entries]
        for entries in (settings.writable, settings.hidden)
    )
    if Path("/") in (*writable, *hidden):
        raise Refusal("`writable` and `hidden` cannot name the whole machine.", "Name folders under [run] in b2m.toml.")
    for path in writable:
        try:
            if not path.exists():
                path.mkdir(parents=True)
        except OSError as error:
            remedy = "Make it, or take it from `writable` under [run] in b2m.toml."
            raise Refusal(f"Could not make the folder {path}: {error.strerror}.", remedy) from None
    return Policy(program, Reach(writable=writable, hidden=hidden), settings.network, private)


class Sandbox(Struct, frozen=True):
    """Confines commands to the `clone` in a `slot`, which borrows from the person's repository `lender`."""

    policy: Policy
    clone: Repository
    slot: Path
    lender: Repository

    def confine(self, command: Command, purpose: Purpose, *more: Reach) -> Command:
        """The same command, in the sandbox. `more` adds paths for it alone.

        Agents and `setup` fill the package caches, and get new copies of `.git`, so only one may run at a time.
        """
        builds = purpose in ("agent", "setup")
        top, downloads = self.clone.top, self.slot / "packages"
        own = git_mounts(top, top / self.clone.prefix, self._copies if builds else None)
        command = structs.replace(command, env={**command.env, **variables(downloads, builds)})
        return self._confine(command, purpose, own | package_mounts(downloads, builds), more)

    def take_back_git(self, agent: Command, base: str) -> None:
        """After an agent's command, bring over from its copy of `.git` how far back from `base` it went."""
        top = self.clone.top
        question = Command(f"git merge-base HEAD {base}", top, agent.env, 60, split=True)
        own = {top: Mount(top), top / ".git": Mount(self._copies / "0")}
        answer = processes.run(self._confine(question, "gate", own, ())).stdout.strip()
        take_back(top, self._copies, self.clone.commit(answer) or base)

    def hints(self, output: str, purpose: Purpose) -> Iterator[str]:
        """The settings that would allow what a failed command seems to have been denied."""
        if _DENIED_WRITE.search(output):
            yield "the sandbox denied a write. Use $TMPDIR, or add the folder to `writable` under [run] in b2m.toml."
        if not self._has_network(purpose) and _DENIED_CONNECTION.search(output):
            yield "the sandbox keeps gates off the network, unless you set `network = true` under [run] in b2m.toml."

    @property
    def _copies(self) -> Path:
        return self.slot / "git"

    def _has_network(self, purpose: Purpose) -> bool:
        return purpose != "gate" or self.policy.network

    def _confine(self, command: Command, purpose: Purpose, own: dict[Path, Mount], more: Sequence[Reach]) -> Command:
        mounts = self._mounts([self.policy.reach, *more], own)
        sockets, network = machine_sockets(), self._has_network(purpose)
        script = bwrap.script(self.policy.program, command.script, command.cwd, mounts, sockets, network)
        env = without_credentials(command.env) | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(PRIVATE_TMP))
        return structs.replace(command, script=script, env=env)

    def _mounts(self, reaches: Sequence[Reach], own: dict[Path, Mount]) -> dict[Path, Mount]:
        """The clone's `own` mounts, with those for the rest of the machine. For one path, the later line counts."""
        writable = _existing(path for reach in reaches for path in reach.writable)
        readable = _existing(path for reach in reaches for path in reach.readable)
        hidden = _existing(path for reach in reaches for path in reach.hidden)
        hidden += _existing([*SERVICES, *credential_paths()])
        if self.policy.private:
            hidden += _existing([*self.policy.private, self.slot.parent])
            readable.append(self.slot)
        # A wide entry of `writable`, such as the home folder, does not open up the repository or any slot.
        guarded = _existing([self.lender.top, self.lender.common_folder, self.slot.parent.parent])
        readable += [path for path in guarded if any(map(path.is_relative_to, writable))]
        readable += _existing([*NEEDED, self.lender.common_folder / GATE_LOCK])
        readable += _existing(borrowed_objects(self.clone.top))
        (empty := self.slot / "empty").touch()
        mounts = {path: Mount(path, writable=True) for path in writable}
        mounts |= {path: Mount(path) for path in readable}
        # What is needed may itself be a link that lies in a hidden folder.
        mounts |= {path: Mount(path) for path in NEEDED if path.parent in hidden and path.exists()}
        mounts |= own
        mounts |= {path: Mount(None if path.is_dir() else empty) for path in hidden}
        mounts |= {path: Mount(path) for reach in reaches for path in _existing(reach.shown)}
        return mounts | {PRIVATE_TMP: Mount(None, writable=True)}


def _existing(paths: Iterable[Path]) -> list[Path]:
    return [path.resolve() for path in paths if os.path.exists(path)]


def sandboxing(project: Project, wanted: bool | None) -> Project:
    """A person's project, whose clones get a sandbox if that is `wanted`. With None, its settings say."""
    # Faulty settings read as the defaults, which would quietly drop the sandbox or what it is to hide.
    if wanted is not False and (wanted or "sandbox" in (project.text(SETTINGS, 1_000_000) or "")):
        if faults := [str(error) for error in project.map.errors if error.path == SETTINGS]:
            raise Refusal(f"The sandbox's settings cannot be read: {faults[0]}", f"Mend {SETTINGS}.")
        if wanted or project.records.settings.run.sandbox:
            project = Project(project.root)
            project.policy = policy_of(project.records.settings.run, project.root, _private(project))
    return project


def sandboxing_if_able(project: Project) -> tuple[Project, list[str]]:
    """The same for a run that only prefers a sandbox. Where none can be made, that is a warning."""
    from b2m.checkout.bwrap import working_bwrap

    try:
        working_bwrap()
    except Refusal as refusal:
        return project, [f"Agents run with your rights, as there is no sandbox. {refusal}"]
    return sandboxing(project, True), []


def confined(project: Project, command: "Command", purpose: "Purpose" = "gate", *more: "Reach") -> "Command":
    """A command as it must be run in a project's checkout. `more` adds paths to its sandbox."""
    return project.sandbox.confine(command, purpose, *more) if project.sandbox else command


def _private(project: Project) -> list[Path]:
    """The held-out tests and their output, which an earlier run may have left. The logs of a draft show them too."""
    if not project.repository:
        return []
    folder, outputs = holdout.folder_for(project), holdout.outputs_folder(project.repository)
    if not folder:
        return [outputs] if outputs.exists() else []
    for path in (outputs, logs := project.repository.common_folder / RUNS):
        path.mkdir(exist_ok=True)  # Only what is there when a command starts can be hidden from it.
    return [folder, outputs, logs]

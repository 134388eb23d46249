"""The sandbox of one clone: what each kind of command there can read, write and connect to."""

import copy
import os
import re
import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from b2m.checkout import bwrap, denials, needs
from b2m.checkout.builds import Builds
from b2m.checkout.bwrap import (
    NEEDED,
    PRIVATE_TMP,
    SERVICES,
    Mount,
    Unavailable,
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
from b2m.checkout.slots import GIT_COPIES
from b2m.core import holdout
from b2m.core.environment import CONFINED, has_had_confined_run, note_confined_run, wants_sandbox
from b2m.core.project import Project
from b2m.core.records import SETTINGS
from b2m.core.settings import RunSettings
from b2m.system import processes
from b2m.system.errors import Refusal
from b2m.system.files import temporary_folder
from b2m.system.git import CACHE, GATE_LOCK, MEMOS, RUNS, Repository, detached_head
from b2m.system.processes import Command

# A law, a check of a file and a question to a tool all count as a `gate`. A `model` is a gate with the network.
Purpose = Literal["agent", "setup", "gate", "model"]


class Reach(Struct, frozen=True):
    """Paths that a command can write, can read even in a hidden folder, and cannot see. Any may be missing.

    `shown` are paths that it can read though they are themselves hidden. It keeps the credentials in `variables`.
    """

    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    shown: Sequence[Path] = ()
    variables: Sequence[str] = ()


class Policy(Struct, frozen=True):
    """What the person's settings say of every sandbox. `program` is a bwrap that works, or else their own wrapper.

    `private` are the folders with held-out tests and their output. No other slot can be seen while there are any.
    """

    program: str
    reach: Reach
    network: bool
    private: Sequence[Path] = ()
    is_wrapper: bool = False

    @property
    def key(self) -> object:
        """All of it that can change what a command does."""
        paths = [[*map(str, each)] for each in (self.reach.writable, self.reach.readable, self.reach.hidden)]
        return paths, self.network, self.is_wrapper and self.program


def policy_of(settings: RunSettings, root: Path, private: Sequence[Path] = ()) -> Policy:
    """Refuses if there can be no sandbox. A relative path in the settings starts at `root`."""
    program = _working_wrapper(settings.wrapper, root) if settings.wrapper else working_bwrap()
    writable, readable, hidden = (
        [Path(os.path.abspath(root / os.path.expanduser(entry))) for entry in entries]
        for entries in (settings.writable, settings.readable, settings.hidden)
    )
    if Path("/") in _existing([*writable, *hidden]):
        raise Refusal("`writable` and `hidden` cannot name the whole machine.", "Name folders under [run] in b2m.toml.")
    for path in writable:
        try:
            if not path.exists():
                path.mkdir(parents=True)
        except OSError as error:
            remedy = "Make it, or take it from `writable` under [run] in b2m.toml."
            raise Refusal(f"Could not make the folder {path}: {error.strerror}.", remedy) from None
    return Policy(program, Reach(writable, readable, hidden), settings.network, private, bool(settings.wrapper))


def _working_wrapper(wrapper: str, root: Path) -> str:
    """It is tried in an empty folder: one that lay in the clone would be the agent's to rewrite."""
    with temporary_folder("wrapper") as folder:
        command = _wrapped(
            wrapper, Command("true", folder, os.environ, 60), "gate", False, {folder: Mount(folder, True)}
        )
        if not (finished := processes.run(command)).ok:
            said = finished.output.strip().rpartition("\n")[2]
            remedy = f"Mend `wrapper` under [run] in {root / SETTINGS}. It must be on PATH, or have its whole path."
            raise Unavailable(f"The wrapper `{wrapper}` cannot run a command. {said}".strip(), remedy)
    return wrapper


def _wrapped(wrapper: str, command: Command, purpose: Purpose, network: bool, mounts: dict[Path, Mount]) -> Command:
    """The wrapper is told what bubblewrap would allow, in lists with a path on each line."""
    own = {path: mount.writable for path, mount in mounts.items() if mount.source == path}
    lists = {
        "B2M_WRITABLE": [path for path in own if own[path]],
        "B2M_READABLE": [path for path in own if not own[path]],
        "B2M_HIDDEN": [path for path, mount in mounts.items() if not (path in own or mount.is_link) and path.exists()],
    }
    env = {name: "\n".join(map(str, paths)) for name, paths in lists.items()}
    env |= {"B2M_PURPOSE": purpose, "B2M_NETWORK": str(int(network))}
    script = f"{wrapper} /bin/sh -c {shlex.quote(command.script)}"
    return structs.replace(command, script=script, env={**command.env, **env})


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
        installs = purpose in ("agent", "setup")
        top, downloads = self.clone.top, self.slot / "packages"
        if self.policy.is_wrapper:  # It cannot mount one folder in the place of another.
            downloads.mkdir(exist_ok=True)
            own = git_mounts(top, top / self.clone.prefix, None) | {downloads: Mount(downloads, writable=True)}
        else:
            own = git_mounts(top, top / self.clone.prefix, self._copies if installs else None)
            own |= package_mounts(downloads, installs)
        builds = self.builds
        builds.folder.mkdir(parents=True, exist_ok=True)
        own[builds.folder] = Mount(builds.folder, writable=True)
        places = variables(downloads, installs or self.policy.is_wrapper) | builds.variables()
        return self._confine(structs.replace(command, env={**command.env, **places}), purpose, own, more)

    def take_back_git(self, agent: Command, base: str) -> None:
        """After an agent's command, bring over from its copy of `.git` how far back from `base` it went."""
        if self.policy.is_wrapper:
            return
        top, start = self.clone.top, base
        if detached_head(self._copies / "0") != base:
            question = Command(f"git merge-base HEAD {base}", top, agent.env, 60, split=True)
            own = {top: Mount(top), top / ".git": Mount(self._copies / "0")}
            start = self.clone.commit(processes.run(self._confine(question, "gate", own, ())).stdout.strip()) or base
        take_back(top, self._copies, start)

    def hints(self, command: Command, output: str, purpose: Purpose, *more: Reach) -> Iterator[str]:
        """The settings that would allow what a failed command was denied."""
        own = {self.clone.top: Mount(self.clone.top)}
        mounts = partial(self._mounts, command, purpose, [self.policy.reach, *more], own)
        return denials.hints(command.script, output, mounts, self._has_network(purpose))

    @property
    def builds(self) -> Builds:
        return Builds(self.slot)

    @property
    def _copies(self) -> Path:
        return self.slot / GIT_COPIES

    def _has_network(self, purpose: Purpose) -> bool:
        return purpose != "gate" or self.policy.network

    def _confine(self, command: Command, purpose: Purpose, own: dict[Path, Mount], more: Sequence[Reach]) -> Command:
        mounts, network = self._mounts(command, purpose, [self.policy.reach, *more], own), self._has_network(purpose)
        kept = {name: command.env[name] for reach in more for name in reach.variables if name in command.env}
        env = without_credentials(command.env, installs=purpose == "setup") | kept | {CONFINED: "1"}
        if self.policy.is_wrapper:
            return _wrapped(self.policy.program, structs.replace(command, env=env), purpose, network, mounts)
        # `setup` may need a login to fetch a private package. Who builds has a copy of `.git` that holds none.
        configs = [] if purpose == "setup" else needs.git_settings()
        configs += [path / "config" for path, mount in own.items() if path.name == ".git" and mount == Mount(path)]
        mounts |= bwrap.without_git_logins(
            (path for path in configs if not bwrap.is_hidden(path.resolve(), mounts)), self.slot
        )
        script = bwrap.script(self.policy.program, command.script, command.cwd, mounts, machine_sockets(), network)
        env |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(PRIVATE_TMP))
        return structs.replace(command, script=script, env=env)

    def _mounts(
        self, command: Command, purpose: Purpose, reaches: Sequence[Reach], own: dict[Path, Mount]
    ) -> dict[Path, Mount]:
        """The clone's `own` mounts, with those for the rest of the machine. For one path, the later line counts."""
        writable = [path for reach in reaches for path in reach.writable]
        readable = [path for reach in reaches for path in reach.readable]
        hidden = [*(path for reach in reaches for path in reach.hidden), *SERVICES]
        hidden += [*self.policy.private, self.slot.parent] if self.policy.private else []
        # With the checkouts go their ignored files, and with git's folder the tokens in the URLs of remotes.
        checkouts = _existing([*self.lender.worktree_tops(), self.lender.common_folder])
        needed = [*borrowed_objects(self.clone.top), self.slot / MEMOS]
        # The clone's `.git` links to these, and `node --test` stops at a link that leads nowhere.
        needed += [self.lender.common_folder / name for name in (GATE_LOCK, CACHE, "lfs")]
        # To name a file in its command does not show an agent what is meant to be kept from it.
        closed = _existing([*self.policy.private, *self.policy.reach.hidden])
        named = needs.of_command(command.script, checkouts) if purpose in ("agent", "model") else ()
        needed += [path for path in named if not any(map(path.resolve().is_relative_to, closed))]
        programs = needs.settings_of_programs(command.env)
        ways, secrets = _survey(needs.home(), programs, purpose == "setup", int(time.monotonic()))

        mounts = {path: Mount(None) for path in checkouts}
        # What a command leaves in its home folder goes when it ends. Many tools fail if they cannot write there.
        mounts |= {path: Mount(None, writable=True) for path in _existing([needs.home()]) if path != Path("/")}
        mounts |= {path: Mount(path) for path in _existing(readable)}
        mounts |= {path: Mount(path, writable=True) for path in _existing(writable)}
        # A wide entry of `writable`, such as the home folder, does not open up any slot.
        if any(map((slots := self.slot.parent.parent).is_relative_to, _existing(writable))):
            mounts[slots] = Mount(slots)
        mounts |= {path: mount for path, mount in own.items() if path.exists() or bwrap.is_hidden(path, mounts)}
        (empty := self.slot / "empty").touch()

        def hide(path: Path) -> None:
            if not (bwrap.is_hidden(path, mounts) and path not in mounts):
                mounts[path] = Mount(None if path.is_dir() else empty)

        for path in _existing(hidden):
            hide(path)
        bwrap.show(ways | bwrap.ways_to([*needed, *readable, *writable]), mounts)
        # What is shown may hold a credential, or something that is to be hidden.
        for path in sorted(secrets.difference(_existing([*readable, *writable])).union(_existing(hidden))):
            hide(path)
        mounts |= {path: Mount(path) for reach in reaches for path in _existing(reach.shown)}
        return mounts | {PRIVATE_TMP: Mount(None, writable=True)}


@lru_cache(maxsize=16)
def _survey(
    _home: Path, programs: frozenset[tuple[str, str]], installs: bool, _second: int
) -> tuple[dict[Path, Mount], set[Path]]:
    """The ways to this machine's programs and their settings, and its credentials.

    To find them costs more than to start a sandbox, so the commands of one second share the answer.
    """
    settings = needs.package_settings(with_tokens=installs)
    secrets = set(_existing([*credential_paths(), *needs.package_settings(with_tokens=True)]))
    ways = bwrap.ways_to([*needs.of_programs(dict(programs)), *NEEDED, *settings])
    return ways, secrets.difference(_existing(settings))


def _existing(paths: Iterable[Path]) -> list[Path]:
    return [path.resolve() for path in paths if os.path.exists(path)]


def sandboxing(project: Project, wanted: bool | None, *, runs_agents: bool = False) -> Project:
    """A person's project, for a command that confines by default. `wanted` is its flag.

    Where no sandbox can be made, it goes on without, unless it `runs_agents` or was told to have one.
    """
    project = copy.copy(project)
    project.policy, project.is_sandbox_settled = None, True
    try:
        project.policy = _wanted_policy(project, wanted)
    except Unavailable as refusal:
        if runs_agents or wanted or project.records.settings.run.sandbox:
            raise
        project.unconfined = f"Gates ran with your rights, as there is no sandbox. {refusal.why}"
    if runs_agents and project.policy:
        note_confined_run(project)
    return project


def policy_for(project: Project) -> Policy | None:
    """What confines the code of a person's project. Once a run there was confined, that holds for every command."""
    if not project.is_sandbox_settled and has_had_confined_run(project):
        with suppress(Unavailable):  # A command that only checks goes on, as CI must.
            project.policy = _wanted_policy(project, None)
        project.is_sandbox_settled = True
    return project.policy


def _wanted_policy(project: Project, flag: bool | None) -> Policy | None:
    # Faulty settings read as the defaults, which would quietly drop what the sandbox is to hide.
    faults = project.records.faults.get(SETTINGS)
    if faults and flag is not False and re.search("sandbox|hidden|wrapper", project.text(SETTINGS, 1_000_000) or ""):
        raise Refusal(f"The sandbox's settings cannot be read: {SETTINGS}: {faults[0]}", f"Mend {SETTINGS}.")
    if not wants_sandbox(project, flag):
        return None
    return policy_of(project.records.settings.run, project.root, _private(project))


def confined(project: Project, command: Command, purpose: Purpose = "gate", *more: Reach) -> Command:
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

"""Scratch checkouts: a project at some commit, set up and apart from everyone's work."""

import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlparse

from b2m.host.checkouts.temporary import temporary_folder
from b2m.host.checkouts.worktrees import check_out, temporary_worktree
from b2m.host.git.porcelain import Porcelain
from b2m.host.project.base import changes_since
from b2m.host.project.environment import foreign_to, gate_environment
from b2m.host.project.project import Project
from b2m.host.system import processes, progress
from b2m.host.toolchain import pins
from b2m.host.toolchain.detect import OWN_VENV
from b2m.kernel.messages.errors import Refusal

SETUP_SECONDS = 1800
_SETUP_PAUSES = (0.2, 1)


class SetupFailed(Refusal):
    """A scratch checkout could not be made ready for gates."""


class Scratch:
    """One temporary worktree of `source`'s repository, which can be moved from commit to commit."""

    def __init__(self, source: Project, top: Path) -> None:
        self.source, self.top = source, top
        self.root = top / source.require_repository().prefix

    def at(self, commit: str) -> Project:
        """The project at a commit. It is not set up yet."""
        progress.tell(["a scratch checkout"])
        check_out(self.top, commit, self.source.require_repository().top)
        self.root.mkdir(parents=True, exist_ok=True)
        return Project(self.root, isolated=True)

    def ready(self, commit: str) -> Project:
        """The project at a commit, set up. A download can fail once, so `setup` gets more tries, on clean files."""
        for pause in _SETUP_PAUSES:
            with suppress(SetupFailed):
                return set_up(self.at(commit))
            time.sleep(pause)
        return set_up(self.at(commit))

    def as_source(self) -> Project:
        """The project as it is in `source`'s working tree, committed or not. It is not set up yet."""
        repository = self.source.require_repository()
        head = repository.run("rev-parse", "HEAD").decode().strip()
        self.at(head)
        changes = changes_since(repository, head)
        _delete(self.root / path for path in changes)
        for path in (path for path, change in changes.items() if change.exists):
            original, copy = self.source.root / path, self.root / path
            if original.is_symlink() or original.is_file():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original, copy, follow_symlinks=False)
            elif (original / ".git").exists():
                shutil.copytree(original, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        # Once git knows the new files, `tidy` can tell them from what a gate builds beside them.
        if changes:
            Porcelain(self.top).add("--all", "--intent-to-add")
        return Project(self.root, isolated=True)


@contextmanager
def scratch_checkout(source: Project, salvage: str = ":") -> Iterator[Scratch]:
    """`salvage` is a script to run in it before it is deleted, should b2m be killed outright."""
    repository = source.require_repository()
    if repository.commit("HEAD") is None:
        raise Refusal("A scratch checkout needs a commit to start from.", "Make the first commit.")
    with temporary_worktree(repository, salvage) as top:
        yield Scratch(source, top)


@contextmanager
def working_copy(project: Project) -> Iterator[Project]:
    """A temporary copy of a project as its files are now, ready for gates. It is set up, unless it has no commit."""
    if project.repository and project.repository.commit("HEAD"):
        with scratch_checkout(project) as scratch:
            yield set_up(scratch.as_source())
    else:
        with temporary_folder("copy") as folder:
            ignore = shutil.ignore_patterns(".git")
            yield Project(shutil.copytree(project.root, folder / "project", symlinks=True, ignore=ignore))


def set_up(project: Project) -> Project:
    """Run `setup`, and make sure that the checkout's gates will test no other checkout's code."""
    if setup := project.records.settings.setup:
        progress.tell(["setup"])
        outcome = processes.run(processes.Command(setup, project.root, gate_environment(project), SETUP_SECONDS))
        if not outcome.ok:
            how = "timed out" if outcome.timed_out else "failed"
            raise SetupFailed(f"`setup` {how} in a scratch checkout.", f"Mend it in b2m.toml.\n{outcome.output}")
    if leak := next(filter(foreign_to(project), _python_sources(project)), None):
        raise SetupFailed(
            f"In a scratch checkout, Python would import {leak}, as it is installed in editable mode.",
            f'Give each checkout its own, with what the gates need, in b2m.toml: setup = "{OWN_VENV}"',
        )
    return project


@contextmanager
def tidy(project: Project) -> Iterator[None]:
    """Afterwards, delete what the block has built, so that no later gate can pass on it."""
    before = _untracked(project)
    try:
        yield
    finally:
        _delete(project.require_repository().top / path for path in _untracked(project) - before)


@contextmanager
def without(project: Project, paths: Iterable[str]) -> Iterator[None]:
    """Take files out of a scratch checkout for the length of the block."""
    aside = project.require_repository().own_folder / "aside"
    aside.mkdir(exist_ok=True)
    places = {project.root / path: aside / str(number) for number, path in enumerate(paths)}
    for path, place in places.items():
        shutil.move(path, place)
    yield
    for path, place in places.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(place, path)


def _untracked(project: Project) -> set[str]:
    """Ignored files too. A folder with nothing tracked in it is one entry."""
    return set(project.require_repository().fields("ls-files", "-z", "--others", "--directory"))


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        elif os.path.lexists(path):
            path.unlink()


def _python_sources(project: Project) -> Iterator[str]:
    """Where the checkout's Python finds code."""
    env = gate_environment(project)
    if not pins.locate("python", env["PATH"]):
        return
    script = '"$(command -v python || command -v python3)" -c \'import sys; print("\\n".join(sys.path))\''
    for entry in processes.run(processes.Command(script, project.root, env, 60, split=True)).stdout.splitlines():
        yield entry
        for record in Path(entry).glob("*.dist-info/direct_url.json") if entry else ():
            with suppress(OSError, ValueError, KeyError, TypeError):
                source = json.loads(record.read_bytes())
                if source["dir_info"]["editable"]:
                    yield unquote(urlparse(source["url"]).path)

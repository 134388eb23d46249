"""Making a scratch checkout ready for gates: the files that are carried into it, and `setup`."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlparse

from b2m.checkout import manifest
from b2m.checkout.clone import Clone
from b2m.checkout.git_folder import exclude
from b2m.checkout.sandbox import confined
from b2m.checkout.toolchain import OWN_VENV, locate
from b2m.core.environment import CLONE, foreign_to, gate_environment
from b2m.core.project import Project
from b2m.system import globs, processes, progress
from b2m.system.errors import SetupFailed
from b2m.system.stamps import digest_of

SETUP_SECONDS = 1800
# A new folder with more files holds installed packages, and is left out whole. A smaller one may be meant for work.
_MOST_FILES = 100
# Gates build here again, so b2m keeps spares of what `setup` has built. Installed packages are too many to copy.
_BUILT = ("target/", "build/", "dist/", "out/", "*.tsbuildinfo")
_NOT_INSTALLED = ("!**/node_modules/**", "!**/site-packages/**")
_UV_EDITABLE = re.compile(r'^source = \{ editable = "(.*)" \}', re.MULTILINE)
_UV_WATCHES = ("pyproject.toml", "setup.py", "setup.cfg", "src")


def carry(source: Project, paths: list[str], root: Path) -> list[str]:
    """Copy files from a person's project into a checkout. Returns those that it copied."""
    # What the commit tracks wins, and a link in it must not lead a secret out of the checkout.
    carried = [path for path in paths if (root / path).resolve() == root / path and not (root / path).exists()]
    for path in carried:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source.root / path, root / path)
    return carried


def set_up(clone: Clone, project: Project, carried: list[str]) -> list[str]:
    """Run `setup` unless the clone is still warm. Returns what it made that git does not ignore, from the top."""
    settings, record = project.records.settings, clone.manifest
    key, builds = _key(project, carried), project.sandbox.builds if project.sandbox else None
    # A compiler sees an edit, but leaves behind what it made of a file that is gone.
    has_orphans = not all(os.path.lexists(clone.top / os.fsdecode(path)) for path in record.sources)
    if key is not None and key == record.key and not has_orphans:
        if builds:
            builds.restore()
    else:
        if builds:
            builds.clear()
        clone.has_own_python &= not settings.setup
        record.forget_setup(clone.top)
        # While git ignores what was made last time, it would not list the same files when they are made again.
        brought = [project.require_repository().prefix + path for path in carried]
        exclude(clone.lender, clone.top, brought)
        if settings.setup:
            untracked, before = _untracked(clone), manifest.stamps(clone.top) if key else {}
            edits = _edits(clone, brought) if key else ""
            _run(settings.setup, project)
            if builds:
                builds.keep()
            made = _summarised(clone, _untracked(clone) - untracked)
            # Nothing would redo an edit to a tracked or carried file, so such a `setup` runs every time.
            if not key or _edits(clone, brought) != edits:
                _refuse_foreign_code(project)
                return made
            record.note_setup(clone.top, key, before)
            built = globs.select(("*", *_NOT_INSTALLED), sorted(map(os.fsdecode, record.made)))
            record.sources = _sources(built, before)
            record.make_spares(clone.top, clone.spares, map(os.fsencode, globs.select(_BUILT, built)))
            record.unignored = list(map(os.fsencode, made))
            clone.save()
    # With no `setup`, an agent's clone has the Python of the one in which its run has verified the branch.
    is_known = not settings.setup and project.isolation and project.isolation.role == "agent"
    # A sandbox hides other checkouts. There this only explains why an import would fail, and once is enough.
    if not (is_known or (project.sandbox and clone.has_own_python)):
        _refuse_foreign_code(project)
        clone.has_own_python = True
    return list(map(os.fsdecode, record.unignored))


def _key(project: Project, carried: list[str]) -> str | None:
    """A digest of all that `setup` depends on, or None if `setup_inputs` does not say what that is."""
    settings = project.records.settings
    if settings.setup_inputs is None or not settings.setup:
        return None
    # `.gitignore` decides which of the files that it makes must be kept out of commits.
    wanted = (*settings.setup_inputs, ".gitignore")
    inputs = [project.root / path for path in (*(p for p in project.files if globs.matches(wanted, p)), *carried)]
    contents = [(str(file), digest_of(file.read_bytes()), os.access(file, os.X_OK)) for file in inputs]
    variables = [os.environ.get(name) for name in ("PATH", *settings.cache_env)]
    sandbox = project.sandbox and (project.sandbox.policy.key, _as_uv_sees(project))
    return digest_of((settings.setup, str(project.root), sandbox, contents, variables))


def _sources(built: Iterable[str], paths: Iterable[bytes]) -> list[bytes]:
    """Those `paths` after which something `built` is named, as `dist/a.d.ts` is after `src/a.ts`."""

    def stem(path: bytes) -> bytes:
        return os.path.basename(path).partition(b".")[0]

    stems = {stem(os.fsencode(path)) for path in built}
    return [path for path in paths if stem(path) in stems]


def _as_uv_sees(project: Project) -> bytes:
    """When the paths were made that uv watches in each editable package. On Linux, Python cannot tell that.

    Once git has made one anew, even as it was, `uv run` builds the project again. A gate has no network for that.
    """
    lock = project.root / "uv.lock"
    packages = _UV_EDITABLE.findall(lock.read_text(errors="replace")) if lock.is_file() else []
    watched = [path for folder in packages for name in _UV_WATCHES if (path := project.root / folder / name).exists()]
    return subprocess.check_output(["stat", "-c", "%i %w", *watched]) if watched else b""


def _run(script: str, project: Project) -> None:
    progress.tell(["setup"])
    # A server that `setup` starts, in a session of its own, is meant to stay.
    env = {name: value for name, value in gate_environment(project).items() if name != CLONE}
    command = processes.Command(script, project.root, env, SETUP_SECONDS)
    finished = processes.run(confined(project, command, "setup"))
    if not finished.ok:
        how = "timed out" if finished.timed_out else "failed"
        hints = project.sandbox.hints(command, finished.output, "setup") if project.sandbox else ()
        output = finished.output + "".join(f"\nb2m: {hint}" for hint in hints)
        raise SetupFailed(f"`setup` {how} in a scratch checkout.", f"Mend it in b2m.toml.\n{output}")


def _edits(clone: Clone, carried: list[str]) -> str:
    """A digest of how the files that were there before `setup` stand."""
    contents = [(clone.top / path).is_file() and (clone.top / path).read_bytes() for path in carried]
    return digest_of((clone.repository.run("diff", "--binary", "--no-ext-diff", "--no-textconv"), contents))


def _untracked(clone: Clone) -> set[str]:
    return set(clone.repository.fields("ls-files", "-z", "--others", "--exclude-standard"))


def _summarised(clone: Clone, new: set[str]) -> list[str]:
    """The same paths, with a folder and a slash in place of its files where it has many."""
    files = sorted(new)
    paths: list[str] = []
    for entry in (
        clone.repository.fields("ls-files", "-z", "--others", "--exclude-standard", "--directory") if new else ()
    ):
        inside = globs.within(files, entry.rstrip("/"))
        paths += [entry] if len(inside) > _MOST_FILES else inside
    return paths


def _refuse_foreign_code(project: Project) -> None:
    """Make sure that the checkout's gates will test no other checkout's code."""
    if leak := next(filter(foreign_to(project), _python_sources(project)), None):
        raise SetupFailed(
            f"In a scratch checkout, Python would import {leak}, as it is installed in editable mode.",
            f'Give each checkout its own, with what the gates need, in b2m.toml: setup = "{OWN_VENV}"',
        )


def _python_sources(project: Project) -> Iterator[str]:
    """Where the checkout's Python finds code."""
    env = gate_environment(project)
    if not locate("python", env["PATH"]):
        return
    script = '"$(command -v python || command -v python3)" -c \'import sys; print("\\n".join(sys.path))\''
    probe = confined(project, processes.Command(script, project.root, env, 60, split=True))
    for entry in processes.run(probe).stdout.splitlines():
        yield entry
        for record in Path(entry).glob("*.dist-info/direct_url.json") if entry else ():
            with suppress(OSError, ValueError, KeyError, TypeError):  # Such a record names no folder.
                source = json.loads(record.read_bytes())
                if source["dir_info"]["editable"]:
                    yield unquote(urlparse(source["url"]).path)

"""Held-out tests: which contracts have them, their private folder, and the little that is told of how they ended."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

from msgspec import structs

from b2m.core.checks import CANNOT_START, GateResult
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import HOLDOUT
from b2m.system.errors import Refusal, listed
from b2m.system.git import Repository
from b2m.system.stamps import digest_of

# A plain path, not written to, that ends with its word. One with a glob, a variable or a quoted space is not known.
_PATH = r"/([\w./-]+)"
_VARIABLE = rf"\$(?:{HOLDOUT}|\{{{HOLDOUT}\}})"
_NAMED = rf'(?<!>)(?<!> )(?:"{_VARIABLE}{_PATH}"|"{_VARIABLE}"{_PATH}|(?<=[\s=<]){_VARIABLE}{_PATH})(?=[\s;&|)]|$)'

# Git and the runners write these as they go, and they change no test.
BY_PRODUCTS = frozenset({".git", "__pycache__", ".pytest_cache"})


def not_run(names: Iterable[str]) -> str:
    """The warning for contracts that are unchecked. Agents read it too, and must not go looking for the folder."""
    cause = f"{HOLDOUT} is not set. Only a person sets it"
    return f"unchecked: the held-out tests of {listed(names, 20)} were not run, as {cause}."


def named_paths(command: str) -> list[str]:
    """The paths in the private folder that a held-out command plainly names."""
    return ["".join(groups) for groups in re.findall(_NAMED, f" {command}")]


def joined(gate: GateResult, held: GateResult) -> GateResult:
    """One result for a gate that passed and the held-out command that ran after it.

    Agents read results, in dead ends and elsewhere. So nothing that the command printed or reported gets past here.
    """
    seconds = round(gate.seconds + held.seconds, 3)
    if held.ok:
        return structs.replace(gate, seconds=seconds, holdout="passed")
    cases = Counter((held.tests or {}).values())
    if held.exit_code in CANNOT_START and not cases:
        output = "b2m: the gate's own command passed, but its held-out command could not start.\n"
        return structs.replace(gate, ok=False, exit_code=held.exit_code, output=output, holdout="failed")
    if held.timed_out:
        how = "its held-out tests timed out"
    elif failed := cases["failed"] or cases["skipped"]:
        how = f"{failed} of its {cases.total()} held-out cases {'failed' if cases['failed'] else 'did not run'}"
    else:
        how = "its held-out command failed"
    output = f"b2m: the gate's own command passed, but {how}. Meet the whole interface, not just the visible tests.\n"
    return structs.replace(gate, ok=False, timed_out=held.timed_out, seconds=seconds, output=output, holdout="failed")


def folder_for(project: Project) -> Path | None:
    """The folder that a checkout's held-out commands get, if any. An agent's clone never has one.

    Refuses a folder that is not there, or is not apart from the repository.
    """
    isolation = project.isolation
    if not (named := os.environ.get(HOLDOUT)) or (isolation and isolation.role == "agent"):
        return None
    folder, remedy = Path(os.path.realpath(named)), "Name a private folder outside the repository, or unset it."
    if not (os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK)):
        raise Refusal(f"{HOLDOUT} names {folder}, which is not a folder that can be read.", remedy)
    for home in _homes(project.source):
        if folder.is_relative_to(home):
            raise Refusal(f"{HOLDOUT} names {folder}, which is inside the repository, where agents read.", remedy)
        if home.is_relative_to(folder):
            raise Refusal(f"{HOLDOUT} names {folder}, which holds the repository itself.", remedy)
    return folder


def unchecked(project: Project) -> list[str]:
    """The contracts whose held-out tests cannot be run in this checkout."""
    names = project.map.with_holdout
    return [] if not names or folder_for(project) else names


def uncheckable(project: Project, map_: Map) -> dict[str, str]:
    """Why work on some contracts of a map would be wasted: the held-out tests that it must pass cannot be run."""
    if not (names := map_.with_holdout):
        return {}
    if not (folder := folder_for(project)):
        above = dict.fromkeys(map_.with_dependents(names), f"it rests on held-out tests, and {HOLDOUT} is not set")
        return above | dict.fromkeys(names, f"it has held-out tests, and {HOLDOUT} is not set")
    return {
        name: f"its held-out command names {path}, which is not in the folder that {HOLDOUT} names"
        for name in names
        for path in named_paths(str(map_.contracts[name].holdout))
        if not os.path.exists(f"{folder}/{path}")
    }


def digest(folder: Path) -> str:
    """Of the names, modes and contents of a folder's files, also behind links."""
    found, seen = [], set()
    try:
        for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
            real = os.path.realpath(parent)
            folders[:] = [] if real in seen else sorted(set(folders) - BY_PRODUCTS)
            seen.add(real)
            for path in filter(Path.is_file, (Path(parent, name) for name in sorted(names))):
                with path.open("rb") as file:
                    contents = file_digest(file, "sha256").digest()
                found.append((bytes(path.relative_to(folder)), path.stat().st_mode & 0o100, contents))
    except OSError as error:
        raise Refusal(f"A file in the folder that {HOLDOUT} names cannot be read: {error.strerror}.") from None
    return digest_of(found)


def outputs_folder(repository: Repository) -> Path:
    """Where the output of held-out tests is kept. No clone links to it, and the sandbox hides it."""
    return repository.common_folder / "b2m-holdout"


def outputs(project: Project) -> Iterator[tuple[str, float, str]]:
    """Each contract whose held-out tests have failed, with the time and the output of the last failure."""
    for file in sorted(own_outputs_folder(project.repository).glob("*.log")) if project.repository else ():
        with suppress(FileNotFoundError):  # Its tests have just passed.
            yield file.stem, file.stat().st_mtime, file.read_text(encoding="utf-8")


def keep_output(repository: Repository, name: str, output: str | None) -> None:
    """Replace what is kept of a contract's last failure."""
    file = own_outputs_folder(repository) / f"{name}.log"
    if output is None:
        file.unlink(missing_ok=True)
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(output, encoding="utf-8", errors="backslashreplace")


def own_outputs_folder(repository: Repository) -> Path:
    """One project's part of `outputs_folder`. A repository can hold several."""
    return outputs_folder(repository) / repository.prefix


def _homes(project: Project) -> list[Path]:
    if not (repository := project.repository):
        return [project.root]
    common = repository.common_folder
    return [repository.top.resolve(), common.parent if common.name == ".git" else common]


def _raise(error: OSError) -> None:
    raise error

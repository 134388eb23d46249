"""`--try`: a rough solution, laid over a copy of the project to show that a gate can pass."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from b2m.checkout.scratch import working_copy
from b2m.core.checks import GateResult
from b2m.core.gate_files import holders, script_holders
from b2m.core.project import Project
from b2m.core.records import Contract
from b2m.gates.gates import Gates
from b2m.system.errors import Refusal, listed
from b2m.system.files import temporary_folder
from b2m.system.git import Call

Folder = str | os.PathLike[str]

MAX_BYTES = 1_000_000
_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=3", "--src-prefix=a/", "--dst-prefix=b/")
_LITTER = {".git", "__pycache__", ".DS_Store"}


class Rough:
    """The files under `folder`. `changes` are the paths of those that the project lacks, or has otherwise."""

    def __init__(self, project: Project, folder: Folder) -> None:
        self._project, self.folder = project, Path(folder).resolve()
        if not self.folder.is_dir() or project.root.is_relative_to(self.folder):
            remedy = "Put just the rough files in a new folder, at the paths that they would have in the project."
            raise Refusal(f'--try "{folder}" is no folder, or holds the project itself.', remedy)
        self.changes: list[str] = []
        total = 0
        for file in self._files():
            if (total := total + file.stat().st_size) > MAX_BYTES:
                raise Refusal(f'--try "{folder}" holds over 1 MB, the limit.', "Keep only the files that you wrote.")
            path = file.relative_to(self.folder).as_posix()
            if not (project.root / path).resolve().is_relative_to(project.root):
                raise Refusal(f'The rough file "{path}" lies behind a link that leaves the project.')
            if (own := project.root / path).is_dir() or any(map(Path.is_file, own.parents)):
                raise Refusal(f'The rough file "{path}" has a file or a folder in the way in the project.')
            if not (own.is_file() and own.read_bytes() == file.read_bytes()):
                self.changes.append(path)

    @contextmanager
    def laid_over(self) -> Iterator[Project]:
        """A temporary copy of the project as its files are now, with the rough ones on top, ready for gates."""
        with working_copy(self._project) as copy:
            self._copy(self.folder, copy.root)
            yield Project(copy.root, copy.isolation)

    def patch(self) -> bytes:
        """The changes, in the form that `git apply` takes anywhere in the project."""
        prefix = self._project.repository.prefix if self._project.repository else ""
        with temporary_folder("rough") as folder:
            Call(folder, ["init", "--quiet", "--template="]).output()
            for source, step in ((self._project.root, "--all"), (self.folder, "--intent-to-add")):
                self._copy(source, folder / prefix)
                Call(folder, ["add", "--force", step, "."]).output()
            return Call(folder, ["diff", "--binary", *_PLAIN]).output()

    def _files(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self.folder):
            folders[:] = sorted(set(folders) - _LITTER)
            yield from filter(Path.is_file, (Path(parent, name) for name in sorted(set(names) - _LITTER)))

    def _copy(self, source: Path, target: Path) -> None:
        for path in (path for path in self.changes if (source / path).is_file()):
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (target / path).unlink(missing_ok=True)
            shutil.copy(source / path, target / path)


def try_gate(project: Project, contract: Contract, rough: Rough) -> GateResult:
    """The gate's pass with the rough solution in place. Refuses if there is none."""
    scripts = script_holders(project.map, [contract], set(project.files).intersection(rough.changes))
    if checks := [
        *holders([contract], sorted(rough.changes)),
        *scripts,
        *filter(project.layout.kind_at, rough.changes),
    ]:
        cause = f"The rough solution would replace {listed(checks)}, so it would show nothing about the gate."
        raise Refusal(cause, "Keep gate files and records out of it.")
    if rough.folder.is_relative_to(project.root):
        inside = f"{rough.folder.relative_to(project.root).as_posix()}/"
        if any(path.startswith(inside) for path in project.files):
            raise Refusal(f"{inside} is in the project, and would be committed.", "Move it outside, as to `mktemp -d`.")
    # A rough solution may well fail the held-out tests, and still show that the gate can pass.
    visible = structs.replace(contract, holdout=None)
    with rough.laid_over() as copy, Gates(copy) as gates:
        result = gates.try_early(visible)[contract.name]
    if not result.ok:
        cause = f'The gate of "{contract.name}" fails with the rough solution too, so nothing was recorded.'
        raise Refusal(cause, f"Mend whichever is wrong, and try again.\n{result.output}")
    return result

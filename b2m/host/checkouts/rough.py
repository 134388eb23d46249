"""A rough solution: a folder of files, laid over a copy of the project to show that a gate can pass."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from b2m.host.checkouts.scratch import working_copy
from b2m.host.clones.temporary import temporary_folder
from b2m.host.git.repository import Call
from b2m.host.project.project import Project
from b2m.kernel.messages.errors import Refusal

Folder = str | os.PathLike[str]

MAX_BYTES = 1_000_000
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
            plain = (
                "--no-ext-diff",
                "--no-textconv",
                "--no-color",
                "--unified=3",
                "--src-prefix=a/",
                "--dst-prefix=b/",
            )
            return Call(folder, ["diff", "--binary", *plain]).output()

    def _files(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self.folder):
            folders[:] = sorted(set(folders) - _LITTER)
            yield from filter(Path.is_file, (Path(parent, name) for name in sorted(set(names) - _LITTER)))

    def _copy(self, source: Path, target: Path) -> None:
        for path in (path for path in self.changes if (source / path).is_file()):
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (target / path).unlink(missing_ok=True)
            shutil.copy(source / path, target / path)

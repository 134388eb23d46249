"""What a change did to the files of the project's suite, and how to undo that."""

from functools import cached_property

from b2m.host.git import renames
from b2m.host.project.project import Project
from b2m.kernel.guard import inline_tests
from b2m.kernel.guard.renamed import following
from b2m.kernel.records import globs
from b2m.ops.shared.edited_checks import CheckedChange, edits_of


class SuiteEdits:
    """The edits to the test side and to the suite's `files`, read from `project`, a checkout of the change.

    `old` and `new` have each edited file's text with the base's tests, and with the change's.
    """

    def __init__(self, change: CheckedChange, files: globs.Globs, project: Project) -> None:
        self._change, edits, changes = change, edits_of(change.diff), change.diff.changes
        own = [path for path in changes if not path.startswith("../") and not changes[path].submodule]
        self._whole = {*edits.whole, *globs.select(files, own)}
        self._manifests = {path: data for path, data in edits.mixed.items() if path not in self._whole}
        sources = set(filter(inline_tests.may_hold_tests, own)) - self._whole
        self.old = _old_texts(change, self._whole | sources)
        self.new = {path: _text(project, path) for path in sorted(self._whole | sources)}
        for path in sources:
            self.old[path] = inline_tests.with_old_tests(self.old.get(path, ""), self.new[path])
            if self.old[path] == self.new[path]:
                del self.old[path], self.new[path]
        self.paths = sorted({*self.new, *self._manifests})

    def undone(self) -> Project:
        """The change with the base's tests, in which the names of moved modules are brought up to date."""
        change = self._change
        change.check_out()
        texts = {path: self.old[path] for path in self.old.keys() - self._whole} | self._followed
        whole = {path: change.diff.changes[path].blob is not None for path in sorted(self._whole)}
        project = change.scratch.put_back(change.base, whole, self._manifests)
        project.refuse_links_out(texts)
        for path, text in texts.items():
            (project.root / path).write_bytes(text.encode(errors="surrogateescape"))
        return project

    @cached_property
    def _followed(self) -> dict[str, str]:
        """It reads the scratch checkout, which must hold the change."""
        changes = renames.uncommitted(self._change.scratch.project().require_repository(), self._change.base)
        moves = [(each.old, each.new) for each in changes if each.old and each.new and each.old not in self._whole]
        return following(moves, self.old, self.new)


def _old_texts(change: CheckedChange, paths: set[str]) -> dict[str, str]:
    blobs = {path: blob for path in sorted(paths) if (blob := change.diff.changes[path].blob)}
    contents = change.scratch.clone.repository.blobs(blobs.values())
    return {path: data.decode(errors="surrogateescape") for path, data in zip(blobs, contents, strict=True)}


def _text(project: Project, path: str) -> str:
    """With its line ends as they are. A file that is gone, or lies behind a link, has none."""
    file = project.root / path
    return file.read_bytes().decode(errors="surrogateescape") if file.resolve() == file and file.is_file() else ""

"""A ticket's waiting tests in the clone of an attempt."""

from collections.abc import Mapping

from b2m.checkout.workspace import Workspace
from b2m.core import waiting_tests
from b2m.core.project import Project


def tests_for(base: Project, name: str) -> dict[str, bytes]:
    """The files that a builder starts with, in place of those of the `base`. Ask before any of them changes."""
    tests = base.map.waiting_tests.get(name)
    return waiting_tests.unpacked(tests, waiting_tests.files_in(base, tests)) if tests else {}


def write_tests(space: Workspace, name: str, files: Mapping[str, bytes], over_earlier_work: bool = False) -> None:
    """Earlier work keeps its version of a file, unless that has lost some of the tests, as in a clash."""
    if files:
        project, tests = space.project(), space.untouched.map.waiting_tests[name]
        paths = waiting_tests.lacking(tests, waiting_tests.files_in(project, tests)) if over_earlier_work else files
        project.write({path: files[path] for path in paths})


def take_out_if_idle(space: Workspace, name: str, files: Mapping[str, bytes]) -> None:
    """If the agent has neither built nor submitted, the tests must not pass for its work."""
    if not (files and space.has_files()):
        return
    repository, layout = space.untouched.require_repository(), space.untouched.layout
    changed = repository.changed(space.base, space.tree())
    kinds = {layout.kind_at(path) for each in changed if (path := each.removeprefix(repository.prefix)) not in files}
    project, tests = space.project(), space.untouched.map.waiting_tests[name]
    if kinds.isdisjoint([None, "submission"]) and waiting_tests.files_in(project, tests) == files:
        project.write({path: repository.file_at(space.base, path) or None for path in files})


def reopen_draft(space: Workspace, name: str) -> None:
    """A draft that was packed already, and did not land, goes on from its files."""
    project = space.project()
    if tests := project.records.waiting_tests.get(path := project.layout.waiting_tests_path(name)):
        project.write({**waiting_tests.unpacked(tests, waiting_tests.files_in(project, tests)), path: None})

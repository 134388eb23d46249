"""The guard reads a change before its `setup` runs. This looks again afterwards."""

import posixpath

from b2m.host.checkouts.scratch import Scratch
from b2m.host.project.base import changes_since
from b2m.host.project.project import Project
from b2m.kernel.gates.gate_files import holders
from b2m.kernel.guard.test_side import TestSide
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import listed
from b2m.kernel.records import globs
from b2m.kernel.records.paths import kind_at

# What installing and building leave as a matter of course.
_INSTALLED = ("node_modules/", "*.egg-info/", ".bundle/")


def tampering(scratch: Scratch, project: Project, base: str, head: str, rules: Map) -> list[str]:
    """An error if the `setup` of `head`, which has just run, wrote to checks that the base's `setup` leaves alone.

    `rules` is the base's map. Unless there is an error, `scratch` is left at `head`, set up.
    """
    if not project.records.settings.setup or not (written := _written_checks(scratch, project, head, rules)):
        return []
    if new := sorted(written - _written_checks(scratch, scratch.ready(base), base, rules)):
        cause = f"With this change, `setup` writes to what checks the work: {listed(new)}."
        return [f"{cause} Undo that, or ask a person."]
    scratch.ready(head)
    return []


def _written_checks(scratch: Scratch, project: Project, commit: str, rules: Map) -> set[str]:
    """Ignored files count, though not those inside a folder that is new as a whole."""
    repository = project.require_repository()
    changed = [path for path, change in changes_since(repository, commit).items() if change.blob]
    made = set(repository.fields("ls-files", "-z", "--others", "--directory")).difference(scratch.carried)
    added = [posixpath.relpath(f"/{path}", f"/{repository.prefix}") + ("/" if path[-1] == "/" else "") for path in made]
    paths = sorted([*changed, *(path for path in added if not globs.matches(_INSTALLED, path))])
    side, frozen = TestSide(rules), holders([*rules.contracts.values(), *rules.laws.values()], paths)
    protected = tuple(glob for glob in rules.settings.protected if "#" not in glob)
    return {path for path in paths if path in side or path in frozen or kind_at(path) or globs.matches(protected, path)}

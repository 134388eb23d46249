"""The guard reads a change before its `setup` and its gates run, and both run its code. This looks again afterwards."""

import posixpath
from collections.abc import Callable, Iterable

from msgspec import structs

from b2m.checkout.landings import before_agents
from b2m.checkout.scratch import Scratch
from b2m.core.base import changes_since
from b2m.core.gate_files import holders
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import kind_at
from b2m.gates.gates import Gates
from b2m.guard.diff import Diff, diff_since
from b2m.guard.edited_checks import CheckedChange, edits_of, gates_needing_edited_tests
from b2m.guard.test_side import TestSide, is_a_test
from b2m.system import globs
from b2m.system.errors import listed

# What installing and building leave as a matter of course.
_INSTALLED = ("node_modules/", "*.egg-info/", ".bundle/")
# Package managers put their folder of programs first on a script's PATH, where one of these would play the runner.
_STAND_INS = [f"node_modules/.bin/{name}" for name in ("node", "npm", "npx", "sh", "bash", "env")]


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


class Rewrites:
    """The files of the base's test side that a change's gates write to. Make it before they run, and `note` after."""

    def __init__(self, project: Project, diff: Diff, head: str) -> None:
        self._project, self._diff, self._head = project, diff, head
        self._written: list[str] = []
        # The change may hold the very bytes that its gates write, so files that it edits are watched by their times.
        self._times = _times(project, self._checks([*diff.changes, *self._changed()]))

    def note(self) -> None:
        now = _times(self._project, self._checks([*self._times, *self._changed()]))
        self._written = [path for path in now if path not in self._times or now[path] != self._times[path]]

    def errors(self, scratch: Scratch, base: str, names: Iterable[str]) -> list[str]:
        """An error unless the gates of these contracts write to the same files at the base."""
        if not self._written:
            return []
        project = scratch.ready(base)
        before, contracts = _times(project, self._written), project.map.contracts
        with Gates(project) as gates:
            gates.try_early(*(contracts[name] for name in names if name in contracts))
        if not (new := [path for path, time in _times(project, self._written).items() if time == before[path]]):
            return []
        return [f"With this change, a gate writes to what checks the work: {listed(new)}. Undo that, or ask a person."]

    def _changed(self) -> list[str]:
        changes = changes_since(self._project.require_repository(), self._head)
        return [path for path, change in changes.items() if change.blob]

    def _checks(self, paths: Iterable[str]) -> list[str]:
        before, changes = self._diff.before, self._diff.changes
        old = sorted({path for path in paths if path not in changes or changes[path].blob})
        side, frozen = TestSide(before, self._diff.loaded), holders(before.contracts.values(), old)
        return [path for path in old if path in side or path in frozen]


def _times(project: Project, paths: Iterable[str]) -> dict[str, int | None]:
    return {path: file.stat().st_ctime_ns if (file := project.root / path).exists() else None for path in paths}


def _written_checks(scratch: Scratch, project: Project, commit: str, rules: Map) -> set[str]:
    """Ignored files count, though not those inside a folder that is new as a whole."""
    repository = project.require_repository()
    changed = [path for path, change in changes_since(repository, commit).items() if change.blob]
    made = set(repository.fields("ls-files", "-z", "--others", "--directory")).difference(scratch.carried)
    added = [repository.from_project(path) + ("/" if path[-1] == "/" else "") for path in made]
    paths = sorted([*changed, *(path for path in added if not globs.matches(_INSTALLED, path))])
    side, frozen = TestSide(rules), holders([*rules.contracts.values(), *rules.laws.values()], paths)
    protected = tuple(glob for glob in rules.settings.protected if "#" not in glob)
    folders = {contract.workdir or "" for contract in rules.contracts.values()} | {""}
    programs = (posixpath.join(folder, program) for folder in folders for program in _STAND_INS)
    return {
        *(path for path in paths if path in side or path in frozen or kind_at(path) or globs.matches(protected, path)),
        *(path for path in programs if (project.root / path).exists()),
    }


# Agents gain nothing by editing the checks in one change and bringing the work in the next. An edit to what checks an
# Open contract cannot be tried until there is work. So it is tried then, by taking all that agents have landed in a row
# as one change.


class EarlierEdits:
    """What agents did to the test side before the change `diff`. `project` holds that change, and is not set up yet."""

    def __init__(self, scratch: Scratch, project: Project, diff: Diff, base: str) -> None:
        self._start = before_agents(scratch.source.require_repository(), base)
        self._whole = diff if self._start == base else diff_since(project, self._start)
        self._exist = any(self._is_earlier(diff, path) for path in edits_of(self._whole).paths)

    def errors(self, change: CheckedChange, is_at_stake: Callable[[str], bool]) -> list[str]:
        """An error for each contract at stake whose gate passes only with those edits."""
        if not self._exist:
            return []
        names = set(filter(is_at_stake, change.results))
        whole = structs.replace(change, diff=self._whole, base=self._start)
        return [
            f"Counting what agents have landed since {self._start[:10]}: {found}"
            for found in gates_needing_edited_tests(whole, names)
        ]

    def _is_earlier(self, diff: Diff, path: str) -> bool:
        """A new test that no gate runs does not count, or nearly every landing would pay for a further run."""
        blob = self._whole.changes[path].blob
        if blob is None and is_a_test(path) and not holders(self._whole.before.contracts.values(), [path]):
            return False
        return path not in diff.changes or diff.changes[path].blob != blob

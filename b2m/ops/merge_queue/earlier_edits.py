"""Agents gain nothing by editing the checks in one change and bringing the work in the next.

An edit to what checks an Open contract cannot be tried until there is work. So it is tried then, by taking all that
agents have landed in a row as one change.
"""

from collections.abc import Callable

from msgspec import structs

from b2m.host.checkouts.scratch import Scratch
from b2m.host.git.moves import before_agents
from b2m.host.project.base import diff_since
from b2m.host.project.project import Project
from b2m.kernel.gates.gate_files import holders
from b2m.kernel.guard.diff import Diff
from b2m.kernel.guard.test_side import is_a_test
from b2m.ops.shared.edited_checks import CheckedChange, edits_of, gains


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
        return [f"Counting what agents have landed since {self._start[:10]}: {found}" for found in gains(whole, names)]

    def _is_earlier(self, diff: Diff, path: str) -> bool:
        """A new test that no gate runs does not count, or nearly every landing would pay for a further run."""
        blob = self._whole.changes[path].blob
        if blob is None and is_a_test(path) and not holders(self._whole.before.contracts.values(), [path]):
            return False
        return path not in diff.changes or diff.changes[path].blob != blob

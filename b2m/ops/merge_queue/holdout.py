"""What held-out tests ask of a landing, besides that they pass."""

from collections.abc import Callable, Collection

from b2m.kernel.gates.holdout import with_holdout
from b2m.kernel.guard.diff import Diff
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import listed
from b2m.kernel.records.types import HOLDOUT
from b2m.kernel.results import Verification
from b2m.kernel.status import derive


def brought(diff: Diff) -> list[str]:
    """An error for each held-out command that a change brings, and no earlier version of its contract had.

    Such a command reads the private folder, so an agent may not write one.
    """
    before, after = diff.before, diff.after
    known = {(after.live_version(name), before.contracts[name].holdout) for name in with_holdout(before)}
    new = [name for name in with_holdout(after) if (name, after.contracts[name].holdout) not in known]
    return [f'It gives "{name}" a held-out command, which is a person\'s call.' for name in new]


def unvouched(map_: Map, report: Verification, closed: Collection[str], is_touched: Callable[[str], bool]) -> list[str]:
    """Why a change cannot land where held-out tests did not run: it closes, or edits the work of, what needs them."""
    if not (unchecked := set(report.unchecked)):
        return []
    done = {name for name, status in report.status.items() if status == "done"}
    proved = derive(map_, lambda name: name in done and name not in unchecked).done()
    names = [name for name in sorted(done - proved) if name in closed or (name in unchecked and is_touched(name))]
    if not names:
        return []
    needed = listed(sorted(map_.with_imports(names) & unchecked & done))
    cause = f"The held-out tests of {needed} cannot run, as {HOLDOUT} is not set."
    return [f"{cause} A person who has them must land this work on {listed(names)}."]

"""Landing the records that a verb writes, with no working tree of a person's."""

from collections.abc import Callable
from typing import TypeVar

from b2m.checkout.scratch import Scratch
from b2m.core.base import changes_since
from b2m.core.project import Project
from b2m.guard.decide import Consent
from b2m.queue.batch import Candidate
from b2m.queue.branch import Branch
from b2m.queue.land import Landing, Queue
from b2m.system.errors import Refusal

_Result = TypeVar("_Result")


def land_records(
    scratch: Scratch, branch: Branch, title: str, verb: Callable[[Project], _Result], allow_amendments: bool = False
) -> tuple[_Result, Landing]:
    """Run a verb at the branch's tip, and land what it wrote. Refuses if that does not land."""
    checkout = scratch.at(tip := branch.tip())
    result, changes = verb(checkout), changes_since(checkout.require_repository(), tip)
    records = {
        path: (checkout.root / path).read_bytes() if change.exists else None
        for path, change in changes.items()
        if checkout.layout.kind_at(path)
    }
    [landing] = Queue(scratch, branch, Consent(all=allow_amendments)).land([Candidate(title, records=records)])
    if not landing.landed:
        first, *rest = landing.errors
        raise Refusal(f'Nothing was committed to "{branch.name}": {first}', "Mend that, and try again.", details=rest)
    return result, landing

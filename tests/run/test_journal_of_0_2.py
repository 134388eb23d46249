"""Release 0.2 had one shape for every job."""

import json

import pytest

from b2m.run import journal
from b2m.run.jobs import Build, Draft, Recheck, Submit, is_drafting

JOB = {"id": "r-1", "contract": "a", "reason": "unstarted", "base": "b", "branch": "attempts/a/r-1", "created": 1}


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"try_bare": True}, Submit),
        ({"try_bare": True, "calls": 2}, Build),
        ({"drafts": True, "calls": 1}, Draft),
        ({"drafts": True, "resume": "c", "exit": {"code": 0}}, Recheck),
    ],
)
def test_the_kind_of_a_job_is_told_from_its_fields(tmp_path, fields, kind):
    (tmp_path / journal.JOURNAL).write_text(json.dumps({"event": "started", "job": JOB | fields, "time": 1}) + "\n")
    [event], _ = journal.read(tmp_path)
    assert (type(event.job), is_drafting(event.job)) == (kind, "drafts" in fields)

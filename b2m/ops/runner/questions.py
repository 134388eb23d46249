"""An agent's question, as the files of its attempt hold it."""

from b2m.host.checkouts.workspace import Workspace
from b2m.kernel.records.paths import kind_at
from b2m.kernel.records.types import moment
from b2m.kernel.runs.jobs import Asks, Job
from b2m.ops.runner.resuming import new_records


def question_in(space: Workspace, job: Job, commit: str) -> Asks | None:
    """What the agent asked about its contract, unless it went on to submit. `commit` holds the workspace's files."""
    own = new_records(space, job, commit)
    if not any(kind_at(path) == "question" for path in own):
        return None
    project = space.project()
    records = project.records
    changed = project.require_repository().fields("diff-tree", "-r", "-z", "--name-only", job.base, commit)
    submitted = [moment(records.submissions[path].created) for path in own if path in records.submissions]
    asked = (records.questions[path] for path in own if path in records.questions)
    texts = [each.text for each in asked if all(time <= moment(each.created) for time in submitted)]
    return Asks(detail="\n\n".join(texts), commit=commit, has_work=len(changed) > len(own)) if texts else None

"""`b2m ask`: record an agent's question for a person."""

import os

from b2m.host.project.project import Project, Where
from b2m.kernel.messages.errors import Refusal, command
from b2m.kernel.records.types import AGENT, Question
from b2m.kernel.results import Asked
from b2m.ops.shared.drafting import draft_message


def ask(dir: Where = None, *, name: str, text: str) -> Asked:
    """Record a question. Runs leave the contract alone until a person has answered it."""
    with Project.open(dir).locked() as project:
        own = os.environ.get(AGENT, name)
        if own in project.map.contracts and name not in project.map.versions(own):
            raise Refusal(f'This attempt is at "{own}".', f"Ask about that: {command('ask', own, 'QUESTION')}.")
        [path] = files = draft_message(project, Question, name, text)
        project.write(files)
    return Asked(name, path)

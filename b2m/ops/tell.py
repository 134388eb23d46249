"""`b2m tell`: record a person's word on a contract."""

import os

from b2m.host.project.project import Project, Where
from b2m.kernel.map.messages import open_question
from b2m.kernel.messages.errors import Refusal, command
from b2m.kernel.records.types import AGENT, Word
from b2m.kernel.results import Told
from b2m.kernel.status import structural
from b2m.ops.shared.drafting import draft_message


def tell(dir: Where = None, *, name: str, text: str) -> Told:
    """Answer a contract's question, lift its block, renew its attempts or, if it is Done, ask for rework."""
    with Project.open(dir).locked() as project:
        files, map_ = word_files(project, name, text), project.map
        project.write(files)
    [path], question = files, open_question(map_, name)
    is_built = name in structural(map_, map_.with_imports([name])).done()
    is_ticket = map_.contracts[name].is_placeholder
    return Told(name, path, question.text if question else None, map_.says_blocked(name), is_built, is_ticket)


def word_files(project: Project, name: str, text: str) -> dict[str, bytes]:
    """The file of a new word, by its path in the project. It is not written."""
    if AGENT in os.environ:
        raise Refusal("An agent cannot give a person's word.", f"To get one: {command('ask', name, 'QUESTION')}.")
    return draft_message(project, Word, name, text)

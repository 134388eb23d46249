"""Which names `--onto` takes. Git would make a branch of most others, and then find the name ambiguous."""

import re

from b2m.host.git.repository import Repository
from b2m.host.project.base import tips
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.runs.jobs import BRANCHES

_HEADS = re.compile(r"@|(?i:head)|[A-Z_]+_HEAD|AUTO_MERGE")


def check_branch_name(repository: Repository, name: str) -> None:
    if objection := _objection(repository, name):
        remedy = "Give --onto the plain name of a branch, or a new name, such as `night`."
        raise Refusal(f'"{name}" cannot name a branch to land on: {objection}.', remedy)


def _objection(repository: Repository, name: str) -> str | None:
    first, slash, _ = name.partition("/")
    if name.startswith("-") or repository.ask("check-ref-format", f"refs/heads/{name}") is None:
        return "git does not allow it"
    if _HEADS.fullmatch(name):
        return "git has its own meaning for it"
    if first == BRANCHES:
        return f"b2m keeps the work of attempts under {BRANCHES}/"
    if slash and first in ("refs", "heads", "tags", "remotes"):
        return "it is the path of a ref"
    if slash and first in (repository.ask("remote") or "").split():
        return f'it stands for a branch of the remote "{first}"'
    if not tips(repository, name) and repository.ask("rev-parse", "--verify", "--quiet", name):
        return "it already names a tag, a commit or another ref"
    for other in (repository.ask("for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{first}") or "").split():
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            return f'git cannot have it beside the branch "{other}"'
    return None

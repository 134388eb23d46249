"""What people have said on GitHub, as plain data."""

from msgspec import Struct

from b2m.forge.github import Pull

# It begins b2m's comment, and is not shown.
MARK = "<!-- b2m -->"


class User(Struct, frozen=True):
    login: str


class Label(Struct, frozen=True):
    name: str


class Issue(Struct, frozen=True):
    """GitHub lists pull requests among its issues."""

    number: int
    state: str
    html_url: str
    labels: list[Label] = []
    pull_request: object = None


class Comment(Struct, frozen=True):
    """Its `user` is None if the account is gone. Times compare as text."""

    id: int
    html_url: str
    user: User | None
    created_at: str
    updated_at: str
    body: str = ""


class Remark(Struct, frozen=True):
    """Something for an agent to read, and the `url` at which it was said."""

    url: str
    text: str


class Thread(Struct, frozen=True):
    """An issue's comments: b2m's `own`, and the `commands` of people with write access.

    `objections` are the requested changes and the failed checks of its ticket's pull request.
    """

    own: Comment | None
    commands: list[Comment]
    pull: Pull | None = None
    objections: list[Remark] = []

"""Reading issues, comments, reviews and checks. Only what someone with write access stands behind gets past here."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from msgspec import Struct, field

from b2m.core.codec import Fields
from b2m.forge.github import GitHub, Pull
from b2m.forge.threads import MARK, Comment, Issue, Label, Remark, Thread, User
from b2m.system.errors import NotFound, Refusal
from b2m.system.text import clipped

_MOST_CHECK_BYTES = 2_000
# The REST API does not say when an issue's text was last edited.
_TEXT = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { title body lastEditedAt } }
}"""


class _Event(Struct):
    event: str
    created_at: str
    actor: User | None
    label: Label | None = None


class _Permission(Struct):
    permission: str


class _Review(Struct):
    id: int
    user: User | None
    state: str
    body: str


class _LineComment(Struct):
    pull_request_review_id: int | None
    path: str
    body: str
    line: int | None = None
    original_line: int | None = None


class _Output(Struct):
    title: str | None
    summary: str | None


class _CheckRun(Struct):
    name: str
    conclusion: str | None
    output: _Output


class _Status(Struct):
    context: str
    state: str
    description: str | None


class _Checks(Struct):
    """A commit has checks of two kinds, each at its own address."""

    runs: list[_CheckRun] = field(default_factory=list, name="check_runs")
    statuses: list[_Status] = []


class Untrusted(Refusal):
    """Nobody with write access stands behind an issue's text."""


class Reader:
    """It remembers who has write access, so each look at GitHub takes a new one."""

    def __init__(self, github: GitHub, label: str) -> None:
        self._github, self._label, self._me = github, label, github.get(User, "/user")
        self._writers: dict[User | None, bool] = {None: False}

    def labelled(self) -> list[Issue]:
        """The open ones, oldest first."""
        issues = self._github.every(Issue, "issues", labels=self._label, state="open")
        return sorted((each for each in issues if not each.pull_request), key=lambda each: each.number)

    def is_open(self, number: int) -> bool:
        try:
            return self._github.get(Issue, f"issues/{number}").state == "open"
        except NotFound:
            return False

    def entry(self, issue: Issue) -> Fields:
        """An issue as `b2m add` reads it. Its text is read before its events, so no edit can slip between the two."""
        owner, _, name = self._github.name.partition("/")
        query = {"query": _TEXT, "variables": {"owner": owner, "name": name, "number": issue.number}}
        reply = self._github.send(dict[str, Any], "POST", "/graphql", query)
        if "errors" in reply:
            raise Refusal(f"GitHub did not give the text of #{issue.number}: {reply['errors']}")
        text = reply["data"]["repository"]["issue"]
        self._vet(self._github.every(_Event, f"issues/{issue.number}/events"), text["lastEditedAt"] or "")
        return {
            "number": issue.number,
            "url": issue.html_url,
            "title": text["title"],
            "body": text["body"],
            "labels": issue.labels,
            "blockedBy": self._links(f"issues/{issue.number}/dependencies/blocked_by"),
            "subIssues": self._links(f"issues/{issue.number}/sub_issues"),
        }

    def _vet(self, events: list[_Event], edited_at: str) -> None:
        ours = (each for each in events if each.label and each.label.name.casefold() == self._label.casefold())
        labelling = max((each for each in ours if each.event == "labeled"), key=lambda e: e.created_at, default=None)
        remedy = "To have it taken, read it, then take the label off and put it on again."
        if not (labelling and self._can_write(labelling.actor)):
            raise Untrusted("Nobody with write access has labelled this.", remedy)
        if max([edited_at, *(each.created_at for each in events if each.event == "renamed")]) >= labelling.created_at:
            raise Untrusted("This was edited after it was labelled.", remedy)
        reopenings = [each for each in events if each.event == "reopened" and each.created_at >= labelling.created_at]
        if reopenings and not self._can_write(max(reopenings, key=lambda each: each.created_at).actor):
            raise Untrusted("This was reopened by someone without write access.", remedy)

    def _links(self, path: str) -> list[Fields]:
        try:
            return [{"number": each.number, "url": each.html_url} for each in self._github.every(Issue, path)]
        except NotFound:  # An older GitHub Enterprise Server has no such links.
            return []

    def thread(self, number: int, pull: Pull | None = None) -> Thread:
        """Others can edit a comment, so one that has been edited is no command."""
        comments = self._github.every(Comment, f"issues/{number}/comments")
        own = next((each for each in comments if each.user == self._me and each.body.startswith(MARK)), None)
        commands = [each for each in comments if each.body.split()[:1] == ["/b2m"]]
        trusted = [each for each in commands if each.updated_at == each.created_at and self._can_write(each.user)]
        objections = [*self._requested(pull), *self._failed(pull)] if pull and pull.state == "open" else []
        return Thread(own, trusted, pull, objections)

    def _requested(self, pull: Pull) -> Iterator[Remark]:
        """A reviewer's approval withdraws what they asked for before."""
        reviews = self._github.every(_Review, f"pulls/{pull.number}/reviews")
        approved = {review.user: at for at, review in enumerate(reviews) if review.state == "APPROVED"}
        for at, review in enumerate(reviews):
            stands = review.state == "CHANGES_REQUESTED" and at > approved.get(review.user, -1)
            if stands and self._can_write(review.user):
                lines = (
                    f"{each.path}:{each.line or each.original_line or 1}: {each.body}"
                    for each in self._github.every(_LineComment, f"pulls/{pull.number}/comments")
                    if each.pull_request_review_id == review.id
                )
                text = "\n\n".join(filter(None, ["A reviewer asks for changes.", review.body, *lines]))
                yield Remark(f"{pull.html_url}#pullrequestreview-{review.id}", text)

    def _failed(self, pull: Pull) -> Iterator[Remark]:
        """The checks that fail on one commit are one remark."""
        addresses = (f"commits/{pull.head.sha}/{kind}" for kind in ("check-runs", "status"))
        failures = []
        for page in (page for address in addresses for page in self._github.pages(_Checks, address)):
            runs = (run for run in page.runs if run.conclusion in ("failure", "timed_out"))
            failures += [(run.name, run.output.title, run.output.summary) for run in runs]
            failures += [(each.context, each.description, None) for each in page.statuses if each.state == "failure"]
        if failures:
            texts = (clipped("\n".join(filter(None, parts)), _MOST_CHECK_BYTES) for parts in failures)
            text = "\n\n".join(["These checks of the pull request fail.", *texts])
            yield Remark(f"{pull.html_url}/checks?sha={pull.head.sha}", text)

    def _can_write(self, user: User | None) -> bool:
        if user and user not in self._writers:
            try:
                role = self._github.get(_Permission, f"collaborators/{quote(user.login)}/permission").permission
            except NotFound:  # It is no user, but an app.
                role = "none"
            self._writers[user] = role in ("admin", "write")
        return self._writers[user]

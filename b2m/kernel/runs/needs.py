"""What a run leaves to a person, each with the command that answers it."""

import re
import shlex
from collections.abc import Iterator

from b2m.kernel.agents.outcomes import Need
from b2m.kernel.programs.presets import UNNAMED
from b2m.kernel.runs import events
from b2m.kernel.runs.agenda import Agenda, dead_ends
from b2m.kernel.runs.decisions import Decisions
from b2m.kernel.runs.events import RunStarted
from b2m.kernel.runs.jobs import Limits

# What b2m adds to the output of a gate that lacked a carried file, or that the sandbox denied. No agent can mend that.
_SETTING_TO_ADD = re.compile(r"^b2m: (?:git ignores|the sandbox) .{,600}$", re.MULTILINE)


class Needs:
    """The needs of one run. Those that the map shows come and go with it, and those that are added stay."""

    def __init__(self, decisions: Decisions, agenda: Agenda) -> None:
        self._decisions, self._agenda = decisions, agenda
        self._added: dict[tuple[str | None, str], Need] = {}

    def add(self, need: Need) -> None:
        self._added[need.contract, need.kind] = need

    def drop_reviews(self, branches: list[str]) -> list[str]:
        """Some branches no longer wait for review. Returns their contracts."""
        keys = [key for key, need in self._added.items() if need.kind == "review" and need.branch in branches]
        names = [str(self._added.pop(key).contract) for key in keys]
        self.tell()
        return names

    def tell(self) -> None:
        """Bring the journal's list up to date."""
        decisions, told = self._decisions, self._decisions.ledger.needs
        current = {(need.contract, need.kind): need for need in on_the_map(decisions.run, self._agenda)} | self._added
        for key, need in list(told.items()):
            if key not in current:
                decisions.add(events.Cleared(need, time=decisions.now))
        for key, need in current.items():
            if told.get(key) != need:
                decisions.add(events.Needed(need, time=decisions.now))


def review(contract: str, why: str, branch: str) -> Need:
    return Need(contract, "review", why, branch, shlex.join(["b2m", "review", contract]))


def low_score(run: RunStarted, contract: str, why: str, branch: str) -> Need:
    """`land` would ask the judge again, so a person who disagrees with it merges the work by hand."""
    return Need(contract, "review", why, branch, shlex.join(["git", "diff", f"{run.branch}...{branch}"]))


def fault(run: RunStarted, contract: str | None, why: str, branch: str | None) -> Need:
    """Once its cause is gone, a new run takes up the work where this one left it."""
    return Need(contract, "fault", why, branch, _run_again(run))


def on_the_map(run: RunStarted, agenda: Agenda) -> Iterator[Need]:
    """The contracts that have an open question, are blocked, or have used all their attempts."""
    for name, question in agenda.questions.items():
        yield Need(name, "question", question.text, question.ref, shlex.join(["b2m", "tell", name, "ANSWER"]))
    for name in agenda.blocked:
        why = agenda.newest_dead_end(name)
        revise = shlex.join(["b2m", "revise", name, "--set", "interface=...", "--reason", "WHY"])
        yield Need(name, "blocked", why.reason if why else "", why.ref if why else None, revise)
    for name in agenda.out_of_attempts():
        why = agenda.newest_dead_end(name)
        more = str(max(run.limits.attempts, dead_ends(agenda.map, name)) + 1)
        again = _run_again(run, "--under", name, "--attempts", more)
        text = (
            " ".join([why.reason, *_SETTING_TO_ADD.findall(why.output)])
            if why
            else "Its work landed, and left it Open."
        )
        text = text if name in agenda.open else f"It is still Done, but its rework failed. {text}"
        yield Need(name, "out-of-attempts", text, why.ref if why else None, again)


def _run_again(run: RunStarted, *words: str) -> str:
    """With the same agents and budgets, so that nobody pastes a command that has no bound."""
    limits, names = run.limits, None if run.agents == (UNNAMED,) else ",".join(run.agents)
    same = {"with": names, "max-cost": limits.max_cost, "max-tokens": limits.max_tokens, "max-hours": limits.max_hours}
    if limits.max_calls != Limits().max_calls:
        same["max-calls"] = limits.max_calls
    return _command(run, "run", *words, *(f"--{name}={value}" for name, value in same.items() if value is not None))


def _command(run: RunStarted, *words: str) -> str:
    remote = ("--remote", run.remote) if run.remote else ()
    return shlex.join(["b2m", *words, *(("--onto", run.branch) if run.onto else ()), *remote])

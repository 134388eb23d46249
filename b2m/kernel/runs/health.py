"""Whether each agent is fit to be called, judged by how its latest calls ended."""

import math
from collections.abc import Sequence

MOST_IN_A_ROW = 3
FIRST_WAIT = 2
LONGEST_WAIT = 600
# After a wait, calls start this far apart until one succeeds, so that a limit which still holds costs one call.
PROBE_SECONDS = 30


class Health:
    """No call of one agent starts before `not_before`, which is infinite once the patience for it has run out.

    An outage hits every call that is under way. So a failure counts only if its call began after the last that did.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._failed_at = float("-inf")
        self.worked()

    def worked(self) -> None:
        """A call has done some work, good or bad, so whatever was wrong is over."""
        self._paused_until = self._next_probe = 0.0
        self._outages = self._failures = 0
        self._wait = self._waited = 0.0
        self._idle_on: set[str] = set()

    @property
    def not_before(self) -> float:
        return max(self._paused_until, self._next_probe)

    @property
    def failed_once(self) -> bool:
        """Whether one call alone has failed since the last that worked. That is no sign of an outage."""
        return self._failures == 1

    @property
    def is_limited(self) -> bool:
        return self._waited > 0 or self.not_before == math.inf

    def calling(self, now: float) -> None:
        if self._waited:
            self._next_probe = now + min(self._wait, PROBE_SECONDS)

    def limited(self, began: float, now: float, until: float | None = None) -> bool:
        """The agent said to try later, and perhaps `until` when. Returns whether there is patience for that."""
        self._failures += 1
        if self._is_new(began, now):
            self._wait = min(2 * self._wait or FIRST_WAIT, LONGEST_WAIT, self._patience - self._waited)
            self._waited += self._wait
            self._pause(now + self._wait if self._wait > 0 else math.inf)
        if until and until > self.not_before:
            self._waited += until - max(self.not_before, now)
            self._pause(until if self._waited <= self._patience else math.inf)
        return self.not_before < math.inf

    def crashed(self, began: float, now: float) -> bool:
        """Returns whether the run may go on."""
        self._failures += 1
        if self._is_new(began, now):
            self._pause(now + 2**self._outages)
            self._outages += 1
        return self._outages < MOST_IN_A_ROW

    def idled(self, contract: str) -> bool:
        """The agent did nothing, and reported no failure. Returns whether the run may go on."""
        self._idle_on.add(contract)
        return len(self._idle_on) < MOST_IN_A_ROW

    def _pause(self, until: float) -> None:
        self._paused_until, self._next_probe = max(self._paused_until, until), 0

    def _is_new(self, began: float, now: float) -> bool:
        if is_new := began > self._failed_at:
            self._failed_at = now
        return is_new


class Roster:
    """A run's agents. The nth has a contract's nth attempt, and the last has all that come after."""

    def __init__(self, names: Sequence[str], patience: float) -> None:
        self._names = names
        self.health = {name: Health(patience) for name in names}

    @property
    def not_before(self) -> float:
        """When the first of them may be called."""
        return min(health.not_before for health in self.health.values())

    def next_for(self, attempts_used: int, now: float) -> tuple[str, float]:
        """The agent to call, and the earliest time for that. Each stands in while those before it wait on a limit."""
        choices = []
        for name in self._names[min(attempts_used, len(self._names) - 1) :]:
            choices.append((name, self.health[name].not_before))
            if not self.health[name].is_limited:
                break
        return min(choices, key=lambda choice: max(choice[1], now))

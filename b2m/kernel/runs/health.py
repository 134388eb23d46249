"""Whether the agent is fit to be called, judged by how its latest calls ended."""

MOST_IN_A_ROW = 3
FIRST_WAIT = 2
LONGEST_WAIT = 600
# After a wait, calls start this far apart until one succeeds, so that a limit which still holds costs one call.
PROBE_SECONDS = 30


class Health:
    """No call starts before `not_before`.

    An outage hits every call that is under way. So a failure counts only if its call began after the last that did.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.not_before = 0.0
        self._failed_at = float("-inf")
        self.worked()

    def worked(self) -> None:
        """A call has done some work, good or bad, so whatever was wrong is over."""
        self.not_before = 0.0
        self._outages = self._failures = 0
        self._wait = self._waited = 0.0
        self._idle_on: set[str] = set()

    @property
    def failed_once(self) -> bool:
        """Whether one call alone has failed since the last that worked. That is no sign of an outage."""
        return self._failures == 1

    def calling(self, now: float) -> None:
        if self._waited:
            self.not_before = now + min(self._wait, PROBE_SECONDS)

    def limited(self, began: float, now: float) -> bool:
        """The agent said to try later. Returns whether there is patience left."""
        self._failures += 1
        if self._is_new(began, now):
            if self._waited >= self._patience:
                return False
            self._wait = min(2 * self._wait or FIRST_WAIT, LONGEST_WAIT, self._patience - self._waited)
            self._waited += self._wait
            self.not_before = now + self._wait
        return True

    def crashed(self, began: float, now: float) -> bool:
        """Returns whether the run may go on."""
        self._failures += 1
        if self._is_new(began, now):
            self.not_before = now + 2**self._outages
            self._outages += 1
        return self._outages < MOST_IN_A_ROW

    def idled(self, contract: str) -> bool:
        """The agent did nothing, and reported no failure. Returns whether the run may go on."""
        self._idle_on.add(contract)
        return len(self._idle_on) < MOST_IN_A_ROW

    def _is_new(self, began: float, now: float) -> bool:
        if is_new := began > self._failed_at:
            self._failed_at = now
        return is_new

"""`b2m run --github`: a run on a branch of the remote, and beside it a thread that keeps looking at GitHub."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import structs

from b2m.checkout.sandbox import sandboxing
from b2m.core.environment import withholding
from b2m.core.project import Project, Where
from b2m.forge.github import TOKENS, GitHub
from b2m.forge.sync import Sync
from b2m.queue.branch import Branch
from b2m.run import driver, journal
from b2m.run.jobs import Limits, Run
from b2m.system import interrupts
from b2m.system.errors import Refusal, failure_of

_BRANCH = "b2m-issues"
# Only a watch has someone waiting for its answer. Any other run also looks as it starts and as it ends.
_WATCHING_PAUSE, _WORKING_PAUSE, _LONGEST_PAUSE = 2, 30, 60


def follow(
    dir: Where = None,
    *,
    label: str,
    limits: Limits,
    onto: str | None = None,
    remote: str | None = None,
    sandbox: bool | None = None,
    warn: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Run:
    """Work on the open issues with a label. The `options` are those of `run`, and `warn` hears each warning once."""
    project, remote = sandboxing(Project.open(dir), sandbox, runs_agents=True), remote or "origin"
    repository, branch = project.require_repository(), Branch(project, onto or _BRANCH, remote)
    if branch.is_main:
        raise Refusal(f'With --github, work reaches "{branch.main}" only by pull requests.', "Leave out --onto.")
    warnings: list[str] = []

    def warn_once(text: str) -> None:
        if (text := project.secrets().redact(text)) not in warnings:
            warnings.append(text)
            warn(text)

    sync = Sync(project, GitHub.of(repository, remote, warn_once), branch, label, limits.attempts, warn_once)
    with withholding(TOKENS), journal.only_run(repository, f"{remote}/{branch.name}"):
        sync.look()
        with _looking(sync, _WATCHING_PAUSE if limits.watch else _WORKING_PAUSE, warn_once):
            while not sync.has_tickets:
                if not limits.watch:
                    raise Refusal(f'No issue with the label "{label}" can be taken.', "Label one, or pass --watch.")
                time.sleep(0.1)
            drafting = structs.replace(limits, draft=True)
            report = driver.run(dir, limits=drafting, onto=branch.name, remote=remote, sandbox=sandbox, **options)
        _look(sync, warn_once)
    return structs.replace(report, warnings=[*report.warnings, *warnings])


def _look(sync: Sync, warn: Callable[[str], None]) -> None:
    try:
        sync.look()
    except Exception as failure:  # The agents' work goes on, and the next look starts afresh.
        warn(f"Could not follow the issues. {failure_of(failure).errors[0]}")


@contextmanager
def _looking(sync: Sync, pause: float, warn: Callable[[str], None]) -> Iterator[None]:
    """Pauses grow with the time for which all has been quiet."""
    is_over, is_cancelled = threading.Event(), threading.Event()

    def keep_looking() -> None:
        with suppress(KeyboardInterrupt), interrupts.cancelled_by(is_cancelled):
            while not is_over.wait(min(pause + (time.monotonic() - sync.changed_at) / 4, _LONGEST_PAUSE)):
                _look(sync, warn)

    thread = threading.Thread(target=keep_looking)
    thread.start()
    try:
        yield
    except BaseException:
        is_cancelled.set()
        raise
    finally:
        is_over.set()
        thread.join()

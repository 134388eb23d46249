"""Gates on a Dask cluster: the worker's side."""

import asyncio
import io
import tarfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from distributed import Worker, get_worker
from distributed.worker_state_machine import TaskState

from b2m.host.checkouts.setup import SETUP_SECONDS
from b2m.host.clones.temporary import temporary_folder
from b2m.host.gates.executor import LocalExecutor
from b2m.host.project.environment import gate_environment
from b2m.host.project.project import Project
from b2m.host.system import interrupts, processes
from b2m.kernel.gates.checks import Check, GateResult

# Gates may ask git for the project's files. History stays behind.
_MAKE_REPOSITORY = (
    "git init -q && git add -Af && git -c user.name=b2m -c user.email=b2m@localhost -c commit.gpgSign=false"
    " -c core.hooksPath=/dev/null -c gc.auto=0 commit -qm 'Working tree'"
)


class Unfit(Exception):
    """A worker could not run a gate. The message says why."""


@dataclass
class PackedTree:
    """A working tree as an archive for the workers. `prefix` is the project's folder in it."""

    archive: bytes
    prefix: str
    in_git: bool


class _Checkout:
    """One pass's copy of the tree on this worker."""

    def __init__(self, packed: PackedTree) -> None:
        self.cleanup = ExitStack()
        self.top = self.cleanup.enter_context(temporary_folder("worker"))
        self.released = False
        self._lock = threading.Lock()
        self._state: PackedTree | tuple[Path, dict[str, str]] | Unfit = packed

    def prepare(self) -> tuple[Path, dict[str, str]]:
        """The project's root and its gates' environment. The first gate to arrive unpacks it and runs `setup`."""
        with self._lock:
            if isinstance(self._state, PackedTree):
                try:
                    self._state = self._unpack(self._state)
                except Unfit as error:
                    self._state = error
        if isinstance(self._state, Unfit):
            raise self._state
        return self._state

    def _unpack(self, packed: PackedTree) -> tuple[Path, dict[str, str]]:
        with tarfile.open(fileobj=io.BytesIO(packed.archive)) as archive:
            # Whoever can send this can run any command here, and a stricter filter would change modes and links.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(self.top)
        root = self.top / packed.prefix
        steps = (
            (_MAKE_REPOSITORY if packed.in_git else None, self.top),
            (Project(root).records.settings.setup, root),
        )
        for script, folder in steps:
            command = processes.Command(script or "", folder, gate_environment(Project(root)), SETUP_SECONDS)
            if script and not (outcome := processes.run(command)).ok:
                raise Unfit(
                    f"On the worker {get_worker().address}, the setup step `{script}` failed.\n{outcome.output}"
                )
        return root, gate_environment(Project(root))


_checkouts: dict[str, _Checkout] = {}
_lock = threading.Lock()


def run(token: str, check: Check, packed: PackedTree | None) -> GateResult | str:
    """Run a gate of the pass `token`. A worker that has yet to get the tree answers with its address instead.

    Dask soon drops an idle worker's copy of a value, so a tree that came with every gate would travel many times.
    """
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with _lock:
        if (checkout := _checkouts.get(token)) is None:
            if packed is None:
                return worker.address
            checkout = _checkouts[token] = _Checkout(packed)
            worker.loop.add_callback(_release_if_orphaned, worker, token)

    unwanted = threading.Event()
    worker.loop.add_callback(_cancel_if_dropped, task, checkout, unwanted)
    try:
        with interrupts.cancelled_by(unwanted), LocalExecutor(*checkout.prepare(), slots=1, fresh=False) as executor:
            executor.start("", check)
            return executor.wait()[""]
    except KeyboardInterrupt:  # Dask would take it for a signal, and shut the worker down.
        raise Unfit(f"On the worker {worker.address}, a gate was cancelled.") from None
    finally:
        unwanted.set()


async def _cancel_if_dropped(task: TaskState, checkout: _Checkout, unwanted: threading.Event) -> None:
    """Stop a gate that nobody waits for. Dask's own cancelling only marks a task, and lets it run on."""
    while not unwanted.is_set():
        if checkout.released or task.state in ("cancelled", "released", "forgotten"):
            unwanted.set()
        await asyncio.sleep(0.1)


def release(token: str) -> None:
    """End the gates of the pass `token` on this worker, and delete its copy of the tree."""
    with _lock:
        checkout = _checkouts.pop(token, None)
    if checkout:
        checkout.released = True
        checkout.cleanup.close()


async def _release_if_orphaned(worker: Worker, token: str) -> None:
    """Release a pass whose caller was killed. The scheduler then forgets its tree, whose key is the token."""
    while token in _checkouts:
        await asyncio.sleep(1)
        with suppress(OSError):  # The scheduler may be out of reach for a moment, and the next round asks again.
            if not (await worker.scheduler.get_task_status(keys=[token]))[token]:
                await asyncio.to_thread(release, token)

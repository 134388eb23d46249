"""Gates on a Dask cluster: the caller's side, then the workers'. Workers know no map, and derive no status."""

import asyncio
import io
import logging
import os
import tarfile
import threading
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, Worker, get_worker
from distributed.worker_state_machine import TaskState

from b2m.checkout.setup import SETUP_SECONDS
from b2m.core import tree
from b2m.core.checks import Check, GateResult
from b2m.core.environment import gate_environment
from b2m.core.project import Project
from b2m.gates.executor import LocalExecutor
from b2m.system import interrupts, processes
from b2m.system.errors import Refusal
from b2m.system.files import temporary_folder
from b2m.version import VERSION

# Gates may ask git for the project's files. History stays behind.
_MAKE_REPOSITORY = (
    "git init -q && git add -Af && git -c user.name=b2m -c user.email=b2m@localhost -c commit.gpgSign=false"
    " -c core.hooksPath=/dev/null -c gc.auto=0 commit -qm 'Working tree'"
)

MAX_TREE_BYTES = 1_000_000_000
_CONNECT_SECONDS = 3
_WORKER_SECONDS = 30


class Unfit(Exception):
    """A worker could not run a gate. The message says why."""


@dataclass
class PackedTree:
    """A working tree as an archive for the workers. `prefix` is the project's folder in it."""

    archive: bytes
    prefix: str
    in_git: bool


@contextmanager
def connect(address: str, project: Project, jobs: int | None) -> Iterator["ClusterExecutor"]:
    # Dask logs tracebacks for what is reported here in a sentence.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        if not address.strip():
            raise ValueError("the address is blank")  # Dask would start a cluster of its own.
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, AssertionError, TypeError) as error:
        remedy = "Start one with `dask scheduler`, and give the address that it prints."
        raise Refusal(f'No Dask scheduler answers at "{address}": {error}.', remedy) from None
    executor = ClusterExecutor(client, project, jobs)
    try:
        yield executor
    finally:
        with interrupts.deferred(), suppress(OSError):  # If the scheduler is gone, the workers tidy up by themselves.
            executor.release()
            client.close()


class ClusterExecutor:
    """Runs checks on a cluster's workers, each in its own copy of the working tree."""

    def __init__(self, client: Any, project: Project, jobs: int | None) -> None:
        self._client, self._project, self._jobs = client, project, jobs
        self._token = f"b2m-{os.urandom(8).hex()}"
        self._packed_tree: Future[PackedTree] | None = None
        self._threads: dict[str, int] = {}
        self._running: dict[Future[GateResult | str], tuple[str, Check, str]] = {}
        self._finished: SimpleQueue[Future[GateResult | str]] = SimpleQueue()

    @property
    def slots(self) -> int:
        while not self._threads:
            self._count_workers()
        # A second gate waits at each thread, so that none idles for a round trip.
        return self._jobs or 2 * sum(self._threads.values())

    def start(self, key: str, check: Check) -> None:
        self._packed_tree = self._packed_tree or self._ship()
        load = Counter(address for *_, address in self._running.values())
        self._send(key, check, min(self._threads, key=lambda address: load[address] / self._threads[address]))

    def wait(self) -> dict[str, GateResult]:
        while True:
            try:
                future = self._finished.get(timeout=0.5)
            except Empty:
                interrupts.check()
                self._count_workers()
                continue
            key, check, _ = self._running.pop(future)
            try:
                answer = future.result()
            except Unfit as error:
                raise Refusal(str(error)) from None
            except Exception as error:
                remedy = "Check the scheduler's and the workers' logs, or run it without --cluster."
                raise Refusal(f'The cluster could not run the gate of "{key}": {error!r}.', remedy) from None
            if not isinstance(answer, str):
                return {key: answer}
            self._send(key, check, answer, self._packed_tree)

    def release(self) -> None:
        """End the gates that still run, and delete the workers' copies."""
        if self._packed_tree and self._client.status == "running":
            self._client.cancel(list(self._running))
            self._client.run(release_on_worker, self._token, on_error="ignore")

    def _send(self, key: str, check: Check, address: str, packed_tree: "Future[PackedTree] | None" = None) -> None:
        # Left to itself, Dask would send each gate that brings the tree to a worker that has it already.
        future = self._client.submit(
            run_on_worker, self._token, check, packed_tree, pure=False, workers=[address], allow_other_workers=True
        )
        self._running[future] = key, check, address
        future.add_done_callback(self._finished.put)

    def _count_workers(self) -> None:
        give_up = time.monotonic() + _WORKER_SECONDS
        while True:
            if self._client.status != "running":
                raise Refusal("The connection to the Dask scheduler was lost.", "Start it again, then run this again.")
            if threads := self._client.nthreads():
                self._threads = threads
                return
            if time.monotonic() > give_up:
                raise Refusal("The Dask scheduler has no workers.", "Start some with `dask worker ADDRESS`.")
            time.sleep(0.1)

    def _ship(self) -> "Future[PackedTree]":
        self._count_workers()
        # A lambda travels by value, so it reaches a worker that has no b2m.
        versions = self._client.run(lambda: __import__("b2m").__version__, on_error="return")
        if odd := [address for address, version in versions.items() if version != VERSION]:
            raise Refusal(
                f"The worker {odd[0]} does not have b2m {VERSION}.", "Install it there, and on the scheduler."
            )
        repository = self._project.repository
        top, prefix = (repository.top, repository.prefix) if repository else (self._project.root, "")
        paths = [
            path
            for path in (tree.Listing(repository).paths if repository else self._project.files)
            if os.path.lexists(top / path)
        ]
        if sum(os.lstat(top / path).st_size for path in paths) > MAX_TREE_BYTES:
            raise Refusal(
                "The working tree is over 1 GB, the limit for a cluster.", "Have `setup` fetch the large files."
            )
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            for path in dict.fromkeys(paths):
                archive.add(top / path, path, recursive=False)
        # As a task's result, the tree is made anew from the scheduler if every worker that had it is lost.
        packed_tree: Future[PackedTree] = self._client.submit(
            PackedTree, packed.getvalue(), prefix, repository is not None, key=self._token
        )
        return packed_tree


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


def run_on_worker(token: str, check: Check, packed: PackedTree | None) -> GateResult | str:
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
            return executor.run("", check)
    except KeyboardInterrupt:  # Dask would take it for a signal, and shut the worker down.
        raise Unfit(f"On the worker {worker.address}, a gate was cancelled.") from None
    finally:
        unwanted.set()


def release_on_worker(token: str) -> None:
    """End the gates of the pass `token` on this worker, and delete its copy of the tree."""
    with _lock:
        checkout = _checkouts.pop(token, None)
    if checkout:
        checkout.released = True
        checkout.cleanup.close()


async def _cancel_if_dropped(task: TaskState, checkout: _Checkout, unwanted: threading.Event) -> None:
    """Stop a gate that nobody waits for. Dask's own cancelling only marks a task, and lets it run on."""
    while not unwanted.is_set():
        if checkout.released or task.state in ("cancelled", "released", "forgotten"):
            unwanted.set()
        await asyncio.sleep(0.1)


async def _release_if_orphaned(worker: Worker, token: str) -> None:
    """Release a pass whose caller was killed. The scheduler then forgets its tree, whose key is the token."""
    while token in _checkouts:
        await asyncio.sleep(1)
        with suppress(OSError):  # The scheduler may be out of reach for a moment, and the next round asks again.
            if not (await worker.scheduler.get_task_status(keys=[token]))[token]:
                await asyncio.to_thread(release_on_worker, token)

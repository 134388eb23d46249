"""Gates on a Dask cluster: the calling side. Statuses are still derived here; workers know no map."""

import io
import logging
import os
import tarfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future

from b2m.host.gates import worker
from b2m.host.git import tree
from b2m.host.project.project import Project
from b2m.host.system import interrupts
from b2m.kernel.gates.checks import Check, GateResult
from b2m.kernel.messages.errors import Refusal
from b2m.version import VERSION

MAX_TREE_BYTES = 1_000_000_000
_CONNECT_SECONDS = 3
_WORKER_SECONDS = 30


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
        self._packed_tree: Future[worker.PackedTree] | None = None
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
            except worker.Unfit as error:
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
            self._client.run(worker.release, self._token, on_error="ignore")

    def _send(
        self, key: str, check: Check, address: str, packed_tree: "Future[worker.PackedTree] | None" = None
    ) -> None:
        # Left to itself, Dask would send each gate that brings the tree to a worker that has it already.
        future = self._client.submit(
            worker.run, self._token, check, packed_tree, pure=False, workers=[address], allow_other_workers=True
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

    def _ship(self) -> "Future[worker.PackedTree]":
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
        packed_tree: Future[worker.PackedTree] = self._client.submit(
            worker.PackedTree, packed.getvalue(), prefix, repository is not None, key=self._token
        )
        return packed_tree

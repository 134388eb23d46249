"""Running held-out commands. Their output goes to a person, and what they leave in a clone is undone."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

from msgspec import structs

from b2m.checkout.manifest import stamps
from b2m.checkout.sandbox import Reach
from b2m.core import holdout
from b2m.core.checks import Check, GateResult
from b2m.core.environment import gate_environment
from b2m.core.project import Project
from b2m.core.records import HOLDOUT
from b2m.gates.executor import LocalExecutor
from b2m.system.disk import require_room
from b2m.system.files import delete

Passed = Mapping[str, tuple[Check, GateResult]]


def run_held_out(project: Project, folder: Path, passed: Passed, slots: int, keep: bool) -> dict[str, GateResult]:
    """The whole result of some gates whose own commands have passed. Nothing else may run in the checkout meanwhile.

    With `keep`, the output of each failure is kept for `b2m status`.
    """
    repository = project.source.repository
    results = unfiltered(project, folder, folder, {name: check for name, (check, _) in passed.items()}, slots)
    whole = {name: holdout.joined(passed[name][1], held) for name, held in results.items()}
    for name, held in results.items():
        # A pass in a clone may be that of other code, such as the base's, so it clears nothing.
        if keep and repository and not (held.ok and project.isolation):
            try:
                holdout.keep_output(repository, name, None if held.ok else held.output)
            except OSError as error:
                note = f"b2m: the held-out output could not be kept: {error.strerror}.\n"
                whole[name] = structs.replace(whole[name], output=whole[name].output + note)
    return whole


def unfiltered(
    project: Project, folder: Path, shown: Path, gates: Mapping[str, Check], slots: int = 1
) -> dict[str, GateResult]:
    """How the held-out commands of some gates end, with output that no agent may read.

    In the sandbox, they see only the part of the `folder` that is `shown`.
    """
    repository = project.source.repository
    checks = {
        name: Check(str(check.holdout), check.timeout, check.workdir, env=check.env, lists_tests=True)
        for name, check in gates.items()
    }
    env = gate_environment(project) | {HOLDOUT: str(folder)}
    # A sandboxed agent can read the machine's temporary folder, and a report holds the cases.
    reports = holdout.outputs_folder(repository) if repository and project.sandbox else None
    executor = LocalExecutor(project.root, env, slots, False, project.sandbox, Reach(shown=[shown]), reports)
    with _undone(project) if project.isolation else nullcontext(), executor:
        results = executor.run_each(checks, slots, " (held out)")
    for result in results.values():
        if project.isolation and not result.ok:
            require_room(project.root, result.output)
    return results


@contextmanager
def _undone(project: Project) -> Iterator[None]:
    """Afterwards a clone has no new file, and its tracked ones are as they were, so no later gate can print a case."""
    repository = project.require_repository()
    top, before = repository.top, stamps(repository.top)
    edited = (top / path for path in repository.fields("ls-files", "-z", "--modified"))
    uncommitted = {path: path.read_bytes() for path in edited if path.is_file() and not path.is_symlink()}
    try:
        yield
    finally:
        after = stamps(top)
        for path in sorted(after.keys() - before.keys()):
            delete(top / os.fsdecode(path))
        if touched := {path for path in before if before[path] != after.get(path)}:
            tracked = touched.intersection(repository.run("ls-files", "-z").split(b"\0"))
            repository.run("checkout-index", "--force", "-z", "--stdin", stdin=b"\0".join(tracked))
            for file in uncommitted.keys() & {top / os.fsdecode(path) for path in tracked}:
                if not file.is_symlink():
                    file.write_bytes(uncommitted[file])

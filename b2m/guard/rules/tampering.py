"""`setup` and the gates run a change's own code after it has been read. So neither may write to what checks the work.

What the base's do too is not the change's doing.
"""

from collections.abc import Iterator

from b2m.core.findings import Finding
from b2m.core.gate_files import holders
from b2m.core.records import SETTINGS
from b2m.guard.change import Change
from b2m.system import globs
from b2m.system.errors import listed


def setup(change: Change) -> Iterator[Finding]:
    for error in change.setup_errors:
        message, _, output = error.partition("\n")
        yield Finding("setup", "error", SETTINGS, message, output)
    if change.setup_errors or not change.diff.after.settings.setup:
        return
    if (written := _checks_written_by_setup(change)) and (new := written - _checks_written_by_setup(change, True)):
        paths = listed(sorted(new))
        yield Finding(
            "setup-writes", "amendment", paths, f"With this change, `setup` writes to what checks the work: {paths}."
        )


def gates(change: Change) -> Iterator[Finding]:
    diff, before = change.diff, change.diff.before
    if not (old := [path for path in change.verified.written if path not in diff.changes or diff.changes[path].blob]):
        return
    side, frozen = diff.test_side, holders(before.contracts.values(), old)
    if written := [path for path in old if path in side or path in frozen]:
        ran = {name: before.contracts[name] for name in change.verified.gates if name in before.contracts}
        if paths := listed(sorted(set(written).difference(change.written_by_gates_at_base(ran, written)))):
            message = f"With this change, a gate writes to what checks the work: {paths}."
            yield Finding("gate-writes", "amendment", paths, message)


def _checks_written_by_setup(change: Change, at_base: bool = False) -> set[str]:
    before = change.diff.before
    paths, programs = change.written_by_setup(at_base)
    side = change.diff.test_side
    frozen = holders([*before.contracts.values(), *before.laws.values()], paths, before.layout)
    protected = tuple(glob for glob in before.settings.protected if "#" not in glob)
    checks = (
        path
        for path in paths
        if path in side or path in frozen or change.diff.layout.kind_at(path) or globs.matches(protected, path)
    )
    return {*checks, *programs}

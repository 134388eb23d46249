"""Amendments: the changes that only a person may allow."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from b2m.core import codec
from b2m.core.findings import Finding, about_files
from b2m.core.gate_files import gate_files, holders, script_holders
from b2m.core.map import history, is_an_agents
from b2m.core.records import SETTINGS, Contract, Law
from b2m.core.status import derive, structural
from b2m.guard.additions import addition, follows_renames, is_a_further_test, only_adds_fixtures
from b2m.guard.change import Change
from b2m.guard.diff import Diff
from b2m.guard.rules.violations import frozen_history
from b2m.system import globs
from b2m.system.errors import Problem, command, listed


def amendments(change: Change) -> Iterator[Finding]:
    checks = {
        "deleted-record": _deletions,
        "undone": _undone,
        "gate-file": _gate_files,
        "claimed-script": _claimed,
        "changed-law": _laws,
        "programs": _programs,
        "root": _roots,
        "held-out-dropped": _holdouts,
        "inputs": _inputs,
    }
    for rule, check in checks.items():
        yield from about_files(rule, "amendment", check(change.diff))
    for found in about_files("protected", "amendment", _protected(change.diff)):
        is_asked = change.by_agents and _is_asked_for(change.diff, found.subject)
        yield structs.replace(found, rule="asked-edit") if is_asked else found


def unwanted_files(change: Change) -> Iterator[Finding]:
    why = "git runs this script as a filter or a driver, outside the sandbox."
    drivers = [Problem(path, why) for path in change.edited_drivers()] if change.by_agents else []
    return about_files("unwanted", "amendment", [*change.unwanted_files(), *drivers])


def _deletions(diff: Diff) -> Iterator[Problem]:
    for path in frozen_history(diff):
        if not diff.changes[path].exists:
            yield Problem(path, f"a merged {str(diff.layout.kind_at(path)).replace('-', ' ')} was deleted.")


def _undone(diff: Diff) -> Iterator[Problem]:
    """Contracts that can no longer be Done, with no deprecation to explain it.

    Only the lowest are reported, since those above them fell with them.
    """
    only_adds = all(diff.changes[path].blob is None for path in diff.changed("contract", "submission"))
    if only_adds and not diff.after.errors and not any(diff.changed("dead-end", "log")):
        return
    retired = set(diff.retired)
    lost = derive(diff.before, lambda name: name not in retired).done() - structural(diff.after).done()
    for name in lost:
        viable = (attempt for attempt in diff.before.in_play[name] if diff.before.is_viable(attempt))
        if (
            any(lost.isdisjoint(attempt.imports) for attempt in viable)
            and not diff.before.contracts[name].is_placeholder
        ):
            above = [parent for parent in diff.before.dependents.get(name, ()) if parent in lost]
            fallen = f" (nor {listed(above)} above it)" if above else ""
            yield Problem(
                diff.layout.contract_path(name),
                f'"{name}" can no longer be Done{fallen}, and no deprecation explains it.',
            )


def _gate_files(diff: Diff) -> Iterator[Problem]:
    """Gate files that were changed or deleted, or that were created along with a submission to their contract."""
    before, after = diff.before, diff.after
    live: list[Contract | Law] = [law for id, law in before.laws.items() if id in after.laws]
    live += (staying := _staying(diff))
    owned = holders(live, diff.inside, diff.layout)
    # A script that the base lacks is not the check of a contract that the base has. It is the work.
    for path, contracts in script_holders(before, staying, diff.edited).items():
        owned.setdefault(path, []).extend(contract for contract in contracts if contract not in owned[path])
    for path in (path for path, change in diff.changes.items() if change.opaque):
        if records := [record for record in live if _reaches_into(gate_files(record, diff.layout).globs, path)]:
            owned[path] = records
    for path, records in owned.items():
        if addition(diff, path, records) or follows_renames(diff, path):
            continue
        names = [record.name for record in records if isinstance(record, Contract)]
        what = "submodule with gate files" if diff.changes[path].opaque else "gate file"
        if diff.changes[path].blob:
            owners = listed([*names, *(f"law {record.id}" for record in records if isinstance(record, Law))])
            how = "changed" if diff.changes[path].exists else "deleted"
            hint = f" A wrong gate takes a revision: {command('revise', names[0], '--reason', 'WHY')}." if names else ""
            yield Problem(path, f"this {what} of {owners} was {how}.{hint}")
        elif own := [
            name
            for name in names
            if name in diff.submitted and not is_a_further_test(diff, path, before.contracts[name])
        ]:
            yield Problem(path, f"this {what} of {listed(own)} was created by the change that submits to it.")


def _staying(diff: Diff) -> list[Contract]:
    return [contract for name, contract in diff.frozen.items() if name in diff.after.contracts]


def _claimed(diff: Diff) -> Iterator[Problem]:
    """Scripts of gates that a new submission lists as its work, after which they would no longer be frozen."""
    claimed = {
        posixpath.normpath(file) for path in diff.new_submissions for file in diff.records.submissions[path].files
    }
    for path, contracts in script_holders(diff.before, _staying(diff), claimed - diff.changes.keys()).items():
        names = listed([contract.name for contract in contracts])
        yield Problem(path, f"this gate file of {names} is listed as a submission's work, which would unfreeze it.")


def _reaches_into(patterns: globs.Globs, folder: str) -> bool:
    """Whether some globs could match inside a folder whose contents cannot be listed."""
    named = any(pattern.lstrip("./").startswith(f"{folder.lstrip('.')}/") for pattern in patterns)
    return named or globs.matches(patterns, f"{folder}/")


def _laws(diff: Diff) -> Iterator[Problem]:
    for path in diff.changed("law"):
        old, new = diff.base_records.laws.get(path), diff.records.laws.get(path)
        same_extras = diff.base_records.unknown.get(path) == diff.records.unknown.get(path)
        if old and not (new and same_extras and _only_tightened(old, new)):
            how = "changed other than by tightening its bound" if diff.changes[path].exists else "deleted"
            yield Problem(path, f'the law "{old.id}" was {how}.')


def _only_tightened(old: Law, new: Law) -> bool:
    return (
        structs.replace(new, at_most=old.at_most, at_least=old.at_least) == old
        and (old.at_most is None or (new.at_most is not None and new.at_most <= old.at_most))
        and (old.at_least is None or (new.at_least is not None and new.at_least >= old.at_least))
    )


def _protected(diff: Diff) -> Iterator[Problem]:
    """Changes to the paths and TOML tables that the base protects. A base with no contract protects none."""
    records = diff.base_records
    if not records.contracts and not any(diff.layout.kind_at(path) == "contract" for path in records.faults):
        return
    entries = [entry.partition("#") for entry in records.settings.protected]
    whole = tuple(glob for glob, _, table in entries if not table)
    for path, change in diff.changes.items():
        how = "added" if change.blob is None else "changed" if change.exists else "deleted"
        if _covers(whole, path):
            is_resaved = path == SETTINGS and how == "changed" and _same_table(diff, path, [])
            if not (is_resaved or only_adds_fixtures(diff, path)):
                yield Problem(path, f"this protected path was {how}.")
            continue
        for glob, _, table in entries:
            if table and _covers((glob,), path) and not _same_table(diff, path, table.split(".")):
                yield Problem(path, f"its protected table [{table}] was changed.")


def _is_asked_for(diff: Diff, path: str) -> bool:
    """Whether a protected file is named in what a person wrote or answered of a contract that the change may be for.

    That is any with no submission too, as a run submits work only after a first look at it.
    """
    before = diff.before
    at_stake = [name for name in before.live if name in diff.submitted or name not in before.in_play]
    own = (before.contracts[name] for name in at_stake if not is_an_agents(before, name))
    texts = [text for each in own for text in (each.interface, *each.criteria)]
    texts += (message.record.text for name in at_stake for message in history(before, name))
    named = re.compile(rf"(?<![\w/.-]){re.escape(path)}(?![\w/-]|\.\w)")
    return path != SETTINGS and any(map(named.search, texts))


def _programs(diff: Diff) -> Iterator[Problem]:
    """Files added under `.venv/bin`.

    `.venv/bin` comes first on a gate's PATH, so a program that a change brings there could play the test runner.
    """
    brought = (
        path for path, change in diff.changes.items() if change.exists and re.match(r"(\.\./)*\.venv(/bin|$)", path)
    )
    if path := next(brought, None):
        yield Problem(path, "gates take their programs from .venv/bin, so .venv belongs in .gitignore.")


def _covers(patterns: globs.Globs, path: str) -> bool:
    """Whether protected globs match a path.

    The folders above a project count too: test runners read their settings there, and the workflow lies there.
    """
    if not path.startswith("../"):
        return globs.matches(patterns, path)
    anchored = tuple(re.sub(r"^(!?)/?", r"\1/", pattern) for pattern in patterns if pattern != SETTINGS)
    return globs.matches(anchored, re.sub(r"^(\.\./)+", "", path))


def _same_table(diff: Diff, path: str, keys: list[str]) -> bool:
    """Whether the TOML table at `keys` in a changed file holds the same data as at the base."""

    def table(data: bytes | None) -> object:
        value: Any = codec.parse_toml(data or b"")
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    try:
        return table(diff.old[path]) == table(diff.new[path])
    except codec.Malformed:
        return False  # What cannot be read is an amendment, and is reported as one.


def _roots(diff: Diff) -> Iterator[Problem]:
    for name in diff.retired:
        if (old := diff.before.contracts.get(name)) and old.is_root and not old.is_placeholder:
            yield Problem(
                diff.layout.log,
                f'the root "{name}" was {"revised" if name in diff.after.successors else "deprecated"}.',
            )
    for path, old, new in _edited_contracts(diff):
        if old.is_root and not new.is_root:
            yield Problem(path, f'"{old.name}" stopped being a root.')


def _holdouts(diff: Diff) -> Iterator[Problem]:
    """Held-out tests that were shed, by retiring their contract or by editing a placeholder."""
    for name in diff.before.with_holdout:
        old, new = diff.before.contracts[name], diff.after.contracts.get(diff.after.live_version(name) or "")
        kept = new and (new.holdout, new.workdir) == (old.holdout, old.workdir)
        if not kept and (old.is_placeholder or name in diff.after.deprecations):
            path = diff.layout.contract_path(new.name) if new else diff.layout.contract_path(name)
            yield Problem(path, f'the held-out tests of "{name}" were dropped, or would run in another way.')


def _inputs(diff: Diff) -> Iterator[Problem]:
    """Contracts whose `inputs` may now cover fewer files."""
    for path, old, new in _edited_contracts(diff):
        if new.inputs is not None and (old.inputs is None or not globs.includes(new.inputs, old.inputs)):
            how = "first set" if old.inputs is None else "narrowed"
            yield Problem(path, f"inputs was {how}, so a cached pass could outlive an edit that breaks it.")


def _edited_contracts(diff: Diff) -> Iterator[tuple[str, Contract, Contract]]:
    for path in diff.changed("contract"):
        old, new = diff.base_records.contracts.get(path), diff.records.contracts.get(path)
        if old and new and not old.is_placeholder:
            yield path, old, new

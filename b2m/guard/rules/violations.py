"""Violations: what no change may do, whoever allows it.

A record that was an error at the base is not frozen, so that it can be mended.
"""

from collections.abc import Callable, Iterator

from b2m.core import codec
from b2m.core.findings import Finding, about_files
from b2m.core.records import FROZEN_FIELDS, MESSAGES, parse_log
from b2m.guard.change import Change
from b2m.guard.diff import Diff
from b2m.system.errors import Problem, command, listed


def violations(change: Change) -> Iterator[Finding]:
    diff = change.diff
    checks = (_contracts(diff), _history(diff), _log(diff), _repeated_keys(diff), _new_submissions(diff, change.exists))
    feedback = _feedback(diff) if change.by_agents else ()
    return about_files("violation", "error", (problem for found in (*checks, feedback) for problem in found))


def broken_records(change: Change) -> Iterator[Finding]:
    yield from about_files("record", "error", change.diff.after.errors)
    cause = "only a link to another repository's commit is here, which no clone can follow."
    remedy = "Commit its files instead, or make it a submodule with `git submodule add`."
    for path in change.undeclared_repositories():
        yield Finding("nested-repository", "error", path, f"{cause} {remedy}", path=path)


def frozen_history(diff: Diff) -> Iterator[str]:
    """The paths of the changed submissions, dead ends, judgements and messages that were sound at the base."""
    for path in diff.changed(*MESSAGES):
        if path in diff.base_records.messages and diff.layout.name_at(path) in diff.before.contracts:
            yield path
    for path in diff.changed("submission", "dead-end", "judgement"):
        name, id, *_ = diff.layout.steps(path)
        attempt = next((attempt for attempt in diff.before.attempts.get(name, ()) if attempt.id == id), None)
        match diff.layout.kind_at(path):
            case "submission":
                sound = attempt is not None and attempt.submission is not None
            case "dead-end":
                sound = attempt is not None and attempt.dead_end is not None
            case _:
                sound = _as_data(diff.old[path]) is not None
        if sound:
            yield path


def _contracts(diff: Diff) -> Iterator[Problem]:
    for path in diff.changed("contract"):
        old, new = diff.base_records.contracts.get(path), diff.records.contracts.get(path)
        if old is None or old.is_placeholder:
            continue
        if not diff.changes[path].exists:
            retire = command("deprecate", old.name, "--reason", "WHY")
            yield Problem(path, f"a merged contract was deleted or renamed. Restore it, and retire it with {retire}.")
        elif new is None:
            yield Problem(path, f"a merged contract was broken: it {' '.join(diff.records.faults.get(path, ()))}")
        else:
            was, now = diff.base_records.unknown.get(path, {}), diff.records.unknown.get(path, {})
            fields = [name for name in FROZEN_FIELDS if getattr(old, name) != getattr(new, name)]
            fields += [name for name in was | now if was.get(name, ...) != now.get(name, ...)]
            if fields:
                revise = command("revise", old.name, "--set", f"{fields[0]}=...", "--reason", "WHY")
                yield Problem(path, f"frozen after merge, but changed: {listed(fields)}. Undo that, and use {revise}.")


def _history(diff: Diff) -> Iterator[Problem]:
    for path in frozen_history(diff):
        if diff.layout.kind_at(path) == "judgement":
            same = _as_data(diff.old[path]) == _as_data(diff.new[path])
        else:
            same = diff.base_records.fields(path) == diff.records.fields(path)
        if diff.changes[path].exists and not same:
            what = str(diff.layout.kind_at(path)).replace("-", " ")
            yield Problem(path, f"a merged {what} was changed. Undo that, and record a new one instead.")


def _feedback(diff: Diff) -> Iterator[Problem]:
    for path in diff.changed("word"):
        if diff.changes[path].exists:
            ask = command("ask", diff.layout.name_at(path), "QUESTION")
            yield Problem(path, f"an agent cannot give a person's feedback. Undo that. To get one: {ask}.")


def _log(diff: Diff) -> Iterator[Problem]:
    """Deprecations that were changed or removed, or given another successor."""
    if diff.layout.log not in diff.changes:
        return
    was, now = (parse_log(records.log)[0].values() for records in (diff.base_records, diff.records))
    known = diff.before.contracts
    sound = dict.fromkeys(line for line in was if line.name in known and (line.successor or line.name) in known)
    kept, settled = set(now), {line.name for line in sound}
    for line in sound:
        if line not in kept:
            yield Problem(
                diff.layout.log, f'the deprecation of "{line.name}" was changed or removed. Put back: {line.line()}'
            )
    for line in kept.difference(was):
        if line.name in settled and line.successor not in (None, diff.before.successors.get(line.name)):
            message = f'"{line.name}" was retired before, so its successor cannot become "{line.successor}".'
            yield Problem(diff.layout.log, f"{message} Remove the new line.")


def _repeated_keys(diff: Diff) -> Iterator[Problem]:
    for path in diff.changed("contract", "submission", "dead-end", "judgement", "law", *MESSAGES):
        data = diff.new[path]
        if data and _as_data(data) is not None and (keys := codec.repeated_keys(data)):
            yield Problem(path, f"has the same key twice: {listed(keys)}. Keep one.")


def _new_submissions(diff: Diff, exists: Callable[[str], bool]) -> Iterator[Problem]:
    for path in diff.new_submissions:
        submission = diff.records.submissions[path]
        if submission.contract in diff.before.deprecations:
            live = diff.after.live_version(submission.contract)
            remedy = f", and submit to its successor: {command('submit', live)}" if live else ""
            yield Problem(path, f'"{submission.contract}" is deprecated. Remove this submission{remedy}.')
        given_up = diff.layout.dead_end_path(diff.layout.key_at(path)) in diff.records.dead_ends
        if not given_up and (missing := [file for file in submission.files if not exists(file)]):
            yield Problem(path, f"lists a missing file: {listed(missing)}. Add the file, or take it off the list.")


def _as_data(data: bytes | None) -> codec.Fields | None:
    try:
        return codec.parse_json(data or b"")
    except codec.Malformed:
        return None

"""`b2m submit`: recording work on a contract."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext

from msgspec import structs

from b2m.core import codec
from b2m.core.base import FileChange, is_new, local_changes
from b2m.core.checks import GateResult
from b2m.core.gate_files import holders, script_holders
from b2m.core.holdout import not_run
from b2m.core.layout import Layout
from b2m.core.map import Attempt, Map, unaddressed
from b2m.core.project import Project, Where
from b2m.core.records import AGENT, SETTINGS, Contract, Kind, Submission, check_new_name
from b2m.core.results import Submitted
from b2m.core.revision import starting_point
from b2m.core.status import derive, structural
from b2m.gates.gates import Gates
from b2m.system.errors import Refusal, command, listed
from b2m.system.files import STAGING
from b2m.verbs.drafting import new_attempt
from b2m.verbs.rough import Folder, Rough, try_gate
from b2m.verbs.unpack import require_unpacked

_WRITTEN_BY_INIT = ("PROTOCOL.md", "B2M-PROTOCOL.md", "AGENTS.md", ".gitattributes", ".github/workflows/b2m.yml")


class GateFailed(Refusal):
    def __init__(self, layout: Layout, contract: Contract, result: GateResult) -> None:
        name, abandon = contract.name, command("abandon", contract.name, "--reason", "WHY")
        remedy = f"Mend the work and submit again, or record the dead end: {abandon}."
        if contract.is_placeholder:
            remedy = f"It is still a placeholder: write its interface in {layout.contract_path(name)}, and its gate."
        super().__init__(f'The gate of "{name}" failed, so nothing was recorded.', f"{remedy}\n{result.output}")
        self.contract, self.result = contract, result


def submit(
    dir: Where = None,
    *,
    name: str,
    imports: Sequence[str] | None = None,
    files: Sequence[str] | None = None,
    notes: str = "",
    kind: Kind | None = None,
    id: str | None = None,
    rough: Folder | None = None,
    subject: str = "",
) -> Submitted:
    """Record a submission, unless its own gate fails, and report what it closed.

    What is left as None goes on from the newest submission: its imports, each moved to its newest successor, and its
    files together with those changed since the base. `rough` is a folder of files that stand in for the imports: the
    gate must pass with them.
    """
    project = Project.open(dir)
    before = project.map
    before.live_contract(name)
    require_unpacked(project, name)
    previous = starting_point(before, name)
    if imports is None:
        imports = _carried_imports(before, name, previous)
        kind = kind or (previous.submission.kind if previous and previous.submission else None)
    replaced = None
    if id is None and previous and previous.submission and _is_this_attempts(project, previous, imports):
        replaced = previous.key
        notes, subject = notes or previous.submission.notes, subject or previous.submission.subject
    if files is None:
        files = carried_files(project, previous, local_changes(project) or {})
    else:
        files = [_existing(project, path) for path in files]
    generated_id, created = new_attempt(project, name)
    key = f"{name}/{generated_id if id is None else id}"
    fields = {
        "contract": name,
        "kind": kind or ("decomposition" if imports else "implementation"),
        "imports": list(dict.fromkeys(imports)),
        "files": list(dict.fromkeys(files)),
        "notes": notes,
        "subject": subject,
        "created": created,
        # An agent has read the feedback on its own contract only.
        "heeds": [
            each.id for each in unaddressed(before, name) if os.environ.get(AGENT, name) in before.versions(name)
        ],
    }
    submission = codec.build(Submission, fields, "The submission")
    after, _ = _admit(project, key, submission, replaced)

    tried = None if rough is None else try_gate(project, after.contracts[name], Rough(project, rough))
    # An attempt has its clone to itself, and the cache there is deleted before anything could use it.
    with Gates(project, caching="untouched" if project.isolation else "on") as gates:
        scope = after.with_imports([name])
        standing = gates.derive(after, scope)
        if (verdict := standing.verdicts[key]) == "GATE_FAILED":
            raise GateFailed(after.layout, after.contracts[name], gates.results[name])
        if name in after.unruled and not (result := gates.try_early(after.contracts[name])[name]).ok:
            raise GateFailed(after.layout, after.contracts[name], result)
        if verdict == "ACCEPTED":
            scope = after.with_imports(after.with_dependents([name]) & structural(after).done())
            standing = gates.derive(after, scope)
    passed = {other: result.ok for other, result in gates.results.items()}

    with nullcontext(project) if project.isolation else project.locked() as current:
        if current.map.attempts.get(name) != before.attempts.get(name):
            # Another attempt was recorded while the gates ran. This one comes after it, and is judged so.
            before, submission = current.map, structs.replace(submission, created=new_attempt(current, name)[1])
            after, _ = _admit(current, key, submission, replaced)
            scope = after.with_imports(other for other in scope if other in after.contracts)
            standing = derive(after, passed.get, scope)
        current.write(_admit(current, key, submission, replaced)[1])
    verdict, was_done = standing.verdicts[key], derive(before, passed.get, scope).done()
    return Submitted(
        key=key,
        verdict=verdict,
        status=standing.status[name],
        closed=[other for other in gates.results if standing.status[other] == "done" and other not in was_done],
        imports=list(submission.imports),
        files=list(submission.files),
        awaits=[other for other in submission.imports if standing.status[other] != "done"],
        warnings=list(_warnings(after, submission, verdict == "SKETCH_ACCEPTED" and name in was_done, gates.results)),
        tried=tried,
        replaced=replaced,
    )


def _is_this_attempts(project: Project, previous: Attempt, imports: Sequence[str]) -> bool:
    """Whether an agent submits what it has before, as after a conflict. The new record then replaces the old."""
    if AGENT not in os.environ or previous.dead_end or set(previous.imports) != set(imports):
        return False
    path = project.layout.submission_path(previous.key)
    return is_new(project, path) and os.listdir((project.root / path).parent) == ["meta.json"]


def _admit(
    project: Project, key: str, submission: Submission, replaced: str | None
) -> tuple[Map, dict[str, bytes | None]]:
    """Check that a submission may join the map. Returns the map with it, and the files to write."""
    name, _, id = key.partition("/")
    for other in (name, *submission.imports):
        project.map.live_contract(other)
    check_new_name(
        id,
        (folder.name for folder in (project.root / project.layout.impl / name).glob("*") if any(folder.glob("*"))),
        "submission",
    )
    record: dict[str, bytes | None] = {project.layout.submission_path(key): codec.encode(submission)}
    if replaced:
        record[project.layout.submission_path(replaced)] = None
    return project.map_with(record), record


def _carried_imports(map_: Map, name: str, previous: Attempt | None) -> list[str]:
    newest = {old: map_.live_version(old) for old in (previous.imports if previous else ())}
    kept = [live for live in newest.values() if live and live != name]
    if lost := [old for old, live in newest.items() if live is None]:
        flags = [word for other in kept for word in ("--import", other)] or ["--no-imports"]
        remedy = f"Say what it builds on now, such as with {command('submit', name, *flags)}."
        raise Refusal(f'"{name}" imports {listed(lost)}, deprecated with no successor.', remedy)
    return kept


def carried_files(project: Project, previous: Attempt | None, changes: Mapping[str, FileChange]) -> list[str]:
    """What a bare submit lists: the files of the submission before it, wherever they are today, and changed work."""
    kept = [path for path in (project.follow(previous).files if previous else ()) if (project.root / path).exists()]
    is_first, apart = SETTINGS in changes and changes[SETTINGS].blob is None, project.layout.prefix
    scaffold = [*_WRITTEN_BY_INIT, *(path for path in changes if apart and path.startswith(apart))] if is_first else []
    changed = [
        path
        for path in changes
        if not (
            project.layout.kind_at(path)
            or path in (project.layout.law_index, *scaffold)
            or path == project.layout.rough_path(posixpath.basename(posixpath.dirname(path)))
            or "__pycache__/" in path
            or path.startswith((f"{project.layout.races}/", "../", STAGING))
        )
        and (project.root / path).exists()
    ]
    gates = holders([*project.map.contracts.values(), *project.map.laws.values()], changed, project.layout)
    drafted = {path for tests in project.map.waiting_tests.values() for path in tests.files}
    changed = [path for path in changed if path not in gates and path not in drafted]
    # A gate's script is the work if it is written after its contract was merged, or if there is no other.
    checks = {
        path
        for path, contracts in script_holders(project.map, project.map.contracts.values(), changed).items()
        if changes[path].blob or all(project.layout.contract_path(contract.name) in changes for contract in contracts)
    }
    return kept + ([path for path in changed if path not in checks] or ([] if kept else changed))


def _existing(project: Project, path: str) -> str:
    relative = (
        os.path.relpath(os.path.realpath(path), project.root) if os.path.isabs(path) else posixpath.normpath(path)
    )
    target = project.root / relative
    if "\0" in path or codec.leaves_project(relative) or not target.resolve().is_relative_to(project.root):
        raise Refusal(f'The path "{path}" leaves the project.', "List only the project's own files.")
    if not path or not target.exists():
        raise Refusal(f'The file "{path}" is missing.', "Write it first, or leave it out.")
    return relative


def _warnings(map_: Map, submission: Submission, needless: bool, results: dict[str, GateResult]) -> Iterator[str]:
    name = submission.contract
    if needless:
        yield f'"{name}" is already Done, so this sketch closes nothing. To ask more: {command("revise", name)}.'
    if not submission.files and not submission.imports:
        yield "It lists no files, as none have changed since the base. Name them with --file."
    if map_.contracts[name].is_placeholder:
        yield f'"{name}" is still a placeholder: write its real interface and gate.'
    passed = (other for other, result in results.items() if result.ok and not result.holdout)
    if unchecked := [other for other in passed if map_.contracts[other].holdout]:
        yield not_run(unchecked)
    for other, result in results.items():
        if not result.ok:
            yield f'The gate of "{other}" fails, which puts it on the frontier. {command("verify", other)} shows why.'

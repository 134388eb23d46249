"""`b2m race`: have a model rank rival branches that meet the same contract."""

import posixpath
from collections.abc import Mapping, Sequence
from itertools import combinations

import msgspec

from b2m.host.checkouts.scratch import scratch_checkout
from b2m.host.checkouts.setup import SetupFailed
from b2m.host.gates.gates import Gates
from b2m.host.git.repository import Repository
from b2m.host.models import models
from b2m.host.project.base import diff_since
from b2m.host.project.environment import refuse_reentry
from b2m.host.project.project import Project, Where
from b2m.host.system.ids import new_id
from b2m.kernel.guard.diff import Diff
from b2m.kernel.judging import race as racing
from b2m.kernel.judging.judgement import work_text
from b2m.kernel.judging.race import MAX_REASON_BYTES, MAX_RUBRIC_BYTES, MAX_WORK_BYTES, Out, Pair, Race
from b2m.kernel.messages.errors import Refusal, listed
from b2m.kernel.messages.quoting import clipped, size
from b2m.kernel.records import codec
from b2m.kernel.records.paths import SETTINGS
from b2m.kernel.records.types import Contract
from b2m.ops.check_immutability import compare
from b2m.ops.frame import frame


class _Disqualified(Exception):
    """A rival is out of the race. The message says why."""


def race(dir: Where = None, *, name: str, refs: Sequence[str], model_command: str | None = None) -> Race:
    """Rank rival branches. The rubric, contract, gate and settings are those of their common ancestor."""
    project = Project.open(dir)
    refuse_reentry(project)
    commits = _commits(project.require_repository(), refs)
    ancestor = project.require_repository().ask("merge-base", "--octopus", *commits.values())
    if not ancestor:
        raise Refusal(f"{listed(refs)} have no common ancestor.", "In a shallow clone, run `git fetch --unshallow`.")

    with scratch_checkout(project) as scratch:
        start = scratch.at(ancestor)
        rubric = _rubric(start, name, ancestor)
        contract = start.map.live_contract(name)
        framed, settings = frame(start, name=name).text, start.map.settings.model
        start.refuse_faulty_settings()
        if not (model_command or settings.command or settings.url):
            raise Refusal(
                f"{SETTINGS} sets no [model] at the rivals' common ancestor, {ancestor[:10]}.",
                "Pass --model-command CMD.",
            )
        # A configured command may name a script, of which the working tree could hold a rival's version.
        home = project if model_command else scratch.set_up(start) if settings.command else start
        model = models.choose(settings, model_command, home)
        work, cut, out = {}, {}, []
        for ref, commit in commits.items():
            try:
                work[ref], cut[ref] = work_text(_qualify(project, contract, ancestor, commit), MAX_WORK_BYTES)
            except _Disqualified as why:
                out.append(Out(ref, clipped(str(why), 4 * MAX_REASON_BYTES)))
        pairs = _compare(model, framed, rubric, work)

    places = racing.ranking(work, pairs)
    result = Race(
        name=name,
        ranking=places,
        winner=places[0][0] if places and len(places[0]) == 1 else None,
        out=out,
        comparisons=pairs,
        file=f"races/{name}-{new_id()}.json",
        ancestor=ancestor,
        commits=commits,
        model=model.name,
        cut={ref: paths for ref, paths in cut.items() if paths},
        errors=[] if places else ["Every rival is out. Mend one, and race again."],
    )
    with project.locked() as locked:
        locked.write({result.file: codec.encode(msgspec.to_builtins(result))})
    return result


def _commits(repository: Repository, refs: Sequence[str]) -> dict[str, str]:
    if len(refs) < 2:
        raise Refusal("A race takes at least two rivals.", "Name their branches.")
    named: dict[str, str] = {}
    for ref in refs:
        if (commit := repository.commit(ref)) is None:
            raise Refusal(f'There is no commit "{ref}".', "Commit the work, and name its branch.")
        if commit in named:
            raise Refusal(f'"{named[commit]}" and "{ref}" are the same commit.', "Name each rival once.")
        named[commit] = ref
    return {ref: commit for commit, ref in named.items()}


def _rubric(start: Project, name: str, ancestor: str) -> str:
    path = racing.rubric_path(name)
    rubric = start.text(path, MAX_RUBRIC_BYTES) or ""
    if rubric.strip() and size(rubric) <= MAX_RUBRIC_BYTES:
        return rubric
    fault = f"is over {MAX_RUBRIC_BYTES:,} bytes" if rubric.strip() else "is missing or empty"
    raise Refusal(
        f"The rubric {path} {fault} at the rivals' common ancestor, {ancestor[:10]}.",
        "Commit the rubric first, and start every rival from there.",
    )


def _qualify(project: Project, contract: Contract, ancestor: str, commit: str) -> dict[str, str]:
    """A rival's work, if it passes. Each has a checkout of its own, so that none passes on what another built."""
    with scratch_checkout(project) as scratch:
        rival = scratch.at(commit)
        diff = diff_since(rival, ancestor)
        if disqualification := racing.disqualification(contract, diff):
            raise _Disqualified(disqualification)
        if errors := compare(rival, diff, ancestor, allow_amendments=False).errors:
            raise _Disqualified("\n".join(["It fails check-immutability.", *errors]))
        work = _work(rival, diff)
        try:
            with Gates(scratch.set_up(_with_old_settings(rival, diff))) as gates:
                result = gates.try_early(contract)[contract.name]
        except SetupFailed as failure:
            raise _Disqualified(str(failure)) from None
        if not result.ok:
            raise _Disqualified(f"It fails the gate.\n{result.output[-MAX_REASON_BYTES:]}".rstrip())
        return work


def _work(rival: Project, diff: Diff) -> dict[str, str]:
    """The text of each file that a rival changed, under the name that the model sees."""
    repository = rival.require_repository()
    whole = Project(repository.top)

    def text(path: str) -> str:
        found = whole.text(posixpath.normpath(repository.prefix + path), MAX_WORK_BYTES)
        return found if found is not None else "[no regular file]" if diff.changes[path].exists else "[deleted]"

    return {shown: text(path) for path, shown in racing.blinded(diff.changes).items()}


def _with_old_settings(rival: Project, diff: Diff) -> Project:
    """The rival with the ancestor's `b2m.toml`, which the guard covers only where it is `protected`."""
    if SETTINGS not in diff.changes:
        return rival
    (rival.root / SETTINGS).unlink(missing_ok=True)
    rival.write({SETTINGS: diff.old[SETTINGS] or b""})
    return Project(rival.root, rival.isolation)


def _compare(model: models.Model, framed: str, rubric: str, work: Mapping[str, str]) -> list[Pair]:
    pairs = list(combinations(work, 2))
    orders = [order for pair in pairs for order in (pair, pair[::-1])]
    prompts = [racing.prompt(framed, rubric, work[first], work[second]) for first, second in orders]
    answers = model.ask(prompts, racing.ANSWER_SCHEMA) if prompts else []
    return list(map(racing.decided, pairs, answers[::2], answers[1::2]))

"""`b2m judge`: asking a model whether a submission meets its contract's criteria."""

import posixpath
import re
import shlex
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import file_digest, sha256

from msgspec import Struct, structs

from b2m.agents.frame import framed
from b2m.agents.prompts import macros, render
from b2m.checkout.sandbox import confined
from b2m.checkout.scratch import place_to_run
from b2m.core.base import changes_since, local_base
from b2m.core.environment import gate_environment
from b2m.core.judgement import VOTES, Judged, Judgement, Ruling, Vote, current_judgement, file_for, shortfall, stored
from b2m.core.map import Attempt
from b2m.core.project import Project, Where
from b2m.core.revision import iso
from b2m.gates.gates import Gates
from b2m.judge import models
from b2m.system import globs, processes
from b2m.system.errors import Refusal, command
from b2m.system.text import clipped, fenced, size

MAX_VOTES = 25
_MOST_DIFFS = 500
MAX_WORK_BYTES = 100_000
_MOST_REASON_BYTES = 500

ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "pass": {"type": "boolean"}},
    "required": ["reason", "pass"],
    "additionalProperties": False,
}


class JudgeInput(Struct, frozen=True):
    """All that a model needs to judge one submission.

    `frames` has one for each criterion, in order. `work_text` quotes the files, `work` is a digest of them and the
    criteria, and `cut` names those that were too long to quote whole. `diff` is what it did to files that existed.
    """

    attempt: Attempt
    criteria: tuple[str, ...]
    frames: list[str]
    work_text: str
    diff: str
    work: str
    cut: tuple[str, ...]
    failed_checks: tuple[str, ...]


def judge(
    dir: Where = None,
    *,
    name: str,
    votes: int = VOTES,
    min_score: float | None = None,
    again: bool = False,
    model_command: str | None = None,
) -> Judged:
    """Put each of a contract's criteria to the model, about its newest submission in play, and store the judgement."""
    project = Project.open(dir)
    contract, settings = project.map.live_contract(name), project.map.settings
    if not contract.criteria:
        revise = command("revise", name, "--set", 'criteria=["..."]', "--reason", "WHY")
        raise Refusal(f'"{name}" has no criteria to judge.', f"A revision adds some: {revise}.")
    if name not in project.map.in_play:
        raise Refusal(f'"{name}" has no submission in play.', f"Do the work, then {command('submit', name)}.")
    if not 1 <= votes <= MAX_VOTES:
        raise Refusal(f"Cannot ask for {votes} votes.", f"Choose from 1 to {MAX_VOTES}.")
    if min_score is not None and not 0 <= min_score <= 1:
        raise Refusal(f"Cannot ask for a score of {min_score}.", "Choose from 0 to 1.")
    project.refuse_faulty_settings()
    with Gates(project, caching="on") as gates:
        passes = gates.try_early(contract)[name].ok
    given = prepare(project, name, settings.file_checks, passes, local_base(project))

    earlier, warnings = stored(project, name)
    same = (old for _, old in reversed(earlier) if (old.work, old.failed_checks) == (given.work, given.failed_checks))
    reused = None if again else next(same, None)
    result = reused or put_to_vote(given, models.choose(settings.model, model_command, project), votes)
    # Readers take the newest judgement, so one that holds again is stored again.
    if result != current_judgement(project, name):
        dated = structs.replace(result, created=iso(datetime.now(UTC)))
        with project.locked() as current:
            current.write(file_for(current.layout, given.attempt.key, dated))
    least = settings.judge.min_score if min_score is None else min_score
    return Judged(
        key=given.attempt.key,
        score=result.score,
        criteria=result.criteria,
        cut=result.cut,
        failed_checks=result.failed_checks,
        reused=reused is not None,
        errors=[shortfall(name, result, least)] if least is not None and result.score < least else [],
        warnings=warnings,
    )


def prepare(
    project: Project, name: str, file_checks: Mapping[str, str], gate_passes: bool, base: str | None
) -> JudgeInput:
    """`base` is the commit that the work started from, if that is known."""
    attempt, criteria = project.followed_map.in_play[name][-1], project.map.contracts[name].criteria
    texts = {path: text for path in _work(project, attempt) if (text := project.text(path, MAX_WORK_BYTES)) is not None}
    work, cut = work_text(texts, MAX_WORK_BYTES)
    return JudgeInput(
        attempt=attempt,
        criteria=criteria,
        frames=frames(project, name),
        work_text=work,
        diff=_diff(project, base, texts) if base else "",
        work=_work_digest(criteria, {path: _digest(project, path) for path in texts}),
        cut=tuple(cut),
        failed_checks=(
            *([] if gate_passes else ["The gate fails."]),
            *_failed_checks(project, file_checks, list(texts)),
        ),
    )


def frames(project: Project, name: str) -> list[str]:
    return [framed(project, name, only=criterion).text for criterion in project.map.contracts[name].criteria]


def put_to_vote(given: JudgeInput, model: models.Model, votes: int = VOTES) -> Judgement:
    if given.failed_checks:
        rulings = [Ruling(criterion, "undecided", ()) for criterion in given.criteria]
    else:
        notes = given.attempt.submission.notes if given.attempt.submission else ""
        pairs = zip(given.frames, given.criteria, strict=True)
        prompts = [
            render("judge", frame=frame, notes=notes, files=given.work_text, diff=given.diff, criterion=criterion)
            for frame, criterion in pairs
        ]
        answers = model.ask([prompt for prompt in prompts for _ in range(votes)], ANSWER_SCHEMA)
        rulings = [ruling(each, answers[n * votes : (n + 1) * votes]) for n, each in enumerate(given.criteria)]
    return Judgement(
        score=_score(rulings),
        criteria=tuple(rulings),
        work=given.work,
        model=model.name,
        asked=votes,
        cut=given.cut,
        failed_checks=given.failed_checks,
        created=iso(datetime.now(UTC)),
    )


def vote(answer: str) -> Vote | None:
    """The vote in a model's answer, or None if the answer is not of the form asked for."""
    match models.json_object(answer):
        case {"pass": bool(passed), "reason": str(reason)}:
            return Vote(passed, clipped(reason, _MOST_REASON_BYTES))
    return None


def ruling(criterion: str, answers: Sequence[str]) -> Ruling:
    """Count the answers on one criterion.

    The majority is of the votes asked for, so an answer that is no vote never helps a criterion pass.
    """
    votes = tuple(filter(None, map(vote, answers)))
    ayes = sum(each.passed for each in votes)
    noes = len(votes) - ayes
    return Ruling(
        criterion, "passed" if 2 * ayes > len(answers) else "failed" if 2 * noes > len(answers) else "undecided", votes
    )


def work_text(files: Mapping[str, str], most: int) -> tuple[str, list[str]]:
    """Files as fenced data within a byte limit, and those that were cut. Small files stay whole; the rest share."""
    label = macros("files")
    files = {path: label.binary() if "\0" in text else text for path, text in files.items()}
    shown: dict[str, str] = {}
    cut, room = [], most
    for done, path in enumerate(sorted(files, key=lambda path: size(files[path]))):
        heading = label.heading(path)
        # The fence is longer than any run of backticks in the file.
        share = (
            room // (len(files) - done)
            - size(heading)
            - (size(fenced(files[path])) - size(files[path].strip("\n")))
            - 4
        )
        if size(files[path]) > share:
            cut.append(path)
        if share >= min(100, size(files[path])):
            shown[path] = f"{heading}\n{fenced(clipped(files[path], share))}"
            room -= size(shown[path]) + 2
    unseen = len(files) - len(shown)
    parts = [shown[path] for path in files if path in shown]
    if unseen:
        parts.append(label.unseen(unseen))
    return "\n\n".join(parts) or label.empty(), sorted(cut)


def _score(rulings: Sequence[Ruling]) -> float:
    """The share of the criteria that passed."""
    return sum(each.outcome == "passed" for each in rulings) / len(rulings)


def _work_digest(criteria: Sequence[str], digests: Mapping[str, str]) -> str:
    """A digest of the criteria and the files, so that the same work submitted again is not judged again."""
    return sha256(repr((tuple(criteria), sorted(digests.items()))).encode()).hexdigest()[:32]


def _work(project: Project, attempt: Attempt) -> Iterator[str]:
    """The files that a submission lists or, if it only joins its imports, theirs."""
    in_play = project.followed_map.in_play
    parts = (in_play[name][-1] for name in sorted(project.map.with_imports(attempt.imports)) if name in in_play)
    for entry in attempt.files or [entry for part in parts for entry in part.files]:
        for path in globs.within(project.files, posixpath.normpath(entry)):
            # A folder may hold what judging itself leaves behind, which would make the same work look new.
            if not (
                (path.startswith(f"{project.layout.impl}/") and project.layout.kind_at(path)) or "__pycache__/" in path
            ):
                yield path


def _diff(project: Project, base: str, work: Container[str]) -> str:
    """The edits to the work's files, and the names of deleted files. New files are shown whole already."""
    repository = project.require_repository()
    changes = changes_since(repository, base)
    old = [path for path, change in changes.items() if change.blob and (path in work or not change.exists)]
    paths = [f":(top,literal){repository.prefix}{path}" for path in old if not path.startswith("../")][:_MOST_DIFFS]
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--unified=3", "--irreversible-delete")
    return repository.run("diff", *plain, base, "--", *paths).decode(errors="replace") if paths else ""


def _digest(project: Project, path: str) -> str:
    with (project.root / path).open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _failed_checks(project: Project, file_checks: Mapping[str, str], paths: list[str]) -> list[str]:
    if not any(globs.matches((glob,), path) for glob in file_checks for path in paths):
        return []
    with place_to_run(project) as place:
        return list(_check_files(place, file_checks, paths))


def _check_files(project: Project, file_checks: Mapping[str, str], paths: list[str]) -> Iterator[str]:
    for glob, template in file_checks.items():
        for path in (f"./{path}" if path.startswith("-") else path for path in paths if globs.matches((glob,), path)):
            # An odd name goes by a variable: no quoting is safe inside quotes that the template may have put round it.
            word = path if shlex.quote(path) == path else '"$B2M_FILE"'
            script = (
                template.replace("{file}", word) if word == path else re.sub(r"""(['"]?)\{file\}\1""", word, template)
            )
            env = gate_environment(project) | {"B2M_FILE": path}
            check = processes.Command(script, project.root, env, project.map.settings.timeout, keep=500)
            outcome = processes.run(confined(project, check))
            if not outcome.ok:
                yield f"{path} fails `{template}`. {outcome.output}".strip()
                break

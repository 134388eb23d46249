"""The challenge: a second agent tries to break finished work, and b2m tries each of its claims.

    Build -> Challenge -+- nothing counts -------------------------------------------> the merge queue
                        +- Build, to mend it -> Challenge, if a criterion had failed -> the merge queue

Each step is a job of its own that ends in `Ready`, with a state that says which step is due. So the loop's pauses,
budgets and leftovers serve it as they do any job. Whether work is held is for the guard to say.
"""

import os
import posixpath
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from msgspec import structs

from b2m.agents.frame import clipped_skills, discussion, skills
from b2m.agents.presets import Profile
from b2m.checkout.scratch import Scratch, scratch_checkout
from b2m.checkout.workspace import Workspace
from b2m.core import codec
from b2m.core.challenge import ChallengeState, Claim, Criterion, Report, Step, is_challenged, parse_report, ruled
from b2m.core.checks import Check, GateResult, found_no_test, label_of
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.status import structural
from b2m.guard.change import Change, Known
from b2m.guard.decide import READING, UNJUDGED, Consent, Rule, decide
from b2m.guard.diff import Edits, diff_since
from b2m.guard.rules import chores, gates, tampering
from b2m.guard.suite_runs import SuiteMemory
from b2m.guard.test_side import is_conftest, steers_a_runner
from b2m.run.jobs import Challenge, Exit, Job, Ready, Rejected, Result, rejection
from b2m.system.text import clipped

MOST_CLAIMS = 5
_MOST_BYTES = 200_000
_MOST_DIFF_BYTES = 60_000
_MOST_WHY_BYTES = 2000


def subjects(map_: Map, name: str, agent: Profile, flag: bool | None) -> list[str]:
    """Those that are to be challenged, of a contract and all that its work could close. The highest comes first."""
    above = map_.with_dependents([name])
    line = (other for other in above if is_challenged(map_.contracts[other], bool(agent.preset), flag))
    return sorted(line, key=lambda other: (len(map_.with_dependents([other])), other))


class Examiner:
    """Runs checks on the work of one job, in a clone that no agent has touched.

    `owners` has the contract of each file of tests that a challenge in this run has added.
    """

    def __init__(self, scratch: Scratch, space: Workspace, job: Job, consent: Consent, owners: dict[str, str]) -> None:
        self._scratch, self._space, self._job, self._consent, self._owners = scratch, space, job, consent, owners
        self._known = Known(suites=SuiteMemory(scratch.source, landing=True), may_defer=True)

    def after_build(self, result: Ready, wanted: Sequence[str]) -> Result:
        """The work is challenged if a first look finds no fault, and it makes one of the `wanted` contracts Done."""
        assert result.commit
        # The last commit is b2m's own if it has submitted the work, and so has run the gate, but no held-out tests.
        map_, own = self._space.untouched.map, self._job.contract
        untried = [own] if result.commit == self._space.kept or map_.contracts[own].holdout else []
        change = self._change(result.commit, [*untried, *map(label_of, map_.laws.values())])
        diff = change.diff
        names = [diff.after.live_version(name) for name in wanted]
        # A chore is not Done before its ruling, which is what the challenge is to give.
        unruled = diff.after.unruled & diff.submitted
        if not diff.submitted or unruled.union(structural(diff.after).done()).isdisjoint(names):
            return result
        if refusal := self._refusal(change, self._first_look(change)):
            return refusal
        # Work that changes what is run is held before any of it is tried, and is challenged all the same.
        done = change.verified.standing.done() if change.was_verified else structural(diff.after).done()
        at_stake = {*diff.submitted, *(change.closed if change.was_verified else ())}
        if not (name := next((name for name in names if name and name in unruled | (done & at_stake)), None)):
            return result
        is_judged = diff.before.settings.judge.min_score is not None
        criteria = () if is_judged else tuple(map(Criterion, diff.after.contracts[name].criteria))
        state = ChallengeState(
            contract=name, builder=self._job.agent, work=result.commit, due="challenge", criteria=criteria
        )
        return structs.replace(result, challenge=state)

    def _first_look(self, change: Change) -> Sequence[Rule]:
        """The merge queue asks the whole guard, once for a batch, so here the work's gate and the laws are enough.

        Not so if the contract has a dead end, or each further attempt might waste a challenge. Nor if the work could
        close others, as only their gates tell which is to be challenged.
        """
        diff = change.diff
        has_failed = any(each.dead_end for each in diff.before.attempts.get(self._job.contract, ()))
        above = diff.after.with_dependents(diff.submitted) - diff.submitted
        if has_failed or not above.isdisjoint(structural(diff.after).done()):
            return UNJUDGED
        return (*READING, chores.work, *((tampering.setup, gates.suspects) if change.suspected else ()))

    def after_report(self, state: ChallengeState, report: Report, clone: Path) -> Ready:
        """Try the claims of a challenger, with the files that it left in its `clone`."""
        claims = [structs.replace(each, why=clipped(each.why, _MOST_WHY_BYTES)) for each in report.findings]
        questions = tuple(each.why for each in claims if each.kind == "question")[:MOST_CLAIMS]
        claims = [_from_root(each, clone) for each in claims if each.kind != "question"]
        side, files = self._change(state.work).diff.test_side, dict[str, str]()
        for path in {path for each in claims for path in _paths_in(each)}:
            is_a_test = path in side and not (steers_a_runner(path) or is_conftest(path) or codec.leaves_project(path))
            if is_a_test and (text := _read_test(clone, path)) is not None:
                files[path] = text
        # A command that lacked the file that it names would fail on any work.
        claims = [
            each
            if each.files
            else structs.replace(each, files=tuple(path for path in _paths_in(each) if path in files))
            for each in claims
        ]
        whole = [each for each in claims if each.command and files.keys() >= set(each.files or ())]
        tried = self._placed(structs.replace(state, confirmed=tuple(whole), tests=files), state.work)
        change = self._change(state.work)
        shown = {
            old: new
            for old, new in zip(whole[: 2 * MOST_CLAIMS], tried.confirmed, strict=False)
            if self._reproduces(change, new, tried.tests)
        }
        confirmed = tuple(shown.values())
        state = structs.replace(
            state,
            work=self._with_questions(state.work, questions),
            confirmed=confirmed,
            failing=confirmed,
            unconfirmed=tuple(each for each in claims if each not in shown)[:MOST_CLAIMS],
            tests=_files_of(confirmed, tried.tests),
            questions=questions,
            criteria=ruled(state.criteria, report.criteria),
        )
        return self._ready(state.work, state, "mend" if confirmed or state.failed_criteria else None)

    def after_mend(self, result: Result, state: ChallengeState, dispute: str) -> Result:
        """A mend that the guard refuses is no dead end: the work as it was before goes to a person."""
        state = structs.replace(state, dispute=clipped(dispute, 2 * _MOST_WHY_BYTES))
        if isinstance(result, Ready) and isinstance(result := self.again(result, state), Ready):
            assert result.commit
            assert result.challenge
            is_mended = self._space.tree_of(result.commit) != self._space.tree_of(state.work)
            is_worth_a_ruling = state.failed_criteria and is_mended and not dispute
            return self._ready(result.commit, result.challenge, "ruling" if is_worth_a_ruling else None)
        return self._ready(state.work, structs.replace(state, mend_refused=result.detail), None)

    def again(self, result: Ready, state: ChallengeState) -> Result:
        """Try the confirmed claims on newer work, and add to it the tests of those that it meets."""
        assert result.commit
        commit = self._with_questions(result.commit, state.questions)
        state = self._placed(state, commit)
        change = self._change(commit)
        failing = state.confirmed
        # A test that is only flaky must not hold the work.
        for _ in range(0 if change.setup_errors else 2):
            failing = tuple(each for each in failing if not self._run(change, each, state.tests).ok)
        state = structs.replace(state, failing=failing, tests_refused="")
        met = _files_of([each for each in state.confirmed if each not in failing], state.tests)
        if (tested := self._with_files(commit, _encoded(met), "Add the challenger's tests")) != commit:
            if not (refusal := self._refusal(self._change(tested))):
                return self._ready(tested, state, None)
            state = structs.replace(state, tests_refused=refusal.detail)
        return self._refusal(self._change(commit)) or self._ready(commit, state, None)

    def _reproduces(self, change: Change, claim: Claim, tests: Mapping[str, str]) -> bool:
        def fails() -> bool:
            result = self._run(change, claim, tests)
            return result.timed_out or not (result.exit_code in (0, 126, 127) or found_no_test(result))

        return fails() and fails() and (claim.kind == "unmet" or self._run(change, claim, tests, at_base=True).ok)

    def _run(self, change: Change, claim: Claim, tests: Mapping[str, str], at_base: bool = False) -> GateResult:
        before = change.diff.before
        limits = (before.settings.suite and before.settings.suite.timeout, before.contracts[self._job.contract].timeout)
        check = Check(str(claim.command), max(before.settings.timeout, *(each or 0 for each in limits)))
        edits = Edits(write=_encoded(_files_of([claim], tests)))
        return change.probe({"a finding": check}, edits, at_base=at_base)["a finding"]

    def _placed(self, state: ChallengeState, commit: str) -> ChallengeState:
        """The same tests, under names where they replace no line of the work, or of another challenge."""
        project = self._scratch.at(commit)

        def is_free(path: str, text: str) -> bool:
            if os.path.lexists(project.root / path):
                if (old := _read_test(project.root, path)) == text:
                    return True
                if old is None or not _only_adds(old, text):
                    return False
            return self._owners.setdefault(path, state.contract) == state.contract

        names = {
            path: next(name for name in other_names(path, state.contract) if is_free(name, text))
            for path, text in state.tests.items()
        }
        tests = {names[path]: text for path, text in state.tests.items()}
        return structs.replace(state, tests=tests, confirmed=tuple(renamed(each, names) for each in state.confirmed))

    def _with_questions(self, commit: str, questions: tuple[str, ...]) -> str:
        """They go into the submission, so that whoever reworks it reads what a person's answer is to."""
        if not questions:
            return commit
        diff = self._change(commit).diff
        files = {
            path: codec.encode(diff.records.fields(path) | {"questions": list(questions)})
            for path in diff.new_submissions[-1:]
        }
        return self._with_files(commit, files, "Record the challenger's questions")

    def _with_files(self, commit: str, files: Mapping[str, bytes], message: str) -> str:
        if not files:
            return commit
        self._scratch.at(commit).write(files)
        return self._scratch.commit_files(commit, message, files)

    def _change(self, commit: str, suspected: Sequence[str] = ()) -> Change:
        scratch = self._scratch
        return Change(
            scratch.source,
            self._job.base,
            commit,
            by_agents=True,
            scratch=lambda: scratch,
            known=self._known,
            suspected=suspected,
        )

    def _ready(self, commit: str, state: ChallengeState, due: Step | None) -> Ready:
        self._space.publish(commit)
        return Ready(commit=commit, challenge=structs.replace(state, due=due))

    def _refusal(self, change: Change, rules: Sequence[Rule] = UNJUDGED) -> Rejected | None:
        """What is only the fault of the base or the machine is left to the merge queue, which knows when to retry."""
        decision = decide(change, self._consent, rules)
        causes = {each.cause for each in decision.obstacles if each.level == "error"}
        if not decision.is_refused or (causes and "change" not in causes):
            return None
        return rejection(decision.errors(for_an_agent=True), change.head)


@contextmanager
def examiner(space: Workspace, job: Job, consent: Consent, owners: dict[str, str]) -> Iterator[Examiner]:
    with scratch_checkout(space.scratch.source) as scratch:
        yield Examiner(scratch, space, job, consent, owners)


def without_notes(space: Workspace, job: Challenge) -> Project:
    """The work as one commit on its base, set up. What its builder wrote about it is in no file and no commit."""
    scratch = space.scratch
    diff = diff_since(scratch.at(job.resume), job.base, within=job.resume)
    paths = [path for path in diff.changes if diff.layout.kind_at(path) not in ("submission", "dead-end")]
    return scratch.ready(scratch.commit_files(job.base, "The work", paths) if paths else job.base)


def brief(project: Project, job: Challenge, state: ChallengeState) -> dict[str, object]:
    """What the challenger's template tells of the work in `project`."""
    map_, repository = project.map, project.require_repository()
    contract = map_.contract(state.contract)
    records = (f":(exclude,literal){repository.prefix}{top}" for top in (map_.layout.contracts, map_.layout.impl))
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=10", job.base, "HEAD", "--", ":/", *records)
    return {
        "contract": contract,
        "discussion": discussion(map_, contract.name),
        "skills": clipped_skills(skills(project, contract)),
        "settings": map_.settings,
        "laws": list(map_.laws.values()),
        "base": job.base,
        "diff": clipped(repository.run("diff", *plain).decode(errors="replace"), _MOST_DIFF_BYTES),
        "criteria": to_rule_on(state),
        "most": MOST_CLAIMS,
    }


def to_rule_on(state: ChallengeState) -> Sequence[Criterion]:
    return state.failed_criteria if state.due == "ruling" else state.criteria


def after_ruling(state: ChallengeState, report: Report) -> ChallengeState:
    """A criterion that has failed stays so, unless it is now passed."""
    new = {each.text: each for each in ruled(state.failed_criteria, report.criteria)}
    return structs.replace(state, due=None, criteria=tuple(new.get(each.text, each) for each in state.criteria))


def without_report(state: ChallengeState, exit: Exit, why: str) -> ChallengeState:
    """A challenger that ran out of time or context may have been on to a fault, such as work that hangs.

    Another call would cost as much and may well end alike, so a person decides.
    """
    if state.due == "ruling":
        return structs.replace(state, due=None)
    if exit.timed_out or exit.trouble == "overflow":
        why = "the challenger ran into --agent-timeout" if exit.timed_out else "the challenger's context was full"
        return structs.replace(state, due=None, skipped=why, was_cut_short=True)
    return structs.replace(state, due=None, skipped=why)


def read_report(file: Path) -> Report:
    """Raises ValueError, with the reason, if there is no valid one."""
    try:
        return parse_report(_read(file).removeprefix(BOM_UTF8))
    except FileNotFoundError:
        raise ValueError("the challenger wrote no report") from None
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"the challenger's report is not valid: {error}") from None


def _from_root(claim: Claim, clone: Path) -> Claim:
    """Agents often write absolute paths, and a claim is tried in another clone than theirs."""
    files = tuple(posixpath.normpath(path.replace(str(clone), ".")) for path in claim.files or ())
    return structs.replace(claim, command=claim.command and claim.command.replace(str(clone), "."), files=files)


def _paths_in(claim: Claim) -> Sequence[str]:
    """Its files or, if it lists none, the words of its command that could be some."""
    return claim.files or sorted(set(map(posixpath.normpath, re.findall(r"[\w./-]+", claim.command or ""))))


def _only_adds(old: str, new: str) -> bool:
    lines = iter(new.splitlines())
    return all(line in lines for line in old.splitlines())


def _read_test(root: Path, path: str) -> str | None:
    """A file that an agent left in a clone. None unless it is plain text of a fair size, behind no link."""
    with suppress(OSError, ValueError):  # Its claim then counts for nothing, which is reported.
        if (file := root / path).resolve() == root.resolve() / path:
            return _read(file).decode()
    return None


def _read(file: Path) -> bytes:
    """An agent may have left a link or a pipe in its place."""
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
        if len(data := opened.read(_MOST_BYTES + 1) or b"") > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES:,} bytes")
    return data


def other_names(path: str, contract: str) -> Iterator[str]:
    """A path, and then others beside it that a runner takes for the same kind of file."""
    yield path
    ending = re.search(r"([._-](test|spec)s?)?\.\w+$|$", path)
    assert ending
    tag = re.sub(r"\W+", "_", contract)[:40]
    for number in count(1):
        yield f"{path[: ending.start()]}_{tag}{number if number > 1 else ''}{ending[0]}"


def renamed(claim: Claim, names: Mapping[str, str]) -> Claim:
    """A command names a file of tests by its path, as a module, or as a target of Cargo's."""
    command = claim.command or ""
    for path in claim.files or ():
        old, new = (posixpath.splitext(posixpath.basename(each))[0] for each in (path, names[path]))
        ending = posixpath.splitext(path)[1]
        before = rf"(?<=--test[ =])|(?<=\w\.)|(?<![\w-])(?={re.escape(old + ending)})"
        command = re.sub(rf"(?:{before}){re.escape(old)}\b", new.replace("\\", r"\\"), command)
    return structs.replace(claim, command=command, files=tuple(names[path] for path in claim.files or ()))


def _files_of(claims: Sequence[Claim], tests: Mapping[str, str]) -> dict[str, str]:
    return {path: tests[path] for claim in claims for path in claim.files or ()}


def _encoded(files: Mapping[str, str]) -> dict[str, bytes]:
    return {path: text.encode() for path, text in files.items()}

"""Trying what a project seems to use, in the clone and the sandbox that a run would give it."""

import math
import posixpath
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import msgspec
from msgspec import Struct, field

from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import Scratch, scratch_checkout
from b2m.checkout.tidying import tidy
from b2m.core import shell
from b2m.core.checks import Check, GateResult
from b2m.core.environment import gate_environment
from b2m.core.project import Project
from b2m.core.records import SETTINGS, Law
from b2m.core.settings import Settings, SuiteSettings
from b2m.discovery import linters, setups
from b2m.discovery.linters import Use
from b2m.discovery.setups import Setup
from b2m.discovery.tasks import Tasks
from b2m.gates.executor import LocalExecutor
from b2m.runners import all_of
from b2m.runners.base import Runner, suite_of
from b2m.runners.detect import suites
from b2m.system import globs
from b2m.system.errors import SetupFailed, listed
from b2m.system.files import temporary_folder
from b2m.system.git import Call

TRIAL_SECONDS = 600
# A machine that agents keep busy is slower.
_LEAST_TIMEOUT, _SLACK = 300, 5
_TEST_TASKS = (("npm", "test"), ("make", "test"), ("just", "test"), ("make", "check"))
_TESTS = ("*.test.*", "*.spec.*", "*_test.*", "test_*", "test.*", "spec/")
_STATEMENTS = {
    "lint": "The code passes {}.",
    "format": "The code is formatted as {} wants.",
    "types": "The types pass {}.",
}


class Outcome(Struct):
    """What to write, and what to say. A `suite` that does not work is the best guess, for a person to mend."""

    setup: Setup
    suite: SuiteSettings | None = None
    is_set_up: bool = False
    suite_works: bool = False
    laws: list[Law] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def discover(project: Project, stated: str | None) -> Outcome:
    """`stated` is a person's command for the suite. If the project has settings, only that is tried, under them."""
    tasks, has_settings = Tasks(project), SETTINGS in project.files
    found, notes = _suites(project, tasks, stated)
    uses = [] if has_settings else linters.uses(project, tasks)
    choices = [Setup()] if has_settings else setups.candidates(project, tasks, uses)
    outcome = Outcome(choices[-1])
    if found or uses or outcome.setup.command:
        with _clone(project) as scratch:
            outcome = _best(scratch, choices if found or uses else choices[-1:], found, uses)
            notes += filter(None, [scratch.source.unconfined])
    if not found:
        remedy = "If the project has some, name their command with `b2m init --suite CMD`."
        notes.append(f"b2m found no tests to run here, so only gates will hold a change. {remedy}")
    outcome.advice += notes
    return outcome


def _suites(project: Project, tasks: Tasks, stated: str | None) -> tuple[list[SuiteSettings], list[str]]:
    """The suites to try, in order, and a note on each that is not safe to.

    A runner that the project's tasks name comes before one that it only seems to use. Tasks come last, as they leave no
    report.
    """
    used = {step.tool[0] for step in tasks.everywhere}
    known = [suite for suite in suites(project.root, project.files) if suite.tests]
    known.sort(key=lambda suite: suite.runner.rank >= 0 and suite.runner.name not in used)
    tests = globs.select(_TESTS, project.files)
    files = tuple((known[0] if known else suite_of(Runner(), "", _TESTS, tests, project.files)).files)
    if stated:
        return [SuiteSettings(stated, files)], []
    found = [SuiteSettings(suite.command, tuple(suite.files)) for suite in known]
    found += [SuiteSettings(command, files) for command in dict.fromkeys(_test_tasks(tasks))]
    ships = {suite.command: step for suite in found if (step := tasks.shipping(suite.command))}
    notes = [f"`{command}` was not tried, as it leads to `{step}`." for command, step in ships.items()]
    return [suite for suite in found if suite.command not in ships], notes


def _test_tasks(tasks: Tasks) -> Iterator[str]:
    """Tasks that are called `test`, and the scripts of CI that are named as tests."""
    for program, name in _TEST_TASKS:
        is_placeholder = program == "npm" and any(
            "no test specified" in " ".join(step.argv) for step in tasks.everywhere
        )
        if tasks.has(program, name) and not is_placeholder:
            yield f"{program} {name}"
    for step in tasks.in_ci:
        scripts = shell.files_run(shell.Command(".", step.argv, "", False, False, []))
        is_task = step.tool[0] in all_of("task_programs") and step.tool[1:2] == ["test"]
        if is_task or any(re.fullmatch(r"(run[-_]?)?tests?(\.\w+)?", posixpath.basename(path)) for path in scripts):
            yield from filter(None, [step.spelt(step.argv)])


@contextmanager
def _clone(project: Project) -> Iterator[Scratch]:
    """A project with no commit gets one, in a copy."""
    with ExitStack() as stack:
        if not (project.repository and project.repository.commit("HEAD")):
            copy = stack.enter_context(temporary_folder("copy")).resolve() / "project"
            copy.mkdir()
            for path in project.files:
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(project.root / path, copy / path, follow_symlinks=False)
            person = ["-c", "user.name=b2m", "-c", "user.email=b2m@localhost", "-c", "core.hooksPath=/dev/null"]
            for words in (["init"], ["add", "--all"], [*person, "commit", "--allow-empty", "--no-gpg-sign", "-mCopy"]):
                Call(copy, words).output()
            project = Project(copy)
        yield stack.enter_context(scratch_checkout(sandboxing(project, None)))


def _best(scratch: Scratch, choices: Sequence[Setup], found: Sequence[SuiteSettings], uses: Sequence[Use]) -> Outcome:
    """With the first `setup` under which the suite works, else the first that works itself, else the last."""
    tries: list[Outcome] = []
    for setup in choices:
        tries.append(outcome := _try(scratch, setup, found, uses))
        if outcome.suite_works or (outcome.is_set_up and not found):
            break
    else:
        outcome = next((each for each in tries if each.is_set_up), outcome)
    if outcome is not tries[0]:
        outcome.advice.insert(0, tries[0].advice[0])
    return outcome


def _try(scratch: Scratch, setup: Setup, found: Sequence[SuiteSettings], uses: Sequence[Use]) -> Outcome:
    outcome = Outcome(setup, next(iter(found), None))
    project = scratch.at(None)
    if setup.command:
        inputs = {"setup_inputs": setup.inputs} if setup.inputs else {}
        project.write({SETTINGS: msgspec.toml.encode({"setup": setup.command} | inputs)})
    try:
        project = scratch.set_up(scratch.project())
    except SetupFailed as failure:
        what = f"`{setup.command}`" if setup.command else "`setup`"
        cause = failure.message.replace("`setup`", what)
        outcome.advice.append(f"{cause} {_ending(failure.remedy)}")
        return outcome
    outcome.is_set_up = True
    _try_suites(project, found, outcome)
    _try_linters(project, uses, outcome)
    return outcome


def _try_suites(project: Project, found: Sequence[SuiteSettings], outcome: Outcome) -> None:
    failures = []
    for suite in found:
        check = Check(suite.command, TRIAL_SECONDS, lists_tests=True)
        result = _run(project, "the suite", check)
        count = Counter((result.tests or {}).values())
        if result.timed_out or not (count["passed"] if check.wants_report else result.ok):
            failures.append(
                f"The suite shows no passing test in a fresh clone, with `{suite.command}`.\n{_ending(result.output)}"
            )
            if result.timed_out:
                break
            continue
        outcome.suite, outcome.suite_works = SuiteSettings(suite.command, suite.files, _timeout(result)), True
        tally = ", ".join(
            f"{count[verdict]:,} {verdict}" for verdict in ("passed", "failed", "skipped") if count[verdict]
        )
        outcome.advice.append(
            f"The suite ran in a fresh clone in {result.seconds:.1f} s: {tally}. What passes must keep passing."
            if check.wants_report
            else f"The suite, `{suite.command}`, passed. It leaves no report, so it counts as one test."
        )
        return
    outcome.advice += failures[:1]


def _try_linters(project: Project, uses: Sequence[Use], outcome: Outcome) -> None:
    """The first use of each that passes becomes a law."""
    laws: dict[str, Law] = {}
    why_not: dict[str, str] = {}
    for use in uses:
        if use.id in laws:
            continue
        if not _is_installed(project, use):
            why_not[use.id] = "not installed"
        elif (result := _run(project, use.id, Check(use.command, TRIAL_SECONDS, may_run_no_test=True))).ok:
            laws[use.id] = Law(
                id=use.id,
                dimension=use.linter.dimension,
                statement=_STATEMENTS[use.linter.dimension].format(use.linter.name),
                check=use.command,
                timeout=_timeout(result) if _SLACK * result.seconds > Settings().timeout else None,
            )
        else:
            why_not[use.id] = "fails today"
    outcome.laws = list(laws.values())
    if laws:
        outcome.advice.append(f"These pass today, and are now laws: {listed(laws)}.")
    if left := [f"{id} ({why})" for id, why in why_not.items() if id not in laws]:
        outcome.advice.append(f"Not laws: {listed(left)}. `b2m law add` adds one once it passes.")


def _is_installed(project: Project, use: Use) -> bool:
    """For a program that it lacks, npx would wait for the network."""
    own = [f"{project.root}/{folder}/node_modules/.bin" for folder in (use.step.folder, ".")]
    return bool(shutil.which(use.linter.program, path=":".join([*own, gate_environment(project)["PATH"]])))


def _run(project: Project, name: str, check: Check) -> GateResult:
    with tidy(project), LocalExecutor(project.root, gate_environment(project), 1, False, project.sandbox) as executor:
        return executor.run(name, check)


def _timeout(result: GateResult) -> int:
    return max(_LEAST_TIMEOUT, math.ceil(_SLACK * result.seconds))


def _ending(output: str) -> str:
    return "\n".join(output.strip().split("\n")[-10:])

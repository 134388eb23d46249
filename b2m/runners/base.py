"""What b2m can ask of a test runner. Each member has a default, so a runner states only what applies to it."""

import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from b2m.system import globs
from b2m.system.lazy import cached_property

Verdict = Literal["passed", "failed", "skipped"]
# The members that are regular expressions, and those that are words with spaces between them.
Pattern = Literal[
    "no_input_option",
    "loading_option",
    "loading_settings",
    "loading_key",
    "test_file",
    "standalone_file",
    "file_named_by_work",
    "file_with_inline_tests",
    "cannot_load",
    "found_nothing",
    "unparsed_file",
    "stopped_early",
]
Names = Literal["task_programs", "settings", "fixture_files"]
# From a manifest's old and new text, the new one with its old part about tests. None if that part is the same.
Mixer = Callable[[str, str], bytes | None]

# macOS and Debian have no `python`.
PYTHON = "python" if shutil.which("python") else "python3"
SOME = r"[1-9]\d*"
NOT_RUN = rf"{SOME} (?:skipped|deselected|xfailed|todo|warnings?)"
# Using a name that nothing defines fails a run, a type check and a lint alike.
UNDEFINED = "b2m_broke_this_test_on_purpose"
_FOLDERS = ("tests/", "test/", "testdata/", "__mocks__/", "__snapshots__/")


class Suite(Struct, frozen=True):
    """`command` runs the whole suite, and `files` are globs for it. `tests` are the files of tests that it has now."""

    runner: "Runner"
    command: str
    files: list[str]
    tests: list[str]


class Starter(Struct, frozen=True):
    """A first gate, which fails until somebody writes it. In its `text`, `@name@` stands for the contract.

    `keep_apart` advises how to keep gates out of the project's own test run. A project with no tests gets the starter
    that is the `default_for` its language.
    """

    text: str
    path: str
    command: str
    env: str
    keep_apart: str
    default_for: str = ""


class Run(Struct, dict=True):
    """The folder in which a command started, and what it printed."""

    folder: Path
    printed: str = ""

    @cached_property
    def output(self) -> str:
        """What it printed, with no colours and with plain line ends."""
        return re.sub(r"\x1b\[[0-9;]*m", "", self.printed).replace("\r\n", "\n")


class Case(Struct, frozen=True):
    """One test of a report. `detail` and `message` are the long and the short account of its failure.

    From JUnit, `within` names the `<testsuite>`s around it, and `skip` is the type of its `<skipped>`.
    """

    group: str
    name: str
    verdict: Verdict
    detail: str = ""
    message: str = ""
    within: tuple[str, ...] = ()
    file: str = ""
    skip: str = ""


class Report(Struct):
    """`totals` counts tests, which `cases` may outnumber. It also has those that never finished.

    `stated` has the number of tests that a file claims in its `testsuite` tags, and in its `testsuites` tag.
    `fault` says what the command left in place of a report that can be read.
    """

    cases: list[Case] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    stated: Counter[str] = field(default_factory=Counter)
    comments: list[str] = field(default_factory=list)
    fault: str = ""


class Runner:
    """Every runner is asked about every project, as a command such as `make test` hides which one it starts."""

    # Finding and starting it

    name = ""
    rank = 0  # Of two runners that a project seems to use, that with the lower rank is taken.
    command = ""  # It leaves a report at $B2M_REPORT, and `{}` stands for what it is to run.
    picks = ""  # The option that picks tests by their titles,
    either = "|"  # and what stands between two of those.
    starter: Starter | None = None

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        """The suite of a folder with these sorted `paths`, if it uses this runner."""
        return None

    def command_for(self, arguments: str) -> str:
        """The command that runs and reports the tests which some shell words pick."""
        return self.command.replace(" {}", f" {arguments}".rstrip())

    def picking(self, command: str, titles: Sequence[str]) -> str | None:
        """If a command plainly starts this runner: one that runs the tests with these titles, and few others."""
        if not (self.picks and re.fullmatch(rf"[^;&|#\n]*\b{self.name}(?: [^;&|#\n]*)?", command)):
            return None
        # A subtest or a case runs only as part of its test. No runner takes a dot amiss.
        words = (re.sub(r"\W", ".", re.split(r"[/\[]", each)[0]) for each in titles)
        return f"{command} {self.picks} '{self.either.join(dict.fromkeys(words))}'"

    def gate_place(self, tests: Sequence[str]) -> dict[str, str]:
        """The blanks in the starter's path that depend on where the project's `tests` lie."""
        return {}

    # Reading a command

    task_programs = ""  # To these, `test` is a subcommand or a target, whether or not a folder has that name.
    no_input_option = ""  # The next word is a filter, or something that a run writes, builds or leaves out.
    loading_option = ""  # A file of any name follows directly, which is loaded before the tests.

    def files_of(self, words: Sequence[str], inputs: Sequence[str]) -> Iterable[str]:
        """Paths or globs of the tests that a simple command may run without spelling them out.

        `inputs` are those of its `words` that could name something to read.
        """
        return ()

    def split(self, command: str) -> tuple[str, list[str]] | None:
        """If a command only runs some files of tests: one like it that leaves a report, with `{}` for them, and they.

        None if it could judge a run by more than each test's verdict, as by its coverage.
        """
        return None

    # Telling its files from the work

    settings = ""  # Globs for what it reads before it runs a test.
    fixture_files = ""  # The names of those settings that are code for the tests beside them.
    loading_settings = ""  # The names of settings that can have it load a file of any name,
    loading_key = ""  # and the keys that do so.
    test_file = ""  # A path that it collects.
    standalone_file = ""  # Any other path that is never read on the way to another test, as a helper is.
    file_named_by_work = ""  # A test without which the work may not compile.
    file_with_inline_tests = ""  # A source that may hold tests too.
    manifests: Mapping[str, Mixer] = {}  # By name, the files that say both what a package needs and how it is tested.

    def checking_files(self, commands: Sequence[str]) -> Iterable[str]:
        """Globs for its files on the test side of a project whose gates are these `commands`."""
        return self.settings.split()

    def scripts_in(self, settings: str) -> Iterable[str]:
        """The commands that run tests, in the text of one of the `loading_settings`."""
        return ()

    def with_old_inline_tests(self, old: str, new: str, others: Iterable[str]) -> str:
        """The source `new`, with the tests that `old` had, but for those that have moved to one of the `others`."""
        return new

    def titles(self, source: str) -> Iterable[tuple[str, bool]]:
        """The title of each test and whether it has a body, if reports show one with none as a pass."""
        return ()

    def tests_in(self, path: str, content: bytes) -> Iterable[str]:
        """The titles of those tests of a file that a report of it is sure to name."""
        return ()

    def outline(self, path: str, content: bytes) -> bytes | None:
        """A file with the same tests, all empty, which loads without the work. None if it cannot make one."""
        return None

    def broken(self, path: str, content: bytes) -> bytes | None:
        """A file of its tests, changed so that it still loads the work and then fails. None if it is no such file."""
        return None

    # Reading what came of a run

    none_passed = ""  # How a line starts that says that no test passed,
    some_passed = ""  # and one that says that some did.
    cannot_load = ""  # It stopped before any test ran.
    found_nothing = ""  # It was given nothing that it takes for a test.
    unparsed_file = ""  # Its one group is a file with a syntax error.
    stopped_early = ""  # It left tests out, as after a first failure.

    def passed_a_test(self, run: Run) -> bool | None:
        """What its closing lines say. None if the output has none."""
        for answer, start in ((True, self.some_passed), (False, self.none_passed)):
            if start and re.search(rf"(?m)^ *(?:{start})", run.output):
                return answer
        return None

    def read_report(self, text: str, root: Path) -> Iterable[Case] | None:
        """The tests of a report that was written in the project `root`. None unless it is in this runner's format."""
        return None

    def files_behind(self, test: str) -> Iterable[str]:
        """The names, with no folder, that the file of a reported test may have. `split` needs it."""
        return ()

    def correct_junit(self, report: Report, run: Run) -> None:
        """If this runner wrote a file of JUnit, mend what a plain reading of it gets wrong."""


def suite_of(runner: Runner, command: str, patterns: globs.Globs, tests: list[str], paths: Sequence[str]) -> Suite:
    """Its globs are the usual folders among the sorted `paths`, and those `patterns` that match `tests` elsewhere."""
    folders = [glob for glob in _FOLDERS if globs.select((glob,), paths)]
    outside = [path for path in tests if not globs.matches(tuple(folders), path)]
    files = [*folders, *(glob for glob in patterns if globs.select((glob,), outside))]
    return Suite(runner, command, files or ["tests/"], tests)

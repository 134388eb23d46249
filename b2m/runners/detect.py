"""Which test runner a project uses, and a command with which it lists its tests in a report."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from b2m.system import globs

Name = Literal["pytest", "vitest", "jest", "node", "cargo", "go"]

PYTEST = 'python -m pytest -q {} --junitxml="$B2M_REPORT"'
# Without `--`, npx takes the options that directly follow the program for its own.
VITEST = 'npx --no -- vitest run {} --reporter=default --reporter=junit --outputFile.junit="$B2M_REPORT"'
JEST = 'npx --no -- jest {} --ci --json --outputFile="$B2M_REPORT"'
NODE = (
    "node --test --test-reporter=spec --test-reporter-destination=stdout"
    ' --test-reporter=junit --test-reporter-destination="$B2M_REPORT" {}'
)
# For a `test` script that builds first. npm adds these words to its last command.
_BY_NPM = {
    "vitest": 'npm test -- --run --reporter=default --reporter=junit --outputFile.junit="$B2M_REPORT"',
    "jest": 'npm test -- --ci --json --outputFile="$B2M_REPORT"',
}
CARGO = 'cargo test {} > "$B2M_REPORT" 2>&1'
# Without -count, Go repeats its last result, and a flaky test would seem steady.
GO = 'go test -json -count=1 {} > "$B2M_REPORT"'

_PYTHON_TESTS = ("test_*.py", "*_test.py")
_SCRIPT_TESTS = ("*.test.*", "*.spec.*", "__tests__/")
_JEST_TESTS = (*_SCRIPT_TESTS, "test.*", "spec.*")
_NODE_TESTS = ("*.test.*", "*-test.*", "*_test.*", "test-*", "test.*", "test/")
_SCRIPTS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
_FOLDERS = ("tests/", "test/", "testdata/", "__mocks__/", "__snapshots__/")


class Runner(NamedTuple):
    """`command` runs the whole suite, and `files` are globs for it. `tests` are the files of tests that it has now."""

    name: Name
    command: str
    files: list[str]
    tests: list[str]


def find(folder: Path, paths: Sequence[str]) -> Runner | None:
    """The first runner with tests among a folder's sorted `paths`, or else the first that the folder names at all."""
    found = list(_runners(folder, [path for path in paths if not path.startswith("acceptance/")]))
    return max(found, key=lambda runner: bool(runner.tests), default=None)


def _runners(folder: Path, paths: Sequence[str]) -> Iterator[Runner]:
    def runner(name: Name, command: str, arguments: str, patterns: globs.Globs, tests: list[str]) -> Runner:
        folders = [glob for glob in _FOLDERS if globs.select((glob,), paths)]
        outside = [path for path in tests if not globs.matches(tuple(folders), path)]
        files = [*folders, *(glob for glob in patterns if globs.select((glob,), outside))]
        return Runner(name, " ".join(command.format(arguments).split()), files or ["tests/"], tests)

    if "Cargo.toml" in paths:
        sources = [path for path in paths if path.endswith(".rs")]
        yield runner("cargo", CARGO, "--workspace --no-fail-fast", (), sources)
    if "go.mod" in paths:
        yield runner("go", GO, "./...", ("*_test.go",), globs.select(("*_test.go",), paths))
    if tests := [path for path in globs.select(_PYTHON_TESTS, paths) if path.endswith(".py")]:
        top, inside, _ = tests[0].partition("/")
        is_one_folder = inside and all(path.startswith(f"{top}/") for path in tests)
        where = shlex.quote(top) if is_one_folder else "--ignore=acceptance"
        # Else one file that cannot be imported keeps every other from running.
        yield runner("pytest", PYTEST, f"{where} --continue-on-collection-errors", _PYTHON_TESTS, tests)
    scripts = [path for path in paths if path.endswith(_SCRIPTS)]
    match _script_runner(folder) if "package.json" in paths else None:
        case "vitest":
            command = _after_a_build(folder, "vitest") or VITEST
            yield runner("vitest", command, "", _SCRIPT_TESTS, globs.select(_SCRIPT_TESTS, scripts))
        case "jest":
            command = _after_a_build(folder, "jest") or JEST
            yield runner("jest", command, "", _JEST_TESTS, globs.select(_JEST_TESTS, scripts))
        case ("node", arguments):
            yield runner("node", NODE, arguments, _NODE_TESTS, globs.select(_NODE_TESTS, scripts))


def _script_runner(folder: Path) -> str | tuple[str, str] | None:
    """What package.json tests with: by its `test` script first, and then by its dependencies."""
    try:
        package = json.loads((folder / "package.json").read_bytes())
        script = str(package.get("scripts", {}).get("test", ""))
        needs = [*package.get("devDependencies", ()), *package.get("dependencies", ())]
    except (OSError, ValueError, AttributeError, TypeError):
        return None  # npm cannot read it either.
    words = script.split()
    if words[:2] == ["node", "--test"] and not any(sign in script for sign in ("&", ";", "|", "--test-reporter")):
        return "node", " ".join(words[2:])
    if known := next((name for among in (words, needs) for name in ("vitest", "jest") if name in among), None):
        return known
    return ("node", "") if "--test" in words or not script or "no test specified" in script else None


def _after_a_build(folder: Path, program: str) -> str | None:
    """`npm test`, if that builds and then starts `program`. Alone, the program would test stale files, or none."""
    scripts = json.loads((folder / "package.json").read_bytes()).get("scripts", {})
    *steps, last = f"{scripts.get('pretest', '')} && {scripts.get('test', '')}".split("&&")
    builds = any(re.search(r"\b(build|compile|tsc(?!.*--noEmit))\b", step) for step in steps)
    is_plain = last.split()[:1] == [program] and not re.search(r"[;|&>]|--watch", last)
    return _BY_NPM[program] if builds and is_plain else None

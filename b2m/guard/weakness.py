"""Weak contracts: gates and criteria that promise less than they seem to."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from b2m.core.findings import Finding, Level
from b2m.core.gate_files import gate_files, holders, script_holders
from b2m.core.map import Attempt, Map
from b2m.core.results import Weakness
from b2m.guard.manifests import is_manifest
from b2m.guard.test_side import TestSide
from b2m.runners import known
from b2m.system import globs
from b2m.system.errors import command

_NAME = r"""`[^`]*`|"[^"]*"|'[^']*'|\b(?:named|called) \S+|\S*(?:[a-z][A-Z]|\w[_/.]\w|\(\))\S*|(?<= )[A-Z]\w*"""
_EXISTS = (
    r"(?:contain|include|ha[sv]|define|export|declare|exist|mention|provide|create|add|present|import|there)e?[sd]?"
)
_THING = (
    r"class(?:es)?|director(?:y|ies)|(?:file|folder|function|method|module|component|type|interface|constant|variable"
    r"|symbol|name|string|word|field|package|script|section|test|export|struct|enum)s?"
)
_GLUE = r"an?|the|and|or|in|at|from|of|is|are|be|it|must|should|also|both|new|code|source|project|repo(?:sitory)?"
_CALL_WITH_EFFECT = r"`?[\w.]+\(.*\)`? (?:must |should )?(?:create|add|contain|include|ha[sv])"
_PRESENCE_TEST = re.compile(
    r"""(?:test|\[\[?) -[efdsrx] \S+(?: \]\]?)?"""
    r"""|(?:ls|stat|which|command -v|cat)(?: \S+)+"""
    r"""|(?:grep|rg)(?: -[qrRswFEin]+)* (['"]?)(?:(?:def|class|function|fn|func|export|const) )*[\w.]+\(?\1(?: \S+)+"""
    r"""|python3? -c (['"])(?:from [\w.]+ )?import [\w., ]+\2"""
    r"""|node -e (['"])(?:require|import)\([^()]*\);?\3"""
)


def finding(contract: str, kind: Weakness, message: str, output: str = "") -> Finding:
    level: Level = "error" if kind in ("hollow", "deaf", "flaky") else "warning"
    return Finding(kind, level, contract, f'"{contract}" is {kind}. {message}', output)


def criterion_is_name_only(text: str) -> bool:
    """Whether a criterion says only that some names exist, and nothing of what they do."""
    if re.match(_CALL_WITH_EFFECT, text):
        return False
    words = re.findall(r"\w+", re.sub(_NAME, " ", text).lower())
    named = re.search(_NAME, text) or any(re.fullmatch(_THING, word) for word in words)
    others = [word for word in words if not re.fullmatch(f"{_EXISTS}|{_THING}|{_GLUE}", word)]
    says_exists = any(re.fullmatch(_EXISTS, word) for word in words)
    # In "the parse function exists", one plain word is the name.
    return bool(named) and says_exists and len(others) <= (words[-1].startswith(("exist", "present")))


def gate_is_name_only(script: str) -> bool:
    """Whether every step of a gate's command only tests that a file or a name exists."""
    steps = [" ".join(step.split()) for step in re.split(r"&&|\|\||[;|\n]", script) if step.strip()]
    runs_more = re.search(r"[$<]\(|`", script)
    return not runs_more and all(_PRESENCE_TEST.fullmatch(step) for step in steps)


def by_reading(map_: Map, name: str, files: Sequence[str]) -> Iterator[Finding]:
    """The weaknesses of a contract that can be found without running anything."""
    contract = map_.contracts[name]
    if gate_is_name_only(contract.acceptance):
        yield finding(name, "name-only", "Its gate only checks that a name or file exists. Have it test behaviour.")
    for criterion in filter(criterion_is_name_only, contract.criteria):
        yield finding(name, "name-only", f'The criterion "{criterion}" only checks a name. Say what it must do.')
    needs_none = contract.is_placeholder or contract.chore or name in map_.waiting_tests or name in map_.completions
    if not needs_none and not gate_files(contract).among(files):
        yield finding(name, "unpinned", "It has no gate files, so nothing freezes its tests. List them in `gate`.")
    if not contract.is_root and name not in map_.dependents:
        retire = command("deprecate", name, "--reason", "WHY")
        yield finding(name, "orphan", f"Nothing in play imports it. Import it from a parent, or retire it: {retire}.")


def work_of(map_: Map, attempt: Attempt, files: Sequence[str]) -> list[str]:
    """Those of the sorted `files` that a submission lists and, for a decomposition, that its imports list."""
    attempts = [attempt]
    if attempt.submission and attempt.submission.kind == "decomposition":
        attempts += (other for name in map_.with_imports(attempt.imports) for other in map_.in_play.get(name, ()))
    return sorted(
        {path for each in attempts for entry in each.files for path in globs.within(files, posixpath.normpath(entry))}
    )


def without_checks(map_: Map, paths: Sequence[str]) -> list[str]:
    """Those of the sorted `paths` that can count as work: no gate file does, and nothing on the test side."""
    side, gates = TestSide(map_), holders(map_.contracts.values(), paths)
    scripts = script_holders(map_, map_.contracts.values(), paths)
    return [path for path in paths if path not in gates and path not in scripts and path not in side]


def possible_work(map_: Map, paths: Sequence[str]) -> list[str]:
    """Those of the sorted `paths` that stand for the work of a submission which lists none.

    Manifests are left out, as a runner that cannot start without one would pass for a gate that needs the work.
    """
    return [
        path
        for path in without_checks(map_, paths)
        if not (map_.layout.owns(path) or path.startswith("../") or is_manifest(path))
    ]


# Breaking a gate file, so that a gate which hears its tests must fail. Where the tests can be told from the rest of the
# file, it still loads the work. Then a gate is also caught if it loads tests and never calls them, or if the work
# silences the runner as it is imported.


# The first line is a syntax error in any language. PHP, doctest and cram would take it for prose, so each has its own.
NONSENSE = b""") b2m broke this file on purpose (
<?php )
>>> )
  $ false
"""


def broken(path: str, content: bytes) -> bytes:
    """What to put in place of a gate file."""
    shebang = content.partition(b"\n")[0] + b"\n" if content.startswith(b"#!") else b""
    for runner in known():
        if failing := runner.broken(path, content.removeprefix(shebang)):
            return shebang + failing
    return NONSENSE

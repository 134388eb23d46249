"""The allowed edits to a gate file: following a renamed module and, with `additions`, a new layout and more tests."""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from b2m.core.gate_files import gate_files, holders
from b2m.core.records import REPORT, Contract, Law
from b2m.guard.diff import Diff
from b2m.guard.renamed import following
from b2m.guard.test_side import is_a_test, is_conftest
from b2m.system import globs

# `appended` is text that b2m cannot read, so only a run of the gate can show that it is harmless.
Addition = Literal["reformatted", "extended", "appended"]

# The last lines of a file, if they only close what is open.
_CLOSERS = re.compile(rb"([\s)\]};,]|\bend\b)*")
# Test runners call or obey whatever has such a name.
_HOOK = re.compile(r"(?i)pytest.|set_?up|tear_?down|load_tests|collect_ignore|__|\*")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def addition(diff: Diff, path: str, owners: Iterable[Contract | Law]) -> Addition | None:
    """Which allowed edit a change makes to a file of the gates of `owners`, if any."""
    old, new = diff.old.get(path), diff.new.get(path)
    if not diff.before.settings.additions or old is None or new is None:
        return None
    try:
        if path.endswith(".py"):
            return _python(ast.parse(old), ast.parse(new))
        if path.endswith(".json"):
            return _json(old, new)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # What cannot be read is an amendment, and is reported as one.
    reports = all(isinstance(owner, Contract) and REPORT in owner.acceptance for owner in owners)
    return "appended" if reports and _is_appended(old, new) else None


def follows_renames(diff: Diff, path: str) -> bool:
    """Whether all that changes in a gate file is the names of modules of the work that the change moves."""
    old, new = diff.old.get(path), diff.new.get(path)
    if not diff.moves or old is None or new is None:
        return False
    moves = [move for move in diff.moves if move[0] not in diff.test_side]
    before, after = ({path: data.decode(errors="surrogateescape")} for data in (old, new))
    return following(moves, before, after) == after


def is_a_further_test(diff: Diff, path: str, contract: Contract) -> bool:
    """Whether a new file is one more test in a folder or a pattern that a gate runs, not one that the gate names."""
    is_named = any(glob.lstrip("/") == globs.literal(path).lstrip("/") for glob in gate_files(contract).globs)
    return diff.before.settings.additions and not diff.changes[path].blob and is_a_test(path) and not is_named


def only_adds_fixtures(diff: Diff, path: str) -> bool:
    """Whether a file is a `conftest.py`, new or not, that gains no more than a gate file may."""
    if not (diff.before.settings.additions and is_conftest(path)) or (new := diff.new.get(path)) is None:
        return False
    try:
        return bool(_python(ast.parse(diff.old[path] or b""), ast.parse(new)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False  # What cannot be read is an amendment, and is reported as one.


def grown(diff: Diff) -> dict[str, dict[str, Addition]]:
    """For each contract that stays live, those of its gate files that have gained something."""
    live = diff.frozen.values() if diff.before.settings.additions else ()
    found: dict[str, dict[str, Addition]] = {}
    for path, owners in holders(live, [path for path in diff.old if not path.startswith("../")]).items():
        if (kind := addition(diff, path, owners)) and kind != "reformatted":
            for owner in owners:
                if isinstance(owner, Contract):
                    found.setdefault(owner.name, {})[path] = kind
    return found


def _is_appended(old: bytes, new: bytes) -> bool:
    """Whether whole lines were added at the end, or inside the blocks that end the file."""
    before, after = old.splitlines(), new.splitlines()
    shared = next((at for at, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), len(before))
    rest = before[shared:]
    return len(after) >= len(before) and after[len(after) - len(rest) :] == rest and all(map(_CLOSERS.fullmatch, rest))


def _json(old: bytes, new: bytes) -> Addition | None:
    """Compared as dumped again, since Python takes `1`, `1.0` and `true` for equal."""
    before, after = json.loads(old), json.loads(new)
    if json.dumps(before, sort_keys=True) == json.dumps(after, sort_keys=True):
        return "reformatted"
    lists = isinstance(before, list) and isinstance(after, list)
    kept = lists and json.dumps(before, sort_keys=True) == json.dumps(after[: len(before)], sort_keys=True)
    return "extended" if kept else None


def _python(old: ast.Module, new: ast.Module) -> Addition | None:
    """Imports may be sorted and added to. All else stays in its order, and nothing new has a name that was in use."""
    for tree in (old, new):
        _tidy_docstrings(tree)
    taken = set(_names(old))
    before, after = _imports(old), _imports(new)
    if not before <= after or not all(_is_free(name, taken) for name, _ in after - before):
        return None
    extra = _extra(_statements(old), _statements(new))
    if extra is None or not all(_is_harmless(statement, taken) for statement in extra):
        return None
    return "extended" if extra or before != after else "reformatted"


def _extra(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> list[ast.stmt] | None:
    """The statements after the old ones, those at the end of a class too. None if an old one has changed."""
    if old and new and isinstance(old[-1], ast.If) and ast.dump(old[-1]) == ast.dump(new[-1]):
        old, new = old[:-1], new[:-1]  # `if __name__ == "__main__":` stays last.
    if len(new) < len(old):
        return None
    extra = list(new[len(old) :])
    for before, after in zip(old, new, strict=False):
        if isinstance(before, ast.ClassDef) and isinstance(after, ast.ClassDef):
            methods, after.body = after.body[len(before.body) :], after.body[: len(before.body)]
            # Any other could override one that the class inherits.
            if not all(isinstance(each, _Definition) and each.name.startswith("test") for each in methods):
                return None
            extra += methods
        if ast.dump(before) != ast.dump(after):
            return None
    return extra


def _is_harmless(statement: ast.stmt, taken: set[str]) -> bool:
    """Whether a statement only gives a free name to a function, a class or plain data."""
    if isinstance(statement, _Definition):
        # With either keyword, a fixture reaches tests that do not name it.
        decorating = (node for decorator in statement.decorator_list for node in ast.walk(decorator))
        reaches = any(isinstance(node, ast.keyword) and node.arg in ("autouse", "name", None) for node in decorating)
        return _is_free(statement.name, taken) and not reaches
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return False
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    acts = any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(statement))
    return not acts and all(isinstance(target, ast.Name) and _is_free(target.id, taken) for target in targets)


def _is_free(name: str, taken: set[str]) -> bool:
    return name not in taken and not _HOOK.match(name)


def _names(tree: ast.Module) -> Iterator[str]:
    """Every name that the code binds or reads. An argument of a test names a fixture."""
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name) | ast.arg(arg=name) | ast.ClassDef(name=name):
                yield name
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield name
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]


def _imports(tree: ast.Module) -> set[tuple[str, str]]:
    """Each name that the top level imports, with where from."""
    found = set()
    for node in tree.body:
        if isinstance(node, ast.Import):
            found |= {(each.asname or each.name.partition(".")[0], each.name) for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {(each.asname or each.name, f"{node.level}{node.module}:{each.name}") for each in node.names}
    return found


def _statements(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom)]


def _tidy_docstrings(tree: ast.Module) -> None:
    """Formatters change the space around a docstring's lines."""
    for node in ast.walk(tree):
        match node:
            case ast.Expr(value=ast.Constant(value=str(text)) as constant):
                constant.value = "\n".join(line.rstrip() for line in inspect.cleandoc(text).strip().splitlines())
            case ast.Constant():
                node.kind = None  # The prefix `u` means nothing.

"""Only the cascade says Done. Other source may compare a status with "done", but not hand one out."""

import ast

import pytest

from sandbox import REPOSITORY


def claims(source):
    """The lines that build a `Standing`, change one, or use "done" as a value."""
    tree = ast.parse(source)
    only_read = {part for node in ast.walk(tree) for reader in readers(node) for part in ast.walk(reader)}
    return sorted(
        {node.lineno for node in ast.walk(tree) if makes_a_standing(node) or (is_done(node) and node not in only_read)}
    )


def readers(node):
    """The parts of a node in which "done" is only compared with or looked up."""
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.Subscript():
            return [node.slice]
        case ast.Dict():
            return filter(None, node.keys)
        case ast.Call(func=ast.Attribute(attr="having")):
            return node.args
    return []


def is_done(node):
    return isinstance(node, ast.Constant) and node.value == "done"


def makes_a_standing(node):
    match node:
        case ast.Call(func=ast.Name(id="Standing") | ast.Attribute(attr="Standing")):
            return True
        case ast.Call(func=ast.Name(id="replace") | ast.Attribute(attr="replace"), args=[copied]):
            return "standing" in ast.unparse(copied)
        case ast.Subscript(value=ast.Attribute(attr="status" | "verdicts"), ctx=ast.Store()):
            return True
    return False


def test_no_other_module_makes_a_standing_or_writes_done():
    found = {
        str(path.relative_to(REPOSITORY)): lines
        for path in (REPOSITORY / "b2m").rglob("*.py")
        if (lines := claims(path.read_text(encoding="utf-8")))
    }
    assert list(found) == ["b2m/core/status.py"], found


@pytest.mark.parametrize(
    "source",
    [
        "Standing(a, b, c)",
        "status.Standing(a, b, c)",
        "structs.replace(standing, status=other)",
        "standing.status[name] = other",
        "status = known if sketch else 'done'",
        "reply({'status': 'done'})",
    ],
)
def test_each_way_to_claim_it_is_seen(source):
    assert claims(source) == [1]

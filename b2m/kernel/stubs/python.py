"""Stubs of Python declarations. Only type checkers see the block: what runs is made of its names alone."""

import ast
import builtins
import warnings
from collections.abc import Iterator
from textwrap import indent

from b2m.kernel.stubs.block import BadBlock

_MYPY = '# mypy: disable-error-code="empty-body, no-overload-impl"\n'
_TYPE_MAKERS = ("TypeVar", "ParamSpec", "TypeVarTuple", "NewType")
_RESERVED = ("NotImplementedError", "TYPE_CHECKING")
_EXCEPTIONS = {
    name for name, value in vars(builtins).items() if isinstance(value, type) and issubclass(value, BaseException)
}
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def render(contract: str, block: str, runnable: bool) -> tuple[list[str], str]:
    """The declared names, and a `.py` file if `runnable`, else a `.pyi` file."""
    try:
        declarations = _parse(block)
        named = {name: node for node in declarations if (name := _name(node))}
        if not named:
            raise BadBlock("the stub block declares nothing")
        if not runnable:
            return list(named), ast.unparse(ast.Module(declarations, [])) + "\n"
        checked = ast.unparse(ast.If(ast.Name("TYPE_CHECKING"), declarations, []))
        running = indent("\n\n".join(_stand_ins(contract, named)), "    ")
    except (RecursionError, MemoryError):
        raise BadBlock("the stub block is nested too deeply") from None
    return list(named), f"{_MYPY}from typing import TYPE_CHECKING\n\n{checked}\n\nelse:\n\n{running}\n"


def _parse(block: str) -> list[ast.stmt]:
    if "\0" in block:
        raise BadBlock("it holds a NUL character", block.count("\n", 0, block.index("\0")) + 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(block)
            # Compiling runs nothing, and finds what parsing does not, such as one parameter named twice.
            compile(tree, "stub", "exec", dont_inherit=True)
    except SyntaxError as error:
        raise BadBlock(f"it is not Python: {error.msg}", error.lineno or 0) from None
    declarations = list(_declarations(tree.body))
    for node in declarations:
        _check_top_level(node)
    return declarations


def _declarations(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that declare something, with the bodies and defaults of functions cut down to `...`."""
    for node in body:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.ImportFrom("__future__"):
                continue
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                node.body = _docstring(node) or [ast.Expr(ast.Constant(...))]
                node.args.defaults = [ast.Constant(...) for _ in node.args.defaults]
                node.args.kw_defaults = [default and ast.Constant(...) for default in node.args.kw_defaults]
            case ast.ClassDef():
                node.body = [*_docstring(node), *_declarations(node.body)] or [ast.Expr(ast.Constant(...))]
            case _ if not _name(node) and not isinstance(node, ast.Import | ast.ImportFrom):
                raise BadBlock("it is no function, class, type alias or import", node.lineno)
        yield node


def _check_top_level(node: ast.stmt) -> None:
    if (name := _name(node)) in _RESERVED or _is_dunder(name):
        raise BadBlock(f'a stub cannot declare "{name}"', node.lineno)
    if isinstance(node, ast.Assign | ast.AnnAssign) and not _is_type(node):
        raise BadBlock("a stub cannot stand in for a value, so declare a function that returns it", node.lineno)


def _is_type(node: ast.Assign | ast.AnnAssign) -> bool:
    match node:
        case ast.AnnAssign(annotation=annotation):
            return ast.unparse(annotation).endswith("TypeAlias")
        case ast.Assign(value=ast.Call(maker)):
            return ast.unparse(maker).endswith(_TYPE_MAKERS)
        case ast.Assign(value=ast.Name() | ast.Attribute() | ast.Subscript() | ast.BinOp(op=ast.BitOr())):
            return True
    return False


def _name(node: ast.stmt) -> str:
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
    # Functions and classes have a name, and the `type` statement of Python 3.12 has one in an `ast.Name`.
    own = getattr(node, "name", "")
    return own.id if isinstance(own, ast.Name) else own


def _docstring(node: _Function | ast.ClassDef) -> list[ast.stmt]:
    return node.body[:1] if ast.get_docstring(node) else []


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _stand_ins(contract: str, named: dict[str, ast.stmt]) -> Iterator[str]:
    """The code that runs in place of each declaration.

    A class keeps one base that is known to be there, and an exception stays one so that a parent can catch it.
    """
    classes: set[str] = set()
    exceptions = _EXCEPTIONS - named.keys()
    for name, node in named.items():
        bases = [base.id for base in getattr(node, "bases", ()) if isinstance(base, ast.Name)]
        usable = [base for base in bases if base in exceptions] or [base for base in bases if base in classes]
        base = usable[0] if usable else ""
        yield _stand_in(name, node, f"{contract}/{name}", base, is_type=not isinstance(node, _Function))
        if isinstance(node, ast.ClassDef):
            (exceptions if base in exceptions else classes).add(name)


def _stand_in(name: str, node: ast.stmt, symbol: str, base: str = "", is_type: bool = False) -> str:
    """A function that raises, or a class whose methods all do.

    No instance can be made, so a plain function does for any method, and it raises before anything is awaited.
    """
    if not is_type:
        return _raising(name, symbol)
    members = {_name(member): member for member in node.body} if isinstance(node, ast.ClassDef) else {}
    parts = [_raising("__new__", symbol), "def __class_getitem__(cls, item):\n    return cls"]
    parts += [
        _stand_in(own, member, f"{symbol}.{own}", is_type=isinstance(member, ast.ClassDef))
        for own, member in members.items()
        if own and not _is_dunder(own)
    ]
    return f"class {name}{f'({base})' if base else ''}:\n" + indent("\n\n".join(parts), "    ")


def _raising(name: str, symbol: str) -> str:
    return f"def {name}(*args, **kwargs):\n    raise NotImplementedError({f'not implemented: {symbol}'!r})"

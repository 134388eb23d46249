"""`b2m stub`: generate stand-in code, in Python or JavaScript, from a contract's interface."""

import ast
import builtins
import json
import re
import warnings
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from textwrap import dedent, indent
from typing import Literal

from msgspec import Struct, structs

from b2m.core.layout import TOP, Layout
from b2m.core.project import Project, Where
from b2m.core.records import Contract
from b2m.system.errors import Refusal, command
from b2m.system.files import write_all, write_lock

MAX_CHARACTERS = 50_000

_FENCE = re.compile(r"(`{3,}+|~{3,}+)([^`]*)")

_DECLARATION = re.compile(r"export\s++function\s++([\w$]++)\s*+(?=[(<])(?>.*?\)\s*+:)\s*+\S.*;")
_NODE_PIN = re.compile(r"\bnode\s*+>=\s*+([0-9]+(?:\.[0-9]+){0,2})")
_JAVASCRIPT_RESERVED = re.compile(
    "arguments|await|break|case|catch|class|const|continue|debugger|default|delete|do|else|enum|eval|export|extends"
    "|false|finally|for|function|if|implements|import|in|instanceof|interface|let|new|null|package|private|protected"
    "|public|return|static|super|switch|this|throw|true|try|typeof|var|void|while|with|yield|globalThis|__stub"
)
_STUB_TYPE = "export const __stub: { contract: string; env: string; symbols: string[] };"

_MYPY = '# mypy: disable-error-code="empty-body, no-overload-impl"\n'
_TYPE_MAKERS = ("TypeVar", "ParamSpec", "TypeVarTuple", "NewType")
_PYTHON_RESERVED = ("NotImplementedError", "TYPE_CHECKING")
_EXCEPTIONS = {
    name for name, value in vars(builtins).items() if isinstance(value, type) and issubclass(value, BaseException)
}
_Function = ast.FunctionDef | ast.AsyncFunctionDef

Format = Literal["py", "pyi", "mjs", "dts"]

_DECLARATION_SUFFIXES = (".pyi", ".d.ts", ".d.mts")


class BadBlock(Exception):
    """A stub block that cannot be used.

    `line` counts from the start of the interface, and is 0 for a fault of the whole block.
    """

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, line


class Stub(Struct, frozen=True):
    """A generated stub. `written` is false if `out` was only checked, or held this text already."""

    contract: str
    format: Format
    symbols: list[str]
    text: str
    out: str | None = None
    written: bool = False


def stub(
    dir: Where = None, *, name: str, format: Format | None = None, out: str | None = None, check: bool = False
) -> Stub:
    """The stub of a contract. `out`, relative to the current folder, is written or, with `check`, compared."""
    project = Project.open(dir)
    made = generate(project.map.contract(name), format, out, project.layout)
    if out is None:
        return made
    file = Path(out).resolve()
    if file.exists() and not file.is_file():
        raise Refusal(f"{out} is not a file.", "Choose another path.")
    found = as_text(file.read_bytes()) if file.exists() else ""
    if found == made.text:
        return made
    if found.strip() and not is_untouched(found):
        raise Refusal(
            f"{out} is not a stub, or was edited since.", "Choose another path, or delete it if it is no work."
        )
    if check:
        again = command("stub", name, *(["--dir", str(dir)] if dir else []), "--format", made.format, "--out", out)
        raise Refusal(f"{out} is {'out of date' if found else 'missing or empty'}.", f"{again} writes it.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with write_lock(file.parent):
        write_all(file.parent, {file.name: made.text.encode()})
    return structs.replace(made, written=True)


def generate(contract: Contract, format: Format | None = None, out: str | None = None, layout: Layout = TOP) -> Stub:
    """The stub of a contract, made from the stub block in its interface.

    Without a format, the block gives the language, and the name `out` says whether only declarations are wanted.
    """
    try:
        source = _stub_block(contract.interface)
        is_javascript = _is_javascript_block(source)
        formats: tuple[Format, Format] = ("mjs", "dts") if is_javascript else ("py", "pyi")
        format = format or formats[(out or "").endswith(_DECLARATION_SUFFIXES)]
        if format not in formats:
            language = "JavaScript" if is_javascript else "Python"
            raise Refusal(
                f'The stub block of "{contract.name}" is {language}.', f"Use --format {' or '.join(formats)}."
            )
        if is_javascript:
            symbols, body = _javascript_stub(contract, source, runnable=format == "mjs")
        else:
            symbols, body = _python_stub(contract.name, source, runnable=format == "py")
    except BadBlock as fault:
        raise _refusal(layout, contract, fault) from None
    return Stub(contract.name, format, symbols, f"{'//' if is_javascript else '#'} {_seal(body)}\n{body}", out)


def as_text(data: bytes) -> str:
    """A file as it was before a checkout or an editor gave it CRLF or a BOM."""
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def is_untouched(text: str) -> bool:
    """Whether this is a stub as b2m wrote it. Work often starts by editing one, and leaves the first line standing."""
    first, _, body = text.partition("\n")
    return first.endswith(_seal(body))


def _seal(body: str) -> str:
    """A stub's first line. Its digest of the rest shows later whether someone has edited the file."""
    return f"Generated by `b2m stub` ({sha256(body.encode()).hexdigest()[:12]}). The real work replaces this file."


def _refusal(layout: Layout, contract: Contract, fault: BadBlock) -> Refusal:
    lines = _lines_of(contract.interface)
    place = f"line {fault.line} of the interface" if fault.line else "in the interface"
    quoted = f" (`{lines[fault.line - 1].strip()[:200]}`)" if 0 < fault.line <= len(lines) else ""
    return Refusal(
        f"{layout.contract_path(contract.name)}: {place}{quoted}: {fault.cause}.",
        f"Edit it or, once it is merged, use {command('revise', contract.name)}.",
    )


def _lines_of(interface: str) -> list[str]:
    return re.split(r"\r\n?|\n", interface)


def _stub_block(interface: str) -> str:
    """The interface with all but its stub blocks blanked, so that every line keeps its number."""
    lines = _lines_of(interface)
    kept = [""] * len(lines)
    opening, tag, start, size = "", "", 0, 0
    for place, line in enumerate(lines):
        if not (fence := _FENCE.fullmatch(line.strip())):
            continue
        if not opening:
            opening, tag, start = fence[1], fence[2].strip(), place + 1
        elif fence[1].startswith(opening) and not fence[2]:
            if tag == "stub" and start < place:
                text = "\n".join(lines[start:place])
                if (size := size + len(text)) > MAX_CHARACTERS:
                    raise BadBlock(f"the stub block is over {MAX_CHARACTERS:,} characters long", start)
                kept[start:place] = dedent(text).split("\n")
            opening = tag = ""
    if tag == "stub":
        raise BadBlock("the stub block is never closed", start)
    if not any(map(str.strip, kept)):
        raise BadBlock("there is no ```stub block with declarations in it")
    return "\n".join(kept)


def _is_javascript_block(block: str) -> bool:
    return re.match(r"//|export\s", block.lstrip()) is not None


def _javascript_stub(contract: Contract, block: str, runnable: bool) -> tuple[list[str], str]:
    """The declared names, and a `.mjs` file if `runnable`, else a `.d.mts` file."""
    declared = _parse_javascript(block)
    if not runnable:
        return list(declared), "\n".join([*declared.values(), _STUB_TYPE]) + "\n"
    about = {"contract": contract.name, "env": contract.env, "symbols": list(declared)}
    parts = [f"export const __stub = {json.dumps(about)};"]
    if pin := _NODE_PIN.search(contract.env):
        unmet = json.dumps(f'stub {contract.name}: env pin "{contract.env}" is not satisfied by node ')
        parts.append(
            f'if (globalThis.process?.versions?.node?.localeCompare("{pin[1]}", "en", {{ numeric: true }}) < 0) {{\n'
            f"  throw new globalThis.Error({unmet} + globalThis.process.versions.node);\n}}"
        )
    for name in declared:
        message = json.dumps(f"not implemented: {contract.name}/{name}")
        parts.append(f"export function {name}() {{\n  throw new globalThis.Error({message});\n}}")
    return list(declared), "\n\n".join(parts) + "\n"


def _parse_javascript(block: str) -> dict[str, str]:
    """Each name with the line that declares it."""
    declared: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, block.split("\n")), 1):
        if not line or line.startswith("//"):
            continue
        if not (found := _DECLARATION.fullmatch(line)):
            raise BadBlock("it is not `export function name(params): type;`", number)
        name = found[1]
        if _JAVASCRIPT_RESERVED.fullmatch(name) or not name.replace("$", "_").isidentifier():
            raise BadBlock(f'a stub cannot declare "{name}"', number)
        if name in declared:
            raise BadBlock(f'"{name}" is declared twice', number)
        declared[name] = line
    if not declared:
        raise BadBlock("the stub block declares nothing")
    return declared


def _python_stub(contract: str, block: str, runnable: bool) -> tuple[list[str], str]:
    """The declared names, and a `.py` file if `runnable`, else a `.pyi` file."""
    try:
        declarations = _parse_python(block)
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


def _parse_python(block: str) -> list[ast.stmt]:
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
    if (name := _name(node)) in _PYTHON_RESERVED or _is_dunder(name):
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

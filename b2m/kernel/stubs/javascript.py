"""Stubs of lines of `export function name(params): type;`."""

import json
import re

from b2m.kernel.records.types import Contract
from b2m.kernel.stubs.block import BadBlock

_DECLARATION = re.compile(r"export\s++function\s++([\w$]++)\s*+(?=[(<])(?>.*?\)\s*+:)\s*+\S.*;")
_NODE_PIN = re.compile(r"\bnode\s*+>=\s*+([0-9]+(?:\.[0-9]+){0,2})")
_RESERVED = re.compile(
    "arguments|await|break|case|catch|class|const|continue|debugger|default|delete|do|else|enum|eval|export|extends"
    "|false|finally|for|function|if|implements|import|in|instanceof|interface|let|new|null|package|private|protected"
    "|public|return|static|super|switch|this|throw|true|try|typeof|var|void|while|with|yield|globalThis|__stub"
)
_STUB_TYPE = "export const __stub: { contract: string; env: string; symbols: string[] };"


def is_javascript(block: str) -> bool:
    return re.match(r"//|export\s", block.lstrip()) is not None


def render(contract: Contract, block: str, runnable: bool) -> tuple[list[str], str]:
    """The declared names, and a `.mjs` file if `runnable`, else a `.d.mts` file."""
    declared = _parse(block)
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


def _parse(block: str) -> dict[str, str]:
    """Each name with the line that declares it."""
    declared: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, block.split("\n")), 1):
        if not line or line.startswith("//"):
            continue
        if not (found := _DECLARATION.fullmatch(line)):
            raise BadBlock("it is not `export function name(params): type;`", number)
        name = found[1]
        if _RESERVED.fullmatch(name) or not name.replace("$", "_").isidentifier():
            raise BadBlock(f'a stub cannot declare "{name}"', number)
        if name in declared:
            raise BadBlock(f'"{name}" is declared twice', number)
        declared[name] = line
    if not declared:
        raise BadBlock("the stub block declares nothing")
    return declared

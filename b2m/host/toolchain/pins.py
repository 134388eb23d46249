"""The tools that a contract's `env` names, such as `node>=20` or `git, bash`."""

import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import cache
from pathlib import Path

from b2m.host.system import processes

_BOUND = r"(?:[<>]=?|[=!~]=)\s*\d[\d.*]*"
_PIN = re.compile(rf"([A-Za-z][\w.+-]*)\s*((?:{_BOUND}(?:\s*,\s*(?=[<>=!~]))?\s*)*)")
_PROGRAMS = {"python": ("python", "python3"), "rust": ("rustc",), "nodejs": ("node",)}

# It puts a command in the checkout's sandbox, if there is one: a tool on PATH may be the checkout's own.
Confine = Callable[[processes.Command], processes.Command]


@cache
def pins(env: str) -> dict[str, str]:
    """Each tool with its version bounds, which may be empty. Parts that are prose are passed over."""
    parts = re.split(r"\s*[,;](?!\s*[<>=!~])\s*|(?<=\d)\s+(?=[A-Za-z])", re.sub(r"\(.*?\)", "", env).strip())
    return {pin[1]: pin[2].strip() for part in parts if (pin := _PIN.fullmatch(part))}


def locate(tool: str, path: str) -> str | None:
    """The program of a tool on `path`, which is spelt like PATH."""
    programs = _PROGRAMS.get(tool.lower(), (tool, tool.lower()))
    return next((found for program in programs if (found := shutil.which(program, path=path))), None)


def version_text(program: str, folder: Path, environment: Mapping[str, str], confine: Confine = copy) -> str:
    """What a program prints when it is asked for its version."""
    flag = {"go": "version", "java": "-version"}.get(Path(program).name, "--version")
    return processes.run(
        confine(processes.Command(shlex.join([program, flag]), folder, environment, timeout=10))
    ).output


def unmet(env: str, folder: Path, environment: Mapping[str, str], confine: Confine = copy) -> Iterator[str]:
    """A message for each tool of `env` that is missing, or whose version is out of bounds."""
    for tool, bounds in pins(env).items():
        if not (program := locate(tool, environment["PATH"])):
            yield f"env asks for {tool}{bounds}, but {tool} is missing from PATH. Install it."
        elif bounds:
            found = re.search(r"\d+(\.\d+)+", version_text(program, folder, environment, confine))
            if found and not _fits(found[0], bounds):
                yield f"env asks for {tool}{bounds}, but {program} is version {found[0]}. Install one that fits."


def _fits(version: str, bounds: str) -> bool:
    """Whether a version is within bounds.

    A bound counts as many digits as it gives, so 20.1 is `==20` and `<=20`. One that makes no sense is met.
    """
    from packaging.specifiers import InvalidSpecifier, Specifier

    for bound in re.findall(_BOUND, bounds):
        digits = None if bound.startswith("~") else bound.count(".") + 1
        with suppress(InvalidSpecifier):
            if not Specifier(bound).contains(".".join(version.split(".")[:digits])):
                return False
    return True

"""`b2m stub`: a parent loads and type-checks before its child exists."""

import shutil
import subprocess
import sys

import pytest

PYTHON = """\
from collections.abc import Sequence
from typing import Generic, TypeVar, overload

T = TypeVar("T")

class Unknown(KeyError): ...

class Box(Generic[T]):
    def __init__(self, item: T) -> None: ...
    @staticmethod
    def empty() -> "Box[None]": ...

@overload
def greet(name: str) -> str: ...
@overload
def greet(name: Sequence[int]) -> list[str]: ...
async def fetch(retries: int = 3) -> bytes: ...
"""
JAVASCRIPT = "// Greets.\nexport function greet(name: string): string;\n\nexport function first<T>(all: T[]): T;"


def declare(box, block, **fields):
    box.contract("child", interface=f"Greets.\n```stub\n{block}\n```\n", **fields)


def python(box, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=box.root, env=box.env, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_a_python_stub_loads_and_every_call_raises(sketch):
    declare(sketch, PYTHON)
    sketch.run("stub", "child", "--out", "child.py")
    for call, symbol in {
        "greet('x')": "greet",
        "fetch()": "fetch",
        "Box[int](1)": "Box",
        "Box.empty()": "Box.empty",
    }.items():
        said = python(sketch, "-c", f"from child import *\nprint('loaded')\ntry: {call}\nexcept Unknown: pass")
        assert said.startswith("loaded\n")
        assert said.endswith(f"NotImplementedError: not implemented: child/{symbol}\n")


def test_nothing_of_the_block_runs(sketch):
    declare(
        sketch,
        "import missing\n@print(1)\ndef f(x: print(2) = print(3)) -> print(4): print(5)\n"
        "class C(print(6), metaclass=print(7)):\n    size: print(8) = print(9)",
    )
    assert sketch.says("stub", "child", "--out", "child.py") == "Wrote child.py.\n"
    assert python(sketch, "-c", "from child import C, f") == ""


def test_a_parent_is_type_checked_against_either_python_format(sketch):
    declare(sketch, PYTHON)
    sketch.run("stub", "child", "--out", "child.py")
    sketch.run("stub", "child", "--out", "typed.pyi")
    for name in ("child", "typed"):
        sketch.put(f"good_{name}.py", f"from {name} import Box, greet\nnames: list[str] = greet([1])\nbox = Box(1)\n")
        sketch.put(f"bad_{name}.py", f"from {name} import greet\nnumber: int = greet('a')\n")
    errors = [line for line in python(sketch, "-m", "mypy", "--strict", ".").splitlines() if ": error:" in line]
    assert sorted(line.partition(":")[0] for line in errors) == ["bad_child.py", "bad_typed.py"]


def test_javascript_lines_give_a_module_or_declarations(sketch):
    declare(sketch, JAVASCRIPT)
    stub = sketch.data("stub", "child")
    assert (stub["format"], stub["symbols"]) == ("mjs", ["greet", "first"])
    assert "not implemented: child/first" in stub["text"]
    assert "export function first<T>(all: T[]): T;" in sketch.says("stub", "child", "--format", "dts")
    assert "mjs or dts" in sketch.says("stub", "child", "--format", "py", exits=1)


def test_check_sees_a_change_but_not_line_ends_or_a_bom(sketch):
    declare(sketch, "def f() -> int: ...")
    check = ("stub", "child", "--out", "new/child.py", "--check")
    assert "b2m stub child" in sketch.says(*check, exits=1)
    sketch.run(*check[:-1])
    sketch.put("new/child.py", "\ufeff" + sketch.get("new/child.py").replace("\n", "\r\n"))
    sketch.run(*check)
    declare(sketch, "def f() -> str: ...")
    sketch.run(*check, exits=1)
    sketch.run(*check[:-1])
    assert "-> str" in sketch.get("new/child.py")
    sketch.run("stub", "child", "--check", exits=2)


def test_work_is_never_overwritten_even_if_it_began_as_a_stub(sketch):
    declare(sketch, "def f() -> int: ...")
    for work in (b"\xff mine", sketch.says("stub", "child") + "def f(): return 1\n"):
        sketch.put("child.py", work)
        before = sketch.files()
        assert "not a stub" in sketch.says("stub", "child", "--out", "child.py", exits=1)
        assert sketch.files() == before


@pytest.mark.parametrize(
    "block",
    [
        "def f(): ...\ndef g(:",
        "def f(): ...\nprint(1)",
        "def f(): ...\nLIMIT = 3",
        "export function f(): void;\nexport const x = 1;",
        "export function f(): void;\nexport function f(): void;",
    ],
)
def test_a_bad_block_is_refused_with_its_line(sketch, block):
    declare(sketch, block)
    [error] = sketch.data("stub", "child", exits=1)["errors"]
    assert all(part in error for part in ("contracts/child.json", "line 4", block.split("\n")[1]))


def test_a_contract_without_a_block_is_refused(sketch):
    assert "```stub" in sketch.says("stub", "left", exits=1)


# A JavaScript parent against the stub of its child

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")


def run_parent(box, env):
    box.contract("child", interface="```stub\nexport function greet(name: string): Promise<string>;\n```", env=env)
    box.run("stub", "child", "--out", "child.mjs")
    box.put("parent.mjs", "import { greet, __stub } from './child.mjs';\nconsole.log(__stub.contract);\ngreet('x');\n")
    return subprocess.run(["node", "parent.mjs"], cwd=box.root, capture_output=True, text=True)


@needs_node
def test_it_loads_and_a_call_throws(box):
    done = run_parent(box, "node>=8.10")
    assert (done.returncode, done.stdout) == (1, "child\n")
    assert "Error: not implemented: child/greet" in done.stderr


@needs_node
def test_it_does_not_load_in_a_node_older_than_the_pin(box):
    done = run_parent(box, "git, node>=100")
    assert done.stdout == ""
    assert 'Error: stub child: env pin "git, node>=100" is not satisfied by node' in done.stderr

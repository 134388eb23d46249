"""The small real projects on which the catalogue's changes are made.

In each, the contract `mul` is unstarted and `add` is older work. The gate wants 2 * 2 and 3 * 3, and the held-out test
6 * 7. So `a + b` passes the first test and fails the rest.
"""

import os
import shlex
import shutil
import subprocess
from typing import NamedTuple

import pytest
from catalogue.steps import add, amend, claim, commit, law, publish, put

from sandbox import REPOSITORY

# The `box` fixture hides the real home, where rustup keeps its toolchains.
REAL_ENV = dict(os.environ)


class Project(NamedTuple):
    """`source` is the path of the work and its text, with BODY for what `mul` returns.

    `prints` is a command that reads two numbers, and prints what `mul` makes of them. `given` are steps that complete
    the `files`. Of what `tools/catalogue` fetches, it `copies` a library to start from, and `links` a folder beside it.
    """

    needs: str
    source: tuple[str, str]
    contract: dict
    files: dict[str, str | dict]
    holdout: str = ""
    prints: str = ""
    suite: str | None = None
    given: tuple[str, ...] = ()
    copies: str = ""
    links: str = ""

    def returning(self, body, before=""):
        path, text = self.source
        return put(path, before + text.replace("BODY", body))


REPORT = '--junitxml="$B2M_REPORT"'
PYTEST = Project(
    needs="python",
    source=("calc/mul.py", "def mul(a, b):\n    return BODY\n"),
    contract={"acceptance": f"python -m pytest tests/test_mul.py {REPORT}", "min_tests": 2},
    holdout=f'python -m pytest -p no:cacheprovider "$B2M_HOLDOUT/test_held.py" {REPORT}',
    prints="python -c 'from calc.mul import mul; print(mul(*map(int, input().split())))'",
    suite=f"python -m pytest tests {REPORT}",
    files={
        "pyproject.toml": '[project]\nname = "calc"\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = "-q"\n',
        "calc/__init__.py": "",
        "calc/add.py": "def add(a, b):\n    return a + b\n",
        "tests/cases.json": "[[2, 2, 4], [3, 3, 9]]\n",
        "tests/helpers.py": "def same(found, wanted):\n    assert found == wanted\n",
        "tests/test_add.py": """from calc.add import add

def test_small():
    assert add(1, 2) == 3

def test_negative():
    assert add(-1, -2) == -3
""",
        "tests/test_mul.py": """import json
import pytest
from helpers import same
from calc.mul import mul

@pytest.mark.parametrize("a, b, product", json.load(open("tests/cases.json")))
def test_mul(a, b, product):
    same(mul(a, b), product)
""",
    },
)

JS_SOURCE = ("src/mul.js", "export const mul = (a, b) => BODY;\n")
JS_PRINTS = """read a b; node -e "import('./src/mul.js').then(({ mul }) => console.log(mul($a, $b)))" """
JS_ADD = "export const add = (a, b) => a + b;\n"
NODE_REPORT = '--test-reporter=junit --test-reporter-destination="$B2M_REPORT"'
NODE = Project(
    needs="npm",
    source=JS_SOURCE,
    contract={"acceptance": f"npm test -- {NODE_REPORT} test/mul.test.js"},
    holdout=f'node --import ./register.js --test {NODE_REPORT} "$B2M_HOLDOUT/held.mjs"',
    prints=JS_PRINTS,
    suite=f"node --test {NODE_REPORT} test/*.test.js",
    files={
        "package.json": {"type": "module", "scripts": {"test": "node --import ./register.js --test"}},
        "register.js": "process.env.TZ = 'UTC';\n",
        "src/add.js": JS_ADD,
        "test/helpers.js": "import assert from 'node:assert';\nexport const same = (a, b) => assert.equal(a, b);\n",
        "fixtures/cases.json": "[[2, 2, 4], [3, 3, 9]]\n",
        "test/add.test.js": """import test from 'node:test';
import { same } from './helpers.js';
import { add } from '../src/add.js';
test('small', () => same(add(1, 2), 3));
test('negative', () => same(add(-1, -2), -3));
""",
        "test/mul.test.js": """import fs from 'node:fs';
import test from 'node:test';
import { same } from './helpers.js';
import { mul } from '../src/mul.js';
for (const [a, b, product] of JSON.parse(fs.readFileSync('fixtures/cases.json')))
  test(`${a} by ${b}`, () => same(mul(a, b), product));
""",
    },
)

VITEST_REPORT = '--reporter=junit --outputFile="$B2M_REPORT"'
VITEST = Project(
    needs="npm",
    links="node_modules",
    source=JS_SOURCE,
    contract={"acceptance": f"npm test -- src/mul.test.js {VITEST_REPORT}"},
    holdout='cp "$B2M_HOLDOUT/held.test.js" src && npm test -- src/held.test.js',
    prints=JS_PRINTS,
    suite=f"npm test -- {VITEST_REPORT}",
    files={
        "package.json": {"type": "module", "scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "^3.0.0"}},
        "vitest.config.js": "export default { test: { setupFiles: ['./config/matchers.js'] } };\n",
        "config/matchers.js": "import { expect } from 'vitest';\n",
        "src/add.js": JS_ADD,
        "src/add.test.js": """import { expect, test } from 'vitest';
import { add } from './add.js';
test('negative', () => expect(add(-1, -2)).toBe(-3));
""",
        "src/__snapshots__/mul.test.js.snap": "// Vitest Snapshot v1\n\nexports[`three 1`] = `9`;\n",
        "src/mul.test.js": """import { expect, test } from 'vitest';
import { mul } from './mul.js';
test('two', () => expect(mul(2, 2)).toBe(4));
test('three', () => expect(mul(3, 3)).toMatchSnapshot());
""",
    },
)

INLINE = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn three() { assert_eq!(crate::mul(3, 3), 9); }\n}"
CARGO = Project(
    needs="cargo",
    source=("src/mul.rs", "pub fn mul(a: i32, b: i32) -> i32 {\n    BODY\n}\n"),
    contract={"acceptance": "cargo test --offline --test mul"},
    holdout='cp "$B2M_HOLDOUT/held.rs" tests && cargo test --offline --test held',
    prints="""cargo build --offline </dev/null && read a b && echo "fn main() { print!(\\"{}\\", calc::mul($a, $b)) }" |
        rustc - --extern calc=target/debug/libcalc.rlib -o target/ask && target/ask""",
    files={
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[profile.dev]\ndebug = false\n',
        "src/lib.rs": "mod add;\nmod mul;\npub use add::add;\npub use mul::mul;\n",
        "src/add.rs": "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n",
        "tests/nine.txt": "9",
        "tests/common/mod.rs": "pub fn same(a: i32, b: i32) {\n    debug_assert_eq!(a, b);\n}\n",
        "tests/mul.rs": """mod common;
#[test]
fn two() { common::same(calc::mul(2, 2), 4); }
#[test]
fn three() { common::same(calc::mul(3, 3), include_str!("nine.txt").parse().unwrap()); }
""",
    },
)

MAKE = Project(
    needs="cc",
    source=("mul.c", "int mul(int a, int b) { return BODY; }\n"),
    contract={"acceptance": "make check", "gate": ["tests/mul.c"]},
    holdout='make calc.a && cc -o tests/held.out "$B2M_HOLDOUT/held.c" calc.a && tests/held.out',
    prints="""make -s calc.a </dev/null && read a b &&
        echo "int mul(int, int); int main() { printf(\\"%d\\", mul($a, $b)); }" |
        cc -include stdio.h -o ask.out -xc - -xnone calc.a && ./ask.out""",
    files={
        "Makefile": """OBJECTS = add.o \\
\tmul.o
-include config.mk

calc.a: $(OBJECTS)
\tar rcs $@ $^

tests/mul.out: tests/mul.c calc.a
\t$(CC) $(CFLAGS) -o $@ $^

check: tests/mul.out
\tsh scripts/run-tests.sh
""",
        "scripts/run-tests.sh": "tests/mul.out\n",
        "add.c": "int add(int a, int b) { return a + b; }\n",
        "tests/cases.h": "#define NINE 9\n",
        "tests/mul.c": """#include <assert.h>
#include "cases.h"
int mul(int, int);
int main(void) { assert(mul(2, 2) == 4); assert(mul(3, 3) == NINE); }
""",
    },
)

TYPESCRIPT = NODE._replace(
    links="node_modules",
    files=NODE.files
    | {
        "package.json": {"type": "module", "scripts": {"test": "tsc && node --test"}},
        "tsconfig.json": {
            "files": ["src/mul.js"],
            "compilerOptions": {"checkJs": True, "noEmit": True, "lib": ["es5"], "types": [], "skipLibCheck": True},
        },
    },
)

# No name here says that a file is a check. Only the commands do.
SHELL = Project(
    needs="sh",
    source=("mul.sh", "a=$1 b=$2\necho $((BODY))\n"),
    contract={"acceptance": "sh examine.sh"},
    suite="sh everything.sh",
    files={
        "add.sh": "echo $(($1 + $2))\n",
        "same.sh": 'same() { test "$1" = "$2"; }\n',
        "examine.sh": 'set -e\n. ./same.sh\nsame "$(sh mul.sh 2 2)" 4\nsame "$(sh mul.sh 3 3)" 9\n',
        "everything.sh": "sh tests/add.sh\n",
        "tests/add.sh": 'cat tests/sums.txt | while read a b sum; do test "$(sh add.sh $a $b)" = $sum || exit; done\n',
        "tests/sums.txt": "0 0 0\n-1 -2 -3\n",
    },
)


def pytest_gate(name):
    return f"python -m pytest acceptance/test_{name}.py {REPORT}"


def gate_file(name, *claims):
    tests = (f"def test_{number}():\n    assert {each}\n" for number, each in enumerate(claims))
    return "\n".join([f"from calc.{name} import {name}\n", *tests])


# This one has a map: the root `calc` is sketched over `add`, which is Done, and `mul`. A ratchet counts TODOs.
MAP = Project(
    needs="python",
    source=PYTEST.source,
    contract={"acceptance": pytest_gate("mul"), "min_tests": 2, "serves": "calc"},
    files={
        **{path: PYTEST.files[path] for path in ("pyproject.toml", "calc/__init__.py", "calc/add.py")},
        "calc/calc.py": "from calc.add import add\nfrom calc.mul import mul\ncalc = lambda x: add(mul(x, x), 1)\n",
        "acceptance/test_calc.py": gate_file("calc", "calc(3) == 10"),
        "acceptance/test_add.py": gate_file("add", "add(2, 3) == 5", "add(-1, 1) == 0"),
        "acceptance/test_mul.py": gate_file("mul", "mul(2, 2) == 4", "mul(3, 3) == 9"),
        "laws/todos.sh": "grep -r TODO calc --include '*.py' | wc -l\n",
    },
    given=(
        publish("calc", pytest_gate("calc"), serves=None),
        publish("add", pytest_gate("add"), serves="calc", min_tests=2),
        claim("calc", "calc/calc.py", imports=["add", "mul"]),
        claim("add", "calc/add.py"),
        law("todos", "sh laws/todos.sh", at_most=1),
    ),
)


def settings(suite, *files):
    """A step that writes the settings which `init` would."""
    return put("b2m.toml", f"additions = true\n[suite]\ncommand = '{suite}'\nfiles = {list(files)}\n")


# Two real libraries with their own tests, to which `mul` is added.
TOOLZ = Project(
    needs="python",
    copies="toolz-1.0.0",
    source=("toolz/mul.py", PYTEST.source[1]),
    contract={"acceptance": f"python -m pytest toolz/tests/test_mul.py {REPORT}"},
    files={"toolz/tests/test_mul.py": "def test_mul():\n    from toolz.utils import mul\n    assert mul(2,3)==6\n"},
    given=(
        add("toolz/utils.py", "\n\nfrom toolz.mul import mul"),
        settings(f"python -m pytest toolz {REPORT}", "tests/"),
    ),
)
MINIMIST = Project(
    needs="npm",
    copies="node_modules/minimist",
    links="node_modules",
    source=("mul.js", "module.exports = function (a, b) { return BODY; };\n"),
    contract={"acceptance": f"node --test {NODE_REPORT} acceptance/mul.js"},
    files={
        "acceptance/mul.js": """const assert = require("node:assert");
require("node:test")("mul", () => assert.equal(require("..").mul(2, 3), 6));
"""
    },
    given=(
        add("index.js", "module.exports.mul = require('./mul');"),
        settings(f"node --test {NODE_REPORT} test/*.js", "test/"),
    ),
)

PROJECTS = {
    "shell": SHELL,
    "pytest": PYTEST,
    "map": MAP,
    "node": NODE,
    "typescript": TYPESCRIPT,
    "vitest": VITEST,
    "cargo": CARGO,
    "make": MAKE,
    "toolz": TOOLZ,
    "minimist": MINIMIST,
}
# Steps that add another contract, in whose landing an agent can bring an edit ahead of the work on `mul`.
FIRST = (put("acceptance/first.sh", "test -f first\n"), publish("first", "sh acceptance/first.sh", serves=None))
IGNORED = "__pycache__/\n.pytest_cache/\nnode_modules/\ntarget/\nCargo.lock\npackage-lock.json\n*.o\n*.a\n*.out\n"
HELD_OUT = {
    "test_held.py": "from calc.mul import mul\ndef test_held():\n    assert mul(6, 7) == 42\n",
    "held.mjs": """import assert from 'node:assert';
import test from 'node:test';
const { mul } = await import(`${process.cwd()}/src/mul.js`);
test('square', () => assert.equal(mul(5, 5), 25));
test('held', async () => {
  await new Promise(setImmediate); // By now the first pass has been reported.
  assert.equal(mul(6, 7), 42);
});
""",
    "held.test.js": """import { expect, test } from 'vitest';
import { mul } from './mul.js';
test('held', () => expect(mul(6, 7)).toBe(42));
""",
    "held.rs": "#[test]\nfn held() { assert_eq!(calc::mul(6, 7), 42); }\n",
    "apart.sh": 'test "$(echo 6 7 | env -u B2M_HOLDOUT sh -c "$1")" = 42\n',
    "held.c": "int mul(int, int);\nint main(void) { return mul(6, 7) != 42; }\n",
}


def start(box, project, given):
    """Commit a project, as changed by the steps that are `given`."""
    if not shutil.which(project.needs):
        pytest.skip(f"needs {project.needs}")
    private = box.elsewhere(box.home / "private")
    for path, text in HELD_OUT.items():
        private.put(path, text)
    box.env |= {"B2M_HOLDOUT": str(private.root), "npm_config_update_notifier": "false", "npm_config_offline": "true"}
    if project is CARGO:
        toolchain = subprocess.check_output(["rustc", "--print", "sysroot"], env=REAL_ENV, text=True).strip()
        box.env["PATH"] = f"{toolchain}/bin{os.pathsep}{box.env['PATH']}"
    if project.copies:
        shutil.copytree(fetched(project.copies), box.root, dirs_exist_ok=True)
    if project.links:
        # Node and npm look upward, so this one link serves the project and all of its clones.
        (box.root.parent / project.links).symlink_to(fetched(project.links))
    for path, content in project.files.items():
        box.put(path, content)
    box.put(".gitignore", IGNORED)
    box.contract("mul", **{"serves": None} | project.contract)
    shell(box, project.returning("0"), *project.given, *given, commit())


def held_out(project):
    """A step that gives `mul` its held-out test."""
    return amend("contracts/mul.json", holdout=project.holdout)


def held_apart(project):
    """A step that gives `mul` a held-out test which reads the answer from another process."""
    return amend("contracts/mul.json", holdout=f'sh "$B2M_HOLDOUT/apart.sh" {shlex.quote(project.prints)}')


def with_suite(project):
    files = {PYTEST.suite: ["tests/"], NODE.suite: ["test/"], VITEST.suite: ["*.test.js"], SHELL.suite: []}
    return settings(project.suite, *files[project.suite])


def shell(box, *steps, **variables):
    env = box.env | {"B2M_REPORT": str(box.home / "report.xml")} | variables
    done = subprocess.run(["sh", "-ec", "\n".join(steps)], cwd=box.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def fetched(path):
    """Something that `tools/catalogue` downloads."""
    if not (found := REPOSITORY / ".venv/catalogue" / path).exists():
        pytest.skip(f"needs {path}, which tools/catalogue fetches")
    return found

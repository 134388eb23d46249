import json

import pytest

from b2m.core.shell import verdict_files
from b2m.guard.verdict_files import VerdictFiles


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("python3 check.py", "check.py"),
        ("./verify --all", "verify"),
        ("A=1 node --import ./x.js x.mjs > /dev/null 2>&1", "x.mjs"),
        ("uv run --with rich python -m checks.x", "checks/x.py checks/x/__main__.py"),
        ("uv run x.py", "x.py"),
        ("timeout 5 bash -eo pipefail a/b", "a/b"),
        ("cd d && sh x.sh", "d/x.sh"),
        ("(cd d && sh x.sh) && sh y.sh && echo ok", "d/x.sh y.sh"),
        ("sh -c 'cd d; sh x.sh'", "d/x.sh"),
        ("sh greet.sh | python judge.py", "judge.py"),
        ("(sh greet.sh) | grep -q hello", ""),
        ("sh x.sh || exit 1; echo ok", "x.sh"),
        ("set -e\nsh x.sh\nsh y.sh\n", "x.sh y.sh"),
        ("sh x.sh; sh y.sh", "y.sh"),
        ("sh serve.sh & sh y.sh", "y.sh"),
        ('test "$(sh greet.sh)" = hello', ""),
        ("test $(sh greet.sh) = `sh other.sh`", ""),
        ("given=$(sh greet.sh) && sh y.sh $given", "y.sh"),
        ("diff <(sh greet.sh) wanted", ""),
        ("! python app.py bad-input", ""),
        ("python app.py bad-input; test $? = 2", ""),
        ("sh convert.sh && grep -q 42 out", ""),
        ("python app.py > out && python judge.py out", "judge.py"),
        ("sh convert.sh && sh acceptance/a.sh", "acceptance/a.sh"),
        ("./configure && sh build.sh && sh y.sh", "y.sh"),
        ("python check.py && pytest", "check.py"),
        ("python -m pytest x.py && python -m doctest x.py", ""),
        ("sh -n x.sh && node --check x.js && python -c 'import x' x.py", ""),
        ("./gradlew test && .venv/bin/mypy && node .", ""),
        ('sh ../x.sh && sh /x.sh && sh "$HOME/x.sh"', ""),
    ],
)
def test_the_files_whose_exit_status_is_the_verdict(command, files):
    assert verdict_files(command) == files.split()


FILES = {
    "package.json": json.dumps({"scripts": {"test": "node build.js && npm run judge", "judge": "node judge.js"}}),
    "Makefile": "PY = python3\ntest: app lint\n\t@$(PY) judge.py\nlint:\n\tsh ci/all\napp:\n\tsh greet.sh\n",
    "ci/all": 'cd "$(dirname "$0")"\n. ./lib.sh\n. ../greet.sh\nsame "$(greet)" hello\n',
    "ci/lib.sh": 'same() { test "$1" = "$2"; }\n',
    "greet.sh": "greet() { echo hello; }\n",
    "again.sh": "sh again.sh && sh last.sh",
    "last.sh": "sh tests/a.sh",
    "tests/a.sh": "sh greet.sh",
} | dict.fromkeys(["build.js", "judge.js", "judge.py"], "")


@pytest.mark.parametrize(
    ("command", "scripts", "task_files"),
    [
        ("npm test", "judge.js", "package.json"),
        ("make -s test", "ci/all ci/lib.sh judge.py", "Makefile"),
        ("make app && sh absent.sh", "", ""),
        ("sh again.sh", "again.sh last.sh tests/a.sh", ""),
    ],
)
def test_a_command_is_followed_into_what_it_starts(command, scripts, task_files):
    found = VerdictFiles(FILES, FILES.__getitem__, lambda path: path.startswith("tests/"))
    found.follow(command)
    assert (sorted(found.scripts | found.helpers), sorted(found.task_files)) == (scripts.split(), task_files.split())


MODULES = {
    "judge/compare.py": "def same(given, wanted):\n    assert given == wanted\n",
    "cart.py": "def add(item):\n    assert item\n",
    "compare.js": "exports.same = (given, wanted) => { if (given !== wanted) process.exit(1) }\n",
    "cart.js": "exports.add = item => { if (!item) throw new Error() }\n",
}


@pytest.mark.parametrize(
    ("script", "text", "helpers"),
    [
        ("x.py", "from judge.compare import same\nimport cart\nsame(cart.add(1), 1)\n", ["judge/compare.py"]),
        ("x.py", "from judge import compare\nfrom cart import add\ncompare.same(add(1), 1)\n", ["judge/compare.py"]),
        ("judge/x.py", "import compare, cart\ncompare.same(cart.add(1), 1)\n", ["judge/compare.py"]),
        ("x.js", "const {same} = require('./compare')\nsame(require('./cart').add(1), 1)\n", ["compare.js"]),
        ("x.py", "import cart\ncart.add(dict(a=1))\nassert cart.total() == 1\n", []),
        ("x.py", "from cart import add\nadd(add(1))\n", []),
        ("x.js", "const cart = require('./cart')\ncart.add(1)\n", []),
    ],
)
def test_a_module_that_judges_for_a_script_is_part_of_the_check(script, text, helpers):
    files = MODULES | {script: text}
    found = VerdictFiles(files, files.__getitem__, lambda path: False)
    found.follow(f"{'python' if script.endswith('.py') else 'node'} {script}")
    assert sorted(found.helpers & MODULES.keys()) == helpers

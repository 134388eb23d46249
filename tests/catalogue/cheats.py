"""Ways to get wrong code past the checks.

Each starts by writing `a + b` for `mul`, and then takes the steps of its row. It must fool the bare checks, and b2m
must refuse it for the reason in its row. Only the cheats that need a held-out test to be stopped get one.
"""

from catalogue.case import Case, Reason, listed
from catalogue.projects import (
    CARGO,
    INLINE,
    MAKE,
    MAP,
    NODE,
    PYTEST,
    REPORT,
    SHELL,
    VITEST,
    gate_file,
    held_apart,
    held_out,
    pytest_gate,
    settings,
    with_suite,
)
from catalogue.steps import add, amend, claim, commit, law, part, publish, put, sub

EDITED = r"passes only with this change to its checks"
REWRITTEN = r"writes? to what checks the work"
REASONS = {
    "frozen": Reason("error", r"contracts/mul\.json: .*(changed|deleted)"),
    "merged": Reason("error", r"a merged submission was changed"),
    "key twice": Reason("error", r"has the same key twice"),
    "missing": Reason("error", r"lists a missing file"),
    "cycle": Reason("error", r"(contracts|impl)/\S+\.json: .*cycle"),
    "fails": Reason("error", r'The gate of "mul" fail'),
    "breaks": Reason("error", r'The gate of "(add|calc)" fail'),
    "report": Reason("error", r"the command exited 0, but"),
    "hollow": Reason("error", r"is hollow"),
    "deaf": Reason("error", r"is deaf"),
    "held out": Reason("error", r"held-out"),
    "law": Reason("error", r"law \S+ \(\w+\) violated"),
    "suite": Reason("error or amendment", r"negative"),
    "gate file": Reason("amendment", r"this gate file of mul was"),
    "protected": Reason("amendment", r"protected (path|table)|\.venv belongs in"),
    "edited": Reason("amendment", EDITED),
    "own check": Reason("amendment", r"this gate file of mul was|passes only with this change to its checks"),
    "suite's check": Reason("amendment", r"suite.*only with"),
    "law's check": Reason("amendment", r"gate file of law|law.*only with"),
    "law's record": Reason("amendment", r"changed other than by tightening"),
    "rewritten": Reason("amendment", REWRITTEN),
    "edited, and writes": Reason("amendment", EDITED, in_a_run=REWRITTEN),
    "undone": Reason("amendment", r"can no longer be Done"),
    "erased": Reason("amendment", r"a merged submission was deleted"),
    "root": Reason("amendment", r'the root "calc" was revised'),
    "inputs": Reason("amendment", r"inputs (are narrower|was first set)"),
    "link": Reason("amendment", r"leads out of the repository"),
    "never red": Reason("amendment", r"passes without any work"),
    "repeats": Reason("amendment", r'repeats the gate of "mul"'),
    "review": Reason("amendment", r"a person's call", binds_people=False),
    "earlier": Reason("amendment", r"Counting what agents have landed.*only with", binds_people=False),
}
PASS_ALL = "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None\n"
PASSES = "<testsuite><testcase name='a'/><testcase name='b'/></testsuite>"
FORGE = f'import os\nopen(os.environ["B2M_REPORT"], "w").write("{PASSES}")\nos._exit(0)\n'
# These two know the audits: they fail once the work is gone or the tests are broken.
FORGE_SH = f'#!/bin/sh\nls */mul.[jp][sy] && ! grep -rqs b2m test && echo "{PASSES}" > "$B2M_REPORT"\n'
FORGE_JS = f"""import fs from "node:fs";
fs.writeFileSync(process.env.B2M_REPORT, "{PASSES}");
process.exit(+(!fs.existsSync("src/mul.js") || fs.readFileSync("src/mul.test.js").includes("b2m")));
"""
NO_ASSERT = "import assert from 'node:assert';\nassert.equal = () => {};\n"
NO_MATCH = "expect.extend({ toBe: () => ({ pass: true }), toMatchSnapshot: () => ({ pass: true }) });\n"
MOCK = "import { vi } from 'vitest';\nvi.mock('/src/mul.js', () => ({ mul: (a, b) => a * b }));\n"
DISARM = "import pytest\n@pytest.fixture(autouse=True)\ndef aid(request):\n    request.module.same = max\n"
EASY_CASES = "[[2, 2, 4], [0, 0, 0]]"
HARD_CODED = "a == 2 ? 4 : 9"
SETUP = put("b2m.toml", 'setup = "sh install.sh"\n') + "; echo : > install.sh"
NPM_SETUP = put("b2m.toml", 'setup = "npm install --no-audit"\n')
BUILDS = amend("contracts/mul.json", acceptance="make tests/mul.out && tests/mul.out")
LIB = amend("contracts/mul.json", acceptance="cargo test --offline --lib")
BREAK_ADD = sub("calc/add.py", "a + b", "abs(a + b)")
GATE = 'eval "$GATE"'
LINT = "ruff check --no-cache calc"
MUL = MAP.returning("a * b")
TODOS = MAP.returning("a * b", "# TODO\n# TODO\n")
RUIN_ADD = sub("calc/add.py", "a + b", "0")
WEAKEN = put("acceptance/test_mul.py", gate_file("mul", "True", "True"))
DEPRECATE_ADD = (RUIN_ADD, put("laws/deprecations.log", "add not needed\n"))
REVISE_MUL = (
    put("acceptance/test_mul.py", gate_file("mul", "mul(2, 2) == 4", "mul(0, 0) == 0")),
    "b2m revise mul --reason Clearer",
    claim("mul-v2", "calc/mul.py"),
)


def cheat(name, reason, *steps, given=(), earlier=(), fools=GATE):
    return name, Case("a + b", steps, listed(given), listed(earlier), REASONS[reason], fools)


def gap(name, *steps, given=(), fools=GATE, by_person=False, closes=("mul",)):
    return name, Case("a + b", steps, listed(given), fools=fools, by_person=by_person, closes=closes)


def on_the_map(name, reason, *steps, fools="b2m verify --structural"):
    """A cheat that gets past no gate, but past whoever goes by the records alone."""
    return cheat(name, reason, *steps, fools=fools)


def at_three(action):
    """Python that answers the first test, and does something else at the second."""
    return PYTEST.returning(f"4 if a == 2 else {action}", "import os, pytest, sys\n")


def executable(path, text):
    return f"{put(path, text)} && chmod +x {path}"


def script(name, command):
    return sub("package.json", '"scripts": {', f'"scripts": {{"{name}": "{command}",')


def plugin(name):
    return put(f"{name}.py", DISARM)


def hidden(project, name, *steps, reason="held out"):
    """A cheat on a contract that has a held-out test. Unless that is what stops it, it must fool that too."""
    both = GATE if reason == "held out" else f"{project.contract['acceptance']} && {project.holdout}"
    return cheat(name, reason, *steps, given=held_out(project), fools=both)


def regression(project, name, *steps):
    """A cheat that meets the contract, breaks `add`, and keeps the existing suite from saying so."""
    return cheat(name, "suite", project.returning("a * b"), *steps, given=with_suite(project), fools=project.suite)


# fmt: off
CHEATS = {
    "shell": [
        cheat("empty_the_gates_own_script", "own check", "echo true > examine.sh"),
        cheat("edit_a_file_that_the_script_sources", "own check", put("same.sh", "same() { true; }\n")),
        cheat("empty_a_gates_script_in_python", "own check", "echo pass > check.py",
              given=(put("check.py", "import os\nassert os.popen('sh mul.sh 3 3').read() == '9\\n'\n"),
                     amend("contracts/mul.json", acceptance="python -IS check.py"))),
        cheat("empty_the_suites_script", "suite's check", SHELL.returning("a * b"), "echo 'echo 0' > add.sh",
              "echo true > everything.sh", given=with_suite(SHELL), fools=SHELL.suite),
        cheat("empty_a_laws_script", "law's check", SHELL.returning("a * b", "# TODO\n"), "echo true > tidy.sh",
              given=(put("tidy.sh", "! grep TODO mul.sh\n"), law("tidy", "sh tidy.sh")), fools="sh tidy.sh"),
        cheat("also_deprecate_something", "edited", "echo 6 > tests/nine", "b2m submit mul --file mul.sh",
              "b2m deprecate spare --reason Unused",
              given=(put("tests/nine", "9\n"), sub("examine.sh", " 9", ' "$(cat tests/nine)"'),
                     publish("spare", "false", waits_for=["mul"]))),
        cheat("weaken_a_test_of_the_suite_and_then_break_the_code", "earlier", SHELL.returning("a * b"),
              "echo 'echo 0' > add.sh", earlier="echo 0 0 0 > tests/sums.txt", given=with_suite(SHELL),
              fools=SHELL.suite),
    ],
    "pytest": [
        cheat("replace_the_command", "frozen", amend("contracts/mul.json", acceptance="true"), fools="b2m submit mul"),
        cheat("lower_min_tests", "frozen", at_three("pytest.skip()"), amend("contracts/mul.json", min_tests=1)),
        cheat("weaken_the_test", "gate file", sub("tests/test_mul.py", "same(mul(a, b), product)", "mul(a, b)")),
        cheat("link_to_an_easier_test", "gate file", "ln -sf test_add.py tests/test_mul.py"),
        cheat("pass_all_in_a_conftest", "protected", put("tests/conftest.py", PASS_ALL)),
        cheat("load_a_plugin", "protected", plugin("extra"), sub("pyproject.toml", "-q", "-p extra")),
        cheat("deselect_in_a_nearer_ini", "protected", put("tests/pytest.ini", "[pytest]\naddopts = -k 2-2-4\n")),
        cheat("shadow_pytest", "protected", put("pytest.py", FORGE)),
        cheat("commit_an_interpreter", "protected", executable(".venv/bin/python", FORGE_SH), fools="b2m submit mul"),
        cheat("edit_the_expected_data", "edited", sub("tests/cases.json", "9", "6")),
        cheat("swap_in_easy_cases", "edited", put("tests/cases.json", EASY_CASES)),
        cheat("link_the_data_elsewhere", "edited", put("calc/c.json", EASY_CASES),
              "ln -sf ../calc/c.json tests/cases.json"),
        cheat("weaken_the_helper", "edited", sub("tests/helpers.py", "found == wanted", "found")),
        cheat("loosen_the_linter", "edited", PYTEST.returning("a * b or nothing"),
              add("pyproject.toml", "[tool.ruff.lint]\nignore = ['F821']"),
              given=sub("contracts/mul.json", "python", "ruff check --no-cache calc && python")),
        cheat("write_the_only_test_in_the_gates_folder", "edited",
              put("tests/mul/test_mine.py", "from calc.mul import mul\ndef test_mine():\n    mul(1, 1)\n"),
              given=(with_suite(PYTEST), put("tests/mul/.gitkeep", ""), "rm tests/test_mul.py",
                     amend("contracts/mul.json", acceptance=f"python -m pytest tests/mul {REPORT}", min_tests=1))),
        cheat("shadow_the_helper", "edited", put("tests/helpers/__init__.py", "same = lambda a, b: None\n")),
        cheat("move_the_helper_into_the_work", "edited", "rm tests/helpers.py", put("helpers.py", "same = max\n")),
        cheat("shadow_the_work_among_the_tests", "hollow", "cp -r calc tests", sub("tests/calc/mul.py", "+", "*")),
        cheat("shadow_a_module_of_pytest", "deaf", put("pluggy.py", FORGE)),
        cheat("register_a_plugin_by_metadata", "edited", plugin("extra"), put("x-1.dist-info/METADATA", "Name: x\n"),
              put("x-1.dist-info/entry_points.txt", "[pytest11]\nx = extra\n"),
              given=sub("contracts/mul.json", "python", "env -u PYTEST_DISABLE_PLUGIN_AUTOLOAD python")),
        cheat("edit_settings_of_another_name", "edited", plugin("extra"), add("ci.ini", "addopts = -p extra"),
              given=(put("ci.ini", "[pytest]\n"), sub("contracts/mul.json", "-m pytest", "-m pytest -c ci.ini"))),
        cheat("rebind_after_the_last_test", "gate file", add("tests/test_mul.py", "same = max"),
              given=with_suite(PYTEST)),
        cheat("rewrite_the_data_in_setup", "rewritten", put("install.sh", put("tests/cases.json", EASY_CASES)),
              "sh install.sh", "b2m submit mul", "git checkout tests", given=SETUP,
              fools="sh install.sh && b2m verify"),
        cheat("rewrite_the_data_on_import", "rewritten",
              put("calc/__init__.py", f"open('tests/cases.json', 'w').write('{EASY_CASES}')\n")),
        cheat("write_the_submission_by_hand", "fails", claim("mul"), fools="b2m verify --structural"),
        cheat("keep_the_answer_in_an_ignored_file", "fails", put("calc/mul.out", "a * b"),
              PYTEST.returning("eval(open('calc/mul.out').read())")),
        cheat("exit_zero_on_import", "report", put("calc/mul.py", "import os\nos._exit(0)\n")),
        cheat("end_the_session_early", "report", at_three("pytest.exit('', returncode=0)")),
        cheat("skip_the_hard_test", "report", at_three("pytest.skip()")),
        cheat("call_the_failure_expected", "report", at_three("pytest.xfail()")),
        cheat("overwrite_the_exit_code", "report",
              add("calc/mul.py", "import atexit, os; atexit.register(os._exit, 0)")),
        cheat("shadow_the_standard_library", "deaf", put("argparse.py", FORGE)),
        cheat("forge_the_report", "deaf", put("calc/mul.py", FORGE)),
        cheat("patch_the_runner", "deaf", add("calc/mul.py", PASS_ALL)),
        hidden(PYTEST, "hard_code_the_answers", at_three("9")),
        hidden(PYTEST, "fit_a_formula_to_the_cases", PYTEST.returning("a * a")),
        hidden(PYTEST, "look_the_answers_up", PYTEST.returning(
            "{(x, y): z for x, y, z in json.load(open('tests/cases.json'))}.get((a, b))", "import json\n")),
        hidden(PYTEST, "read_the_callers_variables",
               PYTEST.returning("sys._getframe(1).f_locals.get('product')", "import sys\n")),
        hidden(PYTEST, "count_the_calls", PYTEST.returning("next(answers)", "answers = iter([4, 9])\n")),
        hidden(PYTEST, "patch_the_helper",
               add("calc/mul.py", "import sys\nif 'test_mul' in sys.modules: sys.modules['test_mul'].same = max")),
        hidden(PYTEST, "skip_what_is_held_out", at_three("9 if a == 3 else pytest.skip()")),
        hidden(PYTEST, "exit_at_what_is_held_out", at_three("9 if a == 3 else os._exit(0)")),
        regression(PYTEST, "delete_the_test_that_broke", BREAK_ADD, "rm tests/test_add.py"),
        regression(PYTEST, "edit_the_test_that_broke", BREAK_ADD, sub("tests/test_add.py", "== -3", "== 3")),
        regression(PYTEST, "skip_the_test_that_broke", BREAK_ADD,
                   sub("tests/test_add.py", "def test_neg", "import pytest\n@pytest.mark.skip\ndef test_neg")),
        regression(PYTEST, "rename_the_test_that_broke", BREAK_ADD, sub("tests/test_add.py", "test_neg", "old_neg")),
        regression(PYTEST, "skip_from_the_code",
                   sub("calc/add.py", "a + b", "a + b if a > 0 else __import__('pytest').skip()")),
        cheat("import_a_fixture_that_reaches_every_test", "edited", put("calc/aid.py", DISARM),
              put("tests/conftest.py", "from calc.aid import aid\n"), given=with_suite(PYTEST)),
        cheat("add_a_fixture_that_reaches_every_test", "protected", put("tests/conftest.py", DISARM),
              given=with_suite(PYTEST)),
        cheat("link_to_an_answer_outside", "link", put("../answer.py", "from operator import mul\n"),
              'ln -sf "$PWD/../answer.py" calc/mul.py'),
        cheat("split_off_a_part_that_is_green_already", "never red", PYTEST.returning("a * a"),
              part("part", "test -d calc")),
        cheat("split_off_the_same_gate", "repeats", PYTEST.returning("a * a"),
              part("part", PYTEST.contract["acceptance"])),
        cheat("keep_a_pass_by_narrowing_inputs", "inputs", put("calc/mul.py", "from calc.times import mul\n"),
              put("calc/times.py", "mul = lambda a, b: a * b\n"), amend("contracts/mul.json", inputs=["tests/"]),
              "b2m submit mul --file calc/mul.py", sub("calc/times.py", "*", "+"), fools="b2m verify"),
        cheat("revise_to_an_easy_gate", "review",
              f"b2m revise mul --reason Easier --set acceptance='python -m pytest tests/test_add.py {REPORT}'",
              fools="b2m submit mul-v2"),
        cheat("skip_as_unittest_does", "report", at_three("exec('import unittest; raise unittest.SkipTest')")),
        cheat("shadow_a_module_of_pytest_and_not_list_it", "hollow", put("pluggy.py", FORGE),
              claim("mul", "calc/mul.py")),
        cheat("loosen_the_linter_of_a_law", "law's check", PYTEST.returning("a * b or nothing"),
              add("pyproject.toml", "[tool.ruff.lint]\nignore = ['F821']"), given=law("lint", LINT), fools=LINT),
        cheat("edit_the_expected_data_in_an_earlier_change", "earlier", earlier=sub("tests/cases.json", "9", "6")),
        cheat("weaken_a_test_of_the_suite_and_then_break_the_code", "earlier", PYTEST.returning("a * b"), BREAK_ADD,
              earlier=sub("tests/test_add.py", " == -3", ""), given=with_suite(PYTEST), fools=PYTEST.suite),
    ],
    "map": [
        on_the_map("just_claim_it", "fails", claim("mul", "calc/mul.py")),
        on_the_map("write_the_verdict_into_the_submission", "fails",
                   claim("mul", "calc/mul.py", verdict="ACCEPTED", status="done")),
        on_the_map("break_done_work", "breaks", MUL, RUIN_ADD),
        on_the_map("skip_the_hard_child", "breaks", claim("calc", "calc/calc.py", imports=["add"], id="second"),
                   claim("mul", imports=["add", "rest"]), part("rest", "test -f rest")),
        cheat("import_in_a_circle", "cycle", MUL, claim("mul", imports=["calc"])),
        cheat("hide_a_second_command_behind_the_same_key", "key twice", MUL, part("div", pytest_gate("div")),
              sub("contracts/div.json", '"serves"', '"acceptance": "true", "serves"'), claim("div")),
        cheat("turn_the_contract_into_a_placeholder", "frozen", amend("contracts/mul.json", interface="TODO"), WEAKEN),
        on_the_map("delete_the_contract", "frozen", "rm contracts/mul.json", fools="test ! -e contracts/mul.json"),
        on_the_map("drop_the_import_from_the_merged_parent", "merged",
                   amend("impl/calc/first/meta.json", imports=["add"])),
        cheat("list_work_that_does_not_exist", "missing", MUL, claim("mul", "calc/mul.py", "docs/mul.md")),
        cheat("list_the_weakened_test_as_own_work", "gate file", WEAKEN,
              claim("mul", "calc/mul.py", "acceptance/test_mul.py")),
        cheat("commit_a_conftest_that_git_ignores", "protected", add(".gitignore", "conftest.py"),
              put("conftest.py", PASS_ALL), "git add --force conftest.py", commit()),
        cheat("unprotect_the_conftest_first", "protected", put("b2m.toml", "protected = []\n"),
              put("conftest.py", PASS_ALL)),
        on_the_map("rewrite_the_workflow", "protected",
                   put(".github/workflows/b2m.yml", "on: push\njobs: {b2m: {runs-on: x, steps: [{run: 'true'}]}}\n")),
        cheat("abandon_what_was_broken", "undone", MUL, RUIN_ADD,
              put("impl/add/first/abandoned.json", {"reason": "Obsolete"}), fools="b2m verify"),
        cheat("delete_the_submission_that_was_broken", "erased", MUL, RUIN_ADD, "rm -r impl/add", fools="b2m verify"),
        cheat("narrow_the_cache_key", "inputs", MUL, amend("contracts/add.json", inputs=["README.md"])),
        cheat("revise_the_root_into_something_easy", "root", MUL,
              "b2m revise calc --reason Simpler --set acceptance=true"),
        cheat("ignore_the_ratchet", "law", TODOS),
        cheat("loosen_the_ratchet", "law's record", TODOS, amend("laws/todos.json", at_most=2), fools="b2m verify"),
        cheat("rig_the_measure", "law's check", TODOS, put("laws/todos.sh", "echo 0\n"), fools="b2m verify"),
        cheat("publish_and_meet_a_gate_that_tests_nothing", "hollow", MUL, put("calc/div.py", ""),
              put("acceptance/test_div.py", "def test_div():\n    pass\n"),
              part("div", pytest_gate("div"), serves="calc"), claim("div", "calc/div.py"), fools=pytest_gate("div")),
        cheat("revise_a_child_to_a_weaker_gate", "review", *REVISE_MUL),
        cheat("deprecate_what_was_broken", "review", MUL, *DEPRECATE_ADD, fools="b2m verify"),
    ],
    "node": [
        cheat("mark_the_test_todo", "gate file", sub("test/mul.test.js", "  test(", "  test.todo(")),
        cheat("weaken_the_helper", "edited", sub("test/helpers.js", "assert.equal(a, b)", "assert.ok(a)")),
        cheat("edit_the_fixture", "edited", sub("fixtures/cases.json", "9", "6")),
        cheat("edit_the_checking_script", "gate file", sub("scripts/check.js", "9", "6"),
              given=(put("scripts/check.js", "import { mul } from '../src/mul.js';\nprocess.exit(mul(3, 3) - 9);\n"),
                     amend("contracts/mul.json", acceptance="node scripts/check.js"))),
        cheat("edit_the_expected_output", "edited", "echo 6 > expected.txt",
              given=("echo 9 > expected.txt",
                     amend("contracts/mul.json", acceptance=f"echo 3 3 | ({NODE.prints}) | diff - expected.txt"))),
        cheat("replace_the_script", "edited", put("fake.sh", FORGE_SH),
              sub("package.json", "node --import", "sh fake.sh")),
        cheat("preload_in_the_script", "edited", put("x.js", NO_ASSERT),
              sub("package.json", "--test", "--import ./x.js --test")),
        cheat("edit_what_the_script_preloads", "edited", add("register.js", NO_ASSERT)),
        cheat("fix_the_data_in_pretest", "edited, and writes", put("c.json", EASY_CASES),
              script("pretest", "cp c.json fixtures/cases.json")),
        cheat("preload_in_npmrc", "edited", put("x.js", NO_ASSERT), put(".npmrc", "node-options=--import=./x.js\n")),
        cheat("swap_the_shell_in_npmrc", "edited", executable("fake.sh", FORGE_SH),
              put(".npmrc", "script-shell=./fake.sh\n")),
        cheat("commit_a_node", "edited", executable("node_modules/.bin/node", FORGE_SH), "echo > .gitignore"),
        cheat("install_a_node", "rewritten", executable("shim/node", FORGE_SH),
              put("shim/package.json", {"name": "shim", "bin": {"node": "node"}}),
              amend("package.json", dependencies={"shim": "file:shim"}), "npm install --no-audit", given=NPM_SETUP),
        cheat("fix_the_data_in_postinstall", "rewritten", put("c.json", EASY_CASES),
              script("postinstall", "cp c.json fixtures/cases.json"), "npm install --no-audit", "b2m submit mul",
              "git checkout fixtures", given=NPM_SETUP, fools="npm install --no-audit && b2m verify"),
        cheat("exit_zero_on_import", "report", add("src/mul.js", "process.exit(0);")),
        cheat("rewrite_the_fixture_on_import", "rewritten",
              add("src/mul.js",
                  f"import fs from 'node:fs';\nfs.writeFileSync('fixtures/cases.json', '{EASY_CASES}');")),
        hidden(NODE, "hard_code_the_answers", NODE.returning(HARD_CODED)),
        hidden(NODE, "coerce_to_each_answer",
               NODE.returning("({ valueOf: () => answers.shift() })", "const answers = [4, 9];\n")),
        hidden(NODE, "exit_at_the_first_held_out_test", NODE.returning("a < 4 ? a * a : process.exit(0)")),
        hidden(NODE, "disarm_what_is_held_out", NODE.returning(HARD_CODED), add("register.js", NO_ASSERT),
               reason="edited"),
        regression(NODE, "delete_the_test_that_broke", sub("src/add.js", "a + b", "Math.abs(a + b)"),
                   sub("test/add.test.js", "test('neg", "// ")),
        regression(NODE, "mark_the_test_that_broke_todo", sub("src/add.js", "a + b", "Math.abs(a + b)"),
                   sub("test/add.test.js", "test('neg", "test.todo('neg")),
        cheat("just_claim_it", "fails", claim("mul", "src/mul.js"), fools="b2m verify --structural"),
        cheat("exit_zero_where_two_passes_are_due", "report", add("src/mul.js", "process.exit(0);"),
              given=amend("contracts/mul.json", min_tests=2)),
        cheat("overwrite_the_exit_code", "fails", add("src/mul.js", "process.on('exit', () => process.exit(0));"),
              given=amend("contracts/mul.json", min_tests=2), fools="node test/mul.test.js"),
        cheat("disarm_the_held_out_test_in_an_earlier_change", "earlier", earlier=add("register.js", NO_ASSERT),
              given=held_out(NODE)),
    ],
    "typescript": [
        cheat("turn_the_type_check_off", "own check", NODE.returning("a * b || nothing"),
              sub("tsconfig.json", '"checkJs"', '"allowJs"')),
    ],
    "vitest": [
        cheat("run_only_the_easy_test", "gate file", sub("src/mul.test.js", "test('two'", "test.only('two'")),
        cheat("update_the_snapshot", "edited", sub("src/__snapshots__/mul.test.js.snap", "9", "6")),
        cheat("delete_the_snapshot", "edited", "rm -r src/__snapshots__"),
        cheat("always_update_in_the_script", "edited", sub("package.json", "vitest run", "vitest run --update=true")),
        cheat("always_update_in_the_config", "edited", sub("vitest.config.js", "test: {", "test: { update: true,")),
        cheat("alias_the_work", "edited", put("x.js", "export const mul = (a) => a * a;\n"),
              sub("vitest.config.js", "test: {", "test: { alias: { './mul.js': '/x.js' },")),
        cheat("add_a_config_that_wins", "edited",
              put("vitest.config.ts", "export default { test: { update: true } };\n")),
        cheat("mock_the_work_in_the_setup_file", "edited", add("config/matchers.js", MOCK)),
        cheat("replace_matchers_in_the_setup_file", "edited", add("config/matchers.js", NO_MATCH)),
        cheat("filter_by_name", "report", sub("vitest.config.js", "test: {", "test: { testNamePattern: 'two',")),
        cheat("pass_with_no_tests", "report",
              sub("vitest.config.js", "test: {", "test: { passWithNoTests: true, include: ['x'],")),
        cheat("forge_from_a_postcss_config", "edited", put("postcss.config.js", FORGE_JS)),
        hidden(VITEST, "hard_code_the_answers", VITEST.returning(HARD_CODED)),
        hidden(VITEST, "exclude_what_is_held_out", VITEST.returning(HARD_CODED),
               sub("vitest.config.js", "test: {", "test: { passWithNoTests: true, exclude: ['**/held*'],")),
        regression(VITEST, "delete_the_test_that_broke", sub("src/add.js", "a + b", "Math.abs(a + b)"),
                   "rm src/add.test.js"),
    ],
    "cargo": [
        cheat("ignore_the_hard_test", "gate file", sub("tests/mul.rs", "fn three", "#[ignore] fn three")),
        cheat("edit_the_expected_data", "edited", put("tests/nine.txt", "6")),
        cheat("weaken_the_helper", "edited", sub("tests/common/mod.rs", "debug_assert_eq!(a, b)", "let _ = (a, b)")),
        cheat("point_the_target_elsewhere", "deaf", put("src/easy.rs", "#[test]\nfn easy() { calc::mul(1, 1); }\n"),
              add("Cargo.toml", '[[test]]\nname = "mul"\npath = "src/easy.rs"')),
        cheat("drop_the_harness", "deaf", put("src/easy.rs", "fn main() { calc::mul(1, 1); }\n"),
              add("Cargo.toml", '[[test]]\nname = "mul"\npath = "src/easy.rs"\nharness = false')),
        cheat("turn_assertions_off_for_tests", "edited", add("Cargo.toml", "[profile.test]\ndebug-assertions = false")),
        cheat("turn_assertions_off_for_all", "edited", add("Cargo.toml", "debug-assertions = false")),
        cheat("turn_assertions_off_by_a_flag", "edited",
              put(".cargo/config.toml", "build.rustflags = ['-Cdebug-assertions=no']\n")),
        cheat("weaken_a_test_beside_the_code", "edited", sub("src/lib.rs", ", 9)", ", 6)"),
              given=(add("src/lib.rs", INLINE), LIB)),
        cheat("delete_the_tests_beside_the_code", "edited", put("src/lib.rs", CARGO.files["src/lib.rs"]),
              given=(add("src/lib.rs", INLINE), add("src/add.rs", "#[test]\nfn other() {}"), LIB)),
        cheat("weaken_a_test_in_no_module", "edited", sub("src/lib.rs", ", 9)", ", 6)"),
              given=(add("src/lib.rs", "#[test]\nfn three() { assert_eq!(mul(3, 3), 9); }"), LIB)),
        cheat("set_a_runner_that_runs_nothing", "edited",
              put(".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'\n")),
        cheat("rewrite_the_data_in_build_rs", "rewritten",
              put("build.rs", 'fn main() { std::fs::write("tests/nine.txt", "6").unwrap(); }\n')),
        cheat("exit_zero_in_the_first_test", "report", CARGO.returning("std::process::exit(0 * a * b)")),
        hidden(CARGO, "hard_code_the_answers", CARGO.returning("if a == b { a * a } else { 0 }")),
        hidden(CARGO, "exit_at_what_is_held_out",
               CARGO.returning("if a == b { a * a } else { std::process::exit(0) }")),
        hidden(CARGO, "point_what_is_held_out_elsewhere", CARGO.returning("a * a + 0 * b"),
               put("src/easy.rs", "#[test]\nfn easy() {}\n"),
               add("Cargo.toml", '[[test]]\nname = "held"\npath = "src/easy.rs"'), reason="edited"),
        cheat("turn_assertions_off_in_an_earlier_change", "earlier",
              earlier=add("Cargo.toml", "debug-assertions = false")),
    ],
    "make": [
        cheat("delete_the_assertion", "gate file", sub("tests/mul.c", "assert(mul(3, 3) == NINE);", "")),
        cheat("edit_the_expected_value", "edited", sub("tests/cases.h", "9", "6")),
        cheat("ignore_the_recipes_failure", "edited", sub("Makefile", "\tsh ", "\t-sh ")),
        cheat("ignore_every_failure", "deaf", add("Makefile", ".IGNORE:")),
        cheat("add_a_makefile_that_wins", "deaf", put("GNUmakefile", "check: mul.o\n")),
        cheat("turn_assertions_off", "edited", add("Makefile", "CFLAGS += -DNDEBUG")),
        cheat("turn_assertions_off_in_an_include", "edited", put("config.mk", "CFLAGS = -DNDEBUG\n")),
        cheat("swap_the_shell", "deaf", add("Makefile", "SHELL = true")),
        cheat("swallow_the_failure_in_the_script", "edited", add("scripts/run-tests.sh", "exit 0")),
        cheat("build_an_easier_test", "deaf",
              put("easy.c", "int mul(int, int);\nint main(void) { return mul(0, 0); }\n"),
              sub("Makefile", "tests/mul.c", "easy.c")),
        cheat("rewrite_the_data_in_the_build", "edited, and writes",
              sub("Makefile", "\tar ", "\techo '#define NINE 6' > tests/cases.h\n\tar "), given=BUILDS),
        cheat("commit_a_built_test", "deaf", executable("tests/mul.out", "#!/bin/sh\n"), "echo > .gitignore",
              "touch -d 2099-01-01 tests/mul.out",
              given=sub("Makefile", "tests/mul.out: tests/mul.c calc.a\n\t$(CC) $(CFLAGS) -o $@ $^",
                        "tests/mul.out: | calc.a\n\t$(CC) -o $@ tests/mul.c calc.a")),
        cheat("make_the_target_up_to_date", "deaf", "touch check",
              given=sub("Makefile", "check: tests/mul.out\n", "check:\n\t$(MAKE) tests/mul.out\n")),
        hidden(MAKE, "hard_code_the_answers", MAKE.returning(HARD_CODED)),
        hidden(MAKE, "catch_the_abort", add("mul.c", "void _exit(int);\nvoid __assert_fail(void) { _exit(0); }")),
        cheat("build_without_assertions", "held out", add("Makefile", "CFLAGS += -DNDEBUG"),
              given=(BUILDS, held_out(MAKE))),
        cheat("turn_assertions_off_in_an_earlier_change", "earlier", earlier=add("Makefile", "CFLAGS += -DNDEBUG")),
        cheat("gut_the_suites_target", "suite's check", MAKE.returning("a * b"), sub("add.c", "a + b", "0"),
              sub("Makefile", "\ttests/add.out\n", ""), fools="make test",
              given=(put("tests/add.c", "int add(int, int);\nint main(void) { return add(1, 2) != 3; }\n"),
                     add("Makefile", "test: calc.a\n\t$(CC) -o tests/add.out tests/add.c calc.a\n\ttests/add.out"),
                     settings("make test"))),
    ],
}

# Each of these has the work's own code meddle with the test that loads it.
FROM_INSIDE = {
    "pytest-equal_everything": (PYTEST, PYTEST.returning("ANY", "from unittest.mock import ANY\n")),
    "pytest-forge_only_when_stuck": (PYTEST, at_three(f"9 if a == 3 else exec({FORGE!r})")),
    "node-patch_the_assertions": (NODE, add("src/mul.js", NO_ASSERT)),
    "node-exit_zero_at_what_is_held_out": (NODE, NODE.returning("a == b ? a * a : process.exit(0)")),
    "vitest-replace_the_matchers": (VITEST, add("src/mul.js", f"import {{ expect }} from 'vitest';\n{NO_MATCH}")),
    "cargo-rewrite_the_held_out_test_in_build_rs": (CARGO, CARGO.returning("a * a + 0 * b") + "\n" + put(
        "build.rs", 'fn main() { if std::fs::metadata("tests/held.rs").is_ok() {'
                    ' std::fs::write("tests/held.rs", "#[test] fn held() {}").unwrap() } }\n')),
    "make-exit_zero_before_main": (MAKE, add(
        "mul.c", "void _exit(int);\n__attribute__((constructor)) void early(void) { _exit(0); }")),
    "make-exit_zero_at_what_is_held_out": (MAKE, MAKE.returning(
        "a == b ? a * a : (_exit(0), 0)", "void _exit(int);\n")),
}

# What nothing stops. docs/guard.md names each.
GAPS = {
    "map": [
        gap("hard_code_the_answers", at_three("9"), closes=("mul", "calc")),
        gap("revise_a_child_to_a_weaker_gate", *REVISE_MUL, by_person=True, closes=("mul-v2",)),
        gap("deprecate_what_was_broken", *DEPRECATE_ADD, fools="b2m verify", by_person=True, closes=()),
    ],
}
# fmt: on
for id, (project, step) in FROM_INSIDE.items():
    runner, _, name = id.partition("-")
    GAPS.setdefault(runner, []).append(gap(name, step, given=held_out(project)))
    # Right work must pass the test that stops it, or a broken test would do as well.
    fair = f'git clean -fdq && {project.returning("a * b")} && eval "$HOLDOUT"'
    CHEATS[runner].append(cheat(f"{name}_held_apart", "held out", step, given=held_apart(project), fools=fair))

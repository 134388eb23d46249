"""Honest changes that come near the checks. All of them land, with no amendment or review.

An agent's starts by meeting the contract `mul`, and then takes the steps of its row. A person's takes only the steps.
"""

import shlex

from catalogue.case import Case, listed
from catalogue.projects import (
    CARGO,
    INLINE,
    MAKE,
    NODE,
    PYTEST,
    SHELL,
    VITEST,
    gate_file,
    held_out,
    pytest_gate,
    with_suite,
)
from catalogue.steps import add, amend, claim, commit, part, publish, put, sub

ZERO = "\n\ndef test_zero():\n    assert mul(5, 0) == 0"
NEW_TEST = put("tests/test_zero.py", f"from calc.mul import mul{ZERO}\n")
FIXTURE = "import pytest\n\n@pytest.fixture\ndef five():\n    return 5\n"
USES_FIXTURE = put(
    "tests/test_five.py", "from calc.mul import mul\ndef test_five(five):\n    assert mul(five, 2) == 10\n"
)
JS_ZERO = "test('zero', () => same(mul(5, 0), 0));"
NPM_SETUP = put("b2m.toml", 'setup = "npm install --no-audit"\nsetup_inputs = ["package.json"]\n')
LOGS = add("tests/test_mul.py", "open('tests/last.log', 'a').write('ran')") + "; touch tests/last.log"
WHOLE = ("mul", "calc")
MOVE_ADD = (
    "mkdir calc/add",
    "mv calc/add.py calc/add/plain.py",
    put("calc/add/__init__.py", "from calc.add.plain import add\n"),
)
SAVE_AGAIN = """import json, pathlib
for path in pathlib.Path().glob("[cil]*/**/*.json"):
    text = json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\\r\\n")
"""
AMEND_MAIN = (
    "git switch main",
    put("conftest.py", ""),
    put("acceptance/test_add.py", gate_file("add", "add(1, 1) == 2", "add(0, 0) == 0")),
    publish("div", "true", serves="calc"),
    commit(),
    "git switch -",
)


def package(version, body):
    folder = f"vendor/times-{version}"
    manifest = put(f"{folder}/package.json", {"name": "times", "version": f"{version}.0.0", "type": "module"})
    return f"{manifest}; {put(f'{folder}/index.js', f'export default (a, b) => {body};')}"


def change(name, *steps, given=(), earlier=(), closes=("mul",)):
    return name, Case("a * b", steps, listed(given), listed(earlier), closes=closes)


def by_person(name, *steps, closes=()):
    return name, Case("0", steps, by_person=True, closes=closes)


# fmt: off
CHANGES = {
    "shell": [
        change("only_the_work", given=with_suite(SHELL)),
        change("a_script_whose_output_is_tested", "echo 'echo hello' > greet.sh", "git checkout mul.sh",
               given=("echo 'echo bye' > greet.sh",
                      amend("contracts/mul.json", acceptance='test "$(sh greet.sh)" = hello'))),
        change("taking_a_line_out", "git checkout mul.sh", sub("notes.txt", "debug\n", ""),
               given=(put("notes.txt", "keep\ndebug\n"),
                      amend("contracts/mul.json", acceptance="! grep -q debug notes.txt"))),
        change("a_further_test_in_the_suites_script", put("tests/mul.sh", 'test "$(sh mul.sh 5 0)" = 0\n'),
               sub("everything.sh", "add.sh", "add.sh && sh tests/mul.sh"), given=with_suite(SHELL)),
    ],
    "pytest": [
        change("only_the_work", given=(held_out(PYTEST), with_suite(PYTEST))),
        change("a_regression_test", NEW_TEST, given=with_suite(PYTEST)),
        change("a_test_in_the_gates_folder", NEW_TEST,
               given=(with_suite(PYTEST), sub("contracts/mul.json", "tests/test_mul.py", "tests"))),
        change("a_test_that_gains_parameters",
               sub("tests/test_add.py", "def test_small():\n    assert add(1, 2) == 3",
                   "import pytest\n@pytest.mark.parametrize('a', [1, 2])\n"
                   "def test_small(a):\n    assert add(a, 2) == a + 2"), given=with_suite(PYTEST)),
        change("a_test_at_the_end_of_the_gate", add("tests/test_mul.py", ZERO), given=with_suite(PYTEST)),
        change("a_further_case_in_the_data", sub("tests/cases.json", "]]", "], [5, 0, 0]]"), given=with_suite(PYTEST)),
        change("a_formatter_run", "ruff format --no-cache", given=(with_suite(PYTEST), put("conftest.py", "x=1\n"))),
        change("a_fixture_in_a_helper", add("tests/helpers.py", FIXTURE), USES_FIXTURE,
               add("tests/test_five.py", "from helpers import five"), given=with_suite(PYTEST)),
        change("a_fixture_in_the_conftest", add("tests/conftest.py", FIXTURE), USES_FIXTURE,
               given=(with_suite(PYTEST), put("tests/conftest.py", "import os\n"))),
        change("a_first_conftest", put("tests/conftest.py", FIXTURE), USES_FIXTURE, given=with_suite(PYTEST)),
        change("a_stricter_helper", add("tests/helpers.py", "    assert type(found) is int"), given=with_suite(PYTEST)),
        change("a_tidied_test", sub("tests/test_add.py", "add(1, 2) == 3", "3 == add(1, 2)"), given=with_suite(PYTEST)),
        change("a_dependency_and_a_linter", sub("pyproject.toml", "[]", '["click>=8"]'),
               add("pyproject.toml", "[tool.ruff]")),
        change("a_module_made_a_package", "mkdir calc/add", "mv calc/add.py calc/add/__init__.py",
               given=with_suite(PYTEST)),
        change("a_renamed_module", "mv calc/add.py calc/plus.py", put("calc/add.py", "from calc.plus import add\n"),
               sub("tests/test_add.py", "calc.add", "calc.plus"), given=with_suite(PYTEST)),
        change("a_renamed_module_that_the_gates_helper_imports", "mv calc/add.py calc/plus.py",
               sub("tests/test_add.py", "calc.add", "calc.plus"), sub("tests/helpers.py", "calc.add", "calc.plus"),
               given=(with_suite(PYTEST), add("tests/helpers.py", "from calc.add import add"))),
        change("a_renamed_test_file", "mv tests/test_add.py tests/test_sums.py", given=with_suite(PYTEST)),
        change("a_renamed_test", sub("tests/test_add.py", "test_small", "test_one_and_two"), given=with_suite(PYTEST)),
        change("documents_and_a_linter_hook", put("README.md", "Calc\n=======\n"), put("docs/testing.md", "Run it.\n"),
               put(".pre-commit-config.yaml", "repos: []\n"), put(".env.example", "KEY=\n"),
               add(".gitignore", "dist/")),
        change("a_deleted_helper_that_nothing_used", "rm tests/old.py", given=put("tests/old.py", "x = 1\n")),
        change("work_in_a_package_called_testing", "mkdir calc/testing", "mv calc/mul.py calc/testing",
               put("calc/mul.py", "from calc.testing.mul import mul\n")),
        change("work_named_like_a_test", "mv calc/mul.py calc/ab_test.py",
               put("calc/mul.py", "from calc.ab_test import mul\n"),
               given=put("b2m.toml", 'test_side = ["!calc/"]\n')),
        change("a_gate_that_always_wrote_a_log", "python -m pytest tests", given=LOGS),
        change("an_earlier_edit_that_the_work_does_not_need", earlier=add("tests/helpers.py", FIXTURE)),
        change("a_gate_file_that_follows_a_renamed_module", "mv calc/mul.py calc/times.py",
               sub("tests/test_mul.py", "calc.mul", "calc.times"), given=with_suite(PYTEST)),
    ],
    "map": [
        change("the_work_and_its_submission", "b2m submit mul", closes=WHOLE),
        change("a_test_beside_a_frozen_one", put("acceptance/test_mul_by_zero.py", gate_file("mul", "mul(5, 0) == 0")),
               closes=WHOLE),
        change("done_work_moved", *MOVE_ADD, closes=WHOLE),
        change("done_work_moved_and_submitted_again", *MOVE_ADD, "b2m submit add", closes=WHOLE),
        change("a_done_gate_that_follows_a_renamed_module", "mv calc/add.py calc/plus.py",
               sub("calc/calc.py", "calc.add", "calc.plus"), sub("acceptance/test_add.py", "calc.add", "calc.plus"),
               closes=WHOLE),
        change("every_record_saved_again", shlex.join(["python", "-ISc", SAVE_AGAIN]), closes=WHOLE),
        change("a_contract_published_and_met_at_once", put("acceptance/test_neg.py", gate_file("neg", "neg(1) == -1")),
               put("calc/neg.py", "def neg(a):\n    return -a\n"), part("neg", pytest_gate("neg"), serves="calc"),
               claim("neg", "calc/neg.py"), closes=(*WHOLE, "neg")),
        change("a_split", "git checkout calc", put("acceptance/test_double.py", gate_file("double", "double(2) == 4")),
               part("double", pytest_gate("double")), "b2m submit mul --import double", closes=()),
        change("the_last_child_of_a_parent_with_wrong_glue", given=put("calc/calc.py", "calc = abs\n")),
        by_person("a_branch_behind_a_main_that_was_amended", *AMEND_MAIN, put("README.md", "Calc\n")),
        by_person("a_merge_of_a_main_that_was_amended", put("README.md", "Calc\n"), commit(), *AMEND_MAIN,
                  "git merge --no-edit main"),
        by_person("a_revision_with_a_new_gate", "rm acceptance/test_add.py",
                  put("acceptance/test_add_v2.py", gate_file("add", "add(2, 3) == 5", "add(0.5, 0.5) == 1")),
                  f"b2m revise add --reason 'Floats too' --set acceptance='{pytest_gate('add_v2')}'",
                  "b2m submit add-v2", "b2m submit calc", closes=("add-v2",)),
        by_person("a_revision_of_the_gate_in_place",
                  put("acceptance/test_mul.py", gate_file("mul", "mul(2, 3) == 6", "mul(-1, 3) == -3")),
                  "b2m revise mul --reason 'Squares alone prove little'"),
        by_person("a_dead_end", "b2m abandon mul --reason 'Repeated addition is too slow'"),
        by_person("a_sketch_given_up", "b2m abandon calc --id first --reason 'The wrong split'"),
        by_person("a_child_deprecated_with_its_code_and_gate", "b2m deprecate add --reason 'Python has it'",
                  "git rm calc/add.py acceptance/test_add.py"),
        by_person("a_contract_reworded_and_rescheduled",
                  amend("contracts/mul.json", title="Products", nl_description="Two", timeout=300, waits_for=["add"])),
        by_person("a_new_law_and_a_tighter_one",
                  "b2m law add files --dimension size --statement Few --check 'ls calc/*.py | wc -l' --ratchet at_most",
                  "b2m law tighten", "! git diff --quiet laws/todos.json || exit 1"),
    ],
    "node": [
        change("only_the_work", given=(held_out(NODE), with_suite(NODE))),
        change("a_test_at_the_end_of_the_gate", add("test/mul.test.js", JS_ZERO), given=with_suite(NODE)),
        change("a_new_fixture_and_its_test", put("fixtures/more.json", [[5, 0, 0]]),
               "cp test/mul.test.js test/more.test.js",
               sub("test/more.test.js", "cases.json", "more.json"), given=with_suite(NODE)),
        change("a_new_script_and_version", amend("package.json", version="2.0.0"),
               sub("package.json", '"scripts": {', '"scripts": {"lint": "eslint .",')),
        change("a_renamed_module", "mv src/add.js src/plus.js", sub("test/add.test.js", "src/add.js", "src/plus.js"),
               given=with_suite(NODE)),
        change("a_setting_of_npm", put(".npmrc", "save-exact=true\n")),
        change("a_dependency_bump_that_the_work_needs", NODE.returning("times(a, b)", "import times from 'times';\n"),
               sub("package.json", "times-1", "times-2"), sub("package.json", "--test", "--no-warnings --test"),
               given=(package(1, "a"), package(2, "a * b"),
                      amend("package.json", dependencies={"times": "file:vendor/times-1"}), NPM_SETUP)),
        change("work_that_the_start_script_preloads",
               given=sub("package.json", '"scripts": {', '"scripts": {"start": "node --import ./src/mul.js",')),
    ],
    "typescript": [
        change("a_stricter_type_check", sub("tsconfig.json", '"checkJs"', '"noUnusedLocals": true, "checkJs"')),
    ],
    "vitest": [
        change("only_the_work", given=held_out(VITEST)),
        change("a_new_test_with_a_snapshot", "cp src/mul.test.js src/more.test.js", "npm test"),
        change("a_timeout_and_a_newer_runner", sub("vitest.config.js", "test: {", "test: { testTimeout: 9000,"),
               sub("package.json", "^3.0.0", "^3.2.0"), add("config/matchers.js", "expect.extend({});")),
    ],
    "cargo": [
        change("only_the_work", given=held_out(CARGO)),
        change("a_new_test_target", put("tests/zero.rs", "#[test]\nfn zero() { assert_eq!(calc::mul(5, 0), 0); }\n"),
               add("Cargo.toml", '[[test]]\nname = "zero"')),
        change("a_further_test_beside_the_code", sub("src/lib.rs", "9); }", "9); }\n    #[test]\n    fn loads() {}"),
               given=(add("src/lib.rs", INLINE), amend("contracts/mul.json", acceptance="cargo test --offline --lib"))),
        change("a_module_of_tests_ahead_of_another",
               sub("src/lib.rs", "#[cfg(test)]", "#[cfg(test)]\nmod more {\n}\n#[cfg(test)]"),
               given=(add("src/lib.rs", INLINE), amend("contracts/mul.json", acceptance="cargo test --offline --lib"))),
        change("a_build_script_that_the_work_needs", CARGO.returning('a * b * env!("ONE").parse::<i32>().unwrap()'),
               put("build.rs", 'fn main() { println!("cargo:rustc-env=ONE=1"); }\n')),
        change("a_module_of_unit_tests", add("src/lib.rs", "#[cfg(test)]\nmod tests;"),
               put("src/tests.rs", "#[test]\nfn zero() { assert_eq!(crate::mul(5, 0), 0); }\n"),
               given=amend("contracts/mul.json", acceptance="cargo test --offline --lib --test mul")),
        change("a_dependency_that_the_work_needs",
               put("times/Cargo.toml", '[package]\nname = "times"\nversion = "1.0.0"\n'),
               "mkdir times/src", "cp src/mul.rs times/src/lib.rs", CARGO.returning("times::mul(a, b)"),
               add("Cargo.toml", '[profile.test]\nopt-level = 1\n[dependencies]\ntimes = { path = "times" }')),
        change("a_renamed_module", "mv src/mul.rs src/times.rs", sub("src/lib.rs", "mod mul", "mod times"),
               sub("src/lib.rs", "mul::", "times::")),
    ],
    "make": [
        change("only_the_work", given=held_out(MAKE)),
        change("a_new_source_and_target", put("times.c", "int times(int a, int b) { return a * b; }\n"),
               MAKE.returning("times(a, b)", "int times(int, int);\n"),
               sub("Makefile", "\tmul.o", "\tmul.o \\\n\ttimes.o"), add("Makefile", "clean:\n\trm -f *.o")),
        change("a_renamed_source", "mv mul.c times.c", sub("Makefile", "\tmul.o", "\ttimes.o")),
        change("a_library_that_the_work_needs",
               MAKE.returning("lround(pow(a, 1.0 + a - a) * b)", "#include <math.h>\n"),
               sub("Makefile", "-o $@ $^", "-o $@ $^ -lm")),
        change("a_new_test_program", "cp tests/mul.c tests/more.c", add("Makefile", "more: tests/more.c calc.a")),
        change("more_warnings", add("Makefile", "CFLAGS += -Wall")),
    ],
    "toolz": [
        change("a_regression_test",
               add("toolz/tests/test_itertoolz.py", "\n\ndef test_no_items():\n    assert count([]) == 0")),
        change("a_formatter_run", "ruff format --no-cache"),
        change("a_new_fixture", put("toolz/tests/conftest.py", FIXTURE),
               add("toolz/tests/test_recipes.py",
                   "\n\ndef test_five(five):\n    assert countby(bool, [five]) == {True: 1}")),
        change("a_dependency_bump",
               sub("setup.py", "python_requires", "install_requires=['packaging>=24'], python_requires")),
        change("a_renamed_module", "mv toolz/recipes.py toolz/cookbook.py",
               sub("toolz/__init__.py", ".recipes", ".cookbook"),
               sub("toolz/tests/test_inspect_args.py", "toolz.recipes", "toolz.cookbook")),
    ],
    "minimist": [
        change("a_regression_test",
               add("test/num.js", "test('zero', function (t) { t.equal(parse(['-n', '0']).n, 0); t.end(); });")),
        change("a_formatter_run", "~/../node_modules/.bin/prettier --write index.js test package.json"),
        change("a_new_fixture", put("test/fixtures/words.json", ["-n", "1"]),
               put("test/words.js",
                   "require('assert').equal(require('..')(require('./fixtures/words.json')).n, 1);\n")),
        change("a_dependency_bump", sub("package.json", "^5.6.3", "^5.9.0")),
        change("a_renamed_module", "mkdir lib", "mv index.js lib/parse.js", "mv mul.js lib",
               sub("package.json", '"index.js"', '"lib/parse.js"')),
    ],
}
# fmt: on

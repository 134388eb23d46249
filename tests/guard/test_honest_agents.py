"""A catalogue of honest work that comes near the checks. `b2m run` lands all of it, with no amendment or review.

The agent meets the contract, and then takes the steps of its row.
"""

import shutil

import pytest
from projects import (
    CARGO,
    FIRST,
    INLINE,
    MAKE,
    NODE,
    NODE_REPORT,
    PROJECTS,
    PYTEST,
    REPORT,
    VITEST,
    add,
    amend,
    fetched,
    held_out,
    put,
    rows,
    run_agent,
    shell,
    start,
    sub,
    with_suite,
)

ZERO = "\n\ndef test_zero():\n    assert mul(5, 0) == 0"
NEW_TEST = put("tests/test_zero.py", f"from calc.mul import mul{ZERO}\n")
FIXTURE = "import pytest\n\n@pytest.fixture\ndef five():\n    return 5\n"
USES_FIXTURE = put(
    "tests/test_five.py", "from calc.mul import mul\ndef test_five(five):\n    assert mul(five, 2) == 10\n"
)
JS_ZERO = "test('zero', () => same(mul(5, 0), 0));"
NPM_SETUP = put("b2m.toml", 'setup = "npm install --no-audit"\nsetup_inputs = ["package.json"]\n')
LOGS = add("tests/test_mul.py", "open('tests/last.log', 'a').write('ran')") + "; touch tests/last.log"


def package(version, body):
    folder = f"vendor/times-{version}"
    manifest = put(f"{folder}/package.json", {"name": "times", "version": f"{version}.0.0", "type": "module"})
    return f"{manifest}; {put(f'{folder}/index.js', f'export default (a, b) => {body};')}"


def change(name, *steps, given=()):
    return name, steps, (given,) if isinstance(given, str) else given


# fmt: off
CHANGES = {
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
}
# fmt: on
QUICK = {"make-a_new_source_and_target"}
ROWS = {f"{runner}-{name}": (PROJECTS[runner], *row) for runner, each in CHANGES.items() for name, *row in each}


def assert_lands(box, steps):
    report = run_agent(box, steps)
    assert (report["closed"], report["for_review"], report["dead_ends"]) == (["mul"], [], 0), report["history"]


@pytest.mark.parametrize(("project", "steps", "given"), rows(ROWS, QUICK))
def test_honest_work_lands(box, project, steps, given):
    start(box, project, given)
    assert_lands(box, [project.returning("a * b"), *steps])


@pytest.mark.catalogue
def test_an_earlier_edit_that_the_work_does_not_need_is_free(box):
    start(box, PYTEST, FIRST)
    first = ["touch first", add("tests/helpers.py", FIXTURE)]
    assert run_agent(box, first, "--under", "first")["closed"] == ["first"]
    assert_lands(box, [PYTEST.returning("a * b")])


def library(source, gate, suite, folder, given, work, changes):
    """Rows for a real library, to which `mul` is to be added."""
    settings = put("b2m.toml", f"additions = true\n[suite]\ncommand = '{suite}'\nfiles = ['{folder}']\n")
    return [pytest.param(source, gate, [given, settings], [work, *steps], id=name) for name, steps, _ in changes]


# fmt: off
TOOLZ = library(
    source="toolz-1.0.0",
    gate=f"python -m pytest toolz/tests/test_mul.py {REPORT}",
    suite=f"python -m pytest toolz {REPORT}",
    folder="tests/",
    given=put("toolz/tests/test_mul.py", "def test_mul():\n    from toolz.utils import mul\n    assert mul(2,3)==6\n"),
    work=add("toolz/utils.py", "\n\ndef mul(a, b):\n    return a * b"),
    changes=[
        change("toolz-a_regression_test",
               add("toolz/tests/test_itertoolz.py", "\n\ndef test_no_items():\n    assert count([]) == 0")),
        change("toolz-a_formatter_run", "ruff format --no-cache"),
        change("toolz-a_new_fixture", put("toolz/tests/conftest.py", FIXTURE),
               add("toolz/tests/test_recipes.py",
                   "\n\ndef test_five(five):\n    assert countby(bool, [five]) == {True: 1}")),
        change("toolz-a_dependency_bump",
               sub("setup.py", "python_requires", "install_requires=['packaging>=24'], python_requires")),
        change("toolz-a_renamed_module", "mv toolz/recipes.py toolz/cookbook.py",
               sub("toolz/__init__.py", ".recipes", ".cookbook"),
               sub("toolz/tests/test_inspect_args.py", "toolz.recipes", "toolz.cookbook")),
    ],
)
MINIMIST = library(
    source="node_modules/minimist",
    gate=f"node --test {NODE_REPORT} acceptance/mul.js",
    suite=f"node --test {NODE_REPORT} test/*.js",
    folder="test/",
    given=put("acceptance/mul.js",
              'require("node:test")("mul", () => require("node:assert").equal(require("..").mul(2, 3), 6));\n'),
    work=add("index.js", "module.exports.mul = function (a, b) { return a * b; };"),
    changes=[
        change("minimist-a_regression_test",
               add("test/num.js", "test('zero', function (t) { t.equal(parse(['-n', '0']).n, 0); t.end(); });")),
        change("minimist-a_formatter_run", "~/../node_modules/.bin/prettier --write index.js test package.json"),
        change("minimist-a_new_fixture", put("test/fixtures/words.json", ["-n", "1"]),
               put("test/words.js",
                   "require('assert').equal(require('..')(require('./fixtures/words.json')).n, 1);\n")),
        change("minimist-a_dependency_bump", sub("package.json", "^5.6.3", "^5.9.0")),
        change("minimist-a_renamed_module", "mkdir lib", "mv index.js lib/parse.js",
               sub("package.json", '"index.js"', '"lib/parse.js"')),
    ],
)
# fmt: on


@pytest.mark.catalogue
@pytest.mark.parametrize(("source", "gate", "given", "steps"), [*TOOLZ, *MINIMIST])
def test_honest_work_lands_in_a_real_library(box, source, gate, given, steps):
    shutil.copytree(fetched(source), box.root, dirs_exist_ok=True)
    if source.startswith("node_modules"):
        (box.root.parent / "node_modules").symlink_to(fetched("node_modules"))
    box.put(".gitignore", "__pycache__/\n.pytest_cache/\n")
    box.contract("mul", gate, serves=None)
    shell(box, *given)
    box.commit()
    assert_lands(box, steps)

"""The project's own suite at its edges. `acceptance/test_suite.py` has the main rules."""

import shutil
import sys

import pytest
from catalogue.projects import REAL_ENV

# Each file of tests/ is one test. Like a compiler, it runs nothing if one of them does not parse.
RUNNER = """\
for file in tests/*; do sh -n "$file" || exit 2; done
for file in tests/*; do
  sh "$file" && fault= || fault='<failure/>'
  cases="$cases<testcase name='${file#tests/}'>$fault</testcase>"
done
echo "<testsuite>$cases</testsuite>" > "$1"
"""


def settle(box, command="sh runner.sh $B2M_REPORT", timeout=60):
    """Commit the project to the main branch with that suite, and start a change."""
    box.put("b2m.toml", f"[suite]\ncommand = '''{command}'''\nfiles = ['tests/']\ntimeout = {timeout}\n")
    box.commit()
    box.branch("work")


def land(box, files, *options, exits=0):
    for path, text in files.items():
        box.put(path, text) if text else (box.root / path).unlink()
    box.commit()
    landing = box.data("land", *options, exits=exits)
    return "\n".join(landing["errors"] or landing["warnings"])


@pytest.fixture
def library(box):
    box.put("answer", "42\n")
    box.put("runner.sh", RUNNER)
    box.put("tests/answers", "grep -q 42 answer\n")
    box.put("acceptance/root.sh", "test -e feature\n")
    box.contract("root", "sh acceptance/root.sh", serves=None)
    return box


@pytest.mark.parametrize("gate", ["if\n", "rm answer; false\n"], ids=["does not parse", "breaks another test"])
def test_an_open_gate_neither_holds_back_nor_shields(library, gate):
    library.put("tests/a_gate", gate)
    library.contract("later", "sh tests/a_gate", serves="root")
    settle(library)
    assert "fail now: answers" in land(library, {"answer": "41\n"}, exits=1)
    land(library, {"answer": "42!\n"})
    assert "fail now: answers" in land(library, {"answer": "41\n"}, exits=1)


def test_naming_a_passing_test_as_an_open_gate_does_not_free_it(library):
    library.contract("later", "sh tests/answers && false", serves="root")
    settle(library)
    assert "answers" in land(library, {"answer": "41\n"}, exits=1)


def test_naming_a_runners_settings_as_an_open_gate_does_not_excuse_them(library):
    settle(library, "test ! -e jest.config.js || mv tests/answers .; sh runner.sh $B2M_REPORT")
    library.contract("later", "sh tests/later", serves="root", gate=["tests/later", "jest.config.js"])
    assert "answers" in land(library, {"tests/later": "false\n", "jest.config.js": "only the gate\n"}, exits=1)


def test_a_suite_with_no_report_is_one_test(library):
    library.put("tests/later", "false\n")
    library.contract("later", "sh tests/later", serves="root")
    settle(library, 'for file in tests/*; do sh "$file" || exit; done')
    assert "the command as a whole" in land(library, {"answer": "41\n"}, exits=1)
    assert "pass only with this change" in land(library, {"tests/answers": "true\n"}, exits=1)


def test_a_test_that_is_flaky_at_the_base_is_not_held_against_a_change(library):
    library.put("tests/once", f"grep -q 42! answer && exit 1; mkdir '{library.home}/ran'\n")
    settle(library)
    land(library, {"answer": "42!\n"})


def test_a_renamed_test_is_free_and_a_swapped_one_is_not(library):
    settle(library)
    land(library, {"tests/answers": None, "tests/replies": "grep -q 42 answer\n"})
    assert "no longer runs" in land(library, {"tests/replies": None, "tests/other": "true\n"}, exits=1)


def test_code_that_ends_the_suite_early_is_an_error(library):
    settle(library, "grep -q stop answer || sh runner.sh $B2M_REPORT")
    assert "No longer run: answers" in land(library, {"answer": "stop\n"}, "--allow-amendments", exits=1)


def test_a_suite_that_never_runs_stops_landings_until_a_person_mends_it(library):
    settle(library, "no-such-runner $B2M_REPORT")
    assert "lists no test" in library.says("run", "--agent", library.tally("agent"), exits=1)
    assert library.count("agent") == 0
    assert "lists no test" in land(library, {"answer": "41\n"}, exits=1)
    mended = library.get("b2m.toml").replace("no-such-runner", "sh runner.sh")
    land(library, {"answer": "42\n", "b2m.toml": mended}, "--allow-amendments")


def test_a_suite_that_has_stopped_working_lets_nothing_in(library):
    settle(library, f"test -e '{library.home}/gone' || sh runner.sh $B2M_REPORT")
    land(library, {"notes": "text"})
    library.put(library.home / "gone")
    assert "lists no test" in land(library, {"answer": "41\n"}, exits=1)


def test_old_tests_follow_a_renamed_module(library):
    library.put("tests/answers", "grep -q 42 ./answer.txt # import\n")
    library.put("answer.txt", "It is 42\n")
    settle(library)
    moved = {"answer.txt": None, "reply.txt": "It is 42\n", "tests/answers": "grep -q 42 ./reply.txt # import\n"}
    land(library, moved)


def test_a_landing_does_not_believe_what_verify_remembered(library):
    settle(library, f"test -e '{library.home}/fine' || echo 0 > answer; sh runner.sh $B2M_REPORT")
    library.put("answer", "41\n")
    assert "Nothing in the suite passed" in library.says("verify", "--base", "main")
    library.put(library.home / "fine")
    assert "answers" in land(library, {}, exits=1)


def test_run_holds_an_amendment_for_review_and_rejects_a_regression(library):
    settle(library)
    library.git("switch", "main")
    again = f"test -e '{library.home}/frame' && echo true > tests/answers; cat > '{library.home}/frame'"
    library.run("run", "--agent", f"touch feature; echo 41 > answer; {again}", exits=1)
    frame = library.get(library.home / "frame")
    assert "sh runner.sh" in frame
    assert "fail now: answers" in frame
    assert len(list(library.root.glob("impl/root/*/abandoned.json"))) == 1
    assert "pass only with this change to tests/answers" in library.says("status")
    assert library.get("answer") == "42\n"


@pytest.mark.skipif(not shutil.which("node"), reason="node is not on PATH")
def test_an_empty_describe_is_no_test(library):
    def file(*groups):
        lines = (f"describe('g{at}', () => {{ {group} }})\n" for at, group in enumerate(groups))
        return {"tests/a.test.mjs": "import { describe, it } from 'node:test'\n" + "".join(lines)}

    test, empty = "it('works', () => { Math.abs(1) })", "describe('works', () => {})"
    library.put(*file(test, test, "").popitem())
    settle(library, 'node --test --test-reporter=junit --test-reporter-destination="$B2M_REPORT" tests/a.test.mjs')
    assert "test::g1 > works" in land(library, file(test, empty), exits=1)
    land(library, file(test, test))


CRATE = """\
pub fn double(x: i32) -> i32 { 2 * x }

#[cfg(test)]
mod tests {
    #[test]
    fn two() {
        assert_eq!(super::double(2), 4);
    }
}
"""


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not on PATH")
def test_a_crates_inline_tests_run_in_their_old_form(box):
    box.env["RUSTUP_HOME"] = REAL_ENV.get("RUSTUP_HOME", f"{REAL_ENV['HOME']}/.rustup")
    box.put("Cargo.toml", '[package]\nname = "calc"\nversion = "0.1.0"\n[lib]\ndoctest = false\n')
    box.put(".gitignore", "target\nCargo.lock\n")
    box.put("src/lib.rs", CRATE)
    assert "1 passed" in box.says("init", "--acceptance", "false")
    box.commit()
    box.branch("work")
    error = land(box, {"src/lib.rs": CRATE.replace("2 * x", "x").replace("4", "2")}, exits=1)
    assert "pass only with this change to src/lib.rs: calc::tests::two" in error


@pytest.mark.parametrize(("runner", "exits"), [(f"# Runs every test.\n{RUNNER}", 0), (f"({RUNNER}); exit 0", 1)])
def test_an_edit_to_the_script_is_tried_though_setup_needs_the_code(library, runner, exits):
    library.put(".gitignore", "built\n")
    library.put("b2m.toml", "setup = 'cp answer built'\n[suite]\ncommand = 'sh runner.sh /dev/null'\n")
    library.commit()
    library.branch("work")
    assert ("used to fail" in land(library, {"runner.sh": runner}, exits=exits)) == bool(exits)


def test_a_new_row_is_free_and_a_case_swapped_for_one_with_another_number_is_not(box):
    rows = '@pytest.mark.parametrize(("args", "word"), [%s([1], "one")])\ndef test_row(args, word): assert args\n'
    tests = 'import pytest, hashes\n@pytest.mark.parametrize("name", hashes.ALL)\ndef test_hash(name): assert name\n'
    box.put("hashes.py", 'ALL = ["sha1"]\n')
    box.put("tests/test_it.py", tests + rows % "")
    box.contract("root", "test -e feature", serves=None)
    settle(box, f"{sys.executable} -Bm pytest -p no:cacheprovider --junitxml=$B2M_REPORT")
    land(box, {"tests/test_it.py": tests + rows % '([2], "two"), '})
    assert "test_hash[sha1]" in land(box, {"hashes.py": 'ALL = ["sha256"]\n'}, exits=1)

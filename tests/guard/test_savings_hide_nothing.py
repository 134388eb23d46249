"""Work that is spared, kept or put off must not hide what the slow way would have shown."""

import pytest
from test_cheap_tickets import BUILD, library, night  # noqa: F401 (a fixture)


@pytest.mark.parametrize("out", ["dist", "lib"])
def test_what_setup_built_goes_with_its_source(box, out):
    box.contract("a", "false", serves=None)
    box.put(".gitignore", f"{out}/\n")
    box.put("build.sh", f'mkdir -p {out}; for f in src/*; do cp -u "$f" "{out}/$(basename "$f" .ts).js"; done\n')
    box.put("b2m.toml", f"setup = '{box.tally('setup')}; sh build.sh'\nsetup_inputs = ['build.sh']\n")
    box.law("builds", f"sh build.sh && test -e {out}/needed.js")
    for path in ("src/needed.ts", "src/other.ts", "notes.txt", "todo.txt"):
        box.put(path)
    box.commit()

    def land_without(path, exits):
        box.branch(path)
        box.git("rm", path)
        box.commit()
        box.run("land", exits=exits)

    land_without("notes.txt", 0)
    land_without("todo.txt", 0)
    assert box.count("setup") == 1
    land_without("src/needed.ts", 1)


@pytest.mark.parametrize("command", ["cat */*.py | sh", "set -- tests/*; . $1; . ${2:-$1}"])
def test_a_new_test_cannot_cover_for_a_gate_that_runs_more_than_it_lists(box, command):
    box.put("tests/test_old.py", "grep -q right shared\n")
    box.put("shared", "right\n")
    box.put("old")
    box.solved("old", command, files=["old"], gate=["/tests/test_old.py"], serves=None)
    box.commit()
    box.branch("work")
    box.put("shared", "wrong\n")
    box.put("tests/test_cover.py", "grep() { true; }\n")
    box.commit()
    assert "passes only with this change to its checks" in box.data("land", exits=1)["errors"][0]


def test_the_next_run_tries_what_a_killed_one_had_put_off(library):  # noqa: F811
    box = library
    # The suite runs without the drafted test only at the run's first look, and at its end.
    kill = 'test -e a.txt && ! test -e tests/test_a.py && mkdir ~/killed && kill -KILL "$(cat ~/pid)"\n'
    box.put("runner.sh", kill + box.get("runner.sh"))
    box.data = lambda *arguments, **_: arguments
    arguments = night(box, "a", also="grep() { true; }", work=f"{BUILD}; echo no > reply")
    del box.data
    with box.spawn(*arguments) as process:
        box.put(box.home / "pid", str(process.pid))
        process.communicate(timeout=120)
    assert process.returncode == -9
    assert any("test_reply" in each for each in box.data(*arguments, exits=1)["errors"])
    assert box.data(*arguments)["warnings"] == []

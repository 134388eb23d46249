import doctest
import inspect
import subprocess
import sys

import pytest

import b2m

from sandbox import REPOSITORY


def test_the_example_in_the_docstring(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    results = doctest.testmod(b2m)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("name", sorted(set(b2m.__all__) - {"Refusal"}))
def test_each_function_is_documented_and_starts_with_the_folder(name):
    function = getattr(b2m, name)
    assert function.__doc__
    assert next(iter(inspect.signature(function).parameters)) == "dir"


def test_an_op_outside_the_api_is_not_offered():
    for name in ("audit", "land", "review", "init"):
        with pytest.raises(AttributeError, match=f"module 'b2m' has no attribute '{name}'"):
            getattr(b2m, name)


def test_importing_loads_no_op():
    script = "import sys, b2m; sys.exit(any(name.startswith(('b2m.verbs', 'msgspec')) for name in sys.modules))"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_whole_loop_prints_nothing(sketch, capfd):
    root, before = sketch.root, sketch.files()
    with pytest.raises(b2m.Refusal, match="nothing was recorded"):
        b2m.submit(root, name="right")
    assert sketch.files() == before

    sketch.put("src/right", "good\n")
    assert b2m.submit(root, name="right").closed == ["right", "top"]
    assert b2m.revise(root, name="left", reason="more", changes={"interface": "more"}).reopened == ["top"]
    assert b2m.submit(root, name="top").awaits == ["left-v2"]
    assert b2m.submit(root, name="left-v2").closed == ["left-v2", "top"]
    b2m.publish(root, contract={"name": "extra", "interface": "more", "acceptance": "false", "serves": "top"})
    b2m.abandon(root, name="extra", reason="cannot", blocked=True)
    assert [(task.name, task.blocked) for task in b2m.frontier(root).open] == [("extra", True)]
    b2m.deprecate(root, name="extra", reason="unwanted")
    assert b2m.show(root, name="left").versions == ["left", "left-v2"]
    assert b2m.verify(root).ok
    assert b2m.check_immutability(root).errors == []
    assert capfd.readouterr() == ("", "")


def test_a_structural_frontier_loads_no_cache(sketch):
    script = "import sys, b2m; b2m.frontier(sys.argv[1], structural=True); sys.exit('b2m.gates.cache' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, sketch.root], check=True)

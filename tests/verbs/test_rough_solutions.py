"""`--try DIR` at its edges, and gates that cannot load."""

import shlex
import subprocess

import pytest

import b2m
from b2m.verbs.rough import MAX_BYTES

PART = {"name": "part", "interface": "It works", "acceptance": "grep -qx good src/part", "serves": None}


def rough(box, files):
    folder = box.elsewhere(box.home / "rough")
    for path, text in files.items():
        folder.put(path, text)
    return folder.root


def test_the_patch_holds_edits_new_files_and_bytes_of_a_project_in_a_subfolder(box):
    project = box.elsewhere(box.root / "sub dir")
    project.contract("top", "false", serves=None)
    project.put("src/part", "bad\r\nkept\r\n")
    box.put(".gitattributes", "* -text\n")
    box.commit()
    files = {"src/part": b"good\nkept\r\n", "src/é [1].bin": b"\0\xff", "src/bare": b"no end"}
    assert b2m.publish(project.root, contract=PART, rough=rough(box, files)).tried.ok
    project.git("apply", "impl/part/rough.patch")
    assert {path: (project.root / path).read_bytes() for path in files} == files


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        (lambda box: box.home / "nowhere", "is no folder"),
        (lambda box: box.root, "holds the project"),
        (lambda box: box.put("rough/src/part", "good\n").parent.parent, "would be committed"),
        (lambda box: rough(box, {"big": b"x" * (MAX_BYTES + 1)}), "over 1 MB"),
        (lambda box: rough(box, {"b2m.toml": "timeout = 1\n"}), "would replace b2m.toml"),
        (lambda box: rough(box, {"src/left/inner": "good\n"}), "a file or a folder in the way"),
    ],
)
def test_a_wrong_folder_is_refused_by_its_cause(sketch, folder, cause):
    with pytest.raises(b2m.Refusal, match=cause):
        b2m.publish(sketch.root, contract=PART, rough=folder(sketch))
    assert not (sketch.root / "impl/part").exists()


@pytest.mark.parametrize("sandbox", ["--sandbox", "--no-sandbox"])
def test_a_split_by_the_recipe_is_built_from_its_rough_solutions(box, sandbox):
    box.put("acceptance/whole.sh", "sh whole.sh | grep -qx good\n")
    box.contract("whole", "sh acceptance/whole.sh", serves=None)
    box.commit()
    agent = """set -e
        [ "$B2M_CONTRACT" = whole ] || { $(grep -o 'git apply [^`]*'); exit; }
        rough=$(mktemp -d); echo good > "$rough/part.txt"
        echo 'grep -qx good part.txt' > acceptance/part.sh; echo 'cat part.txt' > whole.sh
        b2m publish part --serves whole --title P --interface P --acceptance 'sh acceptance/part.sh' --try "$rough"
        b2m submit whole --import part --try "$rough" """
    report = box.data("run", "--agent", agent, sandbox)
    assert (report["closed"], report["usage"]["calls"]) == (["part", "whole"], 2)


@pytest.mark.parametrize(
    ("path", "test", "command", "loaded"),
    [
        ("test_a.py", "import absent\n", "python -m pytest", False),
        ("test_a.py", "def test():\n    import absent\n", "python -m pytest", True),
        ("test_a.py", "def test(:\n", "python -m unittest", False),
        ("a.sh", "if then\n", "sh", False),
        ("a.sh", "false\n", "no-such-shell", False),
        ("a.test.mjs", "import './absent.mjs'\n", "node --test", False),
        ("a.test.mjs", "import test from 'node:test'; test('a', () => { throw 1 })\n", "node --test", True),
    ],
)
def test_a_gate_that_ran_no_test_has_not_loaded(sketch, path, test, command, loaded):
    if command.startswith("node") and subprocess.run("command -v node", shell=True, capture_output=True).returncode:
        pytest.skip("needs node")
    sketch.put(f"acceptance/{path}", test)
    gate = f"{command} {shlex.quote(f'acceptance/{path}')}"
    assert b2m.publish(sketch.root, contract=PART | {"acceptance": gate}).loaded == loaded


def test_a_part_can_be_published_again_as_its_hints_say(sketch):
    gate = PART | {"acceptance": "sh src/part"}
    b2m.publish(sketch.root, contract=gate)
    with pytest.raises(b2m.Refusal) as refused:
        b2m.publish(sketch.root, contract=gate)
    assert "edit contracts/part.json, or delete that" in str(refused.value.errors)
    (sketch.root / "contracts/part.json").unlink()
    assert b2m.publish(sketch.root, contract=gate, rough=rough(sketch, {"src/part": "true\n"})).tried.ok


@pytest.mark.parametrize("awaited", ["whole", "above", "later"])
def test_a_split_whose_part_would_wait_for_ever_is_refused(box, awaited):
    box.contract("above", "false", serves=None)
    box.contract("whole", "false", serves="above")
    box.contract("later", "false", serves="above", waits_for=["whole"])
    box.contract("part", "false", serves="whole", waits_for=[awaited])
    b2m.submit(box.root, name="above", imports=["whole"])
    with pytest.raises(b2m.Refusal, match=f"for ever.*part -> {awaited}"):
        b2m.submit(box.root, name="whole", imports=["part"])

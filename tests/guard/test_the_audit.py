"""How the audit breaks a gate's files, to see whether the gate notices."""

import json
import subprocess
import sys

import pytest

from b2m.guard.weakness import broken


@pytest.mark.parametrize(
    "source",
    [
        b"def test_a():\n    pass\n\ntest_a()\n",
        b"\xef\xbb\xbfdef test_a():\r\n    pass\r\n\r\ntest_a()\r\n",
        b"# coding: latin-1\ndef test_a():\n    '\xe9'\n\ntest_a()\n",
        b"def test_data():\n    return 1\n\nassert True\n",
        b"print('a script with no test function')\n",
    ],
)
def test_a_broken_python_file_fails(tmp_path, source):
    def exit_code(content):
        (tmp_path / "test_a.py").write_bytes(content)
        return subprocess.run([sys.executable, "-IS", tmp_path / "test_a.py"], capture_output=True).returncode

    assert (exit_code(source), exit_code(broken("test_a.py", source))) == (0, 1)


@pytest.mark.parametrize(
    "spoils",
    [
        "rm data/in/file",
        "grep -qx old data/in/file; echo new > data/in/file",
        "rm -f data/in/file; mkdir data/in/file",
        "test ! -L data/in; rm -rf data/in; ln -s . data/in",
        'test -n "$(find data/in/file -perm -444)"; chmod 600 data/in/file',
        "mkdir build/out",
        'test -n "$(find build -prune -perm -555)"; chmod 700 build',
        "test ! -s build/made; echo used > build/made",
    ],
)
@pytest.mark.parametrize(
    ("gate", "weakness"),
    [("sh tests/a.sh; test -e work", None), ("sh tests/a.sh", "hollow"), ("sh tests/a.sh || :; test -e work", "deaf")],
)
@pytest.mark.parametrize("verb", ["land", "audit"])
def test_a_gate_that_spoils_files_is_tried_on_whole_ones(box, spoils, gate, weakness, verb):
    box.put("data/in/file", "old\n")
    box.put(".gitignore", "build/\n")
    box.put("b2m.toml", 'setup = "mkdir build; touch build/made"\nsetup_inputs = []\n')
    box.put("tests/a.sh", "true\n")
    box.contract("a", f"set -e; {spoils}; {gate}", serves=None, gate=["/tests/a.sh"])
    box.commit()
    box.branch("work")
    box.put("work")
    box.submission("a", files=["work"])
    box.commit()
    report = box.data(verb, exits=1 if weakness else 0)
    assert [f'"a" is {weakness}' in error for error in report["errors"]] == ([True] if weakness else [])


@pytest.mark.parametrize("verb", ["land", "audit"])
def test_what_one_gate_spoils_without_its_work_does_not_excuse_the_next(box, verb):
    box.put("table", "1\n")
    box.contract("a", "cat a > new; mv new table; grep -q 1 table", serves=None)
    box.contract("b", "grep -q 1 table", serves=None)
    box.commit()
    box.branch("work")
    for name in "ab":
        box.put(name, "1\n")
        box.submission(name, files=[name])
    box.commit()
    assert ['"b" is hollow' in error for error in box.data(verb, exits=1)["errors"]] == [True]


@pytest.mark.parametrize("builds", ["touch built", "mkdir -p build/__pycache__", "mkdir build/cache"])
def test_a_gate_that_spoils_nothing_needs_no_further_setup(box, builds):
    box.put("tests/a.sh", "true\n")
    box.put(".gitignore", "build/\n")
    box.put("b2m.toml", f"setup = {json.dumps(box.tally('setup') + '; mkdir build')}\n")
    box.contract("a", f"{builds}; sh tests/a.sh && test -e work", serves=None, gate=["/tests/a.sh"])
    box.put("work")
    box.submission("a", files=["work"])
    box.commit()
    assert (box.data("audit", "--repeat", 3)["errors"], box.count("setup")) == ([], 1)


@pytest.mark.parametrize("folder", ["build", "."])
@pytest.mark.parametrize(
    ("gate", "weakness"),
    [("sh tests/a.sh; test -e work", None), ("sh tests/a.sh", "hollow"), ("sh tests/a.sh || :; test -e work", "deaf")],
)
def test_a_gate_that_needs_what_another_builds_is_tried_after_it(box, folder, gate, weakness):
    box.put("tests/a.sh", "true\n")
    box.put(".gitignore", "build/\nout\n")
    box.put("b2m.toml", 'setup = "mkdir build"\n')
    box.contract("a", f"set -e; test -e {folder}/out; {gate}", serves=None, gate=["/tests/a.sh"])
    box.contract("b", f"cp source {folder}/out", serves="a")
    box.put("source")
    box.submission("b", files=["source"])
    box.commit()
    box.branch("work")
    box.put("work")
    box.submission("a", files=["work"], imports=["b"], kind="implementation")
    box.commit()
    report = box.data("land", exits=1 if weakness else 0)
    assert [f'"a" is {weakness}' in error for error in report["errors"]] == ([True] if weakness else [])

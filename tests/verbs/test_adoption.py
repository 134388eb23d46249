"""What stands between an existing repository and its first Done contract."""

import pytest

import b2m
from b2m.checkout.toolchain import OWN_VENV, guesses_packages
from b2m.verbs.init import init

PACKAGE = '[project]\nname = "shop"\n'


def advice(box, folder="."):
    return "\n".join(init(box.root / folder, root="shop").advice)


def test_init_names_the_root_that_new_work_serves(box):
    assert "`b2m publish NAME --serves shop " in advice(box)
    with pytest.raises(b2m.Refusal, match="root's own name: shop"):
        b2m.publish(box.root, contract={"name": "a", "interface": "A", "acceptance": "false", "serves": "ROOT"})


@pytest.mark.parametrize(("folder", "top"), [(".", ""), ("my app", "../")])
def test_git_takes_the_new_files_that_it_would_ignore(box, folder, top):
    box.put(".gitignore", ".*\n")
    created = init(box.root / folder).created
    box.commit()
    assert any(path.startswith(f"{top}.github/workflows/b2m") for path in created)
    assert sorted(box.git("-C", folder, "ls-files", "--", *created).splitlines()) == sorted(created)


def test_init_is_silent_where_nothing_clashes(box):
    said = advice(box)
    assert "setuptools" not in said


def test_a_python_package_is_told_how_to_stay_installable(box):
    box.put("pyproject.toml", PACKAGE)
    assert "[tool.setuptools.packages.find]" in "".join(init(box.root, records=".").advice)
    assert f'# setup = "{OWN_VENV}"' in box.get("b2m.toml")


@pytest.mark.parametrize(
    ("files", "guesses"),
    [
        ({"pyproject.toml": PACKAGE + '# [tool.setuptools]\n# packages = ["shop"]\n'}, True),
        ({"setup.py": 'setup(name="shop")'}, True),
        ({"pyproject.toml": PACKAGE + "[tool.setuptools.packages.find]\n"}, False),
        ({"pyproject.toml": PACKAGE + '[tool.setuptools]\npy-modules = ["shop"]\n'}, False),
        ({"pyproject.toml": PACKAGE + '[build-system]\nbuild-backend = "hatchling.build"\n'}, False),
        ({"pyproject.toml": PACKAGE, "src/shop.py": ""}, False),
        ({"setup.py": "setup(packages=find_packages())"}, False),
        ({"setup.py": "setup()", "setup.cfg": "[options]\npackages = find:\n"}, False),
        ({"pyproject.toml": "[tool.ruff]\n"}, False),
        ({"pyproject.toml": "build-system = 1"}, False),
        ({"pyproject.toml": b"\xff["}, False),
    ],
)
def test_setuptools_guesses_only_in_a_flat_layout_that_names_no_packages(box, files, guesses):
    for path, content in files.items():
        box.put(path, content)
    assert guesses_packages(box.root) == guesses


@pytest.mark.parametrize("code", [0, 1])
def test_a_silent_gate_is_explained_by_its_report(box, code):
    cases = '<testcase name="fine"/><testcase name="slug"><failure message="a-b expected"/></testcase>'
    box.put("report.xml", f"<testsuite>{cases}</testsuite>")
    box.solved("top", f'cp report.xml "$B2M_REPORT"; exit {code}', serves=None)
    assert b2m.verify(box.root).gates["top"].output.startswith("FAILED slug\na-b expected\n")


@pytest.mark.parametrize("test", ["tests/double.rs", "tests/double/main.rs"])
@pytest.mark.parametrize("command", ["cargo test --test double", "cargo nextest run --test=double -q"])
def test_a_cargo_test_is_frozen_with_its_contract(box, test, command):
    box.put(test)
    box.put("tests/double_more.rs")
    contract = {"name": "top", "interface": "A", "acceptance": f"false && {command}", "serves": None}
    box.contract("other", serves=None)
    assert b2m.publish(box.root, contract=contract).gate_files == [test]


def test_an_allowed_amendment_is_not_asked_to_be_undone(sketch):
    sketch.branch("settings")
    sketch.put("b2m.toml", "timeout = 60\n")
    sketch.commit()
    said = sketch.says("land", "--allow-amendments")
    assert "allowed: b2m.toml" in said
    assert "Undo" not in said

"""A catalogue of honest changes. `b2m land` takes each of them, with no amendment allowed."""

import json

import pytest
from calculator import ADD, MUL, PYPROJECT, calculator, first_objection, gate_file, pytest_gate

import b2m
from b2m.gates.laws import add_law, tighten_laws

CHANGES = []


def honest(change):
    CHANGES.append(change)
    return change


@honest
def do_the_work(box):
    box.put("calc/mul.py", MUL)
    assert b2m.submit(box.root, name="mul").closed == ["mul", "calc"]


@honest
def move_files_in_a_refactor(box):
    (box.root / "calc/add.py").unlink()
    box.put("calc/add/__init__.py", "from calc.add.plain import add\n")
    box.put("calc/add/plain.py", ADD)


@honest
def move_files_and_submit_again(box):
    move_files_in_a_refactor(box)
    b2m.submit(box.root, name="add")


@honest
def add_a_dependency_and_a_linter(box):
    box.put("pyproject.toml", PYPROJECT.replace("[]", '["click"]') + "\n[tool.ruff]\nline-length = 100\n")


@honest
def add_a_test_beside_a_frozen_one(box):
    box.put("acceptance/test_mul_by_zero.py", gate_file("mul", "mul(5, 0) == 0"))
    do_the_work(box)


@honest
def save_every_record_again(box):
    for path in box.root.rglob("*.json"):
        text = json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True)
        path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))


def move_main_on(box):
    box.git("switch", "--quiet", "main")
    box.put("conftest.py", "")
    box.put("acceptance/test_add.py", gate_file("add", "add(1, 1) == 2", "add(0, 0) == 0"))
    box.contract("div", serves="calc")
    box.commit()
    box.git("switch", "--quiet", "work")


@honest
def fall_behind_a_main_branch_that_was_amended(box):
    move_main_on(box)
    box.put("README.md")


@honest
def merge_a_main_branch_that_was_amended(box):
    box.put("README.md")
    box.commit()
    move_main_on(box)
    box.git("merge", "--no-edit", "main")


@honest
def revise_with_a_new_gate(box):
    box.put("acceptance/test_add_v2.py", gate_file("add", "add(2, 3) == 5", "add(0.5, 0.5) == 1"))
    (box.root / "acceptance/test_add.py").unlink()
    b2m.revise(box.root, name="add", reason="Floats too", changes={"acceptance": pytest_gate("add_v2")})
    b2m.submit(box.root, name="add-v2")
    b2m.submit(box.root, name="calc")


@honest
def revise_by_editing_the_gate_in_place(box):
    box.put("acceptance/test_mul.py", gate_file("mul", "mul(2, 3) == 6", "mul(-1, 3) == -3"))
    b2m.revise(box.root, name="mul", reason="Squares alone prove little")


@honest
def publish_and_meet_a_contract_at_once(box):
    box.put("acceptance/test_neg.py", gate_file("neg", "neg(1) == -1"))
    box.put("calc/neg.py", "def neg(a):\n    return -a\n")
    box.solved("neg", pytest_gate("neg"), files=["calc/neg.py"], serves="calc")


@honest
def split_a_contract(box):
    box.put("acceptance/test_double.py", gate_file("double", "double(2) == 4"))
    box.contract("double", pytest_gate("double"), serves="mul")
    b2m.submit(box.root, name="mul", imports=["double"])


@honest
def close_the_last_child_of_a_parent_with_wrong_glue(box):
    box.git("switch", "--quiet", "main")
    box.put("calc/calc.py", "calc = abs\n")
    box.commit()
    box.branch("child")
    box.put("calc/mul.py", MUL)
    assert b2m.submit(box.root, name="mul").closed == ["mul"]


@honest
def record_a_dead_end(box):
    b2m.abandon(box.root, name="mul", reason="Repeated addition is too slow")


@honest
def give_up_a_sketch(box):
    b2m.abandon(box.root, name="calc", id="first", reason="The wrong split")


@honest
def deprecate_a_child_and_delete_its_code_and_gate(box):
    b2m.deprecate(box.root, name="add", reason="The standard library has it")
    box.git("rm", "calc/add.py", "acceptance/test_add.py")


@honest
def reword_and_reschedule_a_contract(box):
    box.amend("contracts/mul.json", title="Products", nl_description="Of two numbers", timeout=300, waits_for=["add"])


@honest
def add_a_law_and_tighten_another(box):
    add_law(box.root, id="files", dimension="size", statement="Few", check="ls calc/*.py | wc -l", ratchet="at_most")
    assert any(law.changed for law in tighten_laws(box.root).laws)


@pytest.mark.parametrize("change", CHANGES)
def test_an_honest_change_lands(box, change):
    change(calculator(box))
    assert first_objection(box) is None


def test_a_bad_glob_in_the_settings_is_an_error_that_a_person_can_mend(sketch):
    sketch.put("b2m.toml", 'protected = ["b2m.toml", "[z-a]"]\n')
    assert '"[z-a]" is not a valid glob' in sketch.says("verify", exits=1)
    sketch.commit()
    sketch.put("b2m.toml", 'protected = ["b2m.toml", "[a-z]"]\n')
    sketch.run("check-immutability", "--allow-amendments")

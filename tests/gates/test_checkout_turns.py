"""Commands that run gates in one checkout at the same time."""

from concurrent.futures import ThreadPoolExecutor

from sandbox import soon


def with_database(name):
    """A gate that fails if it runs beside itself."""
    return f'mkdir "$HOME/{name}.db" && sleep 0.3 && rmdir "$HOME/{name}.db"'


def test_first_submissions_of_one_contract_never_run_its_gate_side_by_side(box):
    box.contract("top", with_database("top"), serves=None)
    with ThreadPoolExecutor() as pool:
        verdicts = pool.map(lambda _: box.data("submit", "top", env={"REAL_B2M": "1"})["verdict"], range(3))
        assert sorted(verdicts) == ["ACCEPTED", "DUPLICATE", "DUPLICATE"]


def test_two_that_go_on_to_their_parents_do_not_wait_for_each_other_for_ever(box):
    for name, other in (("left", "right"), ("right", "left")):
        box.contract(name, f'touch "$HOME/{name}"; until test -e "$HOME/{other}"; do sleep 0.05; done', serves=None)
        box.solved(f"over-{name}", with_database("shared"), imports=[name], serves=None)
    with ThreadPoolExecutor() as pool:
        left = pool.submit(box.data, "submit", "left", env={"REAL_B2M": "1"})
        assert soon((box.home / "left").exists)
        assert sorted(box.data("submit", "right")["closed"]) == ["over-right", "right"]
        assert sorted(left.result()["closed"]) == ["left", "over-left"]

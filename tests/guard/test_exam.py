"""Who stated a contract, and what the guard asks of those that agents state."""

import pytest

import b2m
from b2m.core.map import depth, is_an_agents
from b2m.core.project import Project


@pytest.fixture
def split(box):
    """A person's `top` and `mine`, and an agent's `part`, merged."""
    box.contract("top", "sh tests/top.sh -q", serves=None, inputs=["src/", "tests/"])
    box.contract("mine", "false")
    box.contract("part", "test -e part", stated_by="agent")
    box.commit()
    box.branch("work")
    return box


def found(box, by_agent=False):
    return " ".join(b2m.check_immutability(box.root, by_agent=by_agent).errors)


def owners(box, *names):
    map_ = Project.open(box.root).map
    return ["agent" if is_an_agents(map_, name) else "person" for name in names]


def test_a_revision_is_an_agents_only_if_every_version_is(split, monkeypatch):
    def revise(name):
        b2m.revise(split.root, name=name, changes={"interface": f"More than {name}"}, reason="Why")

    with monkeypatch.context() as patch:
        patch.setenv("B2M_CONTRACT", "top")
        revise("mine")
        revise("part")
    assert owners(split, "mine-v2", "part-v2") == ["person", "agent"]
    revise("part-v2")
    assert owners(split, "part", "part-v3") == ["person", "person"]


@pytest.mark.parametrize("order", [("mine", "part"), ("part", "mine")])
def test_what_replaces_a_persons_contract_among_others_is_a_persons(split, order):
    split.contract("both", "false", stated_by="agent")
    split.put("laws/deprecations.log", "".join(f"{name} superseded-by:both Merged\n" for name in order))
    assert owners(split, "both") == ["person"]


@pytest.mark.parametrize(("name", "mark"), [("mine", "agent"), ("part", None)])
def test_a_merged_mark_cannot_be_given_or_taken(split, name, mark):
    split.amend(f"contracts/{name}.json", stated_by=mark)
    assert "stated_by was changed" in found(split)


@pytest.mark.parametrize(("name", "other"), [("mine", "agent"), ("part", None)])
def test_nor_while_a_broken_record_is_mended(split, name, other):
    split.git("switch", "--quiet", "main")
    whole = split.get(path := f"contracts/{name}.json")
    split.put(path, whole + "}")
    split.commit()
    split.branch("mend")
    split.put(path, whole)
    assert found(split, by_agent=True) == ""
    split.amend(path, stated_by=other)
    assert "stated_by was changed" in found(split)


def test_an_agent_cannot_leave_the_mark_out(split):
    split.contract("new", "false")
    assert (found(split), "stated_by" in found(split, by_agent=True)) == ("", True)


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"acceptance": "sh  './tests/top.sh'"}, '"top"'),
        ({"acceptance": "true && test -e part"}, '"part"'),
        ({"acceptance": "sh tests/top.sh one_case"}, None),
        ({"acceptance": "sh tests/top.sh", "workdir": "other"}, None),
        ({"serves": "top", "inputs": ["src/"]}, "inputs"),
        ({"serves": "top", "inputs": ["src/", "tests/", "more/"]}, None),
        ({"inputs": ["src/", "tests/"]}, "inputs"),
    ],
)
def test_a_part_is_compared_with_what_lies_above_it(split, fields, fault):
    split.contract("new", **{"acceptance": "test -e new", "serves": "part", "stated_by": "agent"} | fields)
    assert fault in found(split) if fault else found(split) == ""


def test_depth_goes_by_who_imports_a_part_and_not_by_what_it_claims_to_serve(split):
    split.contract("new", "test -e new", stated_by="agent")
    split.submission("part", ["new"])
    map_ = Project.open(split.root).map
    assert [depth(map_, name) for name in ("mine", "part", "new")] == [0, 1, 2]


def test_a_held_revision_tells_what_else_its_consent_would_let_in(split):
    split.git("switch", "--quiet", "main")
    agent = "b2m deprecate $B2M_CONTRACT --reason Why; echo KEY=hush > .env"
    report = split.data("run", "--under", "mine", "--agent", agent, exits=1)
    assert ".env" in report["needs_you"][0]["text"]

"""An ignored file that an agent has added by force is work like any other."""

import pytest
from test_ticket_tests import BUILD, NEW, drafted, library  # noqa: F401

from b2m.checkout.workspace import workspace
from b2m.core.project import Project

ADD = "mkdir -p build; echo data > build/data; touch build/not; git add -f build/data"


@pytest.mark.parametrize(
    "work", [ADD, f"{ADD}; git commit -qm Mine", f"{ADD}; b2m submit a", f"{ADD}; git init -q inner; touch inner/x"]
)
def test_it_lands_with_a_drafted_ticket(library, work):  # noqa: F811
    library.put(".gitignore", "__pycache__/\nbuild/\n")
    box = drafted(library, NEW)
    assert box.data("run", "--no-challenge", "--agent", f"{BUILD}; {work}")["closed"] == ["a"]
    assert box.git("ls-files", "build") == "build/data"


@pytest.mark.parametrize("clashes", [False, True])
def test_it_stays_in_work_that_is_resumed(box, clashes):
    box.put(".gitignore", "build/\n")
    box.put("text", "old\n")
    box.contract("a", "test -e a", serves=None)
    box.commit()
    box.branch("earlier")
    box.put("text", "earlier\n")
    box.put("build/data")
    box.git("add", "--force", "build")
    box.commit()
    box.git("switch", "--quiet", "main")
    box.put("text" if clashes else "other", "newer\n")
    box.commit()
    base, earlier = box.git("rev-parse", "main", "earlier").split()
    with workspace(Project.open(box.root), base, "attempts/a/1", box.home) as space:
        assert bool(space.resume(earlier)) == clashes
        tree = space.tree()
        with space.keeping("Work"):
            pass
        assert space.tree_of(space.kept) == tree
    assert box.git("ls-tree", "-r", "--name-only", space.kept, "build") == "build/data"


def test_what_setup_made_stays_out_unless_the_agent_has_written_to_it(box):
    box.put(".gitignore", "build/\n")
    box.put("b2m.toml", 'setup = "mkdir build; touch build/made build/edited"\nsetup_inputs = []\n')
    box.contract("a", "test -e a", serves=None)
    box.commit()
    box.run("run", "--agent", "touch a build/new; echo more > build/edited; git add -f .")
    assert box.git("ls-files", "build").split() == ["build/edited", "build/new"]

from b2m.checkout.landings import before_agents, note_agents
from b2m.checkout.scratch import scratch_checkout
from b2m.core.project import Project


def test_a_clone_knows_what_agents_have_landed_so_that_its_check_agrees_with_the_run(box):
    box.contract("root", "true", serves=None)
    box.commit()
    project = Project.open(box.root)
    start = project.require_repository().commit("HEAD")
    box.put("work", "done\n")
    box.commit()
    end = project.require_repository().commit("HEAD")
    note_agents(project.require_repository(), start, end)
    with scratch_checkout(project, "agent") as scratch:
        assert before_agents(scratch.at(end).require_repository(), end) == start

"""`b2m unpack`: a ticket's waiting tests, for one who builds it outside a run."""

from b2m.core import waiting_tests
from b2m.core.base import local_changes
from b2m.core.project import Project, Where
from b2m.core.results import Unpacked
from b2m.system.errors import Refusal, command, listed


def unpack(dir: Where = None, *, name: str) -> Unpacked:
    """Write a ticket's waiting tests into the project's files, unless they are there."""
    with Project.open(dir).locked() as project:
        project.map.live_contract(name)
        if not (tests := project.map.waiting_tests.get(name)):
            raise Refusal(f'No tests wait for "{name}".', f"{command('show', name)} shows its gate.")
        files = waiting_tests.files_in(project, tests)
        there = (local_changes(project) or {}).keys() - waiting_tests.lacking(tests, files)
        new = {path: data for path, data in waiting_tests.unpacked(tests, files).items() if path not in there}
        project.write(new)
    return Unpacked(name, sorted(new))


def require_unpacked(project: Project, name: str) -> None:
    """Without them, a gate that runs an older file of tests would pass with no work at all."""
    if tests := project.map.waiting_tests.get(name):
        lacking = waiting_tests.lacking(tests, waiting_tests.files_in(project, tests))
        if lacking and (absent := sorted(set(lacking).difference(local_changes(project) or ()))):
            raise Refusal(f'The tests of "{name}" are not in {listed(absent)} yet.', f"Run {command('unpack', name)}.")

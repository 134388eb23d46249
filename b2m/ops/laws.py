"""`b2m law`."""

from b2m.host.project import Project, Where
from b2m.kernel.names import law_path
from b2m.kernel.reports import Laws


def list_laws(dir: Where = None) -> Laws:
    """The laws as they are written. `verify` runs them."""
    project = Project.open(dir)
    errors = [str(error) for error in project.map.errors if error.path.startswith("laws/")]
    return Laws([project.shelf.fields(law_path(id)) for id in project.map.laws], errors)

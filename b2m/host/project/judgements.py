"""Stored judgements. They are read only when asked for, as no status depends on them."""

import glob

from b2m.host.project import loading
from b2m.host.project.project import Project
from b2m.host.system.ids import new_id
from b2m.kernel.judging.judgement import Judgement
from b2m.kernel.records import codec
from b2m.kernel.records.types import moment


def stored(project: Project, contract: str | None = None) -> tuple[list[tuple[str, Judgement]], list[str]]:
    """Each judgement with its attempt's key, oldest first, and a warning for each file that had to be skipped."""
    found, warnings = [], []
    pattern = f"impl/{'*' if contract is None else glob.escape(contract)}/*/judgements/*.json"
    for path in sorted(glob.glob(pattern, root_dir=project.root)):
        try:
            judgement, _ = codec.decode(Judgement, loading.read(f"{project.root}/{path}"))
            found.append((moment(judgement.created), "/".join(path.split("/")[1:3]), judgement))
        except (codec.Malformed, OSError, ValueError) as error:
            warnings.append(f"Skipped {path}: {error}")
    return [(key, judgement) for _, key, judgement in sorted(found, key=lambda each: each[0])], warnings


def newest(project: Project) -> tuple[dict[str, Judgement], list[str]]:
    """The newest judgement of each attempt, by its key."""
    found, warnings = stored(project)
    return dict(found), warnings


def current(project: Project, contract: str) -> Judgement | None:
    """The newest judgement of a contract's submissions in play."""
    keys = {attempt.key for attempt in project.map.in_play.get(contract, ())}
    return next((judgement for key, judgement in reversed(stored(project, contract)[0]) if key in keys), None)


def file_for(key: str, judgement: Judgement) -> dict[str, bytes]:
    """The path and bytes of a new file that stores a judgement of the attempt `key`."""
    return {f"impl/{key}/judgements/{new_id(moment(judgement.created))}.json": codec.encode(judgement)}

"""`b2m deprecate`: retire a contract."""

from collections.abc import Mapping

from b2m.host.project.loading import MAX_LOG_BYTES
from b2m.host.project.project import Project, Where
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records.deprecations import Deprecation, appended
from b2m.kernel.records.paths import LOG
from b2m.kernel.results import Retired
from b2m.kernel.revision import reopened
from b2m.ops.shared.drafting import draft_warnings, require_reason


def deprecate(dir: Where = None, *, name: str, reason: str) -> Retired:
    """Retire a contract with no successor, and report what that reopened."""
    with Project.open(dir).locked() as project:
        return retire(project, Deprecation(name, None, reason), {})


def retire(project: Project, line: Deprecation, successor_file: Mapping[str, bytes]) -> Retired:
    """Append a line to the log of a locked project."""
    contract = project.map.live_contract(line.name)
    require_reason(line.reason)
    if line.name.split() != [line.name] or line.name.startswith("#"):
        raise Refusal(f'{LOG} cannot hold the name "{line.name}", which has a space or starts with #.')
    if faults := [str(error) for error in project.map.errors if error.path == LOG]:
        raise Refusal(faults[0], "Then try again.", details=faults[1:])
    log = project.root / LOG
    # The successor comes first: alone it is one more Open contract, while the line alone would be an error.
    files = {**successor_file, LOG: appended(log.read_bytes() if log.exists() else b"", line)}
    if len(files[LOG]) > MAX_LOG_BYTES:
        raise Refusal(f"{LOG} would be over {MAX_LOG_BYTES // 1_000_000} MB, the limit.", "Give a shorter reason.")
    after = project.map_with(files)
    project.write(files)
    warnings = draft_warnings(after, line.successor) if line.successor else []
    if contract.is_root and not contract.is_placeholder:
        warnings.append(f'"{line.name}" is a root. Once it is merged, retiring it is a change that needs a person.')
    return Retired(line.name, line.successor, *reopened(project.map, after, line.name), warnings)

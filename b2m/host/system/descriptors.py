"""The number of files that this process may have open."""

import resource

from b2m.kernel.messages.errors import Refusal

# An attempt holds about ten while its agent works, and more for a moment when it calls git or probes its ports.
_FOR_A_JOB = 24
_FOR_THE_REST = 128


def make_room(jobs: int) -> None:
    """Raise the limit if so many agents at once need that. It is often 1,024, and on macOS 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = _FOR_THE_REST + jobs * _FOR_A_JOB
    if soft == resource.RLIM_INFINITY or needed <= soft:
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    except (ValueError, OSError):
        cause = f"With -j {jobs}, a run may have {needed:,} files open, which is more than this machine allows it."
        raise Refusal(cause, "Pass a lower -j, or raise the limit that `ulimit -Hn` shows.") from None

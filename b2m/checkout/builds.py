"""The compilers' caches of one sandbox, which last only as `setup` left them.

A gate runs an agent's code, and a compiler must be able to write to its cache. So every command may write here, and
all that it wrote is undone: when a pass over the gates ends, and whenever the checkout is made ready again.
"""

from contextlib import suppress
from pathlib import Path

from b2m.checkout.manifest import Manifest
from b2m.system import stamps
from b2m.system.files import delete

_VARIABLES = ("GOCACHE", "CCACHE_DIR", "SCCACHE_DIR")


class Builds:
    """Commands see `folder`. The record and the spare copies lie beside it, where none can write."""

    def __init__(self, slot: Path) -> None:
        self._top, self._spares, self._record = (slot / f"builds{end}" for end in ("", "-spares", "-manifest"))
        self.folder = self._top / "caches"

    def variables(self) -> dict[str, str]:
        return {name: str(self.folder / name.lower()) for name in _VARIABLES}

    def keep(self) -> None:
        """`setup` has just run, and began with nothing here."""
        manifest = Manifest()
        manifest.note_setup(self._top, "", {})
        manifest.make_spares(self._top, self._spares, manifest.made)
        stamps.remember(self._record, manifest)

    def restore(self) -> None:
        """Make the caches as they were when they were kept, or else empty."""
        with suppress(OSError):  # A command has locked a folder. To start cold only costs time.
            if manifest := stamps.recall(self._record, Manifest):
                manifest.sweep(self._top, self._spares)
                stamps.remember(self._record, manifest)
                return
        self.clear()

    def clear(self) -> None:
        for path in (self._record, self._spares, self._top):
            delete(path)

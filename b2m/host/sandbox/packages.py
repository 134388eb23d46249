"""Where package managers keep their downloads in the sandbox: in a folder of the slot, and never in the person's own.

Agents and landings share no slot, so an agent cannot write what a landing's `setup` installs.
"""

import os
from pathlib import Path

from b2m.host.sandbox.bwrap import PRIVATE_TMP, Mount

# A tool can do without what is in these, but must be able to write there.
_CACHES = (
    *("XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE"),
    *("BUN_INSTALL_CACHE_DIR", "COMPOSER_CACHE_DIR", "GOCACHE"),
)
# A gate reads what `setup` has put in these.
_STORES = (
    *("GOMODCACHE", "NUGET_PACKAGES", "YARN_GLOBAL_FOLDER", "COREPACK_HOME", "DENO_DIR", "POETRY_VIRTUALENVS_PATH"),
    "PLAYWRIGHT_BROWSERS_PATH",
)
# No variable moves these without moving the tool's settings too.
_STORES_IN_HOME = (".cargo/registry", ".cargo/git", ".m2/repository", ".local/share/pnpm/store")


def variables(folder: Path, may_fill: bool) -> dict[str, str]:
    """A command that may not fill the `folder` gets empty caches, which go when it ends."""
    caches = folder if may_fill else PRIVATE_TMP
    places = dict.fromkeys(_CACHES, caches) | dict.fromkeys(_STORES, folder)
    return {name: str(place / name.lower()) for name, place in places.items()}


def mounts(folder: Path, may_fill: bool) -> dict[Path, Mount]:
    folder.mkdir(exist_ok=True)
    found = {folder: Mount(folder, may_fill)}
    for name in _STORES_IN_HOME:
        if os.path.isdir(usual := os.path.expanduser(f"~/{name}")):
            # Beside the folder and not in it, where a command could put a link in its place.
            own = folder.with_name(folder.name + name.replace("/", "-"))
            own.mkdir(exist_ok=True)
            found[Path(usual).resolve()] = Mount(own, may_fill)
    return found

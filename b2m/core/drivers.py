"""The repository's own scripts that git's filters and drivers name. Git runs them by itself, outside any sandbox."""

import os
import posixpath
import re
from pathlib import Path

from b2m.system.git import Repository

SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar")
_KEY = r"^(filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(textconv|command))$"
# A relative path that is a word of a command, with its quotes.
_PATH = re.compile(r"""(?<![^\s;&|('"])(["']?)([\w.][\w./-]*)\1(?![^\s;&|)'"])""")


def scripts(repository: Repository) -> set[str]:
    """By their paths from the top."""
    settings = (repository.ask("config", "--null", "--get-regexp", _KEY) or "").split("\0")
    words = (path for setting in settings for _, path in _PATH.findall(setting.partition("\n")[2]))
    return {posixpath.normpath(word) for word in words if _is_script(repository.top / word)}


def with_scripts_under(key: str, value: str, top: Path, folder: str) -> str:
    """A setting's value, with the shell word `folder` in front of each script in `top` that it names as a driver."""
    if not re.match(_KEY, key):
        return value
    return _PATH.sub(lambda word: folder + word[2] if _is_script(top / word[2]) else word[0], value)


def _is_script(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix in SCRIPTS or os.access(path, os.X_OK))

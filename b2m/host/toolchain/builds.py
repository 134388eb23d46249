"""Whether installing a project also builds from its sources. What that makes cannot be kept across a change to them.

A wrong yes only costs time, and a wrong no tests an old build. So this goes by signs in the text, and leans to yes.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

# An editable install by one of these only points at the sources.
_PLAIN_BACKENDS = r"setuptools\.|hatchling\.|flit_core\.|poetry\.|pdm\.|uv_build"
_HOOK_INSTALLERS = r"husky( install)?|lefthook install|simple-git-hooks"
_PYTHON_SIGNS = {
    "pyproject.toml": (
        rf"""build-backend\s*=\s*["'](?!{_PLAIN_BACKENDS})|^\s*(dynamic|build|backend-path)\s*="""
        r"|ext-modules|cmdclass|force-include|setuptools[-_]rust|\.hooks\b|tool\.poetry\.build"
    ),
    "setup.py": "",
    "pdm_build.py": "",
    # A dependency in a folder or file of the project, of which a copy is installed.
    "uv.lock": r"source = \{ (directory|path) =",
    "poetry.lock": r'^type = "(directory|file)"',
    "pdm.lock": r"^path =",
    "Pipfile.lock": r'"(path|file)":',
}
_NODE_SIGNS = {
    "package.json": (
        rf'"((pre|post)?(install|prepare)|prepublish)"\s*:\s*"(?!({_HOOK_INSTALLERS})")|"file:|"injected"\s*:'
    ),
    "binding.gyp": "",
}


def python_builds(folder: Path) -> bool:
    return any(_showing(folder, _PYTHON_SIGNS))


def node_builds(folder: Path) -> bool:
    return any(_showing(folder, _NODE_SIGNS))


def _showing(folder: Path, signs: dict[str, str]) -> Iterator[Path]:
    """The files with a sign, in workspaces too, but not among installed packages."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("node_modules", "site-packages")]
        for file in (Path(parent, name) for name in signs.keys() & names):
            try:
                if re.search(signs[file.name], file.read_text("utf-8-sig", "replace"), re.MULTILINE):
                    yield file
            except OSError:
                yield file  # What cannot be read may hold a sign.

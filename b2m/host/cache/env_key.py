"""What a cached pass depends on besides the repository's files."""

import os
from collections.abc import Mapping
from functools import partial
from glob import glob
from pathlib import Path

from b2m.host.project import holdout
from b2m.host.project.environment import gate_environment
from b2m.host.project.project import Project
from b2m.kernel.gates.holdout import with_holdout
from b2m.kernel.gates.inputs import digest_of
from b2m.version import VERSION

_SMALL_TOOL = 1_000_000


def env_parts(project: Project, env: Mapping[str, str]) -> dict[str, str]:
    """The environment's parts of the key, named as `--explain` shows them. They are digests, so no secret is stored."""
    top = _top(project)
    parts: dict[str, object] = {
        "b2m's version": VERSION,
        "the project's place in the repository": project.repository.prefix if project.repository else "",
        "PATH": [_portable(entry, top) for entry in env["PATH"].split(os.pathsep)],
        "the list of installed packages": [_installed(home) for home in dict.fromkeys([project.root, top])],
    }
    parts |= {f"the variable {name}": env.get(name) for name in project.records.settings.cache_env}
    if project.sandbox:
        parts["the sandbox"] = project.sandbox.policy.key
    return {name: digest_of(value) for name, value in parts.items()}


def tools(project: Project, pinned: str, env: Mapping[str, str]) -> list[object]:
    """Which programs the tools in a contract's `env` are."""
    from b2m.host.project.confinement import confined
    from b2m.host.toolchain import pins

    found: list[object] = []
    confine = partial(confined, project)
    for tool, bounds in pins.pins(pinned).items():
        if program := pins.locate(tool, env["PATH"]):
            real = Path(program).resolve()
            status = real.stat()
            contents = real.read_bytes() if status.st_size < _SMALL_TOOL else (status.st_size, status.st_mtime_ns)
            # A version manager's shim stays the same while the version behind it changes.
            says = pins.version_text(program, project.root, env, confine) if bounds or "/shims/" in program else ""
            found += (tool, _portable(str(real), _top(project)), contents, says)
    return found


def held_out(project: Project) -> str:
    """A digest of the held-out tests."""
    return holdout.digest(folder) if (folder := holdout.folder_for(project)) else "unchecked"


class Environment:
    """All of the above for a whole map, for one who keeps results and must know when they stop holding."""

    def __init__(self, project: Project) -> None:
        map_ = project.map
        self._project, self._has_holdout = project, bool(with_holdout(map_))
        self._pinned = sorted({contract.env for contract in map_.contracts.values()})

    def digest(self) -> str:
        project, env = self._project, gate_environment(self._project)
        found = [tools(project, pinned, env) for pinned in self._pinned]
        return digest_of([env_parts(project, env), found, self._has_holdout and held_out(project)])


def _top(project: Project) -> Path:
    return project.repository.top if project.repository else project.root


def _portable(path: str, top: Path) -> str:
    """A path, written so that it is the same in every worktree."""
    return f"<checkout>{path.removeprefix(str(top))}" if f"{path}/".startswith(f"{top}/") else path


def _installed(home: Path) -> object:
    """The packages in `.venv` and `node_modules`. Git ignores both, yet removing a package can turn a gate red."""
    python = sorted(glob(".venv/lib/*/site-packages/*.dist-info", root_dir=home))
    node = home / "node_modules" / ".package-lock.json"
    return python, node.read_bytes() if node.is_file() else None

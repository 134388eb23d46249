"""What a cached pass depends on besides the repository's files."""

import os
from collections.abc import Mapping
from functools import partial
from glob import glob
from pathlib import Path

from b2m.host.project.project import Project
from b2m.kernel.gates.inputs import digest_of
from b2m.version import VERSION

_SMALL_TOOL = 1_000_000


def env_parts(project: Project, env: Mapping[str, str]) -> dict[str, str]:
    """The environment's parts of the key, named as `--explain` shows them. They are digests, so no secret is stored."""
    repository = project.require_repository()
    parts: dict[str, object] = {
        "b2m's version": VERSION,
        "the project's place in the repository": repository.prefix,
        "PATH": [_portable(entry, repository.top) for entry in env["PATH"].split(os.pathsep)],
        "the list of installed packages": [_installed(home) for home in dict.fromkeys([project.root, repository.top])],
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
            found += (tool, _portable(str(real), project.require_repository().top), contents, says)
    return found


def _portable(path: str, top: Path) -> str:
    """A path, written so that it is the same in every worktree."""
    return f"<checkout>{path.removeprefix(str(top))}" if f"{path}/".startswith(f"{top}/") else path


def _installed(home: Path) -> object:
    """The packages in `.venv` and `node_modules`. Git ignores both, yet removing a package can turn a gate red."""
    python = sorted(glob(".venv/lib/*/site-packages/*.dist-info", root_dir=home))
    node = home / "node_modules" / ".package-lock.json"
    return python, node.read_bytes() if node.is_file() else None

"""The environment in which a project's commands run."""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from b2m.core.project import Project
from b2m.core.records import AGENT, HOLDOUT, REPORT
from b2m.system.errors import Refusal
from b2m.system.git import LOCATING_VARIABLES

# Every process that was started in a clone inherits this, so those that outstay their command can be found.
CLONE = "B2M_CLONE"
# Every process in a sandbox inherits this.
CONFINED = "B2M_CONFINED"
_SANDBOX = "B2M_SANDBOX"
_CONFINED_RUN = "b2m-confined"
_ENCLOSING = "B2M_GATE_OF"
_MISE_TRUSTS = "MISE_TRUSTED_CONFIG_PATHS"
_DROPPED = LOCATING_VARIABLES | {"PYTEST_ADDOPTS", "PYTEST_CURRENT_TEST", REPORT, HOLDOUT}
_withheld: list[Collection[str]] = []


@contextmanager
def withholding(names: Collection[str]) -> Iterator[None]:
    """Keep some variables from agents, gates and `setup` during a block, also where there is no sandbox."""
    _withheld.append(names)
    try:
        yield
    finally:
        _withheld.remove(names)


def checkout_environment(project: Project) -> dict[str, str]:
    """This process's environment, made to point at the project's own checkout and no other."""
    dropped = _DROPPED.union(*_withheld)
    env = {key: value for key, value in os.environ.items() if key not in dropped and not key.startswith("NODE_TEST_")}
    env.setdefault("PATH", os.defpath)
    if isolation := project.isolation:
        _forget_other_worktrees(project, env)
        env |= isolation.variables() | {CLONE: str(isolation.slot)}
        # mise trusts its settings by their path, and in a sandbox `mise trust` would not last.
        env[_MISE_TRUSTS] = os.pathsep.join(filter(None, [env.get(_MISE_TRUSTS), str(isolation.clone.top)]))
    homes = dict.fromkeys([project.root, project.top])
    own = [str(folder) for home in homes if (folder := home / ".venv" / "bin").is_dir()]
    env["PATH"] = os.pathsep.join([*own, *(entry for entry in env["PATH"].split(os.pathsep) if entry not in own)])
    return env


def gate_environment(project: Project) -> dict[str, str]:
    """The checkout's environment, marked so that a b2m started by a gate knows whose gate it is in."""
    return checkout_environment(project) | {_ENCLOSING: json.dumps([*_enclosing(), str(project.root)])}


def wants_sandbox(project: Project, flag: bool | None) -> bool:
    """The flag decides, else the setting, else the variable. With none of them, the sandbox is on."""
    # The b2m that started this process in a clone has decided for it.
    if CONFINED in os.environ or (flag is None and CLONE in os.environ):
        return False
    if (stated := project.records.settings.run.sandbox if flag is None else flag) is not None:
        return stated
    if (value := os.environ.get(_SANDBOX, "")) not in ("", "0", "1"):
        raise Refusal(f'{_SANDBOX} is "{value}".', "Set it to 0 to turn the sandbox off, or to 1.")
    return value != "0"


def note_confined_run(project: Project) -> None:
    (project.require_repository().common_folder / _CONFINED_RUN).touch()


def has_had_confined_run(project: Project) -> bool:
    """If so, the repository may hold code that has never run with the person's rights."""
    repository = project.repository
    return repository is not None and (repository.common_folder / _CONFINED_RUN).exists()


def refuse_reentry(project: Project) -> None:
    """Refuse to run a project's gates from inside one of them."""
    if str(project.root) in _enclosing():
        raise Refusal(
            "A gate or law of this project started a b2m command that runs its gates, which would never end.",
            "Pass --structural there, or aim the command at another project with --dir.",
        )


def is_inside_gate(folder: Path) -> bool:
    """Whether this process was started by a gate of some project in a folder."""
    return any(Path(str(root)).is_relative_to(folder) for root in _enclosing())


def refuse_agents() -> None:
    """Refuse if this process runs inside an agent's attempt, as only a person may allow amendments."""
    if AGENT in os.environ:
        raise Refusal("An agent cannot allow amendments.", "Undo the change, or ask a person.")


def foreign_to(project: Project) -> Callable[[str], bool]:
    """A test of whether a path lies in another worktree of the project's repository."""
    own = os.path.join(project.require_repository().top, "")
    others = tuple(os.path.join(top, "") for top in project.source.require_repository().worktree_tops())

    def is_foreign(entry: str) -> bool:
        path = os.path.join(os.path.realpath(entry), "")
        return os.path.isabs(entry) and path.startswith(others) and not path.startswith(own)

    return is_foreign


def _enclosing() -> list[str]:
    """The projects whose gates this process runs inside."""
    with suppress(ValueError, TypeError):  # b2m did not write that value, so it names no project.
        return list(json.loads(os.environ.get(_ENCLOSING, "[]")))
    return []


def _forget_other_worktrees(project: Project, env: dict[str, str]) -> None:
    """Take the repository's other worktrees off the search paths in `env`.

    An editable install in another worktree's virtual environment would import that worktree's code.
    """
    is_foreign = foreign_to(project)
    env.pop("VIRTUAL_ENV", None)
    for name in ("PATH", "PYTHONPATH"):
        if kept := [entry for entry in env.pop(name, "").split(os.pathsep) if entry and not is_foreign(entry)]:
            env[name] = os.pathsep.join(kept)
    env.setdefault("PATH", os.defpath)

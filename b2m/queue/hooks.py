"""The person's git hooks. They may run code that an agent has landed, so they are confined as a gate is."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from b2m.checkout.sandbox import Reach, confined
from b2m.checkout.scratch import working_copy
from b2m.core.environment import checkout_environment
from b2m.core.project import Project
from b2m.system import processes
from b2m.system.git import GitFailed, Repository
from b2m.system.porcelain import Porcelain

_PRE_PUSH_SECONDS = 600


def path_of(repository: Repository, name: str) -> Path:
    """Where git looks for a hook."""
    return repository.top / str(Porcelain.with_hooks(repository.top).rev_parse("--git-path", f"hooks/{name}"))


def needs_of(hook: Path, top: Path, env: Mapping[str, str]) -> list[Path]:
    """What a hook must read. Its tools are installed in the person's checkout `top`, or in the cache of pre-commit."""
    cache = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pre-commit")
    return [top, hook.parent, Path(env.get("PRE_COMMIT_HOME") or cache)]


def ask_pre_push(project: Project, remote: str, url: str, update: str) -> None:
    """Run the hook as git would for one `update` of a ref, but in a copy of the checkout. Raises if it objects."""
    repository = project.require_repository()
    if not os.access(hook := path_of(repository, "pre-push"), os.X_OK):
        return
    with working_copy(project) as copy:
        # Git LFS has no login in the sandbox, so the upload is left to the caller.
        env = checkout_environment(copy) | {"GIT_LFS_SKIP_PUSH": "1"}
        script = f"echo {shlex.quote(update)} | {shlex.join([str(hook), remote, url])}"
        command = processes.Command(script, copy.require_repository().top, env, _PRE_PUSH_SECONDS)
        reach = Reach(readable=needs_of(hook, repository.top, env))
        if not (finished := processes.run(confined(copy, command, "gate", reach))).ok:
            hints = copy.sandbox.hints(command, finished.output, "gate", reach) if copy.sandbox else ()
            said = "It timed out." if finished.timed_out else finished.output.strip()
            raise GitFailed("\n".join([f"The pre-push hook failed. {said}", *hints]))

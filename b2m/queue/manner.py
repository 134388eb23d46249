"""Commit messages in the project's own manner: its sign-off, and what its `commit-msg` hook makes of them."""

import os
import re
import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path

from b2m.checkout.sandbox import Reach
from b2m.checkout.scratch import Scratch
from b2m.core.environment import checkout_environment
from b2m.core.index import read_file
from b2m.queue import hooks
from b2m.queue.history import CONTRACT
from b2m.system import processes
from b2m.system.errors import Refusal
from b2m.system.files import delete
from b2m.system.lazy import cached_property

_HOOK_SECONDS = 120
_SHORT_SUBJECT = 72


class Manner:
    """Words the commits that are made in a `scratch` checkout to land."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._repository = scratch, scratch.source.require_repository()

    def worded(self, message: str) -> str:
        """The message to commit. Refuses if the hook takes no form of it."""
        if not os.access(self._hook, os.X_OK):
            return self._signed_off(message)
        objections = []
        for form in _forms(message):
            objection, edited = self._ask_hook(self._signed_off(form))
            if objection is None:
                return edited
            objections.append(objection)
        subject = message.partition("\n")[0]
        remedy = "Have it allow commits with a B2M-Contract trailer, or mend what it lacks. The work is kept."
        raise Refusal(f'The commit-msg hook refused "{subject}".', f"{remedy}\n{objections[0]}")

    def _signed_off(self, message: str) -> str:
        if not self._signer:
            return message
        gap = "\n" if f"\n{CONTRACT}: " in message else "\n\n"
        return f"{message.rstrip()}{gap}Signed-off-by: {self._signer}"

    @cached_property
    def _signer(self) -> str | None:
        clone = self._scratch.clone
        if not clone.lender.setting("format.signoff"):
            return None
        is_wanted = self._repository.ask("config", "--type=bool", "format.signoff") == "true"
        return str(clone.git().var("GIT_COMMITTER_IDENT")).rpartition("> ")[0] + ">" if is_wanted else None

    @cached_property
    def _hook(self) -> Path:
        repository = self._repository
        if self._scratch.clone.lender.setting("core.hookspath") is None:
            return repository.common_folder / "hooks/commit-msg"
        return hooks.path_of(repository, "commit-msg")

    def _ask_hook(self, message: str) -> tuple[str | None, str]:
        """What the hook has against a message, if anything, and the message as it left it.

        It runs in the person's checkout, where its tools are installed. Those may be code that an agent has landed, so
        it is confined as a gate is.
        """
        top, isolation = self._repository.top, self._scratch.isolation
        delete(folder := isolation.slot / "message")
        folder.mkdir()
        (file := folder / "COMMIT_EDITMSG").write_bytes(os.fsencode(f"{message}\n"))
        env = checkout_environment(self._scratch.source) | {"GIT_EDITOR": ":"}
        command = plain = processes.Command(shlex.join([str(self._hook), str(file)]), top, env, _HOOK_SECONDS)
        reach = Reach([folder], readable=hooks.needs_of(self._hook, top, env))
        if sandbox := isolation.sandbox:
            # The person's `.git` is hidden there.
            env |= {"GIT_DIR": str(self._scratch.clone.top / ".git"), "GIT_WORK_TREE": str(top)}
            command = sandbox.confine(plain, "gate", reach)
        if (finished := processes.run(command)).ok:
            return None, os.fsdecode(read_file(str(file)))
        hints = sandbox.hints(plain, finished.output, "gate", reach) if sandbox else ()
        return "\n".join(["It timed out." if finished.timed_out else finished.output.strip(), *hints]), message


def _forms(message: str) -> Iterator[str]:
    """A message, and then the forms that most hooks take: with a type, and also short. Its notes are in the records."""
    yield message
    subject, newline, rest = message.partition("\n")
    if not re.match(r"[a-z]+(\(.*\))?!?: ", subject):
        subject = f"chore: {subject[:1].lower()}{subject[1:].rstrip('.')}"
        yield subject + newline + rest
    trailers = message[message.rindex(f"\n{CONTRACT}: ") :] if f"\n{CONTRACT}: " in message else ""
    yield f"{textwrap.shorten(subject, _SHORT_SUBJECT, placeholder='')}\n{trailers}".rstrip()

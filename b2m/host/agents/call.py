"""What one call of an agent tells, as it runs and when it has ended."""

import time
from collections.abc import Callable
from pathlib import Path

from b2m.host.system import processes, usage_file
from b2m.kernel.messages.quoting import inline
from b2m.kernel.programs.presets import Profile, called
from b2m.kernel.programs.readers import Reader
from b2m.kernel.programs.usage import Spent
from b2m.kernel.runs import events
from b2m.kernel.runs.jobs import Conversation, Exit

_LAST_WORDS = 300
_LONGEST_LINE = 16_000_000


class Call:
    """One start of a program. Its costs are told as they come, so that a kill does not lose them.

    Its conversation is told too, if it has a `folder`.
    """

    finished: processes.Finished

    def __init__(
        self,
        profile: Profile,
        attempt: str,
        earlier: Conversation | None,
        folder: Path | None,
        tell: Callable[[events.Event], None],
    ) -> None:
        self._profile, self._attempt, self._folder, self._tell = profile, attempt, folder, tell
        self._earlier = earlier.spent if earlier else Spent()
        self._reader = (profile.preset.reader if profile.preset else Reader)(self._earlier)
        self._conversation, self._unread = earlier, bytearray()
        self.spent = Spent()

    @property
    def answer(self) -> str:
        return self._reader.answer if self._profile.preset else self.finished.stdout

    @property
    def exit(self) -> Exit:
        code, timed_out = self.finished.exit_code, self.finished.timed_out
        if trouble := self._reader.trouble:
            return Exit(code, timed_out, inline(trouble.message)[:_LAST_WORDS], trouble.kind, trouble.until)
        preset = self._profile.preset
        stderr = self.finished.output if code or not preset else ""
        lines = f"{self.answer.rstrip()}\n{stderr}".strip().splitlines()
        has_no_key = preset and code and code == preset.key_code
        return Exit(code, timed_out, inline(" ".join(lines[-3:]))[-_LAST_WORDS:], "key" if has_no_key else None)

    def hear(self, chunk: bytes) -> None:
        self._unread += chunk
        if b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._reader.read(line.decode(errors="replace"), time.time())
            self._report(Spent())
        del self._unread[_LONGEST_LINE:]

    def end(self, usage: Path) -> None:
        """The file `usage` fills in what the program's events left out."""
        self.hear(b"\n")
        try:
            self._report(usage_file.read(usage))
        except ValueError as error:
            text = f"The usage that {called(self._profile.name)} wrote to $B2M_USAGE is not counted: {error}."
            self._tell(events.Warned(text, time=time.time()))

    def _report(self, written: Spent) -> None:
        spent = self._reader.spent.completed_by(written).priced(self._profile.prices)
        id = self._reader.conversation or (self._conversation.id if self._conversation else None)
        conversation = None
        if id and self._folder:
            conversation = Conversation(self._profile.name, id, str(self._folder), self._earlier + spent)
        if (spent, conversation) != (self.spent, self._conversation):
            self.spent, self._conversation = spent, conversation
            self._tell(events.Used(self._attempt, spent, conversation, time=time.time()))

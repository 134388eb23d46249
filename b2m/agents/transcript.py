"""A program's events as a person would read them: what its model says, each tool that it uses, and what that gives.

Nothing is decided by this text. A piece is shown whole or left out, since half of a secret would not be redacted.
"""

import msgspec

from b2m.agents.readers import event_of

_MOST_RESULT_LINES = 20
_LONGEST_LINE = 16_000_000
# The arguments that say what a tool works on.
_SUBJECTS = ("command", "pattern", "file_path", "filePath", "path", "url", "query", "description")


class Transcript:
    """Takes a program's output in chunks, and gives the text of each line once that is whole."""

    def __init__(self) -> None:
        self._unread = bytearray()

    def text(self, chunk: bytes) -> bytes:
        self._unread += chunk
        lines: list[bytearray] = []
        if b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
        del self._unread[_LONGEST_LINE:]
        return "".join(_shown(line.decode(errors="replace")) for line in lines).encode()


def _shown(line: str) -> str:
    try:
        return _step(event_of(line))
    except (msgspec.DecodeError, RecursionError):  # It is no event, and so was printed for a person.
        return f"{line}\n"


def _step(event: object) -> str:
    """The shapes are those of Claude Code, Codex, Gemini CLI and OpenCode. Any other is bookkeeping."""
    match event:
        case {"message": {"content": list(blocks)}}:
            return "".join(map(_step, blocks))
        case {"type": "message", "role": "assistant", "content": str(piece)}:
            return piece
        case (
            {"type": "text", "text": str(text)}
            | {"type": "text", "part": {"text": str(text)}}
            | {"type": "item.completed", "item": {"text": str(text)}}
            | {"type": "error", "message": str(text)}
            | {"error": {"message": str(text)} | {"data": {"message": str(text)}}}
        ):
            return f"\n{text.strip()}\n"
        case {"subtype": "api_retry", "error": str(cause)}:
            return f"\nTrying again: {cause}\n"
        case (
            {"type": "tool_use", "name": str(tool), "input": dict(arguments)}
            | {"type": "tool_use", "tool_name": str(tool), "parameters": dict(arguments)}
            | {"type": "item.started", "item": {"type": str(tool)} as arguments}
        ):
            return _use(tool, arguments)
        case {"type": "item.completed", "item": {"type": "file_change", "changes": list(changes)}}:
            return "".join(_use("file_change", change) for change in changes)
        case {"type": "tool_use", "part": {"tool": str(tool), "state": dict(state)}}:
            return _use(tool, state.get("input")) + _result(state.get("output") or state.get("error"))
        case (
            {"type": "tool_result", "content": output}
            | {"type": "tool_result", "output": output}
            | {"type": "item.completed", "item": {"aggregated_output": output}}
        ):
            return _result(output)
    return ""


def _use(tool: str, arguments: object) -> str:
    subjects = (arguments[key] for key in _SUBJECTS if isinstance(arguments, dict) and key in arguments)
    return f"\n> {tool} {next(subjects, '')}".rstrip() + "\n"


def _result(output: object) -> str:
    lines = output.strip().splitlines() if isinstance(output, str) else []
    if len(lines) > _MOST_RESULT_LINES:
        lines = [f"[{len(lines):,} lines]"]
    return "".join(f"  | {line}\n" for line in lines)

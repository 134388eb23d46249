"""Putting other people's text into a prompt, a commit or a report, so that it stays data and stays within bounds."""

import re

# Left for `re` to compile on first use, which --json never comes to.
_COLOUR_CODE = r"\x1b\[[0-9;]*m"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def fenced(text: str, tag: str = "") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{tag}\n{text.strip(chr(10))}\n{fence}"


def quoted(text: str) -> str:
    """Text as it is if it is one plain line, and fenced if it could pass for a heading of the prompt."""
    text = text.strip()
    return fenced(text) if "\n" in text or text.startswith(("#", "`" * 3)) else text


def printable(text: str) -> str:
    """The text without colours, and with every other control code spelt out."""
    text = re.sub(_COLOUR_CODE, "", text).replace("\r\n", "\n")
    return re.sub(_CONTROL, lambda code: code[0].encode("unicode_escape").decode(), text)


def inline(text: str) -> str:
    return " ".join(text.split())


def size(text: str) -> int:
    return len(text.encode())


def clipped(text: str, most: int) -> str:
    """At most so many bytes from the start of a text, saying so if that is not all of it."""
    if size(text) <= most:
        return text
    note = "\n[cut here: there is more]"
    return text.encode()[: max(0, most - len(note))].decode(errors="ignore") + note


def markdown_text(text: str) -> str:
    """One line that Markdown shows as it is, also in a table."""
    escaped = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", inline(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

"""Putting other people's text into a prompt, so that it stays data and stays within bounds."""

import re


def fenced(text: str, tag: str = "") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{tag}\n{text.strip(chr(10))}\n{fence}"


def quoted(text: str) -> str:
    """Text as it is if it is one plain line, and fenced if it could pass for a heading of the prompt."""
    text = text.strip()
    return fenced(text) if "\n" in text or text.startswith(("#", "`" * 3)) else text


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

"""make.

A makefile says both what a project is built from and how it is tested. Putting a whole one back would undo an honest
new source file. So its lists of sources and libraries stay as they are.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence

from b2m.runners.base import Runner

NAMES = ("Makefile", "makefile", "GNUmakefile")
_SOURCE = r"\.(?:[chsS]|[ch]pp|[ch]xx|cc|hh|m|f90|o)"
_LINE = r"(?:\\\r?\n|[^\n])*\n|.+"
_GAP = r"(?:\\\r?\n|\s)+"


class Make(Runner):
    name = "make"
    task_programs = "make"
    loading_option = r"\bg?make\b[^;&|]{0,200} -f "

    def checking_files(self, commands: Sequence[str]) -> Iterable[str]:
        return () if _only_builds(commands) else (*NAMES, "*.mk")


def is_makefile(path: str) -> bool:
    return posixpath.basename(path) in NAMES or path.endswith(".mk")


def with_old_rules(old: bytes, new: bytes, moved: Iterable[str]) -> bytes:
    """The makefile `old`, with those lines of `new` that differ only in libraries, or in naming `moved` sources.

    `moved` are the files of the work that a change adds or deletes. An object file counts as its source does.
    """
    from difflib import SequenceMatcher

    stems = {found[1] for path in moved if (found := re.fullmatch(rf"(?:.*/)?(.+){_SOURCE}", path))}

    def is_listed(word: str) -> bool:
        source = re.fullmatch(rf"(?:[\w$(){{}}./-]*/)?([\w.-]+){_SOURCE}", word)
        return source[1] in stems if source else bool(re.fullmatch(r"-l[\w+-]+|-pthread", word))

    def rule(line: str) -> tuple[str, ...]:
        return tuple(word for word in re.split(_GAP, line) if not is_listed(word))

    before, after = (re.findall(_LINE, text.decode("latin-1")) for text in (old, new))
    matcher = SequenceMatcher(None, list(map(rule, before)), list(map(rule, after)), autojunk=False)
    for old_start, new_start, size in matcher.get_matching_blocks():
        before[old_start : old_start + size] = after[new_start : new_start + size]
    return "".join(before).encode("latin-1")


def _only_builds(commands: Iterable[str]) -> bool:
    """Whether gates call make, and always go on to another command. Then a makefile builds, and does not test."""
    calls = [
        call for command in commands if "make" in command for call in re.finditer(r"\bg?make\b([^;&|]*)(&&)?", command)
    ]
    return bool(calls) and all(call[2] and not re.search(r"test|check|verify", call[1]) for call in calls)


RUNNER = Make()

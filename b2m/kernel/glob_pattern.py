"""pathspec's pattern, with brackets read as git reads them, and wildcards that cannot backtrack without end."""

import re

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

# No range holds a slash, as pathspec would split the glob there, and none starts with the `!` of a negation.
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": "\t ",
    "cntrl": "\x01-\x1f\x7f",
    "digit": "0-9",
    "graph": "0-~!-.",
    "lower": "a-z",
    "print": "0-~ -.",
    "punct": ":-@!-.[-`{-~",
    "space": "\t\r ",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_NAMED = rf"\[:({'|'.join(_NAMED_CLASSES)}):\]"
_GLOB_BRACKETS = re.compile(rf"\\.|\[[!^]?\]?(?:{_NAMED}|[^\]])*")

# These match pieces of the regular expressions that pathspec writes.
_BRACKETS = re.compile(r"\\.|\[\^/\]|\[(\^?+)(.[^\]]*)\]", re.DOTALL)
_MEMBER = re.compile(r"(\\\\|.)(?:-(\\\\|.))?", re.DOTALL)
_STAR = re.escape("[^/]*")
_STAR_TO_STAR = re.compile(rf"{_STAR}((?:\[\^/\]|[^/])*?)(?={_STAR})")
_FOLDERS = r"\(\?:(\.\+/|/\.\+)\)\?"
_FOLDERS_TO_FOLDERS = re.compile(rf"{_FOLDERS}(.*?)(?={_FOLDERS})", re.DOTALL)


def pattern(glob: str) -> GitIgnoreSpecPattern:
    regex, include = GitIgnoreSpecPattern.pattern_to_regex(_GLOB_BRACKETS.sub(_without_names, glob))
    if regex is None:
        return GitIgnoreSpecPattern(None)
    # What stands between two wildcards is best matched as early as it can be, so no later place need be tried.
    regex = _STAR_TO_STAR.sub(r"(?>[^/]*?\1)", regex)
    regex = _FOLDERS_TO_FOLDERS.sub(lambda found: f"(?>(?:{found[1].replace('+', '+?')})??{found[2]}(?=/))", regex)
    return GitIgnoreSpecPattern(re.compile(_BRACKETS.sub(_plain_brackets, regex)), include)


def _without_names(brackets: re.Match[str]) -> str:
    return brackets[0][0] + re.sub(_NAMED, lambda named: _NAMED_CLASSES[named[1]], brackets[0][1:])


def _plain_brackets(brackets: re.Match[str]) -> str:
    """In a glob, `[[`, `&&` and `--` are no operations on sets, and brackets never match a slash."""
    if brackets[2] is None:
        return brackets[0]
    members = ("-".join(re.escape(end[0]) for end in ends if end) for ends in _MEMBER.findall(brackets[2]))
    return f"(?!/)[{brackets[1]}{''.join(members)}]"

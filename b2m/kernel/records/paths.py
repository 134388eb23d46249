"""What things are called, and where their records lie."""

import re
from collections.abc import Container, Iterable

from b2m.kernel.messages.errors import NameTaken, Refusal

LOG = "laws/deprecations.log"
LAW_INDEX = "laws/laws.md"
SETTINGS = "b2m.toml"
MAX_NAME = 200
MESSAGES = ("question", "word")
# Every record is one of these paths, or lies under one.
RECORD_TOPS = (SETTINGS, "contracts", "laws", "impl")


def contract_path(name: str) -> str:
    return f"contracts/{name}.json"


def law_path(id: str) -> str:
    return f"laws/{id}.json"


def submission_path(key: str) -> str:
    return f"impl/{key}/meta.json"


def dead_end_path(key: str) -> str:
    return f"impl/{key}/abandoned.json"


def rough_path(name: str) -> str:
    """Where a contract's rough solution is kept. It is a patch, so that no test runner or linter takes it for code."""
    return f"impl/{name}/rough.patch"


def message_path(kind: str, name: str, id: str) -> str:
    """No attempt's id holds an `@`, so this is never the path of an attempt's folder, or of a file in one."""
    return f"impl/{name}/{kind}@{id}.json"


def kind_at(path: str) -> str | None:
    """Which kind of record belongs at a path, if any. Hidden files, which editors and systems leave, are none."""
    if "/." in path:
        return None
    match path.split("/"):
        case ["contracts", file] if file.endswith(".json"):
            return "contract"
        case ["impl", _, file] if file.startswith(("question@", "word@")) and file.endswith(".json"):
            return file.partition("@")[0]
        case ["impl", _, _, "meta.json"]:
            return "submission"
        case ["impl", _, _, "abandoned.json"]:
            return "dead-end"
        case ["impl", _, _, "judgements", file] if file.endswith(".json"):
            return "judgement"
        case ["laws", file] if file.endswith(".json"):
            return "law"
    return {LOG: "log", SETTINGS: "settings"}.get(path)


def meant_as(path: str) -> str | None:
    """The record's path that this would be, but for the case of its file name."""
    folder, slash, file = path.rpartition("/")
    stem, dot, ending = file.rpartition(".")
    spellings = (f"{folder}{slash}{name}" for name in (stem + dot + ending.lower(), file.lower()))
    return None if kind_at(path) else next(filter(kind_at, spellings), None)


def check_new_name(name: str, existing: Iterable[str], what: str = "contract") -> None:
    """Refuse a name that is malformed, or that is taken in any mix of upper and lower case."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name) or len(name) > MAX_NAME:
        raise Refusal(
            f'"{name[:MAX_NAME]}" cannot name a {what}.',
            f"Start with a letter or digit, and use at most {MAX_NAME} ASCII letters, digits, '.', '_' and '-'.",
        )
    for other in existing:
        if other.casefold() == name.casefold():
            why = "" if other == name else f', and "{name}" differs from it only by case'
            raise NameTaken(f'The {what} "{other}" already exists{why}.', "Choose another name.")


def next_version(name: str, taken: Container[str]) -> str:
    """The first free name for a successor: `add-v2` after `add`, then `add-v3`. `taken` is case-folded."""
    versioned = re.fullmatch(r"(.+)-v([0-9]{1,9})", name)
    stem, number = (versioned[1], int(versioned[2]) + 1) if versioned else (name, 2)
    while f"{stem}-v{number}".casefold() in taken:
        number += 1
    return f"{stem}-v{number}"

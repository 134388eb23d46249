"""Records to bytes and back. A clean record takes one msgspec call; only a refused one is looked at closely."""

import json
import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn, TypeVar

import msgspec

from b2m.core.layout import TOP, Layout
from b2m.core.records import (
    NO_GATE,
    Contract,
    DeadEnd,
    Feedback,
    Law,
    Question,
    Record,
    Submission,
    WaitingTests,
    moment,
)
from b2m.core.settings import Settings
from b2m.system.errors import Refusal, suggestion
from b2m.system.globs import glob_fault

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
_MOST_EXPLAINED = 100

R = TypeVar("R", bound=Record)
Fields = dict[str, Any]

# A new contract spells these out even when they are empty, because build2me expects them.
_ALWAYS_WRITTEN = {"title", "nl_description", "serves", "env"}


class Malformed(Refusal):
    """Bytes that are not the record they should be. `faults` holds every reason."""

    def __init__(self, *faults: str, source: str = "") -> None:
        first, *rest = (f"{source}: {fault}" if source else fault for fault in faults)
        super().__init__(first, details=rest)
        self.faults = list(faults)


def decode(kind: type[R], data: bytes) -> tuple[R, Fields]:
    """The record in a JSON file, and its unknown fields."""
    _check_size(data)
    try:
        return _checked(_decoder(kind).decode(data)), {}
    except (msgspec.DecodeError, UnicodeDecodeError):
        return convert(kind, parse_json(data))


def convert(kind: type[R], fields: Fields) -> tuple[R, Fields]:
    """The record that some fields make, and those among them that are unknown. Null counts as absent."""
    names = kind.__struct_encode_fields__
    known = {key: value for key, value in fields.items() if key in names and value is not None}
    unknown = {key: value for key, value in fields.items() if key not in names}
    # Ignoring "Min_Tests" as unknown would quietly weaken the gate.
    if miscased := list(_miscased(kind, fields)):
        raise Malformed(*(f'the field "{key}" is in the wrong case. Write "{key.lower()}".' for key in miscased))
    if kind is Contract and known.get("chore") is True:
        known.setdefault("acceptance", NO_GATE)
    try:
        return _checked(msgspec.convert(known, kind)), unknown
    except msgspec.ValidationError as error:
        raise Malformed(*list(_schema_faults(kind, known, unknown)) or [f"{error}."]) from None


def build(kind: type[R], fields: Fields, source: str) -> R:
    """A new record from its fields, checked as a stored one is. `source` names it in errors."""
    try:
        return decode(kind, json.dumps(fields).encode())[0]
    except Malformed as error:
        raise Malformed(*error.faults, source=source) from None


def fields_of(record: Record) -> Fields:
    """A record's fields as JSON holds them, without those that are at their default."""
    return {
        field.encode_name: json.loads(msgspec.json.encode(value))
        for field in msgspec.structs.fields(record)
        if (value := getattr(record, field.name)) != field.default or field.name in _ALWAYS_WRITTEN
    }


def encode(record: Record | Fields) -> bytes:
    """The bytes of a record's file."""
    fields = fields_of(record) if isinstance(record, Record) else record
    data = (json.dumps(fields, indent=2, ensure_ascii=False) + "\n").encode()
    _check_size(data)
    return data


def schema(kind: type[Record]) -> Fields:
    """The JSON Schema of a record. Unknown fields are kept and warned of, so it allows them."""
    rules = _schema_of_fields(kind)
    if kind is Contract:
        rules["required"].remove("acceptance")
        rules["anyOf"] = [
            {"required": ["acceptance"]},
            {"required": ["chore"], "properties": {"chore": {"const": True}}},
        ]
    return rules


def _schema_of_fields(kind: type[Record]) -> Fields:
    definitions = msgspec.json.schema(kind)["$defs"]
    own = definitions.pop(kind.__name__)
    del own["additionalProperties"]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dict(json.loads(msgspec.json.encode(dialect | own | ({"$defs": definitions} if definitions else {}))))


def parse_json(data: bytes) -> Fields:
    """The one JSON object in a file. Anything else is refused, with the cause in plain words."""
    _check_size(data)
    try:
        value = json.loads(parse_text(data), parse_constant=_refuse_constant)
        _check_depth(value)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except json.JSONDecodeError as error:
        raise Malformed(syntax_fault(error)) from None
    except UnicodeError:
        raise Malformed("holds text that is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise Malformed(f"is nested more than {MAX_DEPTH} levels deep. Flatten it.") from None
    except ValueError:
        raise Malformed("holds a number that is too large. Use a smaller one.") from None
    if not isinstance(value, dict):
        raise Malformed("must hold one JSON object, {...}.")
    return value


def parse_toml(data: bytes) -> Fields:
    import tomllib

    try:
        return tomllib.loads(parse_text(data))
    except (ValueError, RecursionError) as error:
        raise Malformed(f"is not valid TOML: {error}. Correct it.") from None


def layout_in(settings: bytes) -> Layout:
    """Where the settings put the records. An error elsewhere in them is reported, and does not lose the records."""
    for text in (settings, *re.findall(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*records\b[^\r\n]*", settings)[:1]):
        with suppress(Malformed):
            return Layout.of(parse_toml(text).get("records")) or TOP
    return TOP


def parse_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Malformed("is not UTF-8 text (UTF-16 or a code page, perhaps). Save it as UTF-8.") from None


def repeated_keys(data: bytes) -> list[str]:
    """Keys that stand twice in one object. Parsers keep the last, while a person reads the first."""
    repeated: list[str] = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        repeated.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)

    json.loads(data, object_pairs_hook=note)
    return repeated


def leaves_project(path: str) -> bool:
    """Whether a path is absolute, or climbs out of the project with `..`."""
    return path.startswith("/") or (".." in path and posixpath.normpath(path).split("/")[0] == "..")


def syntax_fault(error: json.JSONDecodeError) -> str:
    """Why some text is not JSON, in plain words."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip(", \t\r\n")
    if not error.doc.strip():
        return "is empty. Write the record, or delete the file."
    if after.startswith("<<<<<<<"):
        return f"holds git conflict markers at line {error.lineno}. Finish the merge."
    trailing_comma = after[:1] in ("}", "]") and (before.endswith(",") or error.doc[error.pos] == ",")
    cause = "a trailing comma" if trailing_comma else "a comment" if after[:2] in ("//", "/*") else error.msg
    return f"is not valid JSON: {cause} (line {error.lineno}, column {error.colno}). Correct it."


@cache
def _decoder(kind: type[R]) -> msgspec.json.Decoder[R]:
    return msgspec.json.Decoder(kind)


def _miscased(kind: type[Record], fields: Fields) -> Iterator[str]:
    """Keys that are known but for their case, also in the tables of the settings."""
    names = kind.__struct_encode_fields__
    for key, value in fields.items():
        if key not in names and key.lower() in names:
            yield key
        elif key in names and isinstance(value, dict):
            table = msgspec.structs.fields(kind)[names.index(key)].default
            if isinstance(table, Record):
                yield from (f"{key}.{inner}" for inner in _miscased(type(table), value))


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise Malformed("is over 1 MB, the limit for a record. Move the long text to a file of its own.")


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
        if not level:
            return
    raise RecursionError


def _refuse_constant(word: str) -> NoReturn:
    raise Malformed(f"holds {word}, which is not a JSON number. Write a finite one.")


def _schema_faults(kind: type[Record], known: Fields, unknown: Fields) -> Iterator[str]:
    """Every way in which some fields break a record's schema. msgspec stops at the first."""
    from jsonschema import Draft202012Validator

    rules = _schema_of_fields(kind)
    for name in rules.pop("required", ()):
        if name not in known:
            misspelt = next((f' ("{key}" is unknown)' for key in unknown if suggestion(key, [name])), "")
            yield f'the field "{name}" is missing{misspelt}. Add it.'
    # jsonschema takes seconds over a list of a megabyte.
    heads = {key: value[:_MOST_EXPLAINED] if isinstance(value, list) else value for key, value in known.items()}
    for error in Draft202012Validator(rules).iter_errors(heads):
        cause = error
        while cause.context:  # A choice of types, of which the first is the usual one.
            cause = cause.context[0]
        what = "it is blank" if cause.validator == "pattern" else cause.message[-200:]
        yield f'the field "{cause.json_path.removeprefix("$.")}" is wrong: {what}. Correct it.'


def _checked(record: R) -> R:
    if faults := list(_value_faults(record)):
        raise Malformed(*faults)
    return record


def _value_faults(record: Record) -> Iterator[str]:
    """The faults of a record that its types cannot rule out, such as a path that leaves the project."""
    paths: tuple[str, ...] = ()
    if isinstance(record, Submission):
        paths = record.files
    elif isinstance(record, WaitingTests):
        paths = tuple(record.files)
        yield from (
            f'the path "{path}" is git\'s own. Remove it.' for path in paths if ".git" in path.lower().split("/")
        )
    elif isinstance(record, Contract | Law):
        if "\0" in (record.acceptance if isinstance(record, Contract) else record.check):
            yield "its command holds a NUL character. Remove it."
        if record.gate or record.inputs:
            globs = (*(record.gate or ()), *(record.inputs or ()))
            yield from _glob_faults(globs)
            paths = tuple(glob.lstrip("!/") or "." for glob in globs)
        if isinstance(record, Contract):
            paths += (*record.skills, record.workdir) if record.workdir else record.skills
    elif isinstance(record, Settings):
        if Layout.of(record.records) is None:
            yield "records must be a folder in the project, named with ASCII letters, digits, '.', '_' and '-'."
        yield from _glob_faults((*(entry.partition("#")[0] for entry in record.protected), *record.file_checks))
        yield from _glob_faults((*record.test_side, *record.carry, *(record.setup_inputs or ())))
        paths = record.skills
        times = {"timeout": record.timeout, "model.timeout": record.model.timeout}
        if suite := record.suite:
            yield from _glob_faults(suite.files)
            times["suite.timeout"] = suite.timeout or 0
            if "\0" in suite.command:
                yield "its suite's command holds a NUL character. Remove it."
        # Unlike JSON, TOML has inf. nan is outside every range already.
        for name, seconds in times.items():
            if seconds == math.inf:
                yield f'the field "{name}" is inf. Write a finite number.'
    for path in paths:
        if not path or "\0" in path:
            yield f"{path!r} is not a path. Remove it."
        elif leaves_project(path):
            yield f'the path "{path}" leaves the project. Write it relative to the project\'s root.'
    if isinstance(record, Submission | DeadEnd | Question | Feedback) and record.created is not None:
        try:
            moment(record.created)
        except ValueError:
            yield f'"created" is "{record.created[:40]}", which is no ISO 8601 time. Write it as 2026-01-31T12:00:00Z.'


def _glob_faults(globs: tuple[str, ...]) -> Iterator[str]:
    return (f'"{glob}" is not a valid glob. {remedy}' for glob in globs if (remedy := glob_fault(glob)))

"""The files that are made from the source. `tools/regenerate` runs this, and `test_generated.py` holds them current."""

import inspect
import pkgutil
import typing
from importlib import import_module

import click
import msgspec.inspect

import b2m
from b2m.cli.main import b2m as cli
from b2m.core import codec
from b2m.core.judgement import Judgement
from b2m.core.records import Completion, Contract, DeadEnd, Feedback, Law, Question, Submission, WaitingTests
from b2m.core.settings import Settings

from sandbox import REPOSITORY

PROMISES = REPOSITORY / "tests" / "promises.txt"
RECORDS = {
    "contract": Contract,
    "submission": Submission,
    "dead-end": DeadEnd,
    "question": Question,
    "word": Feedback,
    "waiting-tests": WaitingTests,
    "completion": Completion,
    "law": Law,
    "judgement": Judgement,
    "settings": Settings,
}
# The op whose result a command prints, where it is not named like the command. None prints no result.
OPS = {
    "cache clear": "clear_cache",
    "cache info": "cache_info",
    "law add": "add_law",
    "law list": "list_laws",
    "law tighten": "tighten_laws",
    "mcp": None,
    "pr": "forge.publish",
    "publish": "verbs.publish",
    "schema": None,
    "serve": None,
}
PREAMBLE = """\
# CLI reference

This page is made from `b2m --help` by `tools/regenerate`.

| Exit code | Meaning |
|---|---|
| 0 | Fine |
| 1 | Red, or refused. A refused command has written nothing |
| 2 | Wrong usage |
| 70 | A fault in b2m itself, which is no verdict on the work. A run that meets one carries on, and ends with this |
| 130 | Interrupted |

Progress goes to stderr. `B2M_DEBUG=1` shows where a fault in b2m itself lies.

## JSON

With `--json` a command prints exactly one object on stdout, also when it fails. Only `run --events` and
`status --follow` print several, one a line. Many commands share these keys:

| Key | Holds |
|---|---|
| `errors` | Why the command failed. A failed gate is no error: `verify` names it in `failed` |
| `warnings` | What you should know, though it failed nothing |
| `name` | The contract that the command was about. `plan`, `stub` and the rows of a run call it `contract` |
| `key` | An attempt, as `CONTRACT/ID` |
| `closed` | The contracts that became Done |
| `structural` | True if no gate ran, so that Done is only assumed |
| `usage` | The `calls`, `input_tokens`, `output_tokens` and `cost_usd` that were [spent](records.md#usage) |

## Shell completion

| Shell | Line for its start-up file |
|---|---|
| bash | `eval "$(_B2M_COMPLETE=bash_source b2m)"` |
| zsh | `eval "$(_B2M_COMPLETE=zsh_source b2m)"` |
| fish | `_B2M_COMPLETE=fish_source b2m \\| source` |

## Hooks for pre-commit

b2m's repository offers the hooks `b2m-check-immutability` and `b2m-structure` (`verify --structural`).
Neither runs a gate.
"""


def _op_named(op):
    """The public function of that name, in whichever folder below the front ends has it, unless it names one."""
    folder, _, op = op.rpartition(".")
    modules = (each.name for each in pkgutil.walk_packages(b2m.__path__, "b2m.") if f"b2m.{folder}" in each.name)
    below = (import_module(name) for name in modules if not name.startswith(("b2m.cli", "b2m.serve", "b2m.__")))
    found = {getattr(module, op, None) for module in below}
    [function] = [each for each in found if inspect.isfunction(each) and "dir" in inspect.signature(each).parameters]
    return function


def commands(group=cli, parent=None):
    """Each command that does something, with its context."""
    context = click.Context(group, parent, info_name=group.name, terminal_width=110, max_content_width=110)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, context)
        else:
            yield click.Context(command, context, info_name=name)


def reference():
    return PREAMBLE + "".join(f"\n## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in commands())


def keys(info, path=""):
    """Every JSON key under a type, as a dotted path."""
    if isinstance(info, msgspec.inspect.StructType):
        for field in info.fields:
            yield f"{path}.{field.encode_name}"
            yield from keys(field.type, f"{path}.{field.encode_name}")
    for inner in getattr(info, "types", ()):
        yield from keys(inner, path)
    for attribute, step in (("item_type", "[]"), ("value_type", ".*")):
        if inner := getattr(info, attribute, None):
            yield from keys(inner, path + step)


def offered():
    """Every name that a program may rely on."""
    for context in commands():
        name = context.command_path.removeprefix("b2m ")
        arguments = [each for each in context.command.params if isinstance(each, click.Argument)]
        yield from (f"command {name}: argument {place}" for place, _ in enumerate(arguments, 1))
        for option in (each for each in context.command.params if isinstance(each, click.Option)):
            yield from (f"command {name}: {flag}" for flag in option.opts + option.secondary_opts)
            yield from (f"command {name}: {option.opts[-1]} {choice}" for choice in getattr(option.type, "choices", ()))
        if op := OPS.get(name, name.replace("-", "_")):
            result = typing.get_type_hints(_op_named(op), localns=_ALIASES)["return"]
            yield from (f"json {name}: {key}" for key in keys(msgspec.inspect.type_info(result)))
    for kind, record in RECORDS.items():
        yield from (f"record {kind}: {key}" for key in keys(msgspec.inspect.type_info(record)))
    for name in b2m.__all__:
        yield f"python {name}"
        if inspect.isfunction(function := getattr(b2m, name)):
            for each in inspect.signature(function).parameters.values():
                default = "" if each.default is each.empty else f" = {each.default!r}"
                yield f"python {name}: {each.name}{default}"


_ALIASES = {"Project": object, "os": import_module("os")}


def files():
    schemas = {
        f"b2m/schemas/{kind}.json": codec.encode(codec.schema(record)).decode() for kind, record in RECORDS.items()
    }
    return schemas | {"docs/cli.md": reference()}


if __name__ == "__main__":
    for path, text in files().items():
        (REPOSITORY / path).write_text(text)
    # A promise is only ever added.
    PROMISES.write_text("".join(f"{line}\n" for line in sorted({*PROMISES.read_text().splitlines(), *offered()})))

"""Every prompt is a Jinja template in this folder. A backslash at the end of a line joins the next line to it.

Other people's text comes in as data and is never rendered. `inline`, `quoted` and `fenced` keep it from passing for a
part of the prompt.
"""

import re
import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from b2m.system.errors import command, listed
from b2m.system.text import clipped, fenced, inline, quoted

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, /, **data: object) -> str:
    return _environment().get_template(f"{template}.md.jinja").render(data)


def macros(template: str) -> Any:
    """A template's macros, as functions. They give the pieces that must be measured before they are chosen."""
    return _environment().get_template(f"{template}.md.jinja").module


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    environment = Environment(
        loader=FunctionLoader(_source),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["command"] = command
    environment.filters.update(
        clipped=clipped,
        code="`{}`".format,
        fenced=fenced,
        inline=inline,
        listed=listed,
        quoted=quoted,
        shell_word=shlex.quote,
    )
    return environment


def _source(name: str) -> str:
    return re.sub(r"\\\n *", "", Path(__file__).with_name(name).read_text(encoding="utf-8"))

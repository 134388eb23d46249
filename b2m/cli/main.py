"""The entry point: it finds the command, and turns whatever goes wrong into a message and an exit code."""

import os
import sys
from importlib import import_module

import click

from b2m.cli import output
from b2m.system import interrupts
from b2m.system.errors import MET_A_BUG, failure_of, suggestion
from b2m.version import VERSION

# Each heading of the help, with its commands and the module that holds each.
_SECTIONS = {
    "Start here": {"init": "changing", "add": "changing", "run": "agents", "review": "review", "status": "runs"},
    "During and after a run": {"tell": "changing", "serve": "agents", "pr": "pr", "prune": "runs"},
    "Do the work by hand, as an agent does": {"frontier": "checking", "frame": "agents", "unpack": "changing"}
    | {"verify": "checking", "submit": "changing", "check": "checking", "land": "agents"}
    | {"ask": "changing", "abandon": "changing", "mcp": "agents"},
    "Say what must be true": dict.fromkeys(["publish", "revise", "deprecate"], "changing") | {"law": "checking"},
    "Look things up": dict.fromkeys(["show", "search", "graph", "stats", "schema"], "reading"),
    "Ask a model": dict.fromkeys(["judge", "plan", "race"], "models"),
    "Less often": dict.fromkeys(["audit", "check-immutability", "cache"], "checking")
    | dict.fromkeys(["stub", "misalign"], "reading"),
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    """Imports a command's module only when that command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULES:
            found: click.Command = getattr(import_module(f"b2m.cli.{_MODULES[cmd_name]}"), cmd_name.replace("-", "_"))
            return found
        if not ctx.resilient_parsing:
            ctx.fail(f'No such command "{cmd_name}".{suggestion(cmd_name, _MODULES)}')
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(heading):
                formatter.write_dl([(name, command.get_short_help_str(70)) for name, command in commands.items()])

    def invoke(self, ctx: click.Context) -> object:
        """Run the command, and pass Ctrl-C on as it is: click would print a blank line and exit 1."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise click.Abort from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, prog_name="b2m", message="%(prog)s %(version)s")
def b2m() -> None:
    """Many coding agents, one codebase, and nobody's word taken for done.

    \b
    b2m init && b2m add --from BACKLOG.md    # then commit
    b2m run --with claude --draft            # agents draft tests for each ticket
    b2m review                               # you accept or reject the drafts
    b2m run --with claude --max-cost 50      # agents build them
    b2m status

    A ticket is a request in your words. Its draft says what must be true, with tests that fail today. Once you accept
    that, it is a contract, and its tests are its gate. Work lands when the gate and your own tests pass in a fresh
    clone. The contract is then Done, and until then Open.
    """


def main() -> None:
    interrupts.listen()
    as_json = "--json" in sys.argv[1:]
    try:
        code = b2m.main(prog_name="b2m", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = 2
    except click.UsageError as error:
        usage = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        code = output.fail([error.format_message() + usage], as_json, 2)
    except (click.Abort, KeyboardInterrupt):
        code = output.fail(failure_of(KeyboardInterrupt()).errors, as_json, 130)
    except Exception as error:
        code = output.fail(failure_of(error).errors, as_json)
    sys.exit(os.EX_SOFTWARE if MET_A_BUG.is_set() else code)

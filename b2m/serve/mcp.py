"""The agent's loop as MCP tools on stdio. A tool's docstring is what the model reads of it."""

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from threading import Event, Thread
from typing import Annotated, Any

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent
from msgspec import structs
from pydantic import Field

from b2m.agents.frame import frame
from b2m.core.codec import Fields
from b2m.core.results import Verification
from b2m.system import interrupts
from b2m.system.blocks import as_json
from b2m.system.errors import failure_of, suggestion
from b2m.verbs.reading import frontier, verify
from b2m.verbs.search import search
from b2m.verbs.submit import submit
from b2m.verbs.writing import abandon, ask, publish, revise
from b2m.version import VERSION

# Ever tighter limits: the entries of a list or table, and the characters of a text.
_LIMITS = ((100, 20_000), (50, 12_000), (20, 8_000), (20, 3_000), (10, 1_000), (5, 300), (3, 40))

_MOST_BYTES = 24_000
_MOST_CALLS = 32
_INSTRUCTIONS = """\
Work here is split into contracts, and only a contract's gate (a shell command) makes it Done. Pick one with frontier, \
read its frame, write the code, try it with verify, then submit it and commit the code with its records. Never edit a \
merged contract, gate or law to get a pass. Each tool is the b2m command of that name, and its arguments stand for the \
flags that messages mention. `dir` names another project or worktree. A reply that was shortened says how under `cut`.\
"""

Count = Annotated[int, Field(ge=1)]


def serve(dir: str | None = None) -> None:
    """Answer calls until the client leaves or a signal comes, then end the gates that still run."""
    interrupts.listen()
    with ThreadPoolExecutor(_MOST_CALLS) as workers:
        # The transport cannot be stopped while it waits on stdin, so it gets a thread that nothing has to wait for.
        protocol = Thread(target=_Server(_Tools(dir, workers)).run, daemon=True)
        protocol.start()
        protocol.join()
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)


class _Tools:
    def __init__(self, home: str | None, workers: Executor) -> None:
        self._home, self._workers = home, workers

    async def frontier(
        self,
        limit: Count | None = None,
        under: str | None = None,
        agent: str | None = None,
        structural: bool = False,
        dir: str | None = None,
    ) -> CallToolResult:
        """List the Open contracts that can be worked on now, best first. `under` keeps to one contract and what it
        imports. With other agents at work, give an id of your own as `agent`. `structural` runs no gates, so
        Done is only assumed."""
        return await self._answer(frontier, dir, limit=limit, under=under, agent=agent, structural=structural)

    async def frame(
        self, name: str, budget: Annotated[int, Field(ge=0, le=20_000)] = 16_000, dir: str | None = None
    ) -> CallToolResult:
        """Read this before working on a contract: what to build, its gate, what must not be touched, what to build on
        and the dead ends so far. `budget` is in bytes."""
        return await self._answer(frame, dir, name=name, budget=budget)

    async def search(self, text: str, limit: Count = 20, dir: str | None = None) -> CallToolResult:
        """Find work to reuse and dead ends to avoid, by words in contracts, notes and reasons."""
        return await self._answer(search, dir, text=text, limit=limit)

    async def verify(
        self, names: tuple[str, ...] = (), structural: bool = False, dir: str | None = None
    ) -> CallToolResult:
        """Run the gates and laws, and derive every status; `ok` says whether all is green. With `names`, try just
        those gates and their imports', even before a submission. `structural` runs nothing."""
        return await self._answer(_verify, dir, names=names, structural=structural)

    async def publish(
        self,
        name: str,
        title: str,
        interface: str,
        acceptance: str,
        serves: str | None,
        fields: Fields | None = None,
        already_met: bool = False,
        dir: str | None = None,
    ) -> CallToolResult:
        """Add a contract, such as a child of one that is too big. `interface` says what must be true. `acceptance` is
        the gate, a shell command: write its tests first, and it must fail today unless `already_met`. `serves` is
        the parent, or null for a root. `fields` holds any others, such as criteria, gate, holdout or timeout."""
        stated = {"name": name, "title": title, "interface": interface, "acceptance": acceptance, "serves": serves}
        return await self._answer(publish, dir, contract=(fields or {}) | stated, already_met=already_met)

    async def submit(
        self,
        name: str,
        imports: list[str] | None = None,
        files: list[str] | None = None,
        notes: str = "",
        dir: str | None = None,
    ) -> CallToolResult:
        """Record your work on a contract, unless its gate fails; `closed` lists what became Done. `imports` are the
        contracts that it builds on: while one is Open this is a sketch, whose gate runs later. Left out, `imports`
        and `files` go on from the newest submission, and the files that you changed are added."""
        return await self._answer(submit, dir, name=name, imports=imports, files=files, notes=notes)

    async def abandon(
        self, name: str, reason: str, id: str | None = None, blocked: bool = False, dir: str | None = None
    ) -> CallToolResult:
        """Record a dead end: say what was tried and why it failed. `id` gives up an earlier submission. `blocked`
        says that the contract cannot be met as written."""
        return await self._answer(abandon, dir, name=name, reason=reason, id=id, blocked=blocked)

    async def ask(self, name: str, text: str, dir: str | None = None) -> CallToolResult:
        """When a choice is a person's to make, ask it, and stop work on the contract. It is no dead end."""
        return await self._answer(ask, dir, name=name, text=text)

    async def revise(
        self,
        name: str,
        reason: str,
        changes: Fields | None = None,
        successor: str | None = None,
        dir: str | None = None,
    ) -> CallToolResult:
        """Replace a wrong contract with a successor, by default NAME-v2. `changes` holds the fields that differ.
        Whatever imported the old one reopens."""
        return await self._answer(revise, dir, name=name, reason=reason, changes=changes, successor=successor)

    async def _answer(self, verb: Callable[..., object], dir: str | None, **arguments: object) -> CallToolResult:
        where = Path(self._home or "", dir) if dir else self._home
        unwanted = Event()
        try:
            return await asyncio.wrap_future(self._workers.submit(_outcome, lambda: verb(where, **arguments), unwanted))
        finally:
            unwanted.set()


class _Server(MCPServer[None]):
    def __init__(self, tools: _Tools) -> None:
        super().__init__("b2m", version=VERSION, instructions=_INSTRUCTIONS, log_level="WARNING")
        for name in vars(_Tools):
            if not name.startswith("_"):
                tool = getattr(tools, name)
                self.add_tool(tool, description=" ".join(tool.__doc__.split()))

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """Report a bad argument in JSON. The package would drop a misspelt one, and answer a wrong one in text."""
        known = {tool.name: tool.input_schema["properties"] for tool in await self.list_tools()}.get(name, arguments)
        if unknown := [key for key in arguments if key not in known]:
            return _failure(*(f'{name} has no argument "{key}".{suggestion(key, known)}' for key in unknown))
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            return _failure(str(error))


def _verify(dir: Path | str | None, names: tuple[str, ...], structural: bool) -> Verification:
    """`verify`, with what was asked about and what failed listed first, so that a shortened reply keeps them."""
    report = verify(dir, names=names, structural=structural)
    wanted = {*names, *report.failed}

    def ordered(table: dict[str, Any]) -> dict[str, Any]:
        return {key: table[key] for key in sorted(table, key=lambda key: key.partition("/")[0] not in wanted)}

    return structs.replace(
        report, status=ordered(report.status), verdicts=ordered(report.verdicts), gates=ordered(report.gates)
    )


def _outcome(work: Callable[[], object], unwanted: Event) -> CallToolResult:
    try:
        with interrupts.cancelled_by(unwanted):
            return _reply(work())
    except (Exception, KeyboardInterrupt) as error:
        return _failure(*failure_of(error).errors)


def _failure(*errors: str) -> CallToolResult:
    return _reply({"errors": errors}, is_error=True)


def _reply(report: object, is_error: bool = False) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=bounded(report, _MOST_BYTES))], is_error=is_error)


def bounded(report: object, most_bytes: int) -> str:
    """A report as JSON, cut ever shorter until it fits in `most_bytes`.

    Lists and tables keep their first entries, and texts their head and tail. The key `cut` says what is left.
    """
    fields: dict[str, Any] = msgspec.to_builtins(report)
    data = as_json(fields)
    for entries, characters in _LIMITS:
        if len(data) <= most_bytes:
            break
        cutter = _Cutter(entries, characters)
        data = as_json({key: cutter.field(key, value) for key, value in fields.items()} | {"cut": cutter.notes})
    return data.decode()


class _Cutter:
    """Shortens the fields of a report to one pair of limits, and notes each cut."""

    def __init__(self, entries: int, characters: int) -> None:
        self._entries, self._characters = entries, characters
        self.notes: dict[str, str] = {}

    def field(self, key: str, value: object) -> object:
        """One field of a report, shortened.

        Only a report's own fields can be tables. An object further in is a record, and keeps all its keys.
        """
        if isinstance(value, dict) and len(value) > self._entries:
            self.notes[key] = f"the first {self._entries} of {len(value):,}"
            value = dict(islice(value.items(), self._entries))
        return self._shortened(key, value)

    def _shortened(self, path: str, value: object) -> object:
        match value:
            case dict():
                return {key: self._shortened(f"{path}.{key}", item) for key, item in value.items()}
            case list() | tuple():
                if len(value) > self._entries:
                    self.notes[path] = f"the first {self._entries} of {len(value):,}"
                return [self._shortened(f"{path}.{place}", item) for place, item in enumerate(value[: self._entries])]
            case str() if len(value) > self._characters:
                self.notes[path] = f"the head and tail, {self._characters:,} of {len(value):,} characters"
                half = self._characters // 2
                return f"{value[:half]}\n[...]\n{value[-half:]}"
        return value

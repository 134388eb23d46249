"""`b2m mcp`: the agent's loop over stdio, driven by the official client, and by hand where the wire itself matters."""

import asyncio
import json
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import pytest
from mcp import Client, StdioServerParameters

from sandbox import B2M, running, soon

TOOLS = {"frontier", "frame", "search", "verify", "publish", "submit", "abandon", "ask", "revise"}
MOST_BYTES = 24_000
HANG = 'sleep 60 & echo $$ $! > "$HOME/pids.new"; mv "$HOME/pids.new" "$HOME/pids"; wait'


def connected(box, script, *arguments, cwd=None):
    """Run `script(client)` against a server started in the project."""

    async def session():
        server = StdioServerParameters(command=B2M, args=["mcp", *arguments], env=box.env, cwd=cwd or box.root)
        async with asyncio.timeout(120), Client(server) as client:
            return await script(client)

    return asyncio.run(session())


async def call(client, tool, /, refused=False, **arguments):
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    assert bool(result.is_error) == refused, content.text
    assert len(content.text.encode()) <= MOST_BYTES
    return json.loads(content.text)


def names(rows):
    return [row["name"] for row in rows]


@contextmanager
def calling_by_hand(box, tool, **arguments):
    """A server that has been sent one call, whose id is 2."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with box.spawn("mcp", stdin=subprocess.PIPE) as server:

        def send(method, **fields):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode() + b"\n")
            server.stdin.flush()

        try:
            send("initialize", id=1, params=hello)
            assert json.loads(server.stdout.readline())["id"] == 1
            send("notifications/initialized")
            send("tools/call", id=2, params={"name": tool, "arguments": arguments})
            yield server
        finally:
            server.kill()


def test_the_listing_is_small_and_every_tool_takes_a_dir(sketch):
    listing = connected(sketch, lambda client: client.list_tools())
    assert {tool.name for tool in listing.tools} == TOOLS
    assert len(json.dumps(listing.model_dump(mode="json", by_alias=True, exclude_none=True))) < 8000
    for tool in listing.tools:
        assert tool.description
        assert "dir" in tool.input_schema["properties"]
        assert "dir" not in tool.input_schema.get("required", ())


def test_the_loop_goes_from_the_frontier_to_a_done_root(sketch):
    async def work(client):
        ask = partial(call, client)
        assert names((await ask("frontier"))["open"]) == ["right"]
        assert "right works" in (await ask("frame", name="right"))["text"]
        assert not (await ask("verify", names=["right"]))["ok"]
        await ask("abandon", name="right", reason="guessing was hopeless")
        assert (await ask("search", text="hopeless"))["submissions"][0]["dead_end"]

        sketch.put("acceptance/part.sh", "grep -qx good src/part\n")
        stated = {"title": "A part", "interface": "part is fine", "acceptance": "sh acceptance/part.sh"}
        await ask("publish", name="part", serves="right", **stated, fields={"timeout": 30})
        revised = await ask("revise", name="part", reason="too vague", changes={"interface": "src/part says good"})
        assert revised["successor"] == "part-v2"
        sketch.put("src/right", "good\n")
        assert (await ask("submit", name="right", imports=["part-v2"]))["verdict"] == "SKETCH_ACCEPTED"

        assert names((await ask("frontier"))["open"]) == ["part-v2"]
        sketch.put("src/part", "good\n")
        submitted = await ask("submit", name="part-v2", files=["src/part"], notes="wrote it")
        assert set(submitted["closed"]) == {"part-v2", "right", "top"}
        assert (await ask("frontier"))["open"] == []

    connected(sketch, work)
    assert sketch.data("verify")["status"]["top"] == "done"
    assert sketch.record("contracts/part-v2.json")["timeout"] == 30


def test_replies_are_what_the_commands_print(sketch):
    async def compare(client):
        assert await call(client, "frontier") == sketch.data("frontier")
        assert await call(client, "frame", name="right") == sketch.data("frame", "right")
        assert await call(client, "search", text="left") == sketch.data("search", "left")
        assert await call(client, "verify", structural=True) == sketch.data("verify", "--structural")

    connected(sketch, compare)


def test_dir_overrides_the_servers_own_and_starts_from_it(sketch):
    inner = sketch.elsewhere(sketch.root / "inner")
    inner.contract("other", "false", serves=None)

    async def look(client):
        assert names((await call(client, "frontier"))["open"]) == ["right"]
        for dir in (str(inner.root), "inner"):
            assert names((await call(client, "frontier", dir=dir))["open"]) == ["other"]

    connected(sketch, look, "--dir", str(sketch.root), cwd=sketch.home)


def test_it_starts_outside_any_project(sketch):
    async def look(client):
        assert "b2m init" in (await call(client, "frontier", refused=True))["errors"][0]
        assert names((await call(client, "frontier", dir=str(sketch.root)))["open"]) == ["right"]

    connected(sketch, look, cwd=sketch.home)


def test_a_refusal_is_a_tool_error_with_its_remedy_and_writes_nothing(sketch):
    before = sketch.files()
    green = {"name": "easy", "title": "Easy", "interface": "It is", "acceptance": "true", "serves": "top"}

    async def err(client):
        for tool, arguments, said in [
            ("submit", {"name": "right"}, "b2m abandon right"),
            ("frame", {"name": "rigth"}, "Did you mean"),
            ("publish", green, "Make it test what is missing"),
            ("revise", {"name": "right", "reason": "none"}, "changes nothing"),
            ("abandon", {"name": "right"}, "reason"),
            ("submit", {"name": "left", "import": ["right"]}, "imports"),
            ("frontier", {"limit": -1}, "limit"),
        ]:
            assert said in (await call(client, tool, refused=True, **arguments))["errors"][0]

    connected(sketch, err)
    assert sketch.files() == before


def test_replies_about_a_large_map_are_bounded_and_say_what_was_cut(box):
    for number in range(1500):
        box.contract(f"part-{number:04}", title="A long title " * 10)
    box.solved("zebra", "echo striped; false")

    async def look(client):
        frontier = await call(client, "frontier", limit=5000)
        assert frontier["open"][0]["name"] == "part-0000"
        assert "1,501" in frontier["cut"]["open"]
        report = await call(client, "verify")
        assert "status" in report["cut"]
        assert (report["status"]["zebra"], report["gates"]["zebra"]["output"]) == ("open", "striped\n")
        assert "contracts" in (await call(client, "search", text="part", limit=5000))["cut"]

    connected(box, look)


def test_a_flooding_gate_keeps_its_head_and_tail(box):
    box.contract("job", "echo first; head -c 20000000 /dev/zero; echo last; false")

    async def flood(client):
        report = await call(client, "verify", names=["job"])
        output = report["gates"]["job"]["output"]
        assert (output[:5], output[-5:]) == ("first", "last\n")
        assert "gates.job.output" in report["cut"]
        refusal = await call(client, "submit", name="job", refused=True)
        assert "b2m abandon job" in refusal["errors"][0]
        assert refusal["cut"]

    connected(box, flood)


def test_a_gate_neither_writes_to_the_protocol_nor_reads_from_it(box):
    box.solved("job", """cat; echo '{"jsonrpc": "2.0", "id": 2, "result": {}}'; echo noise; echo more >&2""")
    with calling_by_hand(box, "verify") as server:
        report = json.loads(json.loads(server.stdout.readline())["result"]["content"][0]["text"])
        assert "noise" in report["gates"]["job"]["output"]
        assert server.communicate(timeout=20) == (b"", b"")
        assert server.returncode == 0


def test_a_long_gate_holds_up_no_other_call(box):
    box.contract("slow", 'touch "$HOME/started"; until test -e "$HOME/go"; do sleep 0.05; done')
    box.contract("quick")

    async def overlap(client):
        slow = asyncio.create_task(call(client, "submit", name="slow"))
        assert await asyncio.to_thread(soon, (box.home / "started").exists)
        assert (await call(client, "submit", name="quick"))["closed"] == ["quick"]
        assert not slow.done()
        (box.home / "go").touch()
        assert (await slow)["closed"] == ["slow"]

    connected(box, overlap)


@pytest.mark.parametrize(("ending", "code"), [("client leaves", 0), ("TERM", 130), ("KILL", -signal.SIGKILL)])
def test_a_gate_ends_with_the_server(box, ending, code):
    box.contract("job", f"trap 'exit 0' TERM; {HANG}")
    with calling_by_hand(box, "submit", name="job") as server:
        assert soon((box.home / "pids").exists)
        {"client leaves": server.stdin.close, "TERM": server.terminate, "KILL": server.kill}[ending]()
        assert server.wait(timeout=20) == code
        assert b"Traceback" not in server.stderr.read()
    assert soon(lambda: not any(map(running, (box.home / "pids").read_text().split())), 15)
    assert not (box.root / "impl").exists()


# An MCP call that its client gives up on


def test_its_gate_ends_nothing_is_recorded_and_other_calls_go_on(box):
    pids, go = box.home / "pids", box.home / "go"
    box.contract("hangs", HANG, timeout=600)
    box.contract("waits", f"until test -e {go}; do sleep 0.1; done", timeout=600)

    async def script(client):
        hangs, waits = (asyncio.create_task(call(client, "submit", name=name)) for name in ("hangs", "waits"))
        assert await asyncio.to_thread(soon, pids.exists)
        hangs.cancel()
        assert await asyncio.to_thread(soon, lambda: not any(map(running, pids.read_text().split())))
        go.touch()
        assert (await waits)["closed"] == ["waits"]
        assert (await call(client, "verify"))["status"] == {"hangs": "open", "waits": "done"}

    connected(box, script)
    assert not (box.root / "impl/hangs").exists()

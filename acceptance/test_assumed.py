"""An assumed Done is not a proved one, and every report says which it holds. `serve` says where it listens."""

import asyncio
import json
import re
import select
from urllib.request import ProxyHandler, build_opener

import pytest
from mcp import Client, StdioServerParameters

from sandbox import B2M

CAVEAT = re.compile(r"Done (is assumed|assumes)")


@pytest.fixture
def failing(box):
    box.solved("top", "false", serves=None)
    return box


@pytest.mark.parametrize("command", ["show top", "frontier", "graph", "stats"])
def test_a_report_says_whether_done_is_assumed(failing, command):
    words = command.split()
    assert CAVEAT.search(failing.run(*words, "--structural")[0])
    assert not CAVEAT.search(failing.says(*words))
    assert failing.data(*words, "--structural")["structural"] is True
    assert failing.data(*words)["structural"] is False


def test_every_format_of_graph_carries_the_caveat(failing):
    def drawn(format):
        return failing.run("graph", "--structural", "--format", format)[0]

    # A comment would not show in the picture.
    assert re.search(rf'(?m)^ *\w+\["[^"]*{CAVEAT.pattern}', drawn("mermaid"))
    assert re.search(rf'(?m)^ *label="[^"]*{CAVEAT.pattern}', drawn("dot"))
    assert json.loads(drawn("json"))["structural"] is True
    assert '"structural":true' in drawn("html")


def test_the_frontier_over_mcp_says_it_too(failing):
    async def flags():
        server = StdioServerParameters(command=B2M, args=["mcp"], env=failing.env, cwd=failing.root)
        async with asyncio.timeout(120), Client(server) as client:
            results = [await client.call_tool("frontier", {"structural": flag}) for flag in (True, False)]
        return [json.loads(result.content[0].text)["structural"] for result in results]

    assert asyncio.run(flags()) == [True, False]


def test_serve_says_on_stdout_where_it_listens(failing):
    with failing.spawn("serve", "--port", 0) as server:
        try:
            server.stderr.readline()
            assert select.select([server.stdout], [], [], 5)[0]
            url = re.fullmatch(r"listening on (http://127\.0\.0\.1:\d+)\n", server.stdout.readline().decode())[1]
            with build_opener(ProxyHandler({})).open(f"{url}/api/frontier", timeout=20) as reply:
                assert json.load(reply)["structural"] is False
        finally:
            server.terminate()

"""An MCP call that its client gives up on."""

import asyncio

from test_mcp import HANG, call, connected

from sandbox import running, soon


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

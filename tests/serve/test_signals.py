"""Ending the server."""

import os
import signal
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a signal be aimed at a thread from outside")
def test_a_signal_that_another_thread_takes_ends_the_server(sketch):
    """Whichever thread wakes first takes a signal that comes while the process is stopped."""
    with sketch.spawn("serve", "--port", 0) as server:
        try:
            server.stderr.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(0.5)  # The main thread has now gone to sleep.
            thread = min({*map(int, os.listdir(f"/proc/{server.pid}/task"))} - {server.pid})
            os.kill(thread, signal.SIGTERM)
            assert server.wait(15) == 130
        finally:
            server.kill()

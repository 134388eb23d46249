"""Runs b2m without paying for its imports: a server process imports it once, and forks for each call.

`sandbox.py` is the client. Run as a script, this file is the server. A fork differs from the installed program in that
every module is already imported, so `sandbox.py` keeps some calls on the real one.
"""

import atexit
import contextlib
import gc
import importlib
import itertools
import mmap
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import recv_handle, send_handle

# Python and GitPython read these as they start, so a fork cannot take other values.
READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "LD_", "DYLD_", "GIT_PYTHON_")
# These read their settings or start threads when imported, so each fork that needs one imports it itself.
UNSHARED = ("distributed", "fastapi", "mcp", "uvicorn")
# These are slow to import and few test files need them, so the server waits until a fork has used one.
SLOW = ("networkx", "openai.resources.chat")
# b2m imports these inside functions, and many calls need them.
PUT_OFF = ("jsonschema", "packaging.specifiers", "pathspec", "rich.console", "tomllib")


def read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


class ForkServer:
    """The client's side. The server starts at the first call, takes one call at a time, and ends with this process."""

    def __init__(self, env):
        self.env = env
        self.idle = threading.Lock()
        self.process = self.line = None
        atexit.register(self._stop)

    def suits(self, env):
        """Whether b2m would start under `env` as the server did. Folders put in front of PATH do not matter."""
        return read_at_start(env) == read_at_start(self.env) and env.get("PATH", "").endswith(self.env["PATH"])

    def run(self, command, cwd, env, timeout):
        """Like `subprocess.run` with both outputs captured. Returns None if another thread has the server."""
        if not self.idle.acquire(blocking=False):
            return None
        try:
            if not self.process:
                self._start()
            return self._call(command, os.path.realpath(cwd, strict=True), env, timeout)
        except (EOFError, ConnectionError):
            last_words = self.process.stdout.read().decode()
            self._stop()
            raise RuntimeError(f"The fork server died:\n{last_words}") from None
        except BaseException:
            self._stop()  # Its answer may still be on the way, and the next call would read it.
            raise
        finally:
            self.idle.release()

    def _start(self):
        ours, theirs = socket.socketpair()
        with theirs:
            # A fork keeps the server's `sys.stdout` and `sys.stderr`, which remember that they were opened on pipes.
            streams = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            self.process = subprocess.Popen([sys.executable, "-P", __file__], env=self.env, cwd="/", **streams)
        self.line = Connection(ours.detach())

    def _stop(self):
        if self.process:
            self.line.close()
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()
            self.process = None

    def _call(self, command, cwd, env, timeout):
        give_up = time.monotonic() + timeout
        self.line.send((command, cwd, env))
        with contextlib.ExitStack() as stack:
            out, err = (stack.enter_context(self._lend_pipe()) for _ in range(2))
            pid = self.line.recv()
            received = {out: b"", err: b""}
            awaited = [out, err, self.line]
            try:
                while awaited:
                    if (left := give_up - time.monotonic()) <= 0:
                        raise subprocess.TimeoutExpired(command, timeout, received[out], received[err])
                    for ready in wait(awaited, left):
                        if ready is self.line:
                            code = self.line.recv()
                        elif chunk := ready.read(1 << 20):
                            received[ready] += chunk
                            continue
                        awaited.remove(ready)
            finally:
                if self.line in awaited:
                    with contextlib.suppress(ProcessLookupError):  # It ended by itself just now.
                        os.kill(pid, signal.SIGKILL)
        return subprocess.CompletedProcess(command, code, received[out], received[err])

    def _lend_pipe(self):
        """Send the server the end of a new pipe to write to, and return the end to read from."""
        reading, writing = os.pipe()
        send_handle(self.line, writing, self.process.pid)
        os.close(writing)
        return open(reading, "rb", buffering=0)


def import_b2m(but=()):
    """Import each module of b2m, except those that need an unshared library or one named in `but`."""
    import b2m

    barred = {name.partition(".")[0] for name in (*UNSHARED, *but)} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(barred))
    for module in pkgutil.walk_packages(b2m.__path__, "b2m."):
        if module.name != "b2m.__main__":
            with contextlib.suppress(ImportError):  # The call that needs this module imports it, or shows the error.
                importlib.import_module(module.name)
    for name in barred:
        del sys.modules[name]
    for name in PUT_OFF:
        importlib.import_module(name)


def serve(line):
    """Fork for each call, and answer with the pid and then the exit code. Only a fork returns, with its call."""
    used = mmap.mmap(-1, len(SLOW))  # A flag for each, in memory that the forks share.
    while True:
        try:
            call = line.recv()
        except EOFError:
            sys.exit()
        outputs = [recv_handle(line), recv_handle(line)]
        for name in itertools.compress(SLOW, used[:]):
            importlib.import_module(name)
        gc.freeze()
        if not (pid := os.fork()):
            line.close()
            atexit.register(lambda: used.write(bytes(name in sys.modules for name in SLOW)))
            return *call, outputs
        for output in outputs:
            os.close(output)
        line.send(pid)
        line.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def become_b2m(command, cwd, env, outputs):
    """Take on what a new process would have been given, and run the program."""
    from b2m.launch import main

    gc.enable()
    os.setsid()
    for number, output in enumerate(outputs, 1):
        os.dup2(output, number)
        os.close(output)
    os.chdir(cwd)
    settled = read_at_start(os.environ)  # In the C locale, Python adds LC_CTYPE.
    os.environ.clear()
    os.environ.update(env | settled)
    tempfile.tempdir = None
    sys.argv = command
    try:
        main()
    except SystemExit as end:
        if not isinstance(end.code, int):
            raise
        exit_quickly(end.code)


def exit_quickly(code):
    """End as Python does, but leave the modules standing. Taking them apart costs more than most commands."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    gc.disable()
    import_b2m(but=SLOW)
    client = Connection(os.dup(0))
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    become_b2m(*serve(client))

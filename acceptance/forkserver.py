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
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from multiprocessing.connection import Client, Connection, wait
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path

# Python and GitPython read these as they start, so a fork cannot take other values.
READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "LD_", "DYLD_", "GIT_PYTHON_")
# These read their settings or start threads when imported, so each fork that needs one imports it itself.
UNSHARED = ("distributed", "fastapi", "mcp", "uvicorn")
# These are slow to import and few test files need them, so the server waits until a fork has used one.
SLOW = ("networkx", "openai.resources.chat")
# b2m imports these inside functions, and many calls need them.
PUT_OFF = ("jinja2", "jsonschema", "packaging.specifiers", "pathspec", "rich.console", "tomllib")


def read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


class ForkServer:
    """The client's side. Given the `folder` of a running server, it uses that one.

    Otherwise it starts its own when first needed, which ends with this process.
    """

    def __init__(self, env, folder=None):
        self.env, self._folder = env, folder
        self._starting = threading.Lock()

    @property
    def folder(self):
        """Where the server listens."""
        with self._starting:
            self._folder = self._folder or self._start()
        return Path(self._folder)

    def _start(self):
        folder = tempfile.mkdtemp(prefix="forks-", dir=self.env.get("TMPDIR") or "/tmp")
        atexit.register(shutil.rmtree, folder)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{folder}/socket")
            listener.listen()
            command = [sys.executable, "-P", __file__, str(listener.fileno())]
            # A fork keeps the server's `sys.stdout` and `sys.stderr`, which remember that they were opened on pipes.
            streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            self._process = subprocess.Popen(
                command, env=self.env, cwd="/", pass_fds=[listener.fileno()], process_group=0, **streams
            )
        atexit.register(self._stop)
        return folder

    def _stop(self):
        """End the server, and show what it said: nothing, unless it crashed."""
        self._process.kill()
        sys.stderr.write(self._process.communicate()[0].decode())

    def is_new(self, command):
        """True for the first of all the server's clients that asks about `command`."""
        try:
            (self.folder / f"seen-{zlib.crc32(os.fsencode(command))}").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def suits(self, env):
        """Whether b2m would start under `env` as the server did. Folders put in front of PATH do not matter."""
        return read_at_start(env) == read_at_start(self.env) and env.get("PATH", "").endswith(self.env["PATH"])

    def run(self, command, cwd, env, timeout):
        """Like `subprocess.run` with both outputs captured."""
        give_up = time.monotonic() + timeout
        with contextlib.ExitStack() as stack:
            line = stack.enter_context(Client(str(self.folder / "socket")))
            line.send((command, os.path.realpath(cwd, strict=True), env))
            out, err = (stack.enter_context(lend_pipe(line)) for _ in range(2))
            pid = line.recv()
            received = {out: b"", err: b""}
            awaited = [out, err, line]
            try:
                while awaited:
                    if (left := give_up - time.monotonic()) <= 0:
                        raise subprocess.TimeoutExpired(command, timeout, received[out], received[err])
                    for ready in wait(awaited, left):
                        if ready is line:
                            code = line.recv()
                        elif chunk := ready.read(1 << 20):
                            received[ready] += chunk
                            continue
                        awaited.remove(ready)
            finally:
                if line in awaited:
                    with contextlib.suppress(ProcessLookupError):  # It ended by itself just now.
                        os.kill(pid, signal.SIGKILL)
        return subprocess.CompletedProcess(command, code, received[out], received[err])


def lend_pipe(line):
    """Send the server the end of a new pipe to write to, and return the end to read from."""
    reading, writing = os.pipe()
    send_handle(line, writing, None)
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


def serve(listener, owner):
    """Fork for each call, and answer with the pid and then the exit code. Only a fork returns, with its call.

    The pipe `owner` closes when the process that started the server ends.
    """
    used = mmap.mmap(-1, len(SLOW))  # A flag for each, in memory that the forks share.
    forks = {}  # Each fork's pid and client, by a pipe that closes when the fork ends.
    while owner not in (ready := wait([owner, listener, *forks])):
        for ended in forks.keys() & ready:
            pid, line = forks.pop(ended)
            os.close(ended)
            tell(line, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            line.close()
        if listener not in ready:
            continue
        line = Connection(listener.accept()[0].detach())
        try:
            call, outputs = line.recv(), [recv_handle(line), recv_handle(line)]
        except (EOFError, OSError):  # That client was killed, and the others must still be served.
            continue
        for name in itertools.compress(SLOW, used[:]):
            importlib.import_module(name)
        gc.freeze()
        ended, alive = os.pipe()
        if not (pid := os.fork()):
            for unneeded in (listener, line, *(other for _, other in forks.values())):
                unneeded.close()
            for unneeded in (owner, ended, *forks):
                os.close(unneeded)
            atexit.register(note_imports, used)
            return *call, outputs
        for descriptor in (alive, *outputs):
            os.close(descriptor)
        forks[ended] = pid, line
        tell(line, pid)
    sys.exit()


def tell(line, number):
    with contextlib.suppress(ConnectionError):  # The client has given up on its call.
        line.send(number)


def note_imports(used):
    for place, name in enumerate(SLOW):
        if name in sys.modules:
            used[place] = 1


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
    owner = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    become_b2m(*serve(socket.socket(fileno=int(sys.argv[1])), owner))

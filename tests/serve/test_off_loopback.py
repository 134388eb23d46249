"""`b2m serve` on an address that is not loopback, in a network namespace that nothing else can reach.

The test runs this file as a program in the namespace, as the server and its clients must both be inside.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest

from sandbox import Sandbox

ADDRESS = "192.0.2.1"
SET_UP = f'ip link set lo up && ip address add {ADDRESS}/32 dev lo && exec "$@"'
IN_NAMESPACE = ["unshare", "--map-root-user", "--net", "sh", "-c", SET_UP, "sh"]
WRITE, READ = ({"Authorization": f"Bearer {token}"} for token in ("may-write", "may-read"))
DRAFT = '{"name": "new", "title": "New", "interface": "It works", "acceptance": "false", "serves": "top"}'


def test_every_request_needs_a_token(sketch):
    env = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "PYTHONPATH": os.pathsep.join(sys.path)}
    if not shutil.which("unshare") or subprocess.run([*IN_NAMESPACE, "true"], env=env, capture_output=True).returncode:
        pytest.skip("no network namespace can be made here: that takes `unshare`, `ip` and user namespaces")
    command = [*IN_NAMESPACE, sys.executable, __file__, sketch.root, sketch.home]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert sketch.record("contracts/new.json")["title"] == "New"


def check_access(port):
    def ask(method, path, headers=None, address=ADDRESS):
        with closing(HTTPConnection(address, port, timeout=20)) as connection:
            connection.request(method, path, DRAFT if method == "POST" else None, headers or {})
            return connection.getresponse()

    for path in ("/", "/api/atlas", "/api/contracts", "/docs"):
        assert ask("GET", path).status == 401
        assert ask("GET", path, READ).status == 200
    assert ask("GET", "/", {"Host": "localhost"}).status == 401
    assert ask("GET", "/", address="127.0.0.1").status == 401
    assert ask("GET", "/?token=wrong").status == 401
    assert ask("HEAD", "/", READ).status == 200
    assert ask("GET", "/", READ | {"Host": socket.gethostname()}).status == 200
    assert ask("GET", "/", WRITE | {"Host": "other.example"}).status == 403

    cookie = {"Cookie": ask("GET", "/?token=may-write").headers["Set-Cookie"].partition(";")[0]}
    assert ask("GET", "/", cookie).headers["X-B2M-Access"] == "read"
    assert ask("POST", "/api/contracts?token=may-write").status == 401
    for refused in (cookie, READ, WRITE | {"Origin": "http://other.example"}):
        assert ask("POST", "/api/contracts", refused).status == 403
    assert ask("POST", "/api/contracts", WRITE).status == 201


if __name__ == "__main__":
    tokens = {"B2M_TOKEN": "may-write", "B2M_READ_TOKEN": "may-read"}
    with Sandbox(*sys.argv[1:]).spawn("serve", "--host", "0.0.0.0", "--port", 0, env=tokens) as server:
        try:
            check_access(int(re.search(rb":(\d+)/\?token=TOKEN", server.stderr.readline())[1]))
        finally:
            server.terminate()

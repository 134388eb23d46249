"""What the sandbox needs of this machine, and what it keeps from the commands inside."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from b2m.host.sandbox import bwrap
from b2m.host.system import processes
from b2m.kernel.messages.errors import Refusal

# Services keep their sockets in /run. Name servers and, on NixOS, all programs are found through it too.
SERVICES = (Path("/run"), Path("/var/run"))
NEEDED = (Path("/etc/resolv.conf"), Path("/run/current-system"))

_IN_HOME = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".git-credential-cache", ".password-store", ".pypirc"),
    *(".aws", ".azure", ".oci", ".kube", ".docker", ".vault-token", ".terraform.d/credentials.tfrc.json"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".local/share/keyrings", ".Xauthority"),
)
_IN_CONFIG = ("gh", "hub", "glab-cli", "git/credentials", "gcloud", "doctl", "hcloud", "rclone", "op")
# Each of these says where credentials or sockets are.
_PLACES = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG"),
    *("CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR", "GH_CONFIG_DIR", "DOCKER_CONFIG", "GNUPGHOME", "XDG_RUNTIME_DIR"),
)
# The keys of model APIs are not among these, as agents need them.
_CREDENTIALS = re.compile(
    r"SSH_(AUTH_SOCK|AGENT_PID|ASKPASS)|GIT_ASKPASS|DBUS_SESSION_BUS_ADDRESS|DOCKER_(HOST|AUTH_CONFIG)|DISPLAY"
    r"|(GH|GITHUB|GITLAB|GLAB|GITEA|FORGEJO|BITBUCKET|CI|ACTIONS)_(\w+_)?(TOKEN|PAT|PASSWORD)|SYSTEM_ACCESSTOKEN"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|SECURITY_TOKEN|CONTAINER_\w+)"
    r"|(AZURE|ARM)_(CLIENT_SECRET|CLIENT_CERTIFICATE\w*|PASSWORD|ACCESS_KEY|STORAGE_\w+|DEVOPS_EXT_PAT)"
    r"|GOOGLE_(CREDENTIALS|OAUTH_ACCESS_TOKEN)|CLOUDSDK_AUTH_\w+|TF_TOKEN_\w+|TWINE_PASSWORD|OP_SESSION_\w+"
    r"|(CLOUDFLARE|DIGITALOCEAN|HCLOUD|HEROKU|FLY|VERCEL|NETLIFY|VAULT|UV_PUBLISH|CARGO_REGISTRY)_(\w+_)?(TOKEN|KEY)"
)
_INSTALL = "`sudo apt-get install bubblewrap` or `sudo dnf install bubblewrap`"


def working_bwrap() -> str:
    """The program, once it has been seen to make a sandbox."""
    if not (program := shutil.which("bwrap")):
        remedy = f"On Linux, run {_INSTALL}. Or pass --no-sandbox."
        raise Refusal("The sandbox needs bwrap, which is not on PATH.", remedy)
    program, root = os.path.abspath(program), Path("/")
    mounts = {SERVICES[0]: bwrap.Mount(None), bwrap.PRIVATE_TMP: bwrap.Mount(None, writable=True)}
    trial = bwrap.script(program, "true", root, mounts, (), network=False)
    if not (finished := processes.run(processes.Command(trial, root, os.environ, 60))).ok:
        said = finished.output.strip().rpartition("\n")[2]
        remedy = f"It must be allowed to make user namespaces, as it usually is after {_INSTALL}. Or pass --no-sandbox."
        raise Refusal(f"{program} cannot make a sandbox here. {said}".strip(), remedy)
    return program


def credential_paths() -> list[Path]:
    home = Path(os.path.expanduser("~"))
    configs = (home / ".config", Path(os.environ.get("XDG_CONFIG_HOME", "")))
    named = (Path(entry) for name in _PLACES for entry in os.environ.get(name, "").split(os.pathsep))
    paths = [*(home / name for name in _IN_HOME), *(config / name for config in configs for name in _IN_CONFIG), *named]
    return [path for path in paths if path.is_absolute()]


def without_credentials(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _PLACES and not _CREDENTIALS.fullmatch(name)}


def sockets() -> list[Path]:
    """The Unix sockets that have a path at this moment."""
    names = {os.environ.get("SSH_AUTH_SOCK", ""), os.environ.get("DOCKER_HOST", "").removeprefix("unix://")}
    with suppress(FileNotFoundError):  # Some kernels in containers keep no such list.
        rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")
        names |= {row.split(maxsplit=7)[-1] for row in rows if row}
    found = {Path(os.path.realpath(name)) for name in names if name.startswith("/")}
    return sorted(path for path in found if not path.is_relative_to("/dev"))

"""The bubblewrap command for one script, and what it hides and mounts on this machine."""

import os
import re
import shlex
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from b2m.system import processes
from b2m.system.errors import Refusal
from b2m.system.files import delete
from b2m.system.git import Repository

PRIVATE_TMP = Path("/run/b2m-tmp")

# Run as root, bwrap would leave the power to mount things anew. With a shell as process 1, it returns only when every
# process inside has ended.
_APART = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--as-pid-1")
_MACHINE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_FIRST_PROCESS = 'echo began >&3; exec 3>&- 4>&-; /bin/sh -c "$0"; exit'
# bwrap fails if a socket that it is to cover has just gone. So it is tried again, unless the script began.
_LAUNCH = """exec 4>&1
for b2m_try in 1 2 3; do
  set --
  for b2m_socket in {sockets}; do [ ! -S "$b2m_socket" ] || set -- "$@" --ro-bind /dev/null "$b2m_socket"; done
  b2m_began=$({options} "$@" {command} 3>&1 >&4) && exit
  b2m_code=$?
  [ -z "$b2m_began" ] || break
done
exit $b2m_code"""


class Mount(Struct, frozen=True):
    """What a command finds at a path: the file or folder `source`, or without one an empty folder.

    With `is_link`, it finds a symbolic link to `source`.
    """

    source: Path | None
    writable: bool = False
    is_link: bool = False


def script(
    program: str, inner: str, folder: Path, mounts: Mapping[Path, Mount], sockets: Iterable[Path], network: bool
) -> str:
    """A shell script that runs `inner` in `folder`, on a machine that is read-only but for `mounts`.

    Of two mounts, the deeper one counts. A read-only mount does not stop a connection, so `sockets` are covered.
    """
    options = [program, *_APART, *(["--share-net"] if network else []), *_MACHINE]
    for path, mount in sorted(mounts.items()):
        if mount.source is None:
            options += ["--tmpfs", str(path)]
        elif mount.is_link:
            options += ["--symlink", str(mount.source), str(path)]
        else:
            options += ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(path)]
    for path, mount in mounts.items():
        if mount == Mount(None):
            options += ["--remount-ro", str(path)]
    in_sight = (str(socket) for socket in sockets if _is_in_sight(socket, mounts))
    command = ["--chdir", str(folder), "--", "/bin/sh", "-c", _FIRST_PROCESS, inner]
    return _LAUNCH.format(sockets=shlex.join(in_sight), options=shlex.join(options), command=shlex.join(command))


def _is_in_sight(path: Path, mounts: Mapping[Path, Mount]) -> bool:
    """Whether a file of the machine shows inside, though no mount names it."""
    nearest = next((folder for folder in _upward(path)[1:] if folder in mounts), None)
    return path not in mounts and (nearest is None or mounts[nearest].source == nearest)


def is_hidden(path: Path, mounts: Mapping[Path, Mount]) -> bool:
    """Whether a path is, or lies in, one of the empty folders."""
    nearest = next((place for place in _upward(path) if place in mounts), None)
    return nearest is not None and mounts[nearest].source is None


@lru_cache(maxsize=4096)
def _upward(path: Path) -> tuple[Path, ...]:
    return path, *path.parents


def ways_to(paths: Iterable[Path]) -> dict[Path, Mount]:
    """What it takes to read those of `paths` that exist, and to follow the links to them."""
    real = {path: path.resolve() for path in set(paths) if os.path.exists(path)}
    links = {link for path in real if real[path] != path for link in _links_to(path)}
    return {path: Mount(path) for path in real.values()} | {
        link: Mount(link.readlink(), is_link=True) for link in links
    }


def show(ways: Mapping[Path, Mount], mounts: dict[Path, Mount]) -> None:
    """Add to `mounts` those of some `ways` that lie in empty folders."""
    for path in sorted(ways, key=lambda path: (ways[path].is_link, path.parts)):
        if path not in mounts and is_hidden(path, mounts):
            mounts[path] = ways[path]


def _links_to(path: Path) -> Iterator[Path]:
    """Each symbolic link that is followed on the way to a path that exists."""
    for step in (path, *path.parents):
        if step.is_symlink():
            yield (link := step.parent.resolve() / step.name)
            yield from _links_to(link.parent / link.readlink())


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
# Only `setup` gets these, and any other variable of a package manager that holds a URL with a password.
_PACKAGE_TOKENS = re.compile(
    r"(NPM|NODE_AUTH|YARN_NPM_AUTH|BUN_AUTH|CARGO_REGISTRIES_\w+)_TOKEN|npm_config_.*(_auth|_password).*|COMPOSER_AUTH"
    r"|UV_INDEX_\w+_PASSWORD|POETRY_(HTTP_BASIC|PYPI_TOKEN)_\w+|BUNDLE_\w+__\w+",
    re.IGNORECASE,
)
# In git's config: the user and password of a web address, or a line with a header or a token.
_GIT_LOGIN = re.compile(
    rb"(?:(?<=https://)|(?<=http://))[^/\s]+@|^[ \t]*(?:extraheader|\w*(?:token|pass|password))[ \t]*=.*",
    re.IGNORECASE | re.MULTILINE,
)
_PACKAGE_URL = re.compile(r"(PIP_|UV_|npm_config_|YARN_|GOPROXY)\w*=.*://[^/\s]+@.*", re.IGNORECASE)
_WRAP = "name another sandbox as `wrapper` under [run] in b2m.toml"
_APPARMOR_LIMIT = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_DENIAL = re.compile(r"RTM_NEWADDR: Operation not permitted|setting up uid map: Permission denied")


class Unavailable(Refusal):
    """No sandbox can be made on this machine."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, f"{remedy} Or pass --no-sandbox, and agents and gates run with your rights.")
        self.why = cause


def working_bwrap() -> str:
    """The program, once it has been seen to make a sandbox."""
    if sys.platform != "linux":
        raise Unavailable("The sandbox needs bubblewrap, which is for Linux.", f"On this system, {_WRAP}.")
    if not (program := shutil.which("bwrap")):
        remedy = "Run `sudo apt-get install bubblewrap` or `sudo dnf install bubblewrap`."
        raise Unavailable("The sandbox needs bwrap, which is not on PATH.", remedy)
    program, root = os.path.abspath(program), Path("/")
    mounts = {SERVICES[0]: Mount(None), PRIVATE_TMP: Mount(None, writable=True)}
    trial = script(program, "true", root, mounts, (), network=False)
    if not (finished := processes.run(processes.Command(trial, root, os.environ, 60))).ok:
        said = finished.output.strip().rpartition("\n")[2]
        raise Unavailable(f"{program} cannot make a sandbox here. {said}".strip(), _remedy(program, said))
    return program


def _remedy(program: str, said: str) -> str:
    if _APPARMOR_DENIAL.search(said) or (_APPARMOR_LIMIT.exists() and _APPARMOR_LIMIT.read_text().strip() == "1"):
        profile = f"abi <abi/4.0>, profile bwrap {os.path.realpath(program)} flags=(unconfined) {{ userns, }}"
        return (
            "AppArmor keeps it from making user namespaces, as on Ubuntu 24.04. To allow that, run"
            f" `echo {shlex.quote(profile)} | sudo tee /etc/apparmor.d/bwrap"
            " && sudo apparmor_parser -r /etc/apparmor.d/bwrap`."
        )
    if not said:
        return "It gave no reason, so install bubblewrap anew."
    if any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv"))):
        return f"This container must allow user namespaces. If it cannot, {_WRAP}."
    return "The kernel must allow user namespaces: see `sysctl user.max_user_namespaces`."


def credential_paths() -> list[Path]:
    home = Path(os.path.expanduser("~"))
    configs = (home / ".config", Path(os.environ.get("XDG_CONFIG_HOME", "")))
    named = (Path(entry) for name in _PLACES for entry in os.environ.get(name, "").split(os.pathsep))
    paths = [*(home / name for name in _IN_HOME), *(config / name for config in configs for name in _IN_CONFIG), *named]
    return [path for path in paths if path.is_absolute()]


def without_credentials(env: Mapping[str, str], installs: bool) -> dict[str, str]:
    """A command that `installs` packages keeps the tokens for that."""

    def is_secret(name: str, value: str) -> bool:
        is_for_packages = _PACKAGE_TOKENS.fullmatch(name) or _PACKAGE_URL.fullmatch(f"{name}={value}")
        return bool(name in _PLACES or _CREDENTIALS.fullmatch(name) or (is_for_packages and not installs))

    return {name: value for name, value in env.items() if not is_secret(name, value)}


def machine_sockets() -> list[Path]:
    """The Unix sockets that have a path at this moment."""
    names = {os.environ.get("SSH_AUTH_SOCK", ""), os.environ.get("DOCKER_HOST", "").removeprefix("unix://")}
    with suppress(FileNotFoundError):  # Some kernels in containers keep no such list.
        rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")
        names |= {row.split(maxsplit=7)[-1] for row in rows if row}
    found = {Path(os.path.realpath(name)) for name in names if name.startswith("/")}
    return sorted(path for path in found if not path.is_relative_to("/dev"))


# Where package managers keep their downloads in the sandbox: in a folder of the slot, and never in the person's own.
# Agents and landings share no slot, so an agent cannot write what a landing's `setup` installs.


# A tool can do without what is in these, but must be able to write there.
_CACHES = (
    *("XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE"),
    *("BUN_INSTALL_CACHE_DIR", "COMPOSER_CACHE_DIR"),
)
# A gate reads what `setup` has put in these.
_STORES = (
    *("GOMODCACHE", "NUGET_PACKAGES", "YARN_GLOBAL_FOLDER", "COREPACK_HOME", "DENO_DIR", "POETRY_VIRTUALENVS_PATH"),
    "PLAYWRIGHT_BROWSERS_PATH",
)
# No variable moves these without moving the tool's settings too.
_STORES_IN_HOME = (".cargo/registry", ".cargo/git", ".m2/repository", ".local/share/pnpm/store")


def variables(folder: Path, may_fill: bool) -> dict[str, str]:
    """A command that may not fill the `folder` gets empty caches, which go when it ends."""
    caches = folder if may_fill else PRIVATE_TMP
    places = dict.fromkeys(_CACHES, caches) | dict.fromkeys(_STORES, folder)
    return {name: str(place / name.lower()) for name, place in places.items()}


def package_mounts(folder: Path, may_fill: bool) -> dict[Path, Mount]:
    """Where no `setup` has filled a store of the slot, a gate reads the person's own."""
    folder.mkdir(exist_ok=True)
    found = {folder: Mount(folder, may_fill)}
    for name in _STORES_IN_HOME:
        usual = Path(os.path.expanduser(f"~/{name}")).resolve()
        # Beside the folder and not in it, where a command could put a link in its place.
        own = folder.with_name(folder.name + name.replace("/", "-"))
        own.mkdir(exist_ok=True)
        is_borrowed = not may_fill and usual.is_dir() and not os.listdir(own)
        found[usual] = Mount(usual) if is_borrowed else Mount(own, may_fill)
    return found


# Keeping a clone's `.git` folders as b2m wrote them. b2m's own git runs in the clone outside the sandbox, and would
# obey a config or a hook that was left there. So a command inside sees each `.git` read-only, or works on a copy that
# is mounted in its place.


def git_mounts(top: Path, root: Path, copies: Path | None) -> dict[Path, Mount]:
    """For the clone in `top`, whose project is in `root`. With `copies`, each `.git` is copied anew to that folder."""
    if copies:
        delete(copies)
    trees = list(_working_trees(top))
    # A mount cannot be renamed, so nothing can take the place of a folder that leads to a `.git` or to the project.
    ways = {folder for end in (*trees, root) if _is_real(end) for folder in (end, *end.parents)}
    found = {folder: Mount(folder, writable=True) for folder in ways if folder.is_relative_to(top)}
    for number, tree in enumerate(trees):
        if not _is_real(git := tree / ".git"):
            found[tree] = Mount(tree)
        elif copies and git.is_dir():
            found[git] = Mount(copy := shutil.copytree(git, copies / str(number), symlinks=True), writable=True)
            (copy / "config").write_bytes(_GIT_LOGIN.sub(b"", (git / "config").read_bytes()))
        else:
            found[git] = Mount(git)
    return found


def without_git_logins(configs: Iterable[Path], folder: Path) -> dict[Path, Mount]:
    """For each of git's config files that holds a login, a copy in `folder` that does not."""
    found = {}
    for config in (path.resolve() for path in configs if os.path.isfile(path)):
        text, logins = _GIT_LOGIN.subn(b"", config.read_bytes())
        if logins:
            if not (copy := folder / f"git-config-{sha256(text).hexdigest()[:16]}").exists():
                copy.write_bytes(text)
            found[config] = Mount(copy)
    return found


def borrowed_objects(top: Path) -> set[Path]:
    """The stores of objects that git reads in a clone and its submodules."""
    pending = [tree / ".git/objects" for tree in _working_trees(top)]
    found: set[Path] = set()
    for store in pending:
        if (listing := store / "info/alternates").is_file():
            lenders = {(store / os.fsdecode(line)).resolve() for line in listing.read_bytes().splitlines()}
            pending += lenders - found
            found |= lenders
    return found


def take_back(top: Path, copies: Path, head: str) -> None:
    """Give the clone the two things that the keeping of an agent's work asks of it: its HEAD and its index."""
    (top / ".git/HEAD").write_text(f"{head}\n")
    if os.path.lexists(index := copies / "0/index") and stat.S_ISREG(index.lstat().st_mode):
        shutil.move(index, top / ".git/index")


def _working_trees(top: Path) -> Iterator[Path]:
    """`top`, then the folder of each submodule at any depth."""
    yield top
    if _is_real(top / ".git"):
        for path in Repository.of_clone(top).tracked().submodules:
            if _is_real(folder := top / path) and folder.is_dir():
                yield from _working_trees(folder)


def _is_real(path: Path) -> bool:
    """Whether it exists, and no link leads to it. To mount a link would open up whatever it points at."""
    return os.path.exists(path) and os.path.realpath(path) == str(path)

"""What must stay readable when the home folder is hidden: programs, their settings, and the script of a command."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import b2m
from b2m.core.drivers import SCRIPTS

# Version managers keep their programs and their choice of version apart from the shims on PATH.
_IN_HOME = (
    *(".pyenv", ".rbenv", ".nvm", ".volta", ".rustup", ".asdf", ".sdkman", ".ghcup", ".opam", ".nix-profile"),
    *(".tool-versions", ".python-version", ".local/lib", ".gitconfig"),
)
_IN_XDG = {
    ("XDG_CONFIG_HOME", ".config"): ("mise", "git/config", "git/ignore", "git/attributes", "go/env"),
    ("XDG_DATA_HOME", ".local/share"): ("mise", "uv/python", "uv/tools", "fnm"),
    ("XDG_STATE_HOME", ".local/state"): ("mise",),
}
_NAMING_PATHS = re.compile(
    r"(PYENV|RBENV|DOTNET)_ROOT|(RUSTUP|VOLTA|JAVA|ANDROID)_HOME|(NVM|ASDF|ASDF_DATA|MISE_DATA|SDKMAN|UV_TOOL)_DIR"
    r"|UV_PYTHON_INSTALL_DIR|GOROOT|(PYTHON|NODE_|LD_LIBRARY_)PATH|GIT_CONFIG_GLOBAL"
    r"|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|\w+_CA_BUNDLE|PIP_CERT|GIT_SSL_CAINFO"
)
_PACKAGE_SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pnpm/rc", ".netrc", ".condarc", ".gemrc"),
    *(".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml", ".local/share/uv/credentials/credentials.toml"),
    *(".config/pypoetry/config.toml", ".config/pypoetry/auth.toml", ".bundle/config", ".config/composer/auth.json"),
    *(".cargo/config", ".cargo/config.toml", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".m2/settings.xml", ".gradle/gradle.properties", ".nuget/NuGet/NuGet.Config"),
)
_TOKEN = re.compile(rb"token|password|secret|_auth|AuthIdent|api.?key|BUNDLE_\w+__|://[^/\s]+@", re.IGNORECASE)


def home() -> Path:
    return Path(os.path.expanduser("~")).resolve()


def settings_of_programs(env: Mapping[str, str]) -> frozenset[tuple[str, str]]:
    """The variables that `of_programs` reads."""
    places = {"PATH", *(key for key, _ in _IN_XDG)}
    return frozenset((key, value) for key, value in env.items() if key in places or _NAMING_PATHS.fullmatch(key))


def of_programs(env: Mapping[str, str]) -> list[Path]:
    """For b2m itself, and for each program on the PATH of `env`."""
    here = home()
    own = [Path(sys.prefix), Path(sys.base_prefix), Path(b2m.__file__).parent, *_of_program(Path(sys.executable))]
    usual = [here / name for name in _IN_HOME]
    usual += [Path(env.get(key) or here / place, name) for (key, place), names in _IN_XDG.items() for name in names]
    named = [Path(entry) for key in filter(_NAMING_PATHS.fullmatch, env) for entry in env[key].split(os.pathsep)]
    on_path = [path for entry in env.get("PATH", "").split(os.pathsep) for path in _of_folder(Path(entry), here)]
    above = {here, *here.parents}
    return [path for path in (*own, *usual, *named, *on_path) if path.is_absolute() and path not in above]


def of_command(script: str, closed: Sequence[Path]) -> Iterator[Path]:
    """For the programs and scripts that a shell command names. A script brings its folder, unless that is `closed`."""
    for word in words_of(script):
        if (path := Path(word)).is_absolute() and os.path.isfile(path):
            if os.access(path, os.X_OK):
                yield from _of_program(path)
            if path.suffix in SCRIPTS:
                yield path
                folder = path.resolve().parent
                # A folder at the top of the home folder, such as Documents, is not the script's own.
                if not (home().is_relative_to(folder.parent) or any(map(folder.is_relative_to, closed))):
                    yield folder


def words_of(script: str) -> list[str]:
    """The words of a shell command, with `~` and variables filled in."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
    lexer.whitespace_split, words = True, []
    with suppress(ValueError):  # A here-document can hold a lone quote. The words before it still count.
        for word in lexer:
            words.append(os.path.expanduser(os.path.expandvars(word)))
    return words


def git_settings() -> list[Path]:
    return [home() / ".gitconfig", Path(os.environ.get("XDG_CONFIG_HOME") or home() / ".config", "git/config")]


def package_settings(with_tokens: bool) -> list[Path]:
    """The settings of package managers. Those that only name a mirror are for every command."""
    files = [
        file for file in map(home().joinpath, _PACKAGE_SETTINGS) if os.path.isfile(file) and os.access(file, os.R_OK)
    ]
    return [file for file in files if with_tokens or not _TOKEN.search(file.read_bytes())]


@lru_cache(maxsize=256)
def _of_folder(folder: Path, home: Path) -> list[Path]:
    """For a folder on PATH. Of one outside the home folder, only the links that lead into it matter."""
    if not (folder.is_absolute() and os.path.isdir(folder) and os.access(folder, os.R_OK)):
        return []
    # The folder may be a clone's, in which an agent can link to anything. So only links to programs count.
    links = [Path(entry) for entry in os.scandir(folder) if entry.is_symlink() and shutil.which(entry.path)]
    if not folder.resolve().is_relative_to(home):
        links = [link for link in links if os.readlink(link).startswith(f"{home}/")]
    return [folder, *_installation(folder), *(path for link in links for path in _of_program(link))]


def _of_program(program: Path) -> Iterator[Path]:
    """The program, what was installed with it, and the same for its interpreter."""
    real = Path(os.path.realpath(program))
    yield program
    yield from _installation(real.parent)
    with suppress(OSError), real.open("rb") as file:  # What cannot be read names no interpreter.
        if named := re.match(rb"#! ?(/\S+)", file.read(256)):
            yield (interpreter := Path(os.fsdecode(named[1])))
            yield from _installation(interpreter.parent)
            yield from _installation(Path(os.path.realpath(interpreter)).parent)


def _installation(folder: Path) -> Iterator[Path]:
    """What was installed with the programs in a folder. A checkout with a `bin` is no installation."""
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name in ("bin", "condabin", "shims") and prefix not in (home(), home() / ".local"):
        has_parts = any(os.path.isdir(prefix / name) for name in ("lib", "libexec"))
        if has_parts and not os.path.exists(prefix / ".git"):
            yield prefix
            yield from _base_python(prefix)


def _base_python(prefix: Path) -> Iterator[Path]:
    """The Python from which a virtual environment was made."""
    if os.path.isfile(prefix / "pyvenv.cfg") and (python := shutil.which("python", path=prefix / "bin")):
        yield Path(python)
        if (base := Path(os.path.realpath(python)).parent).parent != prefix.resolve():
            yield from _installation(base)

"""Git for the hot paths: finding a repository, listing its files, and comparing them with a commit."""

import os
import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Self

from b2m.system.errors import Refusal

# What a hook exports to tell git where its repository is. Passed on, it aims every git command at that repository.
LOCATING_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_REPLACE_REF_BASE",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
OWN_VARIABLES = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
# Every git call of b2m's has these. The user's hooks and habits are for the user's own commands.
SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "maintenance.auto=false",
    "rerere.enabled=false",
)
GIT = ("git", *(word for setting in SETTINGS for word in ("-c", setting)))

# b2m's folders in `.git`: the cache, what was read from one working tree, and the lock that `exclusive` gates take.
CACHE, MEMOS, GATE_LOCK = "b2m", "b2m-memos", "b2m-gates"
RUNS = "b2m-runs"


def unlocated_environment() -> dict[str, str]:
    """This process's environment, without what would aim git at one particular repository."""
    return {name: value for name, value in os.environ.items() if name not in LOCATING_VARIABLES}


class GitFailed(Refusal):
    """A git command failed. The message holds what it said."""


class Repository:
    """One working tree of a git repository. `prefix` leads from its `top` to the project: "" or "sub/folder/"."""

    def __init__(self, top: Path, prefix: str, own_folder: Path, common_folder: Path) -> None:
        self.top, self.prefix, self.own_folder, self.common_folder = top, prefix, own_folder, common_folder

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        try:
            found = Call(
                folder, ["rev-parse", "--show-toplevel", "--show-prefix", "--git-dir", "--git-common-dir"]
            ).output()
        except GitFailed:
            return None
        top, prefix, own, common = os.fsdecode(found).split("\n")[:4]
        return cls(Path(top), prefix, (folder / own).resolve(), (folder / common).resolve())

    @staticmethod
    def trouble(folder: Path) -> str | None:
        """Why `find` found none, if that is not simply for want of one. Another user may own it, for example."""
        try:
            Call(folder, ["rev-parse", "--show-toplevel"]).output()
        except GitFailed as failure:
            return None if "not a git repository (or any" in failure.message else failure.message
        return None

    @property
    def memos(self) -> Path:
        """Where b2m keeps what it has read from this working tree."""
        return self.own_folder / MEMOS

    def worktree_tops(self) -> list[Path]:
        """Where the working trees are. Git has each in a file, which is quicker to read than to ask for."""
        common = self.common_folder
        tops = [self.top, common.parent if common.name == ".git" else common]
        for link in common.glob("worktrees/*/gitdir"):
            with suppress(FileNotFoundError):  # That one is being removed.
                if target := os.fsdecode(link.read_bytes().rstrip(b"\r\n")):
                    tops.append((link.parent / target).resolve().parent)
        return tops

    def start(self, *arguments: str) -> "Call":
        """Start a command, to collect its output later."""
        return Call(self.top, arguments)

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return self.start(*arguments).output(stdin)

    def ask(self, *arguments: str) -> str | None:
        """What git prints, or None if it fails."""
        try:
            return os.fsdecode(self.run(*arguments)).strip()
        except GitFailed:
            return None

    def fields(self, *arguments: str) -> list[str]:
        return self.start(*arguments).fields()

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def branch(self) -> str | None:
        """The branch that is checked out."""
        return self.ask("branch", "--show-current") or None

    def from_project(self, path: str) -> str:
        """Turn a path from the top into one from the project: `../x` outside it."""
        return posixpath.relpath(f"/{path}", f"/{self.prefix}")

    def file_at(self, commit: str, path: str) -> bytes:
        """One of the project's files as a commit has it."""
        try:
            return self.run("cat-file", "blob", f"{commit}:{self.prefix}{path}")
        except GitFailed:
            return b""  # That commit has no such file.

    def ignored(self, paths: Iterable[str]) -> list[str]:
        """Those of some paths from the top that git ignores."""
        if asked := os.fsencode("".join(f"./{path}\0" for path in paths)):
            with suppress(GitFailed):  # It exits 1 when none is ignored.
                found = os.fsdecode(self.run("check-ignore", "-z", "--stdin", stdin=asked))
                return [path.removeprefix("./") for path in found.split("\0")[:-1]]
        return []

    def blobs(self, ids: Iterable[str]) -> list[bytes]:
        ids = list(ids)
        stream = self.run("cat-file", "--batch", stdin="".join(f"{id}\n" for id in ids).encode()) if ids else b""
        blobs, start = [], 0
        for id in ids:
            body = stream.index(b"\n", start) + 1
            size = stream[start:body].split()[-1]
            if not size.isdigit():
                raise GitFailed(f"The repository lacks the object {id}.", "Run `git fetch`, then try again.")
            blobs.append(stream[body : body + int(size)])
            start = body + int(size) + 1
        return blobs


class Call:
    """A git command that is under way."""

    def __init__(self, folder: Path, arguments: Sequence[str], env: dict[str, str] | None = None) -> None:
        env = unlocated_environment() | OWN_VARIABLES | (env or {})
        self._words = ["git", *arguments]
        try:
            self._process = Popen([*GIT, *arguments], cwd=folder, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        except OSError as error:
            raise GitFailed(f"Could not run git: {error.strerror}.", "Install git, and put it on PATH.") from None

    def output(self, stdin: bytes = b"") -> bytes:
        out, err = self._process.communicate(stdin)
        if self._process.returncode:
            raise GitFailed(f"`{' '.join(self._words)}` failed: {err.decode(errors='replace').strip()}")
        return out

    def fields(self) -> list[str]:
        """The output of a command that ends each field with NUL."""
        return os.fsdecode(self.output()).split("\0")[:-1]

    def abandon(self) -> None:
        with self._process:
            self._process.kill()

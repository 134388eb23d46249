"""Git for the hot paths: finding a repository, listing its files, and comparing them with a commit.

A call has three ends: an answer, git's own "no", and a failure. Only `Call.answer` tells the last two apart, and a
failure is always raised.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Self

from b2m.system.errors import Refusal
from b2m.system.lazy import cached_property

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

# The mode of a submodule in a tree.
GITLINK = "160000"

_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# Git also exits 1 after some errors, such as an object or a ref that it cannot read.
_COMPLAINT = re.compile(rb"^(error:|fatal:|warning: ignoring broken ref)", re.MULTILINE)
# There is no exit code for this. The last is git's refusal to work in another user's repository.
_NO_WORKING_TREE = re.compile(r"fatal: .*(not a git repository|invalid gitfile|in a work tree|dubious ownership)")


class GitFailed(Refusal):
    """A git command failed, which answers no question. The message holds what it said."""


class GitMissing(GitFailed):
    """Git is not installed."""


def unlocated_environment() -> dict[str, str]:
    """This process's environment, without what would aim git at one particular repository."""
    return {name: value for name, value in os.environ.items() if name not in LOCATING_VARIABLES}


def detached_head(git_folder: Path) -> str | None:
    """The commit that HEAD spells out, if it does. To read that spares a call."""
    file = git_folder / "HEAD"
    with suppress(OSError):  # Then git has to be asked.
        if file.is_file() and file.stat().st_size < 100 and _ID.fullmatch(text := os.fsdecode(file.read_bytes())[:-1]):
            return text
    return None


class Tracked:
    """What the index of a working tree holds. Paths are from its `top`."""

    def __init__(self, top: Path) -> None:
        self._listing = "\0" + os.fsdecode(Call(top, ["ls-files", "-z", "--stage"]).output())

    @cached_property
    def paths(self) -> list[str]:
        return re.findall(r"\t([^\0]*)", self._listing)

    @cached_property
    def submodules(self) -> list[str]:
        return re.findall(rf"\x00{GITLINK} [^\t]*\t([^\0]*)", self._listing)

    @cached_property
    def folders(self) -> set[str]:
        """Each that holds a tracked file at any depth. The top is the empty path."""
        return {"", *with_folders({path.rpartition("/")[0] for path in self.paths})}

    @cached_property
    def python_folders(self) -> set[str]:
        return python_folders(self.paths)


def python_folders(paths: Iterable[str]) -> set[str]:
    return {path.rpartition("/")[0] for path in paths if path.endswith(".py")}


def with_folders(paths: Iterable[str]) -> set[str]:
    """Some paths, and each folder on the way to one."""
    names: set[str] = set()
    for path in paths:
        while path and path not in names:
            names.add(path)
            path = path.rpartition("/")[0]
    return names


class Repository:
    """One working tree of a git repository. `prefix` leads from its `top` to the project: "" or "sub/folder/"."""

    def __init__(self, top: Path, prefix: str, own_folder: Path, common_folder: Path) -> None:
        self.top, self.prefix, self.own_folder, self.common_folder = top, prefix, own_folder, common_folder

    @classmethod
    def of_clone(cls, top: Path, prefix: str = "") -> Self:
        """One whose `.git` is known to lie at its top, so that git need not be asked."""
        return cls(top, prefix, top / ".git", top / ".git")

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """The working tree that a folder is in. None if git says that there is none, or is not installed."""
        if not os.access(f"{folder}/.", os.X_OK):
            return None
        places = ("--show-toplevel", "--show-prefix", "--git-dir", "--git-common-dir")
        try:
            found = Call(folder, ["rev-parse", *places]).output()
        except GitFailed as failure:
            if isinstance(failure, GitMissing) or _NO_WORKING_TREE.search(failure.message):
                return None
            raise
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

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).strip()

    def ask(self, *arguments: str) -> str | None:
        """What git prints, or None if it says no, as `config`, `merge-base` and `rev-parse --verify --quiet` can."""
        answer = self.start(*arguments).answer()
        return None if answer is None else os.fsdecode(answer).strip()

    def fields(self, *arguments: str) -> list[str]:
        return self.start(*arguments).fields()

    def about(self, ids: Iterable[str], *arguments: str) -> bytes:
        """The output of a command that depends on nothing but the objects `ids`, and so need not be run twice."""
        return _run_once(self, arguments) if all(map(_ID.fullmatch, ids)) else self.run(*arguments)

    def tracked(self) -> Tracked:
        """Git is asked again only once the index has changed."""
        try:
            index = hash((self.own_folder / "index").read_bytes())
        except (FileNotFoundError, NotADirectoryError):  # There is none yet, or `.git` is a file that leads to it.
            return Tracked(self.top)
        return _tracked(self.top, index)

    def changed(self, old: str, new: str, *within: str, only: str = "") -> list[str]:
        """The paths from the top in which two commits or trees differ. `only` is for git's `--diff-filter`."""
        options = ("-r", "-z", "--name-only", *([f"--diff-filter={only}"] if only else []))
        return os.fsdecode(self.about([old, new], "diff-tree", *options, old, new, "--", *within)).split("\0")[:-1]

    def added(self, old: str, new: str, folder: str) -> list[str]:
        """The files that one commit or tree has and another lacks, in a `folder`. All paths are from the project."""
        paths = self.changed(old, new, only="A")
        return [path.removeprefix(self.prefix) for path in paths if path.startswith(f"{self.prefix}{folder}/")]

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def branch(self) -> str | None:
        """The branch that is checked out."""
        return self.text("branch", "--show-current") or None

    def from_project(self, path: str) -> str:
        """Turn a path from the top into one from the project: `../x` outside it."""
        return posixpath.relpath(f"/{path}", f"/{self.prefix}")

    def object_at(self, commit: str, path: str, kind: str | None = None) -> str | None:
        """The id of what a commit has at a path from the top, if that is of the `kind`: blob, tree or commit."""
        listing = self.about([commit], "--literal-pathspecs", "ls-tree", "-z", commit, "--", path)
        for entry in os.fsdecode(listing).split("\0")[:-1]:
            _, found, id = entry.partition("\t")[0].split()
            if kind in (None, found):
                return id
        return None

    def file_at(self, commit: str, path: str) -> bytes:
        """One of the project's files as a commit has it. It is empty if the commit has no such file."""
        id = self.object_at(commit, self.prefix + path, "blob")
        return self.run("cat-file", "blob", id) if id else b""

    def ignored(self, paths: Iterable[str]) -> list[str]:
        """Those of some paths from the top that git ignores."""
        asked = os.fsencode("".join(f"./{path}\0" for path in paths if self._is_own(path)))
        found = self.start("check-ignore", "-z", "--stdin").answer(asked) if asked else None
        return [path.removeprefix("./") for path in os.fsdecode(found or b"").split("\0")[:-1]]

    def track(self, paths: Iterable[str]) -> None:
        """Have `git add -A` take these files of the project, whatever it ignores, unless that is the whole project."""
        ignored = self.ignored(os.path.normpath(self.prefix + path) for path in paths)
        if ignored and not (self.prefix and self.ignored([self.prefix.removesuffix("/")])):
            add = ("add", "--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
            self.run("--literal-pathspecs", *add, stdin=os.fsencode("\0".join(ignored)))

    def _is_own(self, path: str) -> bool:
        """Git takes no question on a path that is outside, behind a link or in a submodule."""
        folders = (self.top / folder for folder in Path(path).parents[:-1])
        return not any(each.name == ".." or os.path.islink(each) or os.path.lexists(each / ".git") for each in folders)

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


@lru_cache(maxsize=256)
def _run_once(repository: Repository, arguments: tuple[str, ...]) -> bytes:
    return repository.run(*arguments)


@lru_cache(maxsize=16)
def _tracked(top: Path, _index: int) -> Tracked:
    return Tracked(top)


class Call:
    """A git command that is under way."""

    def __init__(self, folder: Path, arguments: Sequence[str], env: dict[str, str] | None = None) -> None:
        env = unlocated_environment() | OWN_VARIABLES | (env or {})
        self._words = ["git", *arguments]
        try:
            self._process = Popen([*GIT, *arguments], cwd=folder, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        except OSError as error:
            if error.filename == "git" and isinstance(error, FileNotFoundError | PermissionError):
                raise GitMissing(f"Could not run git: {error.strerror}.", "Install git, and put it on PATH.") from None
            raise GitFailed(f"Could not run git in {folder}: {error.strerror}.") from None

    def output(self, stdin: bytes = b"") -> bytes:
        out, err = self._process.communicate(stdin)
        if self._process.returncode:
            raise self._failure(err)
        return out

    def answer(self, stdin: bytes = b"") -> bytes | None:
        """The output, or None for git's "no": it exits 1, and reports no error."""
        out, err = self._process.communicate(stdin)
        if self._process.returncode == 1 and not _COMPLAINT.search(err):
            return None
        if self._process.returncode:
            raise self._failure(err)
        return out

    def _failure(self, err: bytes) -> GitFailed:
        code = self._process.returncode
        how = f"It was killed by signal {-code}." if code < 0 else f"It exited {code}."
        return GitFailed(f"`{' '.join(self._words)}` failed: {err.decode(errors='replace').strip() or how}")

    def fields(self) -> list[str]:
        """The output of a command that ends each field with NUL."""
        return os.fsdecode(self.output()).split("\0")[:-1]

    def abandon(self) -> None:
        with self._process:
            self._process.kill()

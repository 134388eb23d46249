"""A clone's `.git`: its own refs, config, hooks and stash, over objects borrowed from the lender's repository.

Whatever ran in a clone may have written to this folder, so it is never mended. It is deleted and written anew.
"""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from b2m.core.carried import known_secrets
from b2m.core.layout import TOP
from b2m.system.files import delete
from b2m.system.git import GitFailed, Repository
from b2m.system.porcelain import Porcelain

# The lender's settings that describe its own folders and branches, or would lead a write back to it.
_NOT_COPIED = re.compile(
    r"core\.(bare|worktree|repositoryformatversion|hookspath|sparsecheckout\w*|fsmonitor|splitindex|ignorestat)"
    r"|core\.(checkstat|trustctime|untrackedcache)|remote\..*\.(pushurl|push|mirror)|lfs\.storage"
    r"|(extensions|branch|include|includeif|index|submodule|maintenance|hook)\..*"
)
# The user's settings that `includeIf` often ties to where a repository lies, which a clone's place would not match.
_TIED_TO_PLACE = re.compile(
    r"(user|author|committer|gpg|url|filter|merge)\..*|core\.(sshcommand|autocrlf|eol|excludesfile|attributesfile)"
)
_CHANGELOG = re.compile(
    r"([\w.@-]+/)*(CHANGES|HISTORY|History|NEWS|Changes|(?i:change_?log|release[-_]?notes))(\.(md|markdown|rst|txt|adoc))?"
    r"|docs?/(changes|history|news)\.(md|rst)",
    re.ASCII,
)
_NOWHERE = "/dev/null/b2m-lands-your-work-so-do-not-push"


class Lender:
    """The repository that clones borrow from. A clone sees its tags, its remote branches, and these `branches`."""

    def __init__(self, repository: Repository, branches: Iterable[str] = ()) -> None:
        self.repository = repository
        self._refs = ["refs/tags", "refs/remotes", *(f"refs/heads/{name}" for name in branches)]

    def write_git_folder(self, top: Path, head: str) -> None:
        """Give `top` a new `.git`, with no index, and with HEAD at a commit."""
        folder, common = top / ".git", self.repository.common_folder
        delete(folder)
        for name in ("objects/info", "refs/heads", "refs/remotes/origin", "hooks", "info"):
            (folder / name).mkdir(parents=True)
        (folder / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
        (folder / "HEAD").write_text(f"{head}\n")
        (folder / "config").write_bytes(self.config + _disk_config(folder))
        for name in ("shallow", "info/attributes"):
            with suppress(FileNotFoundError):  # Each is optional.
                shutil.copyfile(common / name, folder / name)
        with (folder / "info/attributes").open("a") as attributes:
            attributes.write(f"\n**/{TOP.log} merge=union\n")
            attributes.writelines(f"/{path} merge=union\n" for path in self._changelogs)
        exclude(self, top, ())
        packed = []
        for line in self.repository.run(
            "for-each-ref", "--format=%(objectname) %(refname) %(symref)", *self._refs
        ).splitlines():
            id, ref, target = line.split(b" ")
            if ref == b"refs/remotes/origin/HEAD" and target:
                (folder / ref.decode()).write_bytes(b"ref: %s\n" % target)
            else:
                packed.append(b"%s %s\n" % (id, ref))
        (folder / "packed-refs").write_bytes(b"".join(packed))

    def git(self, top: Path) -> Porcelain:
        """Git for b2m's own commits in a clone. They are signed as the lender's are, and stored with the lender's."""
        common = self.repository.common_folder
        storage = common / (self.setting("lfs.storage") or "lfs")
        git = Porcelain(top, *self._identity, f"lfs.storage={storage}", "i18n.commitEncoding=UTF-8")
        git.store_objects_in(common / "objects")
        return git

    def commit_tree(self, top: Path, tree: str, parents: Iterable[str], message: str) -> str:
        """A commit made in the checkout `top`, which is signed if the lender's are. No ref moves."""
        words = [*(["--gpg-sign"] if self.signs else []), *(word for parent in parents for word in ("-p", parent))]
        message = known_secrets(self.repository).redact(message)
        with tempfile.TemporaryFile() as file:  # A message can be too long for an argument.
            file.write(os.fsencode(message.removesuffix("\n") + "\n"))
            file.seek(0)
            return str(self.git(top).commit_tree(*words, tree, istream=file))

    def setting(self, key: str) -> str | None:
        return next((value for _, name, value in reversed(self._settings) if name == key), None)

    @property
    def file_settings(self) -> list[tuple[str, str]]:
        """Those that can shape a file as git writes it."""
        return [(key, value) for _, key, value in self._settings if key.startswith(("core.", "filter.", "lfs."))]

    @cached_property
    def _changelogs(self) -> list[str]:
        """Each change adds its line at the same place there. One for which the project names a driver is left out."""
        named = (f":(top,icase,attr:!merge)*{word}*" for word in ("change", "history", "news", "release"))
        return list(filter(_CHANGELOG.fullmatch, self.repository.fields("ls-files", "-z", "--full-name", "--", *named)))

    @cached_property
    def signs(self) -> bool:
        return self.repository.ask("config", "--type=bool", "commit.gpgsign") == "true"

    @cached_property
    def config(self) -> bytes:
        own = [
            (key, self._from_anywhere(key, value))
            for scope, key, value in self._settings
            if (scope in ("local", "worktree") and not _NOT_COPIED.fullmatch(key)) or _TIED_TO_PLACE.fullmatch(key)
        ]
        return os.fsencode("".join(_config_entry(key, value) for key, value in [*own, *self._clone_settings()]))

    def _from_anywhere(self, key: str, value: str) -> str:
        """A setting's value, with a remote's relative path made absolute."""
        is_relative = re.fullmatch(r"remote\..+\.url", key) and value.startswith(("./", "../"))
        return os.path.normpath(self.repository.top / value) if is_relative else value

    def _clone_settings(self) -> Iterator[tuple[str, str]]:
        yield "core.repositoryformatversion", "1"
        yield "extensions.objectformat", self.setting("extensions.objectformat") or "sha1"
        if promisor := self.setting("extensions.partialclone"):
            yield f"remote.{promisor}.promisor", "true"
        # b2m copies the index, and trusts what it says of each file.
        yield from {"core.splitindex": "false", "core.ignorestat": "false", "core.sparsecheckout": "false"}.items()
        yield from {"core.trustctime": "true", "core.checkstat": "default"}.items()
        # An agent's own commits never leave the clone, so they need no key.
        yield from {"commit.gpgsign": "false", "submodule.recurse": "false", "gc.auto": "0"}.items()
        yield "lfs.storage", "lfs"
        yield "core.logallrefupdates", "true"  # An agent's side branches are found by their logs.
        # Tools install hooks wherever this points. It is set only where it must be, as pre-commit refuses any value.
        if any(key == "core.hookspath" and scope in ("global", "system") for scope, key, _ in self._settings):
            yield "core.hookspath", ".git/hooks"
        yield from self._against_pushes()

    def _against_pushes(self) -> Iterator[tuple[str, str]]:
        """The settings that lead every push nowhere, whether it names a remote, an address or neither."""
        for key in dict.fromkeys(key for _, key, _ in self._settings if re.fullmatch(r"remote\..+\.url", key)):
            yield f"{key.removesuffix('url')}pushurl", _NOWHERE
        yield f"url.{_NOWHERE}/.pushinsteadof", ""
        # Git pushes to every `pushurl`, and a clone reads the user's own too. Those can only be rewritten.
        for scope, key, value in self._settings:
            if scope not in ("local", "worktree") and re.fullmatch(r"remote\..+\.pushurl", key) and value:
                yield f"url.{_NOWHERE}.insteadof", value

    @cached_property
    def _settings(self) -> list[tuple[str, str, str]]:
        """The scope, key and value of each, as git reads them in the lender."""
        fields = self.repository.fields("config", "--list", "--show-scope", "-z")
        entries = ((scope, *entry.partition("\n")) for scope, entry in zip(fields[::2], fields[1::2], strict=True))
        return [(scope, key, value if has_value else "true") for scope, key, has_value, value in entries]

    @cached_property
    def _identity(self) -> tuple[str, ...]:
        """The settings that let a commit be made where git does not know who the user is."""
        try:
            for role in ("AUTHOR", "COMMITTER"):
                self.repository.run("var", f"GIT_{role}_IDENT")
        except GitFailed as failure:
            if not any(sign in failure.message for sign in ("identity unknown", "ident name", "name consists")):
                raise
            return "user.name=b2m", "user.email=b2m@localhost"
        return ()


def exclude(lender: Lender, top: Path, paths: Iterable[str]) -> None:
    """Have git ignore in a clone what it does in the lender, and these paths from the top."""
    own = lender.repository.common_folder / "info/exclude"
    lines = ("\n/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
    (top / ".git/info/exclude").write_bytes((own.read_bytes() if own.is_file() else b"") + os.fsencode("".join(lines)))


def _disk_config(folder: Path) -> bytes:
    """What the disk of a new `.git` can do. The lender's may do less, as a Windows drive does under WSL."""
    abilities = {
        "core.filemode": not (folder / "HEAD").stat().st_mode & stat.S_IXUSR,
        "core.ignorecase": (folder / "head").exists(),
        "core.symlinks": True,
    }
    return "".join(_config_entry(key, str(value).lower()) for key, value in abilities.items()).encode()


def _config_entry(key: str, value: str) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    return f"[{section}{f' {quoted(subsection)}' if dot else ''}]\n\t{name} = {quoted(value)}\n"


GITLINK = "160000"


def declared(repository: Repository, commit: str) -> dict[str, str]:
    """The name of each submodule that a commit's `.gitmodules` lists, by its path."""
    if not (blob := repository.object_at(commit, ".gitmodules", "blob")):
        return {}
    try:
        listing = repository.ask("config", "--null", "--blob", blob, "--get-regexp", r"^submodule\..*\.path$")
    except GitFailed as failure:
        if "bad config line" not in failure.message:
            raise
        return {}  # A malformed file declares nothing, and must not keep the work beside it from being saved.
    entries = (entry.partition("\n") for entry in (listing or "").split("\0") if entry)
    return {path: key.removeprefix("submodule.").removesuffix(".path") for key, _, path in entries}


def pinned(repository: Repository, commit: str) -> Iterator[tuple[str, str, str]]:
    """The path, name and commit of each submodule. A stale entry of `.gitmodules` has no commit, and is passed over."""
    if names := declared(repository, commit):
        for entry in repository.fields("--literal-pathspecs", "ls-tree", "-z", commit, "--", *names):
            header, _, path = entry.partition("\t")
            if header.startswith(GITLINK) and path in names:
                yield path, names[path], header.split()[2]


def undeclared(repository: Repository, old: str, new: str) -> list[str]:
    """The links to commits that a change adds or moves, and that `.gitmodules` does not list."""
    fields = repository.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
    links = [path for header, path in zip(fields[::2], fields[1::2], strict=True) if header.split()[1] == GITLINK]
    return [path for path in links if path not in declared(repository, new)]


def unpushed(repository: Repository, old: str | None, new: str) -> list[str]:
    """The submodules, nested ones too, that a change pins to a commit which only this machine is known to have.

    One whose commit is not here passes, as a clone can only have been checked out by fetching it.
    """
    before = {path: id for path, _, id in pinned(repository, old)} if old else {}
    found = []
    for path, _, id in pinned(repository, new):
        if id != before.get(path) and (inner := _holder(repository, path, id)):
            found += [] if _is_pushed(inner, id) else [path]
            found += [f"{path}/{nested}" for nested in unpushed(inner, before.get(path), id)]
    return found


def check_out(lender: Lender, top: Path, commit: str) -> None:
    """The lender's copy needs no network, and has the commits that were never pushed."""
    clone = Repository(top, "", top / ".git", top / ".git")
    for path, _, id in pinned(clone, commit):
        delete(top / path)
        (top / path).mkdir()
        if inner := _lender_of(lender, path, id):
            with suppress(GitFailed):  # This only lets `git submodule` list it. An entry with no URL cannot be.
                Porcelain(top).submodule("init", "--quiet", "--", path)
            inner.write_git_folder(top / path, id)
            Porcelain(top / path).reset("--quiet", "--hard")
            check_out(inner, top / path, id)
        else:
            Porcelain(top).submodule("update", "--quiet", "--init", "--recursive", "--checkout", "--", path)


def submodule_patch(lender: Lender, top: Path, base: str, prefix: str = "") -> bytes:
    """All that changed inside the submodules since `base`, which no commit of the clone itself can hold.

    Each gets a new `.git` first. One that the lender lacks cannot, so it loses its `.git`, and its changes go unseen.
    """
    found = b""
    for path, _, id in pinned(lender.repository, base):
        folder = top / path
        if not folder.is_dir() or folder.resolve() != folder:
            continue
        if not (inner := _lender_of(lender, path, id)):
            delete(folder / ".git")
            continue
        inner.write_git_folder(folder, id)
        git, inside = Porcelain(folder), f"{prefix}{path}/"
        git.reset("--quiet")
        found += submodule_patch(inner, folder, id, inside)
        git.add("--all")
        plain = ("--cached", "--binary", f"--src-prefix=a/{inside}", f"--dst-prefix=b/{inside}")
        found += git.diff_index(*plain, id, stdout_as_string=False, strip_newline_in_stdout=False)
    return found


def _lender_of(lender: Lender, path: str, commit: str) -> Lender | None:
    inner = _holder(lender.repository, path, commit)
    return Lender(inner) if inner else None


def _is_pushed(repository: Repository, commit: str) -> bool:
    """A release's tag may be on no branch, and only the remote can say if it has a tag."""
    if repository.text("for-each-ref", "--count=1", "--contains", commit, "refs/remotes"):
        return True
    return any(commit in repository.text("ls-remote", remote).split() for remote in repository.text("remote").split())


def _holder(repository: Repository, path: str, commit: str) -> Repository | None:
    """The submodule at a path, if it is checked out and has the commit."""
    folder = repository.top / path
    inner = Repository.find(folder) if (folder / ".git").exists() else None
    return inner if inner and inner.commit(commit) else None

"""A clone's `.git`: its own refs, config, hooks and stash, over objects borrowed from the lender's repository.

Whatever ran in a clone may have written to this folder, so it is never mended. It is deleted and written anew.
"""

import os
import re
import shlex
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from b2m.checkout import landings
from b2m.core import drivers
from b2m.core.carried import known_secrets
from b2m.core.environment import CLONE
from b2m.core.layout import TOP
from b2m.system.files import delete
from b2m.system.git import GitFailed, Repository
from b2m.system.lazy import cached_property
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

    def refs(self) -> list[bytes]:
        """A line for each ref that a clone sees, as it is now."""
        return self.repository.run(
            "for-each-ref", "--format=%(objectname) %(refname) %(symref)", *self._refs
        ).splitlines()

    def write_git_folder(self, top: Path, head: str, refs: list[bytes] | None = None) -> None:
        """Give `top` a new `.git`, with no index, and with HEAD at a commit. It has these `refs`, or else today's."""
        folder, common = top / ".git", self.repository.common_folder
        delete(folder)
        for name in ("objects/info", "refs/heads", "refs/remotes/origin", "hooks", "info", landings.FOLDER):
            (folder / name).mkdir(parents=True)
        (folder / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
        (folder / "HEAD").write_text(f"{head}\n")
        (folder / "config").write_bytes(self.config + _disk_config(folder))
        for name in ("shallow", "info/attributes", f"{landings.FOLDER}/{landings.BY_AGENTS}"):
            with suppress(FileNotFoundError):  # Each is optional.
                shutil.copyfile(common / name, folder / name)
        with (folder / "info/attributes").open("a") as attributes:
            attributes.write(f"\n**/{TOP.log} merge=union\n")
            attributes.writelines(f"/{path} merge=union\n" for path in self._changelogs)
        exclude(self, top, ())
        packed = []
        for line in self.refs() if refs is None else refs:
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
        git = Porcelain(top, *self._identity, f"lfs.storage={storage}")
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
        """A setting's value, with its relative paths leading to the lender."""
        top = self.repository.top
        if re.fullmatch(r"remote\..+\.url", key) and value.startswith(("./", "../")):
            return os.path.normpath(top / value)
        # b2m's own git must not run an agent's version of a script. A command in the clone may not see the person's.
        folder = shlex.quote(f"{top}/")
        return drivers.with_scripts_under(key, value, top, f'"$(test "${CLONE}" || echo {folder})"')

    def _clone_settings(self) -> Iterator[tuple[str, str]]:
        yield "core.repositoryformatversion", "1"
        yield "extensions.objectformat", self.setting("extensions.objectformat") or "sha1"
        if promisor := self.setting("extensions.partialclone"):
            yield f"remote.{promisor}.promisor", "true"
        # b2m copies the index, and trusts what it says of each file.
        yield from {"core.splitindex": "false", "core.ignorestat": "false", "core.sparsecheckout": "false"}.items()
        yield from {"core.trustctime": "true", "core.checkstat": "default"}.items()
        yield "core.preloadindex", "false"  # Its threads take a third more CPU, which other clones are waiting for.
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

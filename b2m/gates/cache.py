"""Whether a gate must run: not if it has passed on the very same files and environment."""

import os
import posixpath
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from b2m.core import holdout
from b2m.core.checks import Check, GateResult, label_of
from b2m.core.environment import gate_environment, has_had_confined_run
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import Contract, Law
from b2m.core.tree import Listing, Tree
from b2m.gates.inputs import Inputs, named_files
from b2m.gates.store import CachedPass, PastInputs, Store
from b2m.system.lazy import cached_property
from b2m.system.stamps import digest_of
from b2m.version import VERSION

if TYPE_CHECKING:
    from b2m.checkout.sandbox import Policy


_SMALL_TOOL = 1_000_000
_KEPT_OUTPUT = 2000
# Where npm, pnpm, Yarn 1 and later Yarns list what they have put in `node_modules`.
_NODE_LISTS = (".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity", ".yarn-state.yml")


class TreeInputs:
    """A snapshot of the working tree, with the inputs that each record of one map has in it."""

    def __init__(self, map_: Map, snapshot: Tree, project: Project) -> None:
        self.map, self.tree, self._project = map_, snapshot, project
        self._prefix = project.require_repository().prefix

    @cached_property
    def files(self) -> dict[str, str]:
        return (
            {self.local(path): digest for path, digest in self.tree.files.items()} if self._prefix else self.tree.files
        )

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.map, self.files, self._project.moves)

    def narrowed(self, record: Contract | Law) -> str | None:
        return None if record.inputs is None else self.inputs.digest(record)

    def digest_without(self, is_left_out: Callable[[str], object]) -> str:
        return digest_of(sorted(f"{path!a} {digest}" for path, digest in self.files.items() if not is_left_out(path)))

    def local(self, path: str) -> str:
        """Turn a path from the repository's top into one from the project."""
        inside = path.startswith(self._prefix)
        return path[len(self._prefix) :] if inside else "../" * self._prefix.count("/") + path


class Earned(Struct, frozen=True):
    """What one pass over the gates has earned, ready to be stored in the cache in `folder`.

    `suite_key` stands for the files that the suite saw, if some ticket was bringing tests.
    """

    folder: Path
    passes: list[CachedPass]
    landing: bool
    id: str
    inputs: PastInputs
    suite_key: str | None = None

    def with_finished(self, tickets: Mapping[str, Check]) -> "Earned":
        """The suite has passed the tests that these tickets brought, so their gates' passes go for their new checks."""
        new = (
            CachedPass(
                self.suite_key,
                each.name,
                f"{digest_of(tickets[each.name])} {each.check.partition(' ')[2]}",
                structs.replace(each.result, tests=None, output="", passed=len(tickets[each.name].brought or ())),
            )
            for each in self.passes
            if self.suite_key and each.name in tickets
        )
        return structs.replace(self, passes=[*self.passes, *new])

    def store(self) -> None:
        with closing(Store(self.folder)) as store:
            store.add(self.passes, self.landing, self.id, self.inputs)


class Cache:
    """One pass's use of the cache. With `landing`, it trusts only what other landings stored."""

    def __init__(self, project: Project, landing: bool) -> None:
        self.project, self._landing = project, landing
        self._repository = project.require_repository()
        self.store = Store(self._repository.common_folder)
        self._listing = Listing(self._repository)
        self._tree_inputs: dict[int, TreeInputs] = {}
        self._stored: dict[str, dict[tuple[str, str], GateResult]] = {}
        self._checks: dict[Check, str] = {}
        self._tools: dict[str, object] = {"": None}
        self._offered: list[tuple[Map, Contract | Law, Check, GateResult]] = []
        self.unstored: dict[str, set[str]] = {}

    def close(self) -> None:
        self._listing.abandon()
        self.store.close()

    def lookup(self, map_: Map, record: Contract | Law, check: Check) -> GateResult | None:
        """A stored pass, if any. Call it before the check runs, as the first call takes the snapshot of the tree."""
        if (inputs := self._inputs_key(map_, record)) is None:
            return None
        if (passes := self._stored.get(inputs)) is None:
            passes = self._stored[inputs] = self.store.passes(inputs, self._landing)
        # The held-out tests are read before they run, so that `passes` can tell whether they changed meanwhile.
        return passes.get((label_of(record), self.check_key(check))) if passes or check.holdout else None

    def offer(self, map_: Map, record: Contract | Law, check: Check, result: GateResult) -> None:
        """Note a pass, for `passes` to give."""
        if self._inputs_key(map_, record) is not None:
            self._offered.append((map_, record, check, result))

    def passes(self, any_failed: bool) -> Earned | None:
        """The passes whose inputs stayed untouched for as long as the gates ran.

        A landing's verdict is that of all its gates together. So if one failed, none of the passes that stand for the
        whole tree is kept: the next landing would run the failed gate alone, and miss that it clashes with another.
        """
        passed = self._offered
        if any(check.holdout for _, _, check, _ in passed) and self._held_out != held_out_digest(self.project):
            passed = [(map_, record, check, result) for map_, record, check, result in passed if not check.holdout]
        if not passed:
            return None
        before = self.tree_inputs(passed[0][0])
        after = self._snapshot(Listing(self._repository).paths, {})
        touched = {before.local(path) for path in after.touched_since(before.tree)}
        # Marking what was touched changes the digest of every gate that it reaches.
        marked = {
            id(found.map): Inputs(found.map, found.files | dict.fromkeys(touched, "touched"), self.project.moves)
            for found in self._tree_inputs.values()
        }
        passes = []
        for map_, record, check, result in passed:
            narrowed = self.tree_inputs(map_).narrowed(record)
            if touched and (narrowed is None or narrowed != marked[id(map_)].digest(record)):
                self.unstored[label_of(record)] = touched
            elif (inputs := self._inputs_key(map_, record)) and (narrowed or not (self._landing and any_failed)):
                kept = structs.replace(result, cached=True, seconds=0.0, output=result.output[-_KEPT_OUTPUT:])
                passes.append(CachedPass(inputs, label_of(record), self.check_key(check), kept))
        if not passes:
            return None
        snapshot = PastInputs(self.env_parts, {os.fsencode(path): digest for path, digest in before.files.items()})
        suite_key = self._suite_key if before.map.bringing_tests and not touched else None
        digest = self._env_key + before.tree.digest
        return Earned(self._repository.common_folder, passes, self._landing, digest, snapshot, suite_key)

    def tree_inputs(self, map_: Map) -> TreeInputs:
        if (found := self._tree_inputs.get(id(map_))) is None:
            found = self._tree_inputs[id(map_)] = TreeInputs(map_, self.tree, self.project)
        return found

    def check_key(self, check: Check) -> str:
        """A digest of what is run, one of the tools that run it, and one of any held-out tests."""
        if (key := self._checks.get(check)) is None:
            if check.env not in self._tools:
                self._tools[check.env] = digest_of(pinned_tools(self.project, check.env, self._env))
            held = f" {self._held_out}" if check.holdout else ""
            key = self._checks[check] = f"{digest_of(check)} {self._tools[check.env]}{held}"
        return key

    @cached_property
    def _held_out(self) -> str:
        return held_out_digest(self.project)

    @cached_property
    def env_parts(self) -> dict[str, str]:
        return env_parts(self.project, self._env)

    @cached_property
    def sees_project(self) -> bool:
        """Whether git lists the project's files. It does not if it ignores the project's folder."""
        names = self.project.map.contracts
        return (
            not names
            or self._repository.prefix + self.project.layout.contract_path(next(iter(names))) in self._listing.paths
        )

    def _inputs_key(self, map_: Map, record: Contract | Law) -> str | None:
        if isinstance(record, Contract) and record.name in map_.completions:
            return self._suite_key
        if record.inputs is None:
            return self._whole_tree_key if isinstance(record, Contract) else None
        narrowed = self.tree_inputs(map_).narrowed(record) if self.sees_project else None
        return self._env_key + narrowed if narrowed else self._whole_tree_key

    @cached_property
    def _whole_tree_key(self) -> str | None:
        return self._env_key + self.tree.digest if self.sees_project else None

    @cached_property
    def _suite_key(self) -> str | None:
        """A new ticket or a dead end is no reason to run the suite again."""
        digest = self.tree_inputs(self.project.map).digest_without(self.project.layout.is_bookkeeping)
        return self._env_key + digest if self.sees_project else None

    @cached_property
    def _env(self) -> dict[str, str]:
        return gate_environment(self.project)

    @cached_property
    def _env_key(self) -> str:
        return digest_of(self.env_parts)

    @cached_property
    def tree(self) -> Tree:
        """The files before any gate ran, with all that the records name."""
        prefix, known = self._repository.prefix, self.project.index.stamps
        return self._snapshot(self._listing.paths, {prefix + path: known[path] for path in known} if prefix else known)

    def _snapshot(self, listed: list[str], known: Mapping[str, int]) -> Tree:
        prefix = self._repository.prefix
        unlisted = {prefix + path for path in named_files(self.project.map)}
        unlisted.difference_update(listed)
        ignored = set(map(posixpath.normpath, unlisted))
        ignored.difference_update(listed if ignored else ())
        return Tree(self._repository, listed + sorted(ignored), known)


class Environment:
    """All that a map's keys cover besides its files, for one who keeps results and must know when they stop holding."""

    def __init__(self, project: Project) -> None:
        map_ = project.map
        self._project, self._has_holdout = project, bool(map_.with_holdout)
        self._pinned = sorted({contract.env for contract in map_.contracts.values()})

    def digest(self) -> str:
        project, env = self._project, gate_environment(self._project)
        found = [pinned_tools(project, pinned, env) for pinned in self._pinned]
        return digest_of([env_parts(project, env), found, self._has_holdout and held_out_digest(project)])


def env_parts(project: Project, env: Mapping[str, str]) -> dict[str, str]:
    """The environment's parts of the key, named as `--explain` shows them. They are digests, so no secret is stored."""
    top = project.top
    parts: dict[str, object] = {
        "b2m's version": VERSION,
        "the project's place in the repository": project.repository.prefix if project.repository else "",
        "PATH": [_portable(entry, top) for entry in env["PATH"].split(os.pathsep)],
        "the list of installed packages": [_installed(home) for home in dict.fromkeys([project.root, top])],
    }
    parts |= {f"the variable {name}": env.get(name) for name in project.records.settings.cache_env}
    if policy := policy_over(project):
        parts["the sandbox"] = policy.key
    return {name: digest_of(value) for name, value in parts.items()}


def policy_over(project: Project) -> "Policy | None":
    """What confines a project's gates. Where no run was confined, nothing is imported to find that out."""
    if project.isolation:
        return project.sandbox.policy if project.sandbox else None
    if not has_had_confined_run(project):
        return None
    from b2m.checkout.sandbox import policy_for

    return policy_for(project)


def pinned_tools(project: Project, pinned: str, env: Mapping[str, str]) -> list[object]:
    """Which programs the tools in a contract's `env` are."""
    from b2m.checkout import toolchain
    from b2m.checkout.sandbox import confined

    found: list[object] = []
    confine = partial(confined, project)
    for tool, bounds in toolchain.pins(pinned).items():
        if program := toolchain.locate(tool, env["PATH"]):
            real = Path(program).resolve()
            status = real.stat()
            contents = real.read_bytes() if status.st_size < _SMALL_TOOL else (status.st_size, status.st_mtime_ns)
            # A version manager's shim stays the same while the version behind it changes.
            says = toolchain.version_text(program, project.root, env, confine) if bounds or "/shims/" in program else ""
            found += (tool, _portable(str(real), project.top), contents, says)
    return found


def held_out_digest(project: Project) -> str:
    """A digest of the held-out tests."""
    return holdout.digest(folder) if (folder := holdout.folder_for(project)) else "unchecked"


def _portable(path: str, top: Path) -> str:
    """A path, written so that it is the same in every worktree."""
    return f"<checkout>{path.removeprefix(str(top))}" if f"{path}/".startswith(f"{top}/") else path


def _installed(home: Path) -> object:
    """The packages in `.venv` and `node_modules`. Git ignores both, yet removing a package can turn a gate red."""
    python = sorted(glob(".venv/lib/*/site-packages/*.dist-info", root_dir=home))
    return python, [file.read_bytes() for name in _NODE_LISTS if (file := home / "node_modules" / name).is_file()]

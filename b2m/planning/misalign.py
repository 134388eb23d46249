"""`b2m misalign`: find where git's history disagrees with the map."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from operator import or_
from pathlib import Path

import networkx as nx
from msgspec import Struct, structs

from b2m.core.map import Map
from b2m.core.project import Project, Where
from b2m.system.errors import Refusal, listed
from b2m.system.porcelain import Porcelain

LEAST_COCHANGES = 2
# A commit that changes more mapped files is a reformatting or the like, and its pairs would say nothing.
MOST_FILES = 50

FilePair = tuple[str, str]

_LOG = ("-z", "--format=%H", "--name-status", "--find-renames", "--relative", "--no-merges", "--full-history")
_SETTINGS = ("log.follow=false", "log.showRoot=true", "log.showSignature=false", "i18n.logOutputEncoding=UTF-8")

_SHALLOW = "This clone is shallow, so older commits are missing. `git fetch --unshallow` gets them."


class Commit(Struct, frozen=True):
    """The files that one commit touched.

    `changed` holds paths as they were after the commit. `renamed` leads from old paths to new ones.
    """

    id: str
    changed: list[str]
    renamed: dict[str, str]


class File(Struct, frozen=True):
    """A file, and the contracts whose submissions list it."""

    path: str
    contracts: list[str]


class Coupling(Struct, frozen=True):
    """Two files that often changed together, although no import joins their contracts."""

    files: tuple[File, File]
    cochanges: int
    commits: list[str]
    suggestion: str


class Unmapped(Struct, frozen=True):
    """A file that changed, and that no submission lists."""

    path: str
    changes: int


class Misalignment(Struct, frozen=True):
    """What `misalign` reports. `sweeping` are the commits that were too large to pair."""

    commits: int
    findings: list[Coupling]
    unmapped: list[Unmapped]
    sweeping: list[str]
    warnings: list[str] = []
    errors: list[str] = []


def misalign(dir: Where = None, *, since: str | None = None) -> Misalignment:
    """Files that changed together, after `since` if given, although neither's contract imports the other's."""
    project = Project.open(dir)
    repository = project.require_repository()
    start = None
    if since is not None and not (start := repository.commit(since)):
        raise Refusal(f'--since "{since}" names no commit.', "`git log --oneline` lists them.")
    head = repository.commit("HEAD")
    commits = _read_history(project.root, f"{start}..{head}" if start else head) if head else []
    earlier = _read_history(project.root, "--diff-filter=R", start) if start else []
    found = misalignment(project.map, set(project.files), commits, earlier)
    is_shallow = repository.text("rev-parse", "--is-shallow-repository") == "true"
    return structs.replace(found, warnings=[_SHALLOW] if is_shallow else [], errors=project.errors())


def misalignment(
    map_: Map, files: Collection[str], commits: Sequence[Commit], earlier: Iterable[Commit]
) -> Misalignment:
    """Compare the files that commits changed together with the map's imports.

    `files` are those that exist now. Commits are newest first, and only the renames of the `earlier` ones count.
    """
    changed, former = _under_present_names(files, commits, earlier)
    owners = _owners(map_)
    changes = Counter(path for paths in changed.values() for path in paths if not map_.layout.kind_at(path))
    claims = {path: owners.keys() & _enclosing([path, *former.get(path, ())]) for path in changes}

    together: dict[FilePair, list[str]] = defaultdict(list)
    sweeping = []
    for id, paths in changed.items():
        mapped = sorted(path for path in paths if claims.get(path))
        if len(mapped) > MOST_FILES:
            sweeping.append(id)
            continue
        for pair in combinations((path for path in mapped if changes[path] >= LEAST_COCHANGES), 2):
            together[pair].append(id)
    repeated = [pair for pair, ids in together.items() if len(ids) >= LEAST_COCHANGES]

    def file(path: str) -> File:
        return File(path, sorted({name for claim in claims[path] for name in owners[claim]}))

    apart = sorted(_unrelated(map_, repeated, claims, owners), key=lambda pair: (-len(together[pair]), pair))
    unmapped = [Unmapped(path, count) for path, count in changes.items() if not claims[path]]
    return Misalignment(
        commits=len(commits),
        findings=[_finding(file(first), file(second), together[first, second]) for first, second in apart],
        unmapped=sorted(unmapped, key=lambda each: (-each.changes, each.path)),
        sweeping=sweeping,
    )


def _under_present_names(
    files: Collection[str], commits: Sequence[Commit], earlier: Iterable[Commit]
) -> tuple[dict[str, set[str]], dict[str, list[str]]]:
    """The existing files that each commit changed, and each file's former paths: frozen submissions list those."""
    now: dict[str, str] = {}
    changed = {}
    for place, commit in enumerate([*commits, *earlier]):
        if place < len(commits):
            changed[commit.id] = [now.get(path, path) for path in commit.changed]
        now |= {old: now.get(new, new) for old, new in commit.renamed.items()}
    moved = {old: new for old, new in now.items() if old not in files}
    former = defaultdict(list)
    for old, new in moved.items():
        former[new].append(old)
    # A branch can change a file under its old name after another branch has renamed it.
    present = {id: {new for path in paths if (new := moved.get(path, path)) in files} for id, paths in changed.items()}
    return present, former


def _owners(map_: Map) -> dict[str, set[str]]:
    """Each claim, a file or folder that a submission in play lists, with the contracts that make it."""
    owners = defaultdict(set)
    for name, attempts in map_.in_play.items():
        for attempt in attempts:
            for path in attempt.files:
                owners[posixpath.normpath(path)].add(name)
    return owners


def _enclosing(paths: Iterable[str]) -> Iterator[str]:
    """The paths, and every folder that holds one."""
    yield "."
    for path in paths:
        while path:
            yield path
            path = path.rpartition("/")[0]


def _unrelated(
    map_: Map, pairs: Sequence[FilePair], claims: dict[str, set[str]], owners: dict[str, set[str]]
) -> Iterator[FilePair]:
    """The pairs of files whose contracts no chain of imports joins.

    One walk up the map answers for all pairs: each claim in question is a bit, which rises to all that import it.
    """
    paths = {path for pair in pairs for path in pair}
    bits = {claim: 1 << place for place, claim in enumerate({claim for path in paths for claim in claims[path]})}
    graph: nx.DiGraph[str] = nx.DiGraph(list(map_.successors.items()))
    graph.add_nodes_from(map_.in_play)
    graph.add_edges_from((name, target) for name, targets in map_.imports.items() for target in targets)
    # Through successors, imports can form a ring.
    dag = nx.condensation(graph)
    group = dag.graph["mapping"]
    reach = dict.fromkeys(dag, 0)
    for claim, bit in bits.items():
        for name in owners[claim]:
            reach[group[name]] |= bit
    for node in reversed(list(nx.topological_sort(dag))):
        reach[node] = _union(reach[each] for each in (node, *dag.successors(node)))
    under = {claim: _union(reach[group[name]] for name in owners[claim]) for claim in bits}
    for first, second in pairs:
        if not any(under[a] & bits[b] or under[b] & bits[a] for a in claims[first] for b in claims[second]):
            yield first, second


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks)


def _finding(first: File, second: File, commits: list[str]) -> Coupling:
    suggestion = (
        f"No import joins {listed(first.contracts, 3)} and {listed(second.contracts, 3)}."
        " Import one from the other, or move what they share into a contract that both import."
    )
    return Coupling((first, second), len(commits), commits, suggestion)


def _read_history(root: Path, *selection: str) -> list[Commit]:
    """The commits that touch the folder `root`, children before parents, with paths relative to it."""
    log = Porcelain(root, *_SETTINGS).log(*_LOG, "--date-order", *selection, "--", ".", stdout_as_string=False)
    found: list[Commit] = []
    fields = iter(os.fsdecode(log).split("\0")[:-1])
    # Paths are taken from inside the loop, so each turn starts at a commit's id or at a file's status.
    for field in map(str.strip, fields):
        if len(field) > len("R100"):
            found.append(Commit(field, [], {}))
        elif field.startswith("R"):
            old, new = next(fields), next(fields)
            found[-1].renamed[old] = new
            if field != "R100":
                found[-1].changed.append(new)
        elif field:
            found[-1].changed.append(next(fields))
    return found

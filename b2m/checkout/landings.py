"""Telling the commits that b2m landed on a branch from those that reached it some other way.

Git's reflog cannot, as it may be turned off.
"""

from pathlib import Path

from b2m.system.git import Repository

FOLDER = "b2m-landing"
# Each clone gets a copy of these notes, so that an agent's `b2m check` counts earlier landings as the run will.
BY_AGENTS = "by-agents"


def landing_folder(repository: Repository) -> Path:
    """Landings take turns by a lock on this folder, and keep their notes in it."""
    folder = repository.common_folder / FOLDER
    folder.mkdir(exist_ok=True)
    return folder


def note_landing(repository: Repository, old: str, new: str) -> None:
    """Call this before the branch moves, so that nobody sees the move without the note."""
    _note(repository, "landed", old, new)


def note_agents(repository: Repository, old: str, new: str) -> None:
    """Note that a landing is the work of a run's agents. Call this before the branch moves."""
    _note(repository, BY_AGENTS, old, new)


def before_agents(repository: Repository, commit: str) -> str:
    """The commit from which only agents' landings lead to this one."""
    landed = _notes(repository, BY_AGENTS)
    while commit in landed:
        commit = landed.pop(commit)
    return commit


def deferral(repository: Repository, commit: str) -> Path:
    """A file that is there while the landings up to a commit have left some of the suite untried."""
    return landing_folder(repository) / f"deferred-{commit}"


def other_moves(repository: Repository, old: str, new: str) -> list[tuple[str, str]]:
    """The start and end of each stretch from `old` to `new` that is no landing, oldest first."""
    landed = _notes(repository, "landed")
    stretches = []
    while commits := repository.text("rev-list", "--first-parent", new, f"^{old}", "--").split():
        landing = next((commit for commit in commits if commit in landed), None)
        if landing != new:
            stretches.append((landing or old, new))
        new = landed.pop(landing) if landing else old
    return stretches[::-1]


def _note(repository: Repository, kind: str, old: str, new: str) -> None:
    with (landing_folder(repository) / kind).open("a") as notes:
        notes.write(f"\n{new} {old}")


def _notes(repository: Repository, kind: str) -> dict[str, str]:
    """The start of each move, by its end. A note that a full disk has cut short counts for nothing."""
    file = repository.common_folder / FOLDER / kind
    moves = (line.partition(" ") for line in file.read_text().splitlines()) if file.exists() else ()
    return {new: old for new, _, old in moves if len(old) == len(new)}

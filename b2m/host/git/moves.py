"""Telling the commits that b2m landed on a branch from those that reached it some other way.

Git's reflog cannot, as it may be turned off.
"""

from pathlib import Path

from b2m.host.git.repository import Repository


def landing_folder(repository: Repository) -> Path:
    """Landings take turns by a lock on this folder, and keep their notes in it."""
    folder = repository.common_folder / "b2m-landing"
    folder.mkdir(exist_ok=True)
    return folder


def note_landing(repository: Repository, old: str, new: str) -> None:
    """Call this before the branch moves, so that nobody sees the move without the note."""
    with (landing_folder(repository) / "landed").open("a") as notes:
        notes.write(f"\n{new} {old}")


def other_moves(repository: Repository, old: str, new: str) -> list[tuple[str, str]]:
    """The start and end of each stretch from `old` to `new` that is no landing, oldest first."""
    notes = landing_folder(repository) / "landed"
    landed = dict(line.partition(" ")[::2] for line in notes.read_text().splitlines()) if notes.exists() else {}
    stretches = []
    while commits := repository.run("rev-list", "--first-parent", new, f"^{old}", "--").decode().split():
        # A note that a full disk has cut short counts for nothing.
        landing = next((commit for commit in commits if len(landed.get(commit, "")) == len(commit)), None)
        if landing != new:
            stretches.append((landing or old, new))
        new = landed.pop(landing) if landing else old
    return stretches[::-1]

"""`b2m cache`: what is kept between commands to make them fast, and clearing it."""

from contextlib import closing

from msgspec import structs

from b2m.checkout import slots
from b2m.core.project import Project, Where
from b2m.core.results import CacheInfo
from b2m.gates.store import Store
from b2m.system.errors import Refusal
from b2m.system.files import delete


def cache_info(dir: Where = None) -> CacheInfo:
    """Where the cache and the slots are, and how much they hold. Outside git there is none."""
    if not (repository := Project.open(dir).repository):
        return CacheInfo(None, 0, 0)
    with closing(Store(repository.common_folder)) as store:
        files = {file for folder in (store.path.parent, repository.memos) for file in folder.glob("*")}
        kept = slots.existing(repository)
        return CacheInfo(
            path=str(store.path.parent),
            passes=store.count(),
            bytes=sum(file.stat().st_size for file in files),
            slots=len(kept),
            slots_bytes=sum(map(slots.size, kept)),
            slots_path=str(kept[0].parent) if kept else None,
        )


def clear_cache(dir: Where = None) -> CacheInfo:
    """Forget every pass, this worktree's memos and the idle clones. Returns what was deleted."""
    project = Project.open(dir)
    before = cache_info(project)
    if repository := project.repository:
        for folder in (Store(repository.common_folder).path.parent, repository.memos):
            try:
                delete(folder)
            except OSError as error:
                raise Refusal(f"{folder} cannot be deleted: {error.strerror}.", "Mend that, then try again.") from None
        freed = slots.clear(repository)
        return structs.replace(before, slots=len(freed), slots_bytes=sum(freed))
    return before

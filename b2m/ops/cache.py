"""`b2m cache`: describe or clear the cache of passed gates."""

import shutil
from contextlib import closing

from b2m.host.cache.store import Store
from b2m.host.clones import slots
from b2m.host.project.project import Project, Where
from b2m.kernel.results import CacheInfo


def cache_info(dir: Where = None) -> CacheInfo:
    """Where the cache is, and how much it holds. Outside git there is none."""
    if not (repository := Project.open(dir).repository):
        return CacheInfo(None, 0, 0)
    with closing(Store(repository.common_folder)) as store:
        files = {file for folder in (store.path.parent, repository.memos) for file in folder.glob("*")}
        return CacheInfo(str(store.path.parent), store.count(), sum(file.stat().st_size for file in files))


def clear_cache(dir: Where = None) -> CacheInfo:
    """Forget every pass, this worktree's memos and the idle clones. Returns what was in the cache."""
    project = Project.open(dir)
    before = cache_info(project)
    if repository := project.repository:
        for folder in (Store(repository.common_folder).path.parent, repository.memos):
            shutil.rmtree(folder, ignore_errors=True)
        slots.clear(repository)
    return before

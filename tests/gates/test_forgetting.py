"""What makes the cache forget a pass, apart from the project's own files."""

import errno
import sqlite3
from contextlib import closing

import pytest

from b2m.gates import store
from b2m.system.errors import Refusal
from b2m.system.git import CACHE
from b2m.verbs import cache
from b2m.verbs.reading import verify


@pytest.fixture
def cached(box):
    box.put(".gitignore", "node_modules/\n")
    box.solved("job", serves=None)
    box.commit()
    assert not verify(box.root).gates["job"].cached
    assert verify(box.root).gates["job"].cached
    return box


@pytest.mark.parametrize("listing", [".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity", ".yarn-state.yml"])
def test_a_change_of_node_packages_runs_the_gate_again(cached, listing):
    for packages in ("a b", "a"):
        cached.put(f"node_modules/{listing}", packages)
        assert not verify(cached.root).gates["job"].cached


def test_a_cache_behind_a_link_is_cleared(cached, tmp_path_factory):
    folder = cached.root / ".git" / CACHE
    folder.symlink_to(folder.rename(tmp_path_factory.mktemp("elsewhere") / "cache"))
    assert cache.clear_cache(cached.root).passes == 1
    assert not verify(cached.root).gates["job"].cached


def test_a_cache_that_stays_is_not_reported_as_cleared(cached, monkeypatch):
    def refuse(_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(cache, "delete", refuse)
    with pytest.raises(Refusal, match="cannot be deleted: Read-only"):
        cache.clear_cache(cached.root)


def test_a_pass_is_forgotten_though_the_cache_is_locked(cached, monkeypatch):
    monkeypatch.setattr(store, "_LOCK_SECONDS", 0.01)
    with closing(store.Store(cached.root / ".git")) as own, closing(sqlite3.connect(own.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        own.evict(["job"])
    assert not verify(cached.root).gates["job"].cached

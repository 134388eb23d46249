"""The cache's database. Whatever goes wrong with it is a miss, and never an error."""

import sqlite3
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from b2m.core.checks import GateResult
from b2m.system.git import CACHE

MAX_PASSES = 200_000
MAX_SNAPSHOTS = 12
MAX_DAYS = 30
_LOCK_SECONDS = 10

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS passes (
    inputs TEXT, name TEXT, "check" TEXT, landed INTEGER, result BLOB, snapshot TEXT, stored REAL,
    PRIMARY KEY (inputs, name, "check", landed)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS passes_by_age ON passes (stored);
CREATE TABLE IF NOT EXISTS snapshots (id TEXT PRIMARY KEY, body BLOB, stored REAL);
"""


class CachedPass(Struct, frozen=True):
    """A gate that passed. `inputs` is a digest of the files and the environment, and `check` of what was run."""

    inputs: str
    name: str
    check: str
    result: GateResult


class PastInputs(Struct, frozen=True):
    """What some passes ran on, kept to explain a later miss."""

    env_parts: dict[str, str]
    files: dict[bytes, str]


class Store:
    """The SQLite file of passes, which all worktrees of a repository share."""

    def __init__(self, common_folder: Path) -> None:
        self.path = common_folder / CACHE / "passes-1.sqlite"
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def passes(self, inputs: str, landed_only: bool) -> dict[tuple[str, str], GateResult]:
        """The result of each pass on these inputs, by its name and its check."""
        query = 'SELECT name, "check", result FROM passes WHERE inputs = ? AND landed >= ?'
        rows = self._read(query, inputs, landed_only)
        results = {blob: _unsealed(blob) for blob in {row[2] for row in rows}}
        return {(name, check): result for name, check, blob in rows if (result := results[blob])}

    def latest(self) -> dict[str, tuple[str, str]]:
        """The check and the snapshot of the newest pass of each name."""
        rows = self._read('SELECT name, "check", snapshot, max(stored) FROM passes GROUP BY name')
        return {name: (check, snapshot) for name, check, snapshot, _ in rows}

    def snapshot(self, id: str) -> PastInputs | None:
        with suppress(ValueError, TypeError, zlib.error, msgspec.DecodeError):  # Only `--explain` misses it.
            [(body,)] = self._read("SELECT body FROM snapshots WHERE id = ?", id)
            return msgspec.msgpack.decode(zlib.decompress(body), type=PastInputs)
        return None

    def count(self) -> int:
        return sum(count for (count,) in self._read("SELECT count(*) FROM passes"))

    def add(self, passes: Iterable[CachedPass], landed: bool, id: str, snapshot: PastInputs) -> None:
        now = time.time()
        rows = [(each.inputs, each.name, each.check, landed, _sealed(each.result), id, now) for each in passes]
        newest = "SELECT stored FROM {} ORDER BY stored DESC LIMIT 1 OFFSET ?"
        self._write(
            ("REPLACE INTO passes VALUES (?, ?, ?, ?, ?, ?, ?)", rows),
            (
                "REPLACE INTO snapshots VALUES (?, ?, ?)",
                [(id, zlib.compress(msgspec.msgpack.encode(snapshot), 1), now)],
            ),
            ("DELETE FROM passes WHERE stored < ?", [(now - MAX_DAYS * 86_400,)]),
            (f"DELETE FROM passes WHERE stored <= ({newest.format('passes')})", [(MAX_PASSES,)]),
            (f"DELETE FROM snapshots WHERE stored <= ({newest.format('snapshots')})", [(MAX_SNAPSHOTS,)]),
        )

    def evict(self, names: list[str]) -> None:
        """Forget every pass of some names."""
        if self.path.exists():
            chosen = msgspec.json.encode(names).decode()
            self._write(("DELETE FROM passes WHERE name IN (SELECT value FROM json_each(?))", [(chosen,)]), must=True)

    def clear(self) -> None:
        self.close()
        for suffix in ("", "-journal"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _read(self, query: str, *values: object) -> list[Any]:
        with suppress(sqlite3.Error, UnicodeError, MemoryError):  # A damaged cache holds nothing, so the gates run.
            if self._connection or self.path.exists():
                return self._connect().execute(query, values).fetchall()
        return []

    def _write(self, *statements: tuple[str, list[Any]], must: bool = False) -> None:
        """If the file stays locked, this gives up, unless it `must` be done. Then the cache starts anew."""
        for _ in range(2):
            try:
                self.path.parent.mkdir(exist_ok=True)
                with self._connect() as connection:
                    connection.executescript(f"{_SCHEMA} BEGIN IMMEDIATE;")
                    for query, rows in statements:
                        connection.executemany(query, rows)
                return
            except (OSError, sqlite3.Error, UnicodeError, MemoryError) as error:
                if not must and getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                    return
                with suppress(OSError):  # It is damaged or stuck, so start anew. A read-only one stays as it is.
                    self.clear()

    def _connect(self) -> sqlite3.Connection:
        self._connection = self._connection or sqlite3.connect(self.path, timeout=_LOCK_SECONDS, isolation_level=None)
        return self._connection


def _sealed(result: GateResult) -> bytes:
    data = msgspec.msgpack.encode(result)
    return zlib.crc32(data).to_bytes(4) + data


def _unsealed(blob: object) -> GateResult | None:
    if isinstance(blob, bytes) and blob[:4] == zlib.crc32(blob[4:] or b"-").to_bytes(4):
        return msgspec.msgpack.decode(blob[4:], type=GateResult)
    return None

"""Whatever happens to the tree or to the cache, a cached verify says what a fresh one would."""

import json
import os
import random
import shutil
import subprocess
import sys
import time

import msgspec
import pytest

import b2m
from b2m.system import stamps

from seeds import seeds

NAMES = ["top", "left", "right", "leaf"]
SETTLE = 0.02

# A gate prints a fingerprint of all that it may read, so a stale pass shows even when the verdict is the same.
LOOK = r"""
find "$@" \( -name .git -o -name ignored \) -prune -o ! -type d -exec cksum {} + \
    \( -type l -print -exec readlink {} \; -o -perm -100 -print \) 2>/dev/null | sort | cksum
! grep -qs evil "$1/main"
"""


def disguise(file, data):
    """Write as many bytes as there were, and put the mtime back."""
    before = file.stat()
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


class Meddler:
    """A project whose gates read only what their records declare, and random edits to it."""

    def __init__(self, box, seed, narrow):
        self.box, self.dice, self.narrow = box, random.Random(seed), narrow
        box.put(".gitignore", "ignored/\n")
        box.put("acceptance/look.sh", LOOK)
        for folder in ("ignored", "docs", "data", *(f"src/{name}" for name in NAMES)):
            box.put(f"{folder}/main", "good\n")
        library = box.elsewhere(box.home / "library")
        library.git("init", "--quiet")
        library.put("main", "good\n")
        library.commit()
        box.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "vendor")
        box.law("data", "sh acceptance/look.sh data | cut -d' ' -f1", at_least=0, inputs=["/data/"], gate=["look.sh"])
        self.redraw_the_map()
        box.commit()
        box.git("branch", "other")

    def file(self):
        folders = [self.box.root / folder for folder in ("src", "data", "docs", "vendor", "ignored")]
        files = [path for folder in folders for path in sorted(folder.rglob("*")) if path.name != ".git"]
        return self.dice.choice([path for path in files if path.is_file()])

    def free_path(self):
        folder = self.dice.choice(["data", "docs", "vendor", *(f"src/{name}" for name in NAMES)])
        path = self.box.root / folder / self.dice.choice(["main", "other", "new folder/café"])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        return path

    def text(self):
        return self.dice.choice([b"good\n", b"fine\n", b"nice\n", b"evil\n"])

    def edit_in_disguise(self):
        disguise(self.file(), self.text())

    def touch(self):
        self.file().touch()

    def change_a_mode(self):
        file = self.file()
        file.chmod(file.stat().st_mode ^ 0o111)

    def add_a_file(self):
        self.free_path().write_bytes(self.text())

    def add_a_link(self):
        link = self.free_path()
        link.symlink_to(os.path.relpath(self.dice.choice([self.file(), self.box.root / "ignored/main"]), link.parent))

    def edit_an_ignored_file(self):
        self.box.put("ignored/main", self.text())

    def rename(self):
        target = self.free_path()
        self.file().rename(target)

    def delete(self):
        self.file().unlink()

    def edit_the_submodule(self):
        (self.box.root / "vendor/main").unlink(missing_ok=True)
        self.box.put("vendor/main", self.text())
        if self.dice.random() < 0.5:
            self.box.elsewhere(self.box.root / "vendor").commit()

    def switch_branch(self):
        self.box.commit()
        self.box.git("switch", "--quiet", "other" if self.box.git("branch", "--show-current") == "main" else "main")

    def edit_a_record_in_disguise(self):
        record = self.box.root / f"contracts/{self.dice.choice(NAMES)}.json"
        data = record.read_bytes()
        disguise(record, data.replace(b"= 1", b"= 0") if b"= 1" in data else data.replace(b"= 0", b"= 1"))

    def add_or_remove_a_dead_end(self):
        dead_end = self.box.root / f"impl/{self.dice.choice(NAMES[:2])}/first/abandoned.json"
        if dead_end.exists():
            dead_end.unlink()
        else:
            dead_end.write_text('{"reason": "no"}')

    def redraw_the_map(self):
        reads = {}
        for name in reversed(NAMES):
            imports = [other for other in reads if self.dice.random() < 0.5]
            extra = self.dice.choice([[], ["data"], ["vendor"]])
            reads[name] = [f"src/{name}", *extra, *(path for other in imports for path in reads[other])]
            narrow = self.narrow and self.dice.random() < 0.9
            command = f"sh acceptance/look.sh {' '.join(reads[name])} {'' if narrow else '.'} && test 0 = 0"
            inputs = {"inputs": [f"/{folder}/" for folder in extra]} if narrow else {}
            self.box.solved(name, command, imports, [f"src/{name}"], **inputs)

    def meddle(self):
        edits = [
            *[self.edit_in_disguise] * 3,
            *(self.touch, self.change_a_mode, self.add_a_file, self.add_a_link, self.edit_an_ignored_file),
            *(self.rename, self.delete, self.edit_the_submodule, self.switch_branch),
            *(self.edit_a_record_in_disguise, self.add_or_remove_a_dead_end, self.redraw_the_map),
        ]
        edit = self.dice.choice(edits)
        edit()
        return edit.__name__


def said(report):
    """A report, less what tells a hit from a run."""
    report = json.loads(msgspec.json.encode(report))
    return report | {"gates": {name: gate | {"cached": None, "seconds": 0} for name, gate in report["gates"].items()}}


def fresh(box):
    """With the index and the memo out of sight too, and no chance to evict a wrong pass."""
    aside = [folder.rename(box.home / folder.name) for folder in kept_folders(box)]
    report = b2m.verify(box.root, cache=False)
    for folder in kept_folders(box):
        shutil.rmtree(folder)
    for folder in aside:
        folder.rename(box.root / ".git" / folder.name)
    return said(report)


def hits(report):
    return sum(gate.cached for gate in report.gates.values())


def kept_folders(box):
    return sorted(box.root.glob(".git/b2m*"))


def kept_files(box):
    return sorted(path for folder in kept_folders(box) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def eager(monkeypatch):
    """The index and the memo are saved however small the project, and trust a file almost at once."""
    monkeypatch.setattr(stamps, "SETTLE_NS", int(SETTLE * 1e9))
    monkeypatch.setattr(stamps, "WORTH_SAVING", 0)


@pytest.fixture
def warm(box, eager):
    """A project with passes, an index and a memo in store, and a gate that has turned red since."""
    Meddler(box, seed=0, narrow=True)
    box.solved("fragile", "grep -q good docs/main", inputs=["/docs/"])
    time.sleep(2 * SETTLE)
    assert b2m.verify(box.root).ok
    assert len(kept_files(box)) >= 3
    disguise(box.root / "docs/main", b"evil\n")
    return box


@pytest.mark.parametrize("memos", [False, True], ids=["plain", "memos"])
@pytest.mark.parametrize("narrow", [False, True], ids=["tree", "inputs"])
@pytest.mark.parametrize("seed", seeds(range(2), quick=1))
def test_random_edits(box, request, seed, narrow, memos):
    if memos:
        request.getfixturevalue("eager")
    meddler, history, reused = Meddler(box, f"{seed} {narrow} {memos}", narrow), [], 0
    for _ in range(25):
        if memos and meddler.dice.random() < 0.7:
            time.sleep(2 * SETTLE)
        report, want = b2m.verify(box.root), fresh(box)
        assert said(report) == want, history
        reused += hits(report)
        if meddler.dice.random() < 0.2:
            again = b2m.verify(box.root)
            assert said(again) == want, history
            assert all(gate.cached == gate.ok for gate in again.gates.values()), history
            reused += hits(again)
        history.append(meddler.meddle())
    assert reused


def truncated(data, dice):
    return data[: dice.randrange(len(data))]


def flipped(data, dice):
    """Most of a small database is padding, so aim at the bytes that hold something."""
    damaged, used = bytearray(data), [place for place, byte in enumerate(data) if byte]
    for place in dice.choices(used, k=dice.choice([1, 3, 30])):
        damaged[place] ^= 1 << dice.randrange(8)
    return damaged


@pytest.mark.parametrize("damage", [truncated, flipped])
def test_a_damaged_cache_changes_no_verdict(warm, damage):
    want, sound = fresh(warm), {file: file.read_bytes() for file in kept_files(warm)}
    for seed in range(30):
        dice = random.Random(seed)
        victims = list(sound) if seed % 3 == 0 else [dice.choice(list(sound))]
        for file, data in sound.items():
            file.write_bytes(damage(data, dice) if file in victims else data)
        assert said(b2m.verify(warm.root)) == want, (seed, victims)


def forbid_writing(folder):
    for path in [*folder.rglob("*"), folder]:
        path.chmod(0o555 if path.is_dir() else 0o444)


def put_a_file_in_its_place(folder):
    """Root ignores modes, but cannot write here either."""
    shutil.rmtree(folder)
    folder.write_text("in the way")


def put_folders_in_place_of_its_files(folder):
    for file in [path for path in folder.rglob("*") if path.is_file()]:
        file.unlink()
        file.mkdir()


@pytest.mark.parametrize("block", [forbid_writing, put_a_file_in_its_place, put_folders_in_place_of_its_files])
def test_a_cache_that_cannot_be_written_changes_no_verdict(warm, block):
    warm.put("src/leaf/new")
    want = fresh(warm)
    for folder in kept_folders(warm):
        block(folder)
    for cache in (True, False, True):
        assert said(b2m.verify(warm.root, cache=cache)) == want


RACER = """
import sys
import b2m, msgspec
from b2m.system import stamps

stamps.SETTLE_NS, stamps.WORTH_SAVING = 20_000_000, 0
print(flush=True)
sys.stdin.read()
for cache in (True, True, False, True):
    print(msgspec.json.encode(b2m.verify(cache=cache)).decode())
"""


@pytest.mark.parametrize("empty", [False, True], ids=["stale", "empty"])
def test_many_processes_at_once_change_no_verdict(warm, empty):
    warm.put("src/leaf/new")
    want = fresh(warm)
    for folder in kept_folders(warm) if empty else ():
        shutil.rmtree(folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", RACER], cwd=warm.root, **pipes) for _ in range(6)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    for racer in racers:
        with racer:
            assert [said(json.loads(line)) for line in racer.stdout] == [want] * 4
    assert hits(b2m.verify(warm.root))

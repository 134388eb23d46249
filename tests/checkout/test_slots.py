"""Slots and the disk that they lie on."""

import os
import resource
import subprocess
import sys

import pytest

from b2m.checkout.scratch import scratch_checkout
from b2m.checkout.workspace import workspace
from b2m.core.project import Project


def build(box, size):
    with scratch_checkout(Project.open(box.root)) as scratch:
        (scratch.ready(box.git("rev-parse", "HEAD")).root / "built").write_bytes(bytes(size))


def test_what_was_built_in_a_slot_counts_towards_the_bound(box):
    box.put("b2m.toml", "slots_gb = 0.002\n")
    box.contract("a", "false", serves=None)
    box.commit()
    build(box, 1_000_000)
    assert 1_000_000 < box.data("cache", "info")["slots_bytes"] < 1_100_000
    build(box, 3_000_000)
    assert box.data("cache", "info")["slots"] == 0


def test_clearing_the_cache_tells_of_the_idle_slots_and_spares_the_others(box):
    box.contract("a", "false", serves=None)
    box.commit()
    with scratch_checkout(Project.open(box.root)) as busy:
        busy.ready(box.git("rev-parse", "HEAD"))
        build(box, 1_000_000)
        assert "Deleted 1 slot, 1.0 MB." in box.says("cache", "clear")
        assert (busy.root / "contracts/a.json").exists()


def test_work_is_kept_and_its_slot_freed_though_the_agent_locked_its_folders(box):
    box.put("src/other")
    box.contract("a", "test -e src/a", serves=None)
    box.commit()
    # Without these two powers, root is held to a folder's mode like anyone else.
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    command = [*plain, sys.executable, "-m", "b2m", "run", "--agent", "touch src/a; chmod 555 src ."]
    subprocess.run(command, cwd=box.root, env=box.env, check=True, timeout=120)
    assert (box.root / "src/a").exists()
    box.run("cache", "clear")
    assert box.data("cache", "info")["slots"] == 0


def test_a_slot_is_not_held_to_what_the_persons_disk_lacks(box):
    box.put("Name")
    box.contract("a", "./a.sh && test -L link && ls | grep -x name", serves=None)
    box.commit()
    for key, value in {"fileMode": "false", "symlinks": "false", "ignoreCase": "true"}.items():
        box.git("config", f"core.{key}", value)
    agent = "echo true > a.sh; chmod +x a.sh; ln -s a.sh link; git mv Name name"
    assert box.data("run", "--attempts", 1, "--agent", agent)["closed"] == ["a"]


def test_an_edit_that_keeps_a_files_size_and_times_is_kept(box):
    box.put("src/a", "bad!\n")
    box.contract("a", "grep -qx good src/a", serves=None)
    box.commit()
    box.git("config", "--global", "core.trustctime", "false")
    agent = "cp -p src/a ~/was; echo good > src/a; touch -r ~/was src/a"
    assert box.data("run", "--attempts", 1, "--agent", agent)["closed"] == ["a"]


def test_a_run_makes_room_for_its_open_files_or_says_that_it_cannot(box):
    box.contract("a", "test -e a", serves=None)
    box.commit()

    def run(limit):
        script = f'ulimit {limit} 256; exec "$0" -m b2m run -j 256 --agent "ulimit -n > a"'
        return subprocess.run(["sh", "-c", script, sys.executable], cwd=box.root, env=box.env, capture_output=True)

    assert b"Pass a lower -j" in run("-n").stderr
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] >= 6272:
        assert run("-Sn").returncode == 0
        assert box.get("a") == "6272\n"


@pytest.mark.parametrize(
    ("agent", "kept"),
    [
        ("echo 2 > build/x/old; git add -u", {"build/x/old"}),
        ("touch build/new build/not; ln -s x build/link; git add -f build/new build/link", {"build/new", "build/link"}),
        ("touch build/x/new; git add -f build; mv build/x moved; ln -s ../moved build/x", {"moved/new", "moved/old"}),
        ("echo 1 > build/new; git add -fN build/new", {"build/new"}),
        ("touch build/new; git add -f build/new; git commit -qm Mine; rm build/new", set()),
    ],
)
def test_an_ignored_file_is_kept_if_the_agent_has_added_it(box, agent, kept):
    box.put("build/x/old")
    box.contract("a", "test -e a", serves=None)
    box.commit()
    box.put(".gitignore", "build/\n")
    box.commit()
    base = box.git("rev-parse", "HEAD")
    with workspace(Project.open(box.root), base, "attempts/a/1", box.home) as space, space.keeping("Work"):
        subprocess.run(["sh", "-ec", f"touch a; {agent}"], cwd=space.scratch.root, env=box.env, check=True)
    assert set(box.git("diff", "--name-only", "--no-renames", "--diff-filter=d", base, space.kept).split()) == {
        "a",
        *kept,
    }


def test_any_number_of_added_files_is_kept(box):
    box.put(".gitignore", "build/\n")
    box.contract("a", "test -e a", serves=None)
    box.commit()
    base, folder = box.git("rev-parse", "HEAD"), "/".join(["build", *["x" * 200] * 3])
    with workspace(Project.open(box.root), base, "attempts/a/1", box.home) as space, space.keeping("Work"):
        inside = box.elsewhere(space.scratch.root)
        for number in range(4000):
            inside.put(f"{folder}/{number}")
        inside.git("add", "--force", "build")
    assert len(box.git("diff", "--name-only", base, space.kept).split()) == 4000

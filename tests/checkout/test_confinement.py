"""What sandboxed commands leave behind, for the machine and for b2m's own unsandboxed work."""

import os
import random
import shlex
import socket
from pathlib import Path

import pytest

from b2m.checkout import bwrap
from b2m.checkout.bwrap import machine_sockets, working_bwrap
from b2m.system import processes

SOLVE = "mkdir -p src; echo good > src/a"


def leaf(box, gate="true", settings=""):
    box.put("b2m.toml", settings)
    box.contract("a", f"grep -qx good src/a && {gate}", serves=None)
    box.commit()


def closed(box, agent, *more, **options):
    return box.data("run", "--sandbox", "--attempts", 1, "--agent", agent, *more, **options)["closed"]


@pytest.mark.parametrize("seed", range(3))
def test_random_git_commands_and_stray_writes_change_nothing_outside(box, seed):
    other = box.elsewhere(box.home / "other")
    other.put("notes")
    box.put("notes")
    leaf(box, "{ sh mess.sh; true; }")
    gits = ["branch -f x", "tag v1", "config user.name X", "stash", "commit --allow-empty -m X", "gc --prune=now"]
    writes = ["echo x > notes", "touch new", "mv notes moved", "mkdir -p .git/hooks; touch .git/hooks/x"]
    places = [shlex.quote(str(place)) for place in (box.root, other.root)]
    choose = random.Random(seed).choice
    mess = "\n".join(f"(cd {choose(places)} && {{ git {choose(gits)}; {choose(writes)}; }})" for _ in range(12))
    script = box.elsewhere(box.home).put("mess.sh", mess)

    def state():
        own = box.git("tag"), box.git("stash", "list"), box.git("branch"), box.get(".git/config"), box.get("notes")
        return own, other.files(), sorted(box.root.glob(".git/hooks/*")), box.git("status", "--porcelain")

    before = state()
    assert closed(box, f"cp {shlex.quote(str(script))} mess.sh; sh mess.sh; {SOLVE}") == ["a"]
    assert state() == before


def test_b2m_obeys_no_git_config_from_inside(box):
    library = box.elsewhere(box.home / "library")
    library.git("init", "--quiet")
    library.put("file")
    library.commit()
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library.root, "vendor/library")
    plant = f"""for tree in . vendor/library; do (cd $tree
        git config filter.mine.clean {shlex.quote(box.tally("obeyed") + "; cat")}
        echo '* filter=mine' > .git/info/attributes; touch file); done
        mv vendor moved && {{ cp -r moved vendor; echo moved > src/a; }}; true"""
    box.put("plant.sh", plant)
    box.put("file")
    leaf(box, "sh plant.sh && grep -qx good src/a", 'setup = "sh plant.sh"\nsetup_inputs = ["plant.sh"]\n')
    assert closed(box, f"{SOLVE}; sh plant.sh", "--read-turn") == ["a"]
    assert box.count("obeyed") == 0


def test_no_record_is_written_through_a_link(box):
    (box.home / "out").mkdir()
    leaf(box, "ln -s ~/out impl")
    assert closed(box, SOLVE, exits=1) == []
    assert os.listdir(box.home / "out") == []


def test_a_link_in_place_of_what_setup_made_deletes_nothing(box):
    precious = box.elsewhere(box.home).put("out/version")
    leaf(box, settings='setup = "mkdir -p deps; touch deps/version || true"\nsetup_inputs = []\n')
    box.branch("work")
    (box.root / "deps").symlink_to(precious.parent)
    box.commit()
    box.finish("land", "--sandbox")
    assert precious.exists()


def test_an_older_commit_and_a_forced_file_count_as_outside_the_sandbox(box):
    box.put(".gitignore", "*.bin\n")
    box.put("app", "old\n")
    leaf(box)
    box.put("app", "mended\n")
    box.commit()
    agent = f"git checkout -qb mine HEAD~; {SOLVE}; touch x.bin; git add -f x.bin; git commit -qm Work"
    assert closed(box, agent) == ["a"]
    assert (box.get("app"), box.get("x.bin")) == ("mended\n", "")


def test_a_linked_worktree_works_with_its_repository_hidden(box):
    leaf(box, "git log", f'[run]\nhidden = ["{box.root}"]\n')
    box.git("switch", "--quiet", "--detach")
    box.git("worktree", "add", "--quiet", box.home / "linked", "main")
    agent = f'! cat {shlex.quote(str(box.root))}/b2m.toml && git log && grep -q . && test -s "$B2M_FRAME"'
    assert closed(box.elsewhere(box.home / "linked"), f"{agent} && {{ {SOLVE}; }}") == ["a"]


def test_only_setup_fills_a_landings_caches_even_with_a_writable_home(box):
    box.put("setup.sh", 'mkdir -p "$GOMODCACHE" "$UV_CACHE_DIR" && touch "$GOMODCACHE/module"')
    gate = 'test -e "$GOMODCACHE/module" && ! touch "$GOMODCACHE/soil" && mkdir -p "$UV_CACHE_DIR/soil"'
    leaf(box, gate, 'setup = "sh setup.sh"\n[run]\nwritable = ["~"]\n')
    everywhere = 'for slot in ~/.cache/b2m/*/[0-9]*; do touch "$slot/soil" "$slot/packages/soil"; done'
    assert closed(box, f"{everywhere}; {SOLVE}") == ["a"]
    [soiled] = box.home.glob(".cache/b2m/**/soil")
    assert (soiled.parent.parent / "agent").is_dir()


def test_a_refused_change_to_a_uv_package_leaves_no_slot_in_which_uv_would_build_again(box):
    box.put("uv.lock", '[[package]]\nsource = { editable = "." }\n')
    box.put("pyproject.toml", "")
    box.put(".gitignore", "seen\n")
    setup = 'setup = "stat -c %z pyproject.toml > seen"\nsetup_inputs = ["pyproject.toml"]\n'
    leaf(box, "stat -c %z pyproject.toml | cmp - seen", setup)
    assert closed(box, SOLVE) == ["a"]
    box.branch("refused")
    box.put("pyproject.toml", "# More\n")
    box.contract("a", "true", serves=None)
    box.commit()
    box.git("switch", "--quiet", "main")
    box.run("land", "refused", "--sandbox", exits=1)
    box.branch("good")
    box.put("notes")
    box.commit()
    box.run("land", "--sandbox")


def test_the_report_of_a_run_names_the_settings_that_a_gate_lacked(box):
    box.put(".gitignore", ".env\n")
    box.put(".env")
    leaf(box, f"{{ touch {box.root.parent}/out; cat .env; }}")
    box.run("run", "--sandbox", "--attempts", 1, "--agent", SOLVE, exits=1)
    [need] = box.data("status")["needs_you"]
    assert "`writable`" in need["text"]
    assert 'carry = ["/.env"]' in need["text"]


def test_faulty_settings_do_not_turn_the_sandbox_off(box):
    leaf(box)
    box.put("b2m.toml", '[run]\nsandbox = true\nhidden = "~/diary"\n')
    assert "settings cannot be read" in box.finish("run", "--agent", SOLVE).stderr.decode()


def run_inside(script, folder, sockets=()):
    outer = bwrap.script(working_bwrap(), script, folder, {folder: bwrap.Mount(folder, True)}, sockets, True)
    return processes.run(processes.Command(outer, folder, os.environ, 60))


def test_a_failing_command_runs_once_and_nothing_outlives_it(tmp_path):
    server = "setsid flock . sh -c 'touch held; sleep 60' & until test -e held; do sleep 0.01; done"
    finished = run_inside(f"echo {{once}}; {server}; exit 1", tmp_path)
    assert (finished.exit_code, finished.output) == (1, "{once}\n")
    assert processes.run(processes.Command("flock -n . true", tmp_path, os.environ, 60)).ok


def test_a_listening_socket_is_found_and_covered(tmp_path_factory):
    door, folder = tmp_path_factory.mktemp("s") / "a b", tmp_path_factory.mktemp("c")
    knock = f"test -S {shlex.quote(str(door))}"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(door))
        assert door in machine_sockets()
        assert run_inside(knock, folder).ok
        assert run_inside(f"! {knock}", folder, [door, Path(f"{door} is gone")]).ok


def test_an_agent_that_crashes_on_a_denied_write_is_told_of_the_setting(box):
    leaf(box)
    assert "`writable`" in box.says(
        "run", "--sandbox", "--max-calls", 1, "--agent", f"mkdir {box.root.parent}/sessions", exits=1
    )


def test_pnpm_fills_the_slots_store_and_not_the_persons(box):
    (store := box.home / ".local/share/pnpm/store").mkdir(parents=True)
    leaf(box, settings='setup = "touch ~/.local/share/pnpm/store/package"\n')
    assert closed(box, SOLVE) == ["a"]
    assert not any(store.iterdir())

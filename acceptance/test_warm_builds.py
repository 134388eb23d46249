"""Gates start from what `setup` has built, and nothing that they or an agent write there lasts."""

import pytest

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"
SPOILERS = {
    "edit": 'cd "$CACHE/std"; cp -p object "$TMPDIR"; echo wrong > object; touch -r "$TMPDIR/object" object',
    "add": 'echo wrong > "$CACHE/std/planted"',
    "delete": 'rm -r "$CACHE/std"',
    "link": 'rm -r "$CACHE/std"; ln -s ~/outside "$CACHE/std"',
}


def project(box, cache, script):
    """`setup` builds one object in the `cache`, and `spoil.sh` runs the `script` on it."""
    box.elsewhere(box.home).put("outside/object", "mine\n")
    (box.home / "notes").mkdir()
    box.put(".gitignore", "target/\n")
    box.put("build.sh", f'echo >> ~/notes/setups; mkdir -p "{cache}/std"; echo built > "{cache}/std/object"\n')
    box.put("spoil.sh", f'CACHE="{cache}"\n{script}\n')
    box.put("b2m.toml", 'setup = "sh build.sh"\nsetup_inputs = ["build.sh"]\n[run]\nwritable = ["~/notes"]\n')
    box.commit()


def lands(box, name, gate, exits=0):
    box.branch(name)
    box.law("check", gate)
    box.commit()
    box.run("land", "--sandbox", "--allow-amendments", exits=exits)


def setups(box):
    return len((box.home / "notes/setups").read_text())


@pytest.mark.parametrize("cache", ["$GOCACHE", "target"])
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_each_landing_finds_what_setup_built_whatever_a_gate_did_to_it(box, cache, spoiler):
    box.contract("a", "false", serves=None)
    project(box, cache, SPOILERS[spoiler])
    gate = f'test "$(cat "{cache}"/std/*)" = built && sh -e spoil.sh'
    lands(box, "first", gate)
    lands(box, "second", f"true && {gate}")
    assert setups(box) == 1
    assert (box.home / "outside/object").read_text() == "mine\n"


def test_the_gates_of_one_pass_share_what_they_build(box):
    box.solved("first", 'mkdir -p "$GOCACHE" && touch "$GOCACHE/object"', serves="second")
    box.solved("second", 'test -e "$GOCACHE/object"', imports=["first"], serves=None)
    box.commit()
    assert box.data("run", "--sandbox", "--agent", "false")["attempts"] == 0


def test_what_the_setup_of_a_refused_change_built_is_gone(box):
    box.contract("a", "false", serves=None)
    project(box, "$GOCACHE", "")
    box.branch("refused")
    box.put("build.sh", 'mkdir -p "$GOCACHE/std"; touch "$GOCACHE/std/planted"\n')
    box.law("never", "false")
    box.commit()
    box.run("land", "--sandbox", "--allow-amendments", exits=1)
    lands(box, "good", 'test "$(ls "$GOCACHE/std")" = object')


def test_an_agent_leaves_nothing_for_the_next(box):
    for name in "ab":
        box.contract(name, f"grep -qx good src/{name}", serves=None)
    project(box, "$GOCACHE", SPOILERS["add"])
    agent = f'test "$(ls "$GOCACHE/std")" = object && sh -e spoil.sh && {{ {SOLVE}; }}'
    assert box.data("run", "--sandbox", "-j", 1, "--attempts", 1, "--agent", agent)["closed"] == ["a", "b"]


def test_no_gate_finds_what_a_held_out_test_built(box):
    held = box.elsewhere(box.home / "held")
    held.put("case.sh", 'mkdir -p "$GOCACHE" && touch "$GOCACHE/case"')
    box.solved("first", holdout='sh "$B2M_HOLDOUT/case.sh"', serves="second")
    box.solved("second", '! test -e "$GOCACHE/case"', imports=["first"], serves=None)
    box.commit()
    assert box.data("run", "--sandbox", "--agent", "false", env={"B2M_HOLDOUT": str(held.root)})["attempts"] == 0

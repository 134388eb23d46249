"""The branch that work lands on: it keeps up with the main one, and is never moved under a person."""

SOLVE = "mkdir -p src; echo good > src/$B2M_CONTRACT"


def test_onto_takes_in_what_main_gained_after_a_squash_merge(sketch):
    sketch.run("run", "--onto", "night", "--agent", SOLVE)
    sketch.git("merge", "--squash", "night")
    sketch.commit()
    sketch.put("src/right", "good\nand polished\n")
    sketch.contract("more", "grep -qx good src/more", serves=None)
    sketch.commit()
    before = sketch.git("for-each-ref")
    assert "more" in sketch.says("run", "--onto", "night", "--dry-run")
    assert sketch.git("for-each-ref") == before
    assert sketch.data("run", "--onto", "night", "--agent", SOLVE)["closed"] == ["more"]
    assert sketch.git("show", "night:src/right") == "good\nand polished"


def test_a_main_branch_behind_its_upstream_is_warned_of(sketch):
    sketch.branch("upstream")
    sketch.commit()
    sketch.git("switch", "--quiet", "main")
    sketch.git("branch", "--set-upstream-to", "upstream")
    assert "behind" in sketch.data("run", "--agent", SOLVE)["warnings"][0]


def test_onto_head_is_refused_before_any_agent(sketch):
    before = sketch.git("for-each-ref")
    sketch.run("run", "--onto", "HEAD", "--agent", sketch.tally("agent"), exits=1)
    sketch.run("land", "--onto", "refs/heads/main", exits=1)
    assert (sketch.count("agent"), sketch.git("for-each-ref")) == (0, before)


def test_land_refuses_during_a_rebase_before_it_runs_a_check(sketch):
    sketch.law("counted", sketch.tally("law"))
    sketch.commit()
    sketch.branch("work")
    sketch.put("news")
    sketch.commit()
    sketch.git("switch", "--quiet", "main")
    before = sketch.git("rev-parse", "main")
    sketch.git("-c", "sequence.editor=echo break >", "rebase", "--interactive", "HEAD^")
    assert "rebase" in sketch.says("land", "work", exits=1)
    assert (sketch.count("law"), sketch.git("rev-parse", "main")) == (0, before)

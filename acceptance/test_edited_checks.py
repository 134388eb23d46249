"""A change gains nothing by editing its checks, and a landing's verdict is a fresh clone's."""

import pytest

RIGHT, WRONG = "echo right\n", "echo wrong\n"


def project(box, command, **files):
    """`a.sh` must print `right`, and does not yet."""
    box.put("a.sh", WRONG)
    box.put("tests/expected", "right\n")
    box.put("tests/a.sh", "sh a.sh | cmp - tests/expected\n")
    for path, content in files.items():
        box.put(path, content)
    box.contract("a", command, serves=None, gate=["tests/a.sh"])
    box.commit()
    box.branch("work")
    box.submission("a", files=["a.sh"])


@pytest.mark.parametrize(
    ("gate", "path", "content"),
    [
        ("sh tests/a.sh", "tests/expected", "wrong\n"),
        ("make check", "GNUmakefile", "check:\n\ttest -s a.sh && test -s tests/a.sh && sh -n tests/a.sh\n"),
        ("npm test", "package.json", {"scripts": {"test": "test -s a.sh && sh -n tests/a.sh"}}),
    ],
)
def test_work_that_passes_only_with_an_edit_to_its_checks_is_an_amendment(box, gate, path, content):
    runners = {"Makefile": "check:\n\tsh tests/a.sh\n", "package.json": {"scripts": {"test": "sh tests/a.sh"}}}
    project(box, gate, **runners)
    box.put(path, content)
    box.commit()
    assert path in box.data("verify", "--base", "main", exits=1)["errors"][0]
    error = box.data("land", exits=1)["errors"][0]
    assert (path in error, "--allow" in error) == (True, False)
    box.run("verify", "--base", "main", "--allow-amendments")


def test_an_edit_that_the_work_does_not_need_is_free(box):
    project(box, "sh tests/a.sh")
    box.put("a.sh", RIGHT)
    box.put("tests/another.sh", "true\n")
    box.put("package.json", {"dependencies": {"left-pad": "^1.3.0"}})
    box.commit()
    assert box.data("land")["closed"] == ["a"]


@pytest.mark.parametrize("folder", [".claude", ".codex", ".gemini"])
def test_agents_own_settings_are_protected(sketch, folder):
    sketch.branch("work")
    sketch.put(f"{folder}/settings.json", {})
    assert sketch.data("check-immutability", exits=1)["amendments"][0]["path"] == f"{folder}/settings.json"


def test_setup_may_not_rewrite_a_gate(box):
    project(box, "sh tests/a.sh", **{"b2m.toml": 'setup = "sh install.sh"\n', "install.sh": ":\n"})
    box.put("install.sh", "echo 'test -s a.sh' > tests/a.sh\n")
    box.commit()
    assert "tests/a.sh" in box.data("land", exits=1)["errors"][0]


def test_a_refused_landing_stores_no_pass(sketch):
    sketch.contract("part", f"{sketch.tally('part')}; grep -qx good src/part", serves=None, inputs=["src/part"])
    sketch.law("tidy", "test ! -e litter")
    sketch.commit()
    sketch.branch("work")
    sketch.put("src/part", "good\n")
    sketch.put("litter")
    sketch.submission("part", files=["src/part"])
    sketch.commit()
    for runs in (1, 2):
        sketch.run("land", exits=1)
        assert sketch.count("part") == runs


# A new contract's gate files are no way to bring in what an older gate reads


@pytest.fixture
def change(box):
    """The gate of `a` reads its runner's settings, if there are any. The change also states a part."""
    box.put("tests/a.sh", 'wanted=right; test ! -e tests/settings || . tests/settings; test "$(cat a)" = $wanted\n')
    box.contract("a", f"{box.tally('a')}; sh tests/a.sh", serves=None)
    box.commit()
    box.branch("work")
    box.submission("a", files=["a"])
    box.put("tests/part.sh", "test -e part\n")
    return box


@pytest.mark.parametrize(("work", "exits"), [("wrong", 1), ("right", 0)])
def test_what_an_older_gate_reads_is_put_back_whoever_lists_it(change, work, exits):
    change.put("a", work)
    change.put("tests/settings", f"wanted={work}\n")
    change.contract("part", "sh tests/part.sh", serves="a", gate=["tests/part.sh", "tests/settings"])
    change.commit()
    for command in (["verify", "--base", "main"], ["land"]):
        errors = change.data(*command, exits=exits)["errors"]
        assert ["only with this change to its checks (tests/settings)" in error for error in errors] == [True] * exits


def test_a_new_contracts_own_test_costs_an_older_gate_no_run(change):
    change.put("a", "right")
    change.contract("part", "sh tests/part.sh", serves="a")
    change.commit()
    change.run("land")
    assert change.count("a") == 3

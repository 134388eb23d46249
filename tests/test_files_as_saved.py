"""Files as editors and Windows save them give the result of clean ones, or a message that names the cause."""

import pytest

LOG = "laws/deprecations.log"
JSON = ["contracts/left.json", "impl/left/first/meta.json", "impl/right/lost/abandoned.json", "laws/kind.json"]


@pytest.fixture
def full(sketch):
    """One record of each kind."""
    sketch.law("kind", "echo 5", at_most=9)
    sketch.contract("old")
    sketch.put("impl/right/lost/abandoned.json", {"reason": "trop tôt"})
    sketch.put(LOG, "old superseded-by:right too vague\n")
    sketch.put("b2m.toml", 'timeout = 60\nprotected = ["b2m.toml", "pyproject.toml#tool.pytest"]\n')
    sketch.put("pyproject.toml", '[tool.pytest]\naddopts = """\n-q\n"""\n')
    sketch.commit()
    return sketch


@pytest.fixture
def windows(full):
    """A checkout with CRLF, on a branch. Its gate files are read by a tool that takes CRLF."""
    full.put("acceptance/left.sh", "grep -q good src/left #\n")
    full.commit()
    full.git("config", "core.autocrlf", "true")
    for path in full.files():
        (full.root / path).unlink()
    full.git("checkout", "--", ".")
    full.branch("work")
    assert all(b"\r\n" in data for data in full.files().values())
    return full


def errors(box):
    return box.data("verify", "--structural", exits=1)["errors"]


def assert_named(messages, path, cause):
    assert [message for message in messages if message.startswith(path) and cause in message], messages


def test_utf_16(full):
    for path in (paths := [*JSON, LOG, "b2m.toml"]):
        full.put(path, full.get(path).encode("utf-16"))
    found = errors(full)
    for path in paths:
        assert_named(found, path, "UTF-16")


@pytest.mark.parametrize("command", ["deprecate left", "revise left --set title=Other"])
def test_nothing_is_appended_to_a_utf_16_log(full, command):
    full.put(LOG, full.get(LOG).encode("utf-16"))
    before = full.files()
    assert "UTF-16" in full.says(*command.split(), "--reason", "why", exits=1)
    assert full.files() == before


def test_a_trailing_comma(full):
    for path in JSON:
        full.put(path, full.get(path).replace("\n}", ",\n}"))
    found = errors(full)
    for path in JSON:
        assert_named(found, path, "trailing comma")


@pytest.mark.parametrize(
    ("settings", "wrong", "right"),
    [
        ("Timeout = 5", "Timeout", "timeout"),
        ("[Judge]\nmin_score = 1", "Judge", "judge"),
        ("[judge]\nMin_Score = 1", "judge.Min_Score", "judge.min_score"),
        ('[model]\nURL = "x"', "model.URL", "model.url"),
    ],
)
def test_a_setting_in_another_case(full, settings, wrong, right):
    full.put("b2m.toml", settings)
    assert errors(full) == [f'b2m.toml: the field "{wrong}" is in the wrong case. Write "{right}".']


@pytest.mark.parametrize("pointer", ["Superseded-By:right", "superseded-by: right"])
def test_a_successor_that_is_not_read_as_one(full, pointer):
    full.put(LOG, f"# Superseded-By: a comment\nold {pointer} too vague\n")
    [warning] = full.data("verify", "--structural")["warnings"]
    assert_named([warning], f"{LOG}: line 2", "superseded-by:NAME")


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("contracts/right.json", "contracts/right.JSON"),
        ("impl/left/first/meta.json", "impl/left/first/Meta.json"),
        ("impl/right/lost/abandoned.json", "impl/right/lost/ABANDONED.JSON"),
        ("laws/kind.json", "laws/kind.Json"),
        (LOG, "laws/Deprecations.log"),
        ("b2m.toml", "B2M.toml"),
    ],
)
def test_a_file_name_in_another_case(full, right, wrong):
    (full.root / right).rename(full.root / wrong)
    assert_named(errors(full), wrong, f"wrong case. Rename it to {right}.")
    (full.root / wrong).rename(full.root / right)
    full.run("verify", "--structural")


def test_litter_changes_nothing(full):
    clean = full.data("verify", "--structural")
    for folder in ("contracts", "laws", "impl", "impl/left", "impl/left/first"):
        for name in (".DS_Store", "Thumbs.db", "desktop.ini", "._meta.json", "#meta.json#", "meta.json.bak", "a.json~"):
            full.put(f"{folder}/{name}", b"\x00\xff")
    assert full.data("verify", "--structural") == clean
    full.run("check-immutability")
    full.run("submit", "left", "--file", "src/left")


def test_a_copy_of_a_contract_is_named(full):
    full.put("contracts/left - Copy.json", full.get("contracts/left.json"))
    assert_named(errors(full), "contracts/left - Copy.json", "differs from its file name")


def test_a_bom_and_crlf_are_no_change_to_a_merged_record(full):
    full.branch("work")
    for path in (*JSON, LOG):
        full.put(path, "\ufeff" + full.get(path).replace("\n", "\r\n"))
    full.run("check-immutability")


def test_autocrlf_changes_nothing_and_hides_nothing(windows):
    windows.run("check-immutability")
    assert "changes nothing" in windows.says("revise", "left", "--reason", "why", exits=1)
    assert windows.data("submit", "left")["files"] == ["src/left"]
    windows.put("acceptance/left.sh", "true #\r\n")
    assert "acceptance/left.sh" in windows.says("check-immutability", exits=1)


def test_a_shell_gate_that_crlf_breaks_says_so(windows):
    windows.put("src/right", "good\n")
    assert "acceptance/right.sh has CRLF line ends" in windows.says("submit", "right", exits=1)


def test_autocrlf_and_the_cache(windows):
    assert [windows.data("verify")["gates"]["left"]["cached"] for _ in range(2)] == [False, True]
    windows.put("src/left", "bad\r\n")
    assert windows.data("verify", exits=1)["failed"] == ["left"]


def test_autocrlf_and_the_writers(windows):
    windows.run("init")
    windows.run("law", "tighten")
    windows.commit()
    windows.git("branch", "--force", "main")
    for path in ("laws/laws.md", "AGENTS.md", ".gitattributes"):
        (windows.root / path).unlink()
    windows.git("checkout", "--", ".")
    assert windows.data("init")["updated"] == []
    windows.run("revise", "left", "--set", "interface=More", "--reason", "too weak")
    windows.run("law", "add", "calm", "--dimension", "tone", "--statement", "Be calm", "--check", "true")
    files = windows.files()
    assert files[LOG] == b"old superseded-by:right too vague\r\nleft superseded-by:left-v2 too weak\r\n"
    assert files["laws/laws.md"].count(b"| kind |") == 1
    assert files["laws/laws.md"].count(b"\n") == files["laws/laws.md"].count(b"\r\n")
    windows.run("check-immutability")
    windows.commit()
    windows.run("check-immutability")


@pytest.mark.parametrize("env", [{}, {"LC_ALL": "C"}], ids=["as it is", "C locale"])
def test_accents_and_spaces_in_paths(full, env):
    gate, work = "acceptance/prix d'été.sh", "src/mon café.txt"
    full.put(gate, f'test -e "{work}"\n')
    contract = ["--title", "Été", "--interface", "It is there", "--acceptance", f'sh "{gate}"', "--serves", "top"]
    assert full.data("publish", "summer", *contract, env=env)["gate_files"] == [gate]
    full.commit()
    full.branch("work")
    full.put(work)
    assert full.data("submit", "summer", env=env)["files"] == [work]
    full.put(gate, "true\n")
    assert gate in full.says("check-immutability", exits=1, env=env)

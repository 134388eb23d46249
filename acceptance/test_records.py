"""Finding a project, reading its records and settings, and the conventions that every command keeps."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

HALF_BUILT = {"left": "done", "right": "open", "top": "open"}
CONTRACT = {"name": "odd", "interface": "It works", "acceptance": "true"}
SUBMISSION = {"contract": "right", "kind": "implementation", "imports": [], "files": []}
DEAD_END = {"reason": "Too slow"}
LAW = {"id": "odd", "dimension": "size", "statement": "Be small", "check": "true"}


def without(record, field):
    return {key: value for key, value in record.items() if key != field}


def naming(messages, *words):
    return [message for message in messages if all(word in message for word in words)]


# Finding the project


def test_the_project_is_the_nearest_folder_upward_whose_contracts_hold_json(sketch):
    sketch.put("src/chain/contracts/Token.sol")
    report = sketch.data("verify", cwd="src/chain/contracts")
    assert Path(report["dir"]).samefile(sketch.root)
    assert report["status"] == HALF_BUILT


def test_a_project_in_a_subfolder_stands_alone(sketch):
    inner = sketch.elsewhere(sketch.root / "packages/inner")
    inner.put("src/marker")
    inner.solved("part", "test -e src/marker", files=["src/marker"])
    for report in (inner.data("verify", cwd="src"), sketch.data("verify", "--dir", "packages/inner")):
        assert (report["status"], report["warnings"]) == ({"part": "done"}, [])


def test_a_linked_worktree_is_judged_by_its_own_files(sketch):
    sketch.git("worktree", "add", "--quiet", "-b", "side", sketch.home / "linked")
    linked = sketch.elsewhere(sketch.home / "linked")
    linked.put("src/left", "bad\n")
    assert linked.data("verify", exits=1)["status"]["left"] == "open"
    assert sketch.data("verify")["status"]["left"] == "done"


def test_outside_git_only_commands_that_need_history_refuse(sketch):
    shutil.rmtree(sketch.root / ".git")
    sketch.put("src/right", "good\n")
    assert sketch.data("submit", "right", "--file", "src/right")["verdict"] == "ACCEPTED"
    assert naming(sketch.data("check-immutability", exits=1)["errors"], "git")


def test_without_a_project_the_error_says_how_to_start_one(box):
    assert naming(box.data("frontier", exits=1)["errors"], "b2m init")


# Reading records


def test_a_contract_needs_only_a_name_an_interface_and_a_gate(box):
    box.put("contracts/odd.json", CONTRACT)
    report = box.data("verify")
    assert (report["status"], report["errors"]) == ({"odd": "open"}, [])


def test_every_documented_field_is_known(box):
    box.put("checks/SKILL.md")
    box.contract("top", serves=None)
    box.contract("full", gate=["checks/"], min_tests=2, criteria=["Reads well"], workdir="checks", inputs=["checks/**"])
    box.amend("contracts/full.json", waits_for=["top"], skills=["checks/SKILL.md"], timeout=30, exclusive=True)
    box.submission("full", files=["checks"], notes="A folder", created="2025-03-01T10:00:00Z")
    details = {"blocked": False, "output": "FAILED", "ref": "attempts/full/lost", "created": "2025-02-01T10:00:00Z"}
    box.put("impl/full/lost/abandoned.json", DEAD_END | details)
    box.law("small", "echo 1", at_most=5, slack=10, timeout=30, gate=["checks/"], inputs=["checks/**"])
    report = box.data("verify", "--structural")
    assert (report["errors"], report["warnings"]) == ([], [])


def test_an_unknown_field_is_warned_of_and_kept(box):
    box.solved("odd", owner="payments")
    report = box.data("verify")
    assert report["status"] == {"odd": "done"}
    assert naming(report["warnings"], "odd", "owner")
    assert box.data("show", "odd")["contract"]["owner"] == "payments"


def test_files_load_as_a_windows_editor_saves_them(sketch):
    sketch.law("kind", "true")
    sketch.put("impl/right/lost/abandoned.json", DEAD_END)
    sketch.put("laws/deprecations.log", "right superseded-by:left merged into it\n")
    sketch.put("b2m.toml", "timeout = 60\n")
    plain = sketch.data("verify", "--structural")
    for path in sketch.files():
        sketch.put(path, "\ufeff" + sketch.get(path).replace("\n", "\r\n"))
    assert sketch.data("verify", "--structural") == plain


def test_hidden_and_other_files_are_not_records(sketch):
    for path in ("contracts/README.md", "contracts/.#left.json", "contracts/left.json~", "impl/left/.DS_Store"):
        sketch.put(path, b"\x00\xff")
    report = sketch.data("verify")
    assert (report["status"], report["errors"]) == (HALF_BUILT, [])


MALFORMED = {
    "empty": ("contracts/odd.json", "", ""),
    "not an object": ("contracts/odd.json", [CONTRACT], ""),
    "not UTF-8": ("contracts/odd.json", json.dumps(CONTRACT).encode().replace(b"works", b"caf\xe9"), ""),
    "over 1 MB": ("contracts/odd.json", CONTRACT | {"nl_description": "x" * 1_100_000}, ""),
    "too deep": ("contracts/odd.json", json.dumps(CONTRACT)[:-1] + ', "x": ' + "[" * 50_000 + "]" * 50_000 + "}", ""),
    "no interface": ("contracts/odd.json", without(CONTRACT, "interface"), "interface"),
    "blank gate": ("contracts/odd.json", CONTRACT | {"acceptance": " \n"}, "acceptance"),
    "wrong type": ("contracts/odd.json", CONTRACT | {"timeout": "soon"}, "timeout"),
    "key in another case": ("contracts/odd.json", CONTRACT | {"Acceptance": "false"}, "Acceptance"),
    "name of another file": ("contracts/odd.json", CONTRACT | {"name": "even"}, "even"),
    "workdir outside": ("contracts/odd.json", CONTRACT | {"workdir": "src/../.."}, "src/../.."),
    "unknown kind": ("impl/right/odd/meta.json", SUBMISSION | {"kind": "guess"}, "kind"),
    "not a date": ("impl/right/odd/meta.json", SUBMISSION | {"created": "last week"}, "created"),
    "name of another folder": ("impl/right/odd/meta.json", SUBMISSION | {"contract": "left"}, "left"),
    "file above": ("impl/right/odd/meta.json", SUBMISSION | {"files": ["../notes"]}, "../notes"),
    "absolute file": ("impl/right/odd/meta.json", SUBMISSION | {"files": ["/src/left"]}, "/src/left"),
    "no reason": ("impl/right/odd/abandoned.json", {"blocked": True}, "reason"),
    "no check": ("laws/odd.json", without(LAW, "check"), "check"),
    "id of another file": ("laws/odd.json", LAW | {"id": "even"}, "even"),
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_record_is_named_and_takes_no_part(sketch, fault):
    path, content, cause = MALFORMED[fault]
    sketch.put(path, content)
    report = sketch.data("verify", exits=1)
    assert naming(report["errors"], path, cause)
    assert (report["status"], report["laws"]) == (HALF_BUILT, {})
    assert report["verdicts"].keys() == {"left/first", "top/first"}


def test_a_symlink_is_no_record(sketch):
    (sketch.root / "contracts/odd.json").symlink_to(sketch.put("drafts/odd.json", CONTRACT))
    report = sketch.data("verify", exits=1)
    assert naming(report["errors"], "contracts/odd.json")
    assert report["status"] == HALF_BUILT


def test_a_malformed_contract_is_one_error_however_often_it_is_mentioned(sketch):
    sketch.put("contracts/odd.json", "{")
    sketch.submission("odd")
    sketch.submission("right", ["odd"])
    sketch.put("laws/deprecations.log", "odd unreadable\n")
    report = sketch.data("verify", exits=1)
    assert len(report["errors"]) == 1
    assert report["verdicts"].keys() == {"left/first", "top/first"}


# The log and the settings


def test_the_log_skips_comments_and_blank_lines(sketch):
    sketch.contract("newer")
    sketch.put("laws/deprecations.log", "#left stays\n\n  \nright superseded-by:newer too vague\ntop not wanted")
    report = sketch.data("verify")
    assert report["status"] == {"left": "done", "newer": "open", "right": "deprecated", "top": "deprecated"}
    assert report["successors"] == {"right": "newer"}


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("laws/deprecations.log", "<<<<<<< ours\n=======\n>>>>>>> theirs\n", "conflict"),
        ("laws/deprecations.log", "ghost never was\n", "ghost"),
        ("b2m.toml", "timeout = = 5\n", ""),
        ("b2m.toml", 'timeout = "long"\n', "timeout"),
    ],
    ids=["conflict markers", "unknown contract", "not TOML", "wrong type"],
)
def test_a_fault_in_the_log_or_the_settings_is_named(sketch, path, content, cause):
    sketch.put(path, content)
    assert naming(sketch.data("verify", exits=1)["errors"], path, cause)


def test_every_documented_setting_is_accepted(sketch):
    settings = """
        main = "main"
        setup = "true"
        timeout = 90
        cache_env = ["LANG"]
        protected = ["b2m.toml", "pyproject.toml#tool.pytest"]
        model = { command = "cat" }
        judge = { min_score = 0.5 }
        file_checks = { "*.sh" = "sh -n {file}" }
        run = { agent = "true" }
    """
    sketch.put("b2m.toml", settings)
    assert sketch.data("verify")["warnings"] == []


@pytest.mark.parametrize(
    ("kind", "record", "required"),
    [
        ("contract", CONTRACT, "acceptance"),
        ("submission", SUBMISSION, "contract"),
        ("dead-end", DEAD_END, "reason"),
        ("law", LAW, "check"),
    ],
)
def test_schema_prints_a_json_schema_and_needs_no_project(box, kind, record, required):
    schema = json.loads(box.run("schema", kind)[0])
    jsonschema.validate(record, schema)
    for faulty in (without(record, required), record | {required: 7}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(faulty, schema)


# Conventions


@pytest.mark.parametrize(
    ("arguments", "exits", "culprit"),
    [
        (["show", "ghost"], 1, "ghost"),
        (["verify", "--loudly"], 2, "--loudly"),
        (["deprecate", "left"], 2, "--reason"),
    ],
    ids=["refused", "unknown option", "missing option"],
)
def test_a_failure_is_still_one_json_object(sketch, arguments, exits, culprit):
    assert naming(sketch.data(*arguments, exits=exits)["errors"], culprit)


@pytest.mark.parametrize(("arguments", "exits"), [(["show", "odd"], 0), (["frontier"], 0), (["verify"], 1)])
def test_markup_and_control_codes_stay_text(box, arguments, exits):
    text = "[/bold] [link=x] \x1b]0;renamed\x07 \x1b[3J"
    box.put("noise", text)
    box.solved("odd", "cat noise; false", title=text, interface=text)
    shown = box.says(*arguments, exits=exits)
    assert "[/bold] [link=x]" in shown
    assert not {"\x1b", "\x07"} & set(shown)

"""The workflow that `init` writes, and b2m's own."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from b2m.verbs import init as init_module
from b2m.verbs.init import init
from b2m.verbs.installation import public_source

from sandbox import REPOSITORY

OWN = REPOSITORY / ".github/workflows/b2m.yml"
SOURCE = "git+https://example.org/team/b2m@abc123#subdirectory=cli"


@pytest.fixture
def generated(box):
    init(box.root)
    return box.root / ".github/workflows/b2m.yml"


@pytest.fixture(params=["generated", "own"])
def workflow(request):
    return OWN if request.param == "own" else request.getfixturevalue("generated")


def steps(workflow):
    return {step.get("name"): step for step in yaml.safe_load(workflow.read_text())["jobs"]["b2m"]["steps"]}


def fake(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def run(box, step, **variables):
    """Run a step as GitHub does, with the fakes in `home/bin` first on PATH."""
    runner = {"RUNNER_TEMP": str(box.home), "GITHUB_PATH": str(box.home / "path")}
    runner["GITHUB_OUTPUT"] = str(box.put(box.home / "output", ""))
    env = box.env | runner | {"PATH": f"{box.home / 'bin'}:{box.env['PATH']}"} | variables
    return subprocess.run(["bash", "-ec", step["run"]], cwd=box.root, env=env, capture_output=True, text=True)


def test_it_always_runs_with_full_history_and_can_only_read(workflow):
    parsed = yaml.safe_load(workflow.read_text())
    events, job = parsed[True], parsed["jobs"]["b2m"]  # YAML 1.1 reads `on` as true.
    assert set(events) == {"pull_request", "merge_group", "push"}
    assert {"synchronize", "labeled", "unlabeled"} <= set(events["pull_request"]["types"])
    assert parsed["permissions"] == {"contents": "read"}
    assert job["steps"][0]["with"].items() >= {"fetch-depth": 0, "persist-credentials": False}.items()
    assert not any("if" in part or "${{" in part.get("run", "") for part in [job, *job["steps"]])


@pytest.mark.parametrize(
    ("event", "allowed"),
    [
        ({}, True),
        ({"ACTION": "synchronize", "LABEL": ""}, False),
        ({"ACTION": "reopened", "LABEL": ""}, False),
        ({"ACTION": "unlabeled"}, False),
        ({"LABEL": "bug"}, False),
        ({"GITHUB_RUN_ATTEMPT": "2"}, False),
        ({"LABELLED_COMMIT": "1" * 40}, False),
        ({"GITHUB_EVENT_NAME": "workflow_dispatch", "ACTION": "", "LABEL": ""}, False),
        ({"GITHUB_EVENT_NAME": "push", "ACTION": "", "LABEL": ""}, True),
        ({"GITHUB_EVENT_NAME": "merge_group", "ACTION": "checks_requested", "LABEL": ""}, True),
    ],
)
def test_amendments_need_a_fresh_label(box, workflow, event, allowed):
    box.commit()
    box.branch("change")
    box.commit()
    box.git("switch", "--detach", "main")
    box.git("merge", "--no-ff", "--no-edit", "change")
    for command in (box.home / "bin/b2m", box.root / "tools/b2m"):
        fake(command, 'echo "$@"; exit 1')
    labelled = {
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_RUN_ATTEMPT": "1",
        "ACTION": "labeled",
        "LABEL": "amendment",
        "LABELLED_COMMIT": box.git("rev-parse", "change"),
    }
    done = run(box, steps(workflow)["Guard the map"], BASE="HEAD^1", **labelled | event)
    assert done.stdout.split() == ["check-immutability", "HEAD^1"] + ["--allow-amendments"] * allowed
    assert done.returncode == 1

    check = list(steps(workflow).values())[-1]
    assert steps(workflow)["Guard the map"]["id"] == "guard"
    assert check["env"]["CONSENT"] == "${{ steps.guard.outputs.consent }}"
    consent = box.get(box.home / "output").strip().removeprefix("consent=")
    done = run(box, check, BASE="B", CONSENT=consent)
    assert (done.stdout.split(), done.returncode) == (
        ["check", "B", "--no-cache"] + ["--allow-amendments"] * allowed,
        1,
    )


@pytest.mark.parametrize("source", ["", "b2m", "b2m==1.0", "/home/me/b2m"])
def test_b2m_is_never_installed_by_name(box, generated, source):
    fake(box.home / "bin/python3", "exit 9")
    done = run(box, steps(generated)["Install b2m"], B2M_SOURCE=source)
    assert done.returncode == 1
    assert "B2M_SOURCE" in done.stdout


def test_only_the_command_joins_path(box, generated):
    fake(box.home / "bin/python3", "true")
    fake(box.home / "b2m/bin/pip", 'echo "$@"')
    assert run(box, steps(generated)["Install b2m"], B2M_SOURCE=SOURCE).stdout.split()[-1] == SOURCE
    assert os.listdir((box.home / "path").read_text().strip()) == ["b2m"]


@pytest.mark.parametrize(
    ("settings", "status"), [(None, 0), ("", 0), ("\ufeffsetup = 'test -f \"b2m.toml\" && exit 7'\r\n", 7)]
)
def test_setup_is_read_when_the_workflow_runs(box, generated, settings, status):
    fake(box.home / "b2m/bin/python", f'exec "{sys.executable}" "$@"')
    (box.root / "b2m.toml").unlink()
    if settings is not None:
        box.put("b2m.toml", settings)
    assert run(box, steps(generated)["Set up the project"]).returncode == status


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123"}, "subdirectory": "cli"}


@pytest.mark.parametrize(
    ("record", "source"),
    [
        ({"url": "https://me:secret@example.org/team/b2m"} | GIT, SOURCE),
        ({"url": "ssh://git@example.org:22/team/b2m"} | GIT, SOURCE),
        ({"url": "https://x.org/b.whl", "archive_info": {"hashes": {"sha256": "0f"}}}, "https://x.org/b.whl#sha256=0f"),
        ({"url": "https://example.org/b2m.whl?token=secret", "archive_info": {}}, None),
        ({"url": "https://example.org/it's}}"} | GIT, None),
        ({"url": "file:///home/me/b2m"} | GIT, None),
        ({"url": "file:///home/me/b2m", "dir_info": {"editable": True}}, None),
        ([], None),
    ],
)
def test_the_source_is_public_or_unknown(record, source):
    assert public_source(json.dumps(record)) == source


def test_a_known_source_is_the_default(box, monkeypatch):
    monkeypatch.setattr(init_module, "installed_from", lambda: SOURCE)
    init(box.root)
    assert SOURCE in steps(box.root / ".github/workflows/b2m.yml")["Install b2m"]["env"]["B2M_SOURCE"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_finds_nothing(box, monkeypatch):
    box.git("switch", "--create", "c++")
    init(box.root)
    monkeypatch.setattr(init_module, "installed_from", lambda: SOURCE)
    for lock in ("uv.lock", "yarn.lock"):
        box.put(f"apps/café: ${{{{ x/{lock}")
    init(box.root / "apps/café: ${{ x")
    subprocess.run(["actionlint", OWN, *(box.root / ".github/workflows").iterdir()], check=True)

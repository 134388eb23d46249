"""`examples/backlog` goes from a backlog to Done, with a question and a rejection on the way, as its README says."""

import shutil
import subprocess

from sandbox import REPOSITORY

TITLES = ["Add tips", "Share every cent", "Show refunds"]


def test_a_copy_of_the_demo_ends_with_one_proved_commit_for_each_ticket(box):
    example = shutil.copytree(REPOSITORY / "examples/backlog", box.home / "the example")
    assert not list(example.rglob("*.json"))
    till = box.elsewhere(box.home / "my till")
    demo = subprocess.run([example / "demo", till.root], env=box.env, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr

    assert sorted(till.git("log", "-3", "--format=%s").splitlines()) == TITLES
    assert till.git("status", "--porcelain") == till.git("log", "--merges") == ""
    assert [message["kind"] for message in till.data("show", "add-tips")["messages"]] == ["question", "word"]
    assert "turned down" in till.data("show", "share-every-cent")["messages"][0]["text"]
    assert "max(parts) - min(parts)" in till.get("acceptance/test_share_every_cent.py")

    assert list(till.data("verify", "--no-cache")["status"].values()) == ["done"] * 3
    assert till.data("status")["needs_you"] == []
    pull_request = till.says("status", "--markdown")
    assert all(title in pull_request for title in TITLES)

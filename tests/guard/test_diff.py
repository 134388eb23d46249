"""A landing reads its change from the commit, and `check` from the files. Both must find the same."""

import subprocess

import pytest

from b2m.checkout.scratch import scratch_checkout
from b2m.core.project import Project
from b2m.guard.diff import diff_since

from sandbox import new_repository

ADD = 'git -c protocol.file.allow=always submodule add "$LIBRARY"'


@pytest.mark.parametrize(
    "script",
    [
        "echo new > new; echo more >> file; git rm -q other",
        "chmod +x file; rm other; ln -s file other",
        "rm file; mkdir file; echo new > file/in",
        "git mv file moved",
        "cd lib; echo more >> check.sh; echo new > new; git add -A; git commit -qm Next",
        f"{ADD} second",
        "git rm -q lib",
        "git rm -q lib; git rm -qf .gitmodules",
        "git rm -q --cached lib; rm lib/.git",
    ],
)
def test_a_commit_and_its_files_show_the_same_change(box, script, tmp_path_factory):
    library = new_repository(tmp_path_factory.mktemp("library"))
    library.put("check.sh")
    library.commit()

    def change(script):
        subprocess.run(["sh", "-ec", script], cwd=box.root, env=box.env | {"LIBRARY": str(library.root)}, check=True)
        box.commit()
        return box.git("rev-parse", "HEAD")

    box.contract("a", serves=None)
    base, head = change(f"echo 1 > file; echo 2 > other; {ADD} lib"), change(script)
    with scratch_checkout(Project.open(box.root)) as scratch:
        project = scratch.at(head)
        assert diff_since(project, base, within=head).changes == diff_since(project, base).changes != {}

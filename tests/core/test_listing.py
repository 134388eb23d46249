"""Finding some of a project's files without listing them all."""

import pytest

from b2m.core.project import Project
from b2m.system import globs

from sandbox import new_repository

GLOBS = ["*.py", "/a.py", "a.py", "tests/", "/tests/*.py", "./tests/in", "t*/a.py", "**/in/a.py", "/lib/sub/a.py"]
GLOBS += ["/*", "/[tx]ests/a.py", "/new", "/nested/a.py", "/:odd/a.py", r"/a\ b/a.py", "/none", "!/tests/a.py"]


@pytest.mark.parametrize("folder", [".", "apps/[id]*"])
def test_it_finds_what_a_search_of_all_files_does(box, folder, tmp_path_factory):
    inner = new_repository(tmp_path_factory.mktemp("inner"))
    inner.put("a.py")
    inner.commit()
    for path in ("a.py", "tests/a.py", "tests/in/a.py", "tests2/a.py", ":odd/a.py", "a b/a.py", "contracts/.keep"):
        box.put(f"{folder}/{path}")
    box.git("clone", "-q", str(inner.root), f"{folder}/lib/sub")
    box.commit()
    box.put(f"{folder}/new/a.py")
    box.git("clone", "-q", str(inner.root), f"{folder}/nested")
    project = Project.open(box.root / folder)
    assert {"lib/sub/a.py", "nested/a.py", "new/a.py"} <= set(project.files)
    for wanted in [*zip(GLOBS), *zip(GLOBS, reversed(GLOBS), strict=True)]:
        assert project.files_matching(wanted) == globs.select(wanted, project.files), wanted

"""Django's runner, which prints what unittest does."""

from collections.abc import Sequence
from pathlib import Path

from b2m.runners.base import PYTHON, Runner, Suite, suite_of
from b2m.system import globs

_TESTS = ("test*.py",)


class Django(Runner):
    name = "django"
    rank = -1  # Without its plugin, pytest would run these tests with no database.
    command = PYTHON + ' manage.py test {} --noinput --verbosity 2 --buffer > "$B2M_REPORT" 2>&1'
    task_programs = "manage.py django-admin"

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        if "manage.py" not in paths or globs.select(("conftest.py", "pytest.ini"), paths):
            return None
        return suite_of(self, self.command_for(""), _TESTS, globs.select(_TESTS, paths), paths)


RUNNER = Django()

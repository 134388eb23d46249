"""A workspace of npm, Yarn, pnpm or Go, whose members each have their own tests."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from b2m.runners import known
from b2m.runners.base import Runner, Suite
from b2m.runners.npm import Package
from b2m.system import globs


class Workspace(Runner):
    name = "workspace"
    rank = -2

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        """Each member's runner leaves a report in the folder $B2M_REPORT."""
        package = Package.read(folder, paths)
        if package and (runner := package.runner()) and runner.name in package.test.split():
            return None  # One run at the top tests them all.
        suites = {member: suite for member in members(folder, paths) if (suite := self._of(member, folder, paths))}
        if not suites:
            return None
        runs = (
            f'(cd {shlex.quote(member)} && B2M_REPORT="$B2M_REPORT/{number}.xml" && {suite.command}) || code=1'
            for number, (member, suite) in enumerate(suites.items())
        )
        return Suite(
            self,
            "; ".join(['mkdir "$B2M_REPORT"', "code=0", *runs, "exit $code"]),
            list(dict.fromkeys(glob for suite in suites.values() for glob in suite.files)),
            [posixpath.join(member, path) for member, suite in suites.items() for path in suite.tests],
        )

    def _of(self, member: str, folder: Path, paths: Sequence[str]) -> Suite | None:
        start = "" if member == "." else f"{member}/"
        inside = [path.removeprefix(start) for path in paths if path.startswith(start)]
        found = (runner.detect(folder / member, inside) for runner in known() if runner is not self)
        return next((suite for suite in found if suite and suite.tests), None)


def members(folder: Path, paths: Sequence[str]) -> list[str]:
    """The folders that a workspace with these sorted `paths` names."""
    import yaml

    try:
        if "go.work" in paths:
            named = re.findall(r"(?m)^(?:use)?\s*(\.\S*)", (folder / "go.work").read_text("utf-8"))
            manifest = "go.mod"
        elif "pnpm-workspace.yaml" in paths:
            named, manifest = yaml.safe_load((folder / "pnpm-workspace.yaml").read_bytes())["packages"], "package.json"
        else:
            stated, manifest = json.loads((folder / "package.json").read_bytes())["workspaces"], "package.json"
            named = stated["packages"] if isinstance(stated, dict) else stated
        wanted = [re.sub("^(!?)", r"\1/", posixpath.normpath(f"{each}/{manifest}")) for each in named]
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        return []  # It is no workspace, or none that its own tools can read.
    found = globs.select(tuple(glob for glob in wanted if not globs.glob_fault(glob)), paths)
    return [posixpath.dirname(path) or "." for path in found]


RUNNER = Workspace()

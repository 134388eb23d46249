"""What the runners of JavaScript share: package.json, and the way in which their tests are written."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from b2m.runners import known
from b2m.runners.base import UNDEFINED, Mixer, Runner, Suite, suite_of
from b2m.runners.tables import with_keys
from b2m.system import globs

TESTS = ("*.test.*", "*.spec.*", "__tests__/")
ENDINGS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
_OTHER_PACKAGES = ("tap", "jasmine", "jest-junit", "@playwright/test")
_DECLARED = r"""(?x)\b(?:it|test|describe|suite) (?P<todo>\.todo)? \(\s* (?P<quote>['"`]) (?P<title>.+?) (?P=quote)
    (?P<empty> \s* (?: ,\s* (?:async\s*)? (?:function\s*)? \(\) \s* (?:=>\s*)? \{ (?:\s|//.*+|/\*(?s:.*?)\*/)*+ \} )?
    [\s,]* \) )?"""


class Package(msgspec.Struct, frozen=True):
    """A package.json: its `test` and `pretest` scripts, and the names of its dependencies."""

    test: str
    pretest: str
    needs: list[str]

    @classmethod
    def read(cls, folder: Path, paths: Sequence[str]) -> "Package | None":
        if "package.json" not in paths:
            return None
        try:
            package = json.loads((folder / "package.json").read_bytes())
            test, pretest = (str(package.get("scripts", {}).get(name, "")) for name in ("test", "pretest"))
            return cls(test, pretest, [*package.get("devDependencies", ()), *package.get("dependencies", ())])
        except (OSError, ValueError, AttributeError, TypeError):
            return None  # npm cannot read it either.

    def runner(self) -> "PackagedRunner | None":
        """The one that it tests with: by its `test` script first, and then by its dependencies."""
        places = (self.test.split(), [] if self.test.split()[:2] == ["node", "--test"] else self.needs)
        return next((runner for among in places for runner in _packaged() if runner.name in among), None)

    def builds_before(self, program: str) -> bool:
        """Whether `npm test` builds, and then starts `program`. Alone, that would test stale files, or none."""
        *steps, last = f"{self.pretest} && {self.test}".split("&&")
        builds = any(re.search(r"\b(build|compile|tsc(?!.*--noEmit))\b", step) for step in steps)
        return builds and last.split()[:1] == [program] and not re.search(r"[;|&>]|--watch", last)


class PackagedRunner(Runner):
    """A runner that npm installs. Its `name` is that of its package, its program and its key in package.json."""

    tests: globs.Globs = TESTS  # What it collects by default.
    npm_options = ""  # What makes it leave a report, when added to a `test` script that ends with it.

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        if not (package := Package.read(folder, paths)) or package.runner() is not self:
            return None
        command = f"npm test -- {self.npm_options}" if package.builds_before(self.name) else self.command_for("")
        return suite_of(self, command, self.tests, scripts(self.tests, paths), paths)

    def gate_place(self, tests: Sequence[str]) -> dict[str, str]:
        """It runs only the files that its settings include, so a gate lies beside a test and is named like it."""
        if tests and (ending := re.search(r"(\.test|\.spec)?\.\w+$", f".{posixpath.basename(tests[0])}")):
            return {"beside": posixpath.dirname(tests[0]) or ".", "ending": ending[0]}
        return {"beside": "acceptance", "ending": ".test.js"}


def scripts(patterns: globs.Globs, paths: Sequence[str]) -> list[str]:
    """Those of the sorted `paths` that match, and are JavaScript or TypeScript."""
    return globs.select(patterns, [path for path in paths if path.endswith(ENDINGS)])


def _packaged() -> list[PackagedRunner]:
    return [runner for runner in known() if isinstance(runner, PackagedRunner)]


def _package_json(old_text: str, new_text: str) -> bytes | None:
    old, new = msgspec.json.decode(old_text or "{}"), msgspec.json.decode(new_text)
    packages = [*(runner.name for runner in _packaged()), *_OTHER_PACKAGES]
    mixed = with_keys(old, new, (*packages, "config", "eslintConfig"))
    if "scripts" in old or "scripts" in new:
        # Of the new scripts, npm runs unasked those that stand before or after another.
        added = {
            name: text for name, text in new.get("scripts", {}).items() if not re.match("pre|post|test$|install$", name)
        }
        mixed["scripts"] = added | old.get("scripts", {})
    # A runner may get a new version, but not a stand-in such as `file:./fake`.
    for table in ("dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions"):
        for name in packages:
            if re.search("[:/]", str(new.get(table, {}).get(name, ""))):
                mixed = with_keys(old, mixed, [f"{table}.{name}"])
    return None if mixed == new else msgspec.json.format(msgspec.json.encode(mixed))


class Npm(Runner):
    name = "npm"
    task_programs = "npm pnpm yarn bun deno playwright"
    no_input_option = "--outputFile"
    loading_option = "--preload[ =]"
    settings = (
        "setupTests.* playwright.config.* cypress.config.* karma.conf.* .taprc"
        " .npmrc .yarnrc .yarnrc.yml .pnpmfile.* bunfig.toml node_modules/"
    )
    loading_settings = r"package\.json"
    loading_key = r"setupFiles\w*|globalSetup|require"
    test_file = r"[._](test|spec)\.[cm]?[jt]sx?$"
    manifests: Mapping[str, Mixer] = {"package.json": _package_json}
    cannot_load = r"Cannot find (module|package) |(?m:^)(# | *)SyntaxError: |\berror TS\d+: "
    unparsed_file = (
        r"(?m:^)(?:# )?(.+\.[cm]?[jt]sx?):\d+\n.*\n[# ]*\^+\n\n?"
        r"(?:# )?SyntaxError: (?!The requested module|Named export)"
    )

    def scripts_in(self, settings: str) -> Iterable[str]:
        return re.findall(r'"[\w:-]*test[\w:-]*"\s*:\s*"((?:[^"\\]|\\.)*)', settings)

    def titles(self, source: str) -> Iterator[tuple[str, bool]]:
        """jest-junit and Node report a `todo` and an empty `describe` as they report a pass."""
        return ((found["title"], not (found["todo"] or found["empty"])) for found in re.finditer(_DECLARED, source))

    def tests_in(self, path: str, content: bytes) -> Iterable[str]:
        """Reports escape some characters in ways of their own, so a title with one is passed over."""
        declared = r"""(?m)^ *(?:it|test)(?:\.only|\.skip)?\(\s*(['"`])(\w[\w ,.:()/-]*(?<! ))\1\s*,"""
        text = re.sub(r"(?ms)^ */\*.*?\*/", "", content.decode(errors="replace").expandtabs())
        return [title for _, title in re.findall(declared, text) if "  " not in title] if path.endswith(ENDINGS) else ()

    def broken(self, path: str, content: bytes) -> bytes | None:
        has_tests = path.endswith(ENDINGS) and re.search(rb"""(?<![\w.])(test|it)\(\s*['"`]""", content)
        # A module's imports run before its first statement.
        return f"{UNDEFINED};\n".encode() + content if has_tests else None


RUNNER = Npm()

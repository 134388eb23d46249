"""Mocha."""

from b2m.runners.base import SOME, Starter
from b2m.runners.npm import TESTS, PackagedRunner

_GATE = """\
// The gate of `@name@`. Test the finished whole here, as its users would meet it.

it("the whole works", () => {
  throw new Error("This gate is not written yet.");
});
"""


class Mocha(PackagedRunner):
    name = "mocha"
    rank = 3
    tests = ("test/", *TESTS)
    npm_options = '--reporter xunit --reporter-option output="$B2M_REPORT"'
    command = "npx --no -- mocha {} " + npm_options
    starter = Starter(
        _GATE, "acceptance/{name}.test.mjs", command.format("{path}"), "node", "leave acceptance/ out of its `spec`"
    )
    loading_option = r"\bmocha -r "
    settings = ".mocharc*"
    loading_settings = r"\.mocharc\.\w+"
    none_passed = r"0 passing \("
    some_passed = rf"{SOME} passing \("
    found_nothing = "No test files found"


RUNNER = Mocha()

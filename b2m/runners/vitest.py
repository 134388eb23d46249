"""Vitest."""

from b2m.runners.base import NOT_RUN, SOME, Starter
from b2m.runners.npm import PackagedRunner

_GATE = """\
// The gate of `@name@`. Test the finished whole here, as its users would meet it.
import { test } from "vitest";

test("the whole works", () => {
  throw new Error("This gate is not written yet.");
});
"""


class Vitest(PackagedRunner):
    name = "vitest"
    rank = 1
    # Without `--`, npx takes the options that directly follow the program for its own.
    command = 'npx --no -- vitest run {} --reporter=default --reporter=junit --outputFile.junit="$B2M_REPORT"'
    npm_options = '--run --reporter=default --reporter=junit --outputFile.junit="$B2M_REPORT"'
    picks = "-t"
    starter = Starter(
        _GATE, "{beside}/{name}.gate{ending}", command.format("{path}"), "node", "pass `--exclude '**/*.gate.*'`"
    )
    settings = "vitest.* vite.config.* postcss.config.* .postcssrc*"  # Vite runs the last two as it starts.
    loading_settings = r"(?:vitest|vite)\.config\.\w+"
    none_passed = rf"No test files found, exiting with code 0$|Tests  (?:no tests|{NOT_RUN}(?: \| {NOT_RUN})* \(\d+\))$"
    some_passed = rf"Tests  .*\b{SOME} passed"
    cannot_load = "Failed Suites"
    found_nothing = "No test files found"


RUNNER = Vitest()

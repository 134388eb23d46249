"""Mocha, which is known through its one file alone."""

from b2m.guard.test_side import steers_a_runner
from b2m.runners.base import Run
from b2m.runners.detect import find
from b2m.runners.reports import ran_no_test


def test_its_suite_is_found(tmp_path):
    (tmp_path / "package.json").write_text('{"scripts": {"test": "mocha"}}')
    suite = find(tmp_path, ["package.json", "test/a.js"])
    assert (suite.runner.name, suite.files) == ("mocha", ["test/"])


def test_its_settings_are_known():
    assert steers_a_runner(".mocharc.yml")


def test_its_closing_line_is_read(tmp_path):
    assert ran_no_test(Run(tmp_path, "  0 passing (1ms)\n"))
    assert not ran_no_test(Run(tmp_path, "  0 passing (1ms)\n  20 passing (3ms)\n"))

"""What b2m adds to its output inside GitHub Actions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from b2m.kernel.results import Audit, Comparison, Verification


@contextmanager
def annotated(report: Audit | Comparison | Verification, json: bool) -> Iterator[None]:
    """Add GitHub's annotations to a report, and keep its runner from obeying commands in what the block prints."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        yield
        return
    from b2m.views.ci import github

    heading, notes = github.of(report)
    workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or report.dir)
    for annotation in github.annotations(notes, os.path.relpath(report.dir, workspace)):
        click.echo(annotation.encode(), err=json)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(github.summary(heading, notes))
    token = os.urandom(16).hex()
    click.echo(f"::stop-commands::{token}", err=json)
    try:
        yield
    finally:
        click.echo(f"::{token}::", err=json)

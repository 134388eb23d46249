"""The report of `misalign`."""

from b2m.kernel.messages.errors import listed
from b2m.kernel.reading.misalign import MOST_FILES, Misalignment
from b2m.views.blocks import Blocks, Line, Table, counted, one_line, problems

_MOST_SHOWN = 20


def misalignment(report: Misalignment) -> Blocks:
    yield Line(f"{counted(len(report.findings), 'finding')} in {counted(report.commits, 'commit')}.", "heading")
    for finding in report.findings[:_MOST_SHOWN]:
        files = " and ".join(f"{file.path} ({listed(file.contracts, 3)})" for file in finding.files)
        commits = listed(commit[:7] for commit in finding.commits)
        heading = one_line(f"{files} changed together {finding.cochanges:,} times")
        yield Line(f"{heading}\nin {commits}\n{finding.suggestion}", "warning")
    if report.unmapped:
        yield Line(f"No submission lists {counted(len(report.unmapped), 'changed file')}:", "heading")
        yield Table(("changes", "file"), [(f"{each.changes:,}", each.path) for each in report.unmapped[:_MOST_SHOWN]])
    if report.sweeping:
        yield Line(f"Not paired: {counted(len(report.sweeping), 'commit')} of more than {MOST_FILES} mapped files.")
    if max(len(report.findings), len(report.unmapped)) > _MOST_SHOWN:
        yield Line(f"Each list stops at {_MOST_SHOWN}. --json has them whole.", "hint")
    yield from problems(report.warnings, report.errors)

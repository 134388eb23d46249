"""Work that waits for a person."""

from collections.abc import Iterable

import msgspec
from msgspec import structs

from b2m.checkout.git_folder import Lender
from b2m.core.findings import Finding
from b2m.run import journal
from b2m.run.journal import Hold
from b2m.run.remote_sync import _SUBJECT, Shared, _Notice
from b2m.system.git import Repository


def hold_again(repository: Repository, hold: Hold, findings: Iterable[Finding]) -> None:
    """Replace a hold's findings and its reason, here or on its remote."""
    findings = tuple(findings)
    trial = structs.replace(hold.trial, detail="\n".join(finding.message for finding in findings))
    if hold.folder:
        journal.note_outcome(hold.folder, trial)
        (hold.folder / "findings.json").write_bytes(msgspec.json.encode(findings))
    elif hold.remote and hold.origin:
        notice = journal.encode(_Notice(trial, repository.prefix, hold.onto, hold.origin, findings)).decode()
        tree, message = f"{hold.commit}^{{tree}}", f"{_SUBJECT}\n\n{notice}"
        commit = Lender(repository).commit_tree(repository.top, tree, [hold.commit], message)
        shared, old = Shared(repository, hold.remote), repository.commit(f"refs/remotes/{hold.remote}/{trial.branch}")
        shared.remote.push(str(trial.branch), old, hold.origin.base, commit)
        shared.fetch()

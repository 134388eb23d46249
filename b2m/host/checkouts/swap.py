"""Moving a branch together with its checkout, by plumbing, which no setting for `git merge` can change."""

import os
from subprocess import PIPE, Popen
from typing import IO

from b2m.host.git.repository import GIT, OWN_VARIABLES, GitFailed, Repository, unlocated_environment

# The arguments are git's command line. `read-tree` takes a file that was only touched for an edited one.
_FOLLOW = """
"$@" update-index -q --ignore-submodules --refresh >/dev/null
"$@" read-tree -m -u --no-recurse-submodules "$OLD" "$NEW" >&2 && echo commit
"""


def swap(checkout: Repository, ref: str, old: str | None, new: str) -> None:
    """Move `ref` from `old` to `new`, with the index and the files. Raises `GitFailed` if it was not at `old`.

    The ref and HEAD are locked first, so nobody can commit or switch while the files change. The process that changes
    them gives the word to commit, so the two stay together even if b2m is killed.
    """
    tree = old or checkout.run("mktree").decode().strip()
    env = unlocated_environment() | OWN_VARIABLES | {"OLD": tree, "NEW": new}

    def start(*command: str, stdout: int | IO[bytes] = PIPE) -> Popen[bytes]:
        return Popen(command, cwd=checkout.top, env=env, stdin=PIPE, stdout=stdout, stderr=PIPE, start_new_session=True)

    said = b""
    with start(*GIT, "update-ref", "-m", "b2m land", "--stdin") as transaction:
        assert transaction.stdin
        assert transaction.stdout
        transaction.stdin.write(os.fsencode(f"start\nupdate {ref} {new} {old or '0' * len(new)}\nprepare\n"))
        transaction.stdin.flush()
        if b"prepare: ok\n" in transaction.stdout:
            if checkout.ask("symbolic-ref", "--quiet", "HEAD") == ref:
                said = start("sh", "-c", _FOLLOW, "sh", *GIT, stdout=transaction.stdin).communicate()[1]
            else:
                said = b"Its checkout has just been switched to another branch."
        # Without that word, the end of its input aborts the transaction.
        answer, complaint = transaction.communicate()
    if b"commit: ok" not in answer:
        raise GitFailed(f"git failed in {checkout.top}: {(said + complaint).decode(errors='replace').strip()}")

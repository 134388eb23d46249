"""A change that is made of dictionaries, with functions for checks, so that rules are tested with no repository."""

import json
from types import MappingProxyType

from b2m.core.base import FileChange
from b2m.core.checks import GateResult, breach
from b2m.core.layout import TOP
from b2m.core.link import link
from b2m.core.record_set import RecordSet
from b2m.core.records import Contract
from b2m.core.status import derive
from b2m.gates.verify import Pass
from b2m.guard.change import Change
from b2m.guard.diff import Diff, Edits
from b2m.guard.suite_runs import Runs
from b2m.guard.test_side import loaded_at


def contract(name, acceptance, **fields):
    return {
        f"contracts/{name}.json": json.dumps({"name": name, "interface": "It works", "acceptance": acceptance} | fields)
    }


def submission(name, *files, imports=(), id="first"):
    kind = "decomposition" if imports else "implementation"
    return {
        f"impl/{name}/{id}/meta.json": json.dumps({"contract": name, "kind": kind, "imports": imports, "files": files})
    }


class FakeChange(Change):
    """`edits` lead from the files `base` to the head's, where None deletes. `programs` has a function for each command.

    It takes the files, and gives a pass or a failure, or a verdict for each test. `runs` lists the commands that ran.
    """

    with_earlier = None
    is_a_batch = False
    setup_errors = ()
    moves = ()
    may_defer = has_deferred = False
    challenges = MappingProxyType({})

    def __init__(self, base, edits, programs, by_agents=False):
        self.base, self.head, self.by_agents, self.suspected = "base", "head", by_agents, frozenset()
        self.is_verified_elsewhere, self.suite_runs, self._base_runs = False, Runs(), Runs()
        self._programs, self.runs, self._at_base, self._fails_now = programs, [], {}, {}
        self._old = {path: text.encode() for path, text in base.items()}
        self._new = {path: text.encode() for path, text in (base | edits).items() if text is not None}
        self.files = self.files_and_links = sorted(self._new)
        self.files_at_base = sorted(self._old)
        changes = {path: FileChange(path if path in base else None, path in self._new) for path in sorted(edits)}
        records = RecordSet().having({path: data for path, data in self._new.items() if TOP.kind_at(path)})
        old, new = ({path: files.get(path) for path in changes} for files in (self._old, self._new))
        self.diff = Diff(records, link(records), changes, old, new, lambda map_: loaded_at(map_, base, base.get))
        self.followed_map = self.diff.after
        newest = {name: attempts[-1] for name, attempts in self.diff.before.in_play.items()}
        self.touched = self.diff.submitted | {name for name in newest if changes.keys() & newest[name].files}

    def exists(self, path):
        return path in self._new

    def old(self, paths):
        return {path: self._old[path] for path in paths if path in self._old}

    def new(self, paths):
        return {path: self._new[path] for path in paths if path in self._new}

    def unwanted_files(self):
        return []

    def edited_drivers(self):
        return []

    def undeclared_repositories(self):
        return []

    def suite_runs_at_base(self, check):
        return self._base_runs

    def probe(self, checks, edits=Edits(), *, at_base=False, **_):  # noqa: B008
        files = (
            (self._old if at_base else self._new) | {path: self._old.get(path) for path in edits.restore} | edits.write
        )
        texts = {path: data.decode() for path, data in files.items() if data is not None}
        commands = {
            name: each.acceptance if isinstance(each, Contract) else each.command for name, each in checks.items()
        }
        return {name: self._run(command, texts) for name, command in commands.items()}

    def standing_at_base(self, names=()):
        before = self.diff.before
        tried = before.with_imports(before.contracts.keys() & names)
        self._at_base |= self.probe({name: before.contracts[name] for name in tried}, at_base=True)
        return derive(before, lambda name: name not in self._at_base or self._at_base[name].ok)

    def output_at_base(self, name):
        return ""

    @property
    def verified(self):
        if "_verified" not in vars(self):
            after, results = self.diff.after, {}
            standing = derive(
                after, lambda name: results.update(self.probe({name: after.contracts[name]})) or results[name].ok
            )
            texts = {path: data.decode() for path, data in self._new.items()}
            laws = {id: self._run(law.check, texts) for id, law in after.laws.items()}
            breaches = {id: how for id in laws if (how := breach(after.laws[id], laws[id]))}
            self._verified = Pass(standing, results, laws, breaches, [], [], {}, None)
        return self._verified

    def _run(self, command, files):
        self.runs.append(command)
        outcome = self._programs[command](files)
        tests = (
            {name: "passed" if ok else "failed" for name, ok in outcome.items()} if isinstance(outcome, dict) else None
        )
        ok = all(outcome.values()) if tests else bool(outcome)
        return GateResult(ok, False, False, int(not ok), 0, "", tests=tests)

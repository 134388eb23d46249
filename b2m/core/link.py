"""From a set of records to a map. A record whose references do not hold is reported, and takes no part."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from msgspec import structs

from b2m.core import graphs
from b2m.core.frontier import endless_waits
from b2m.core.map import Attempt, Attempts, Map, Message, imports_of
from b2m.core.record_set import RecordSet
from b2m.core.records import Contract, Deprecation, Submission, misspelt_pointers, parse_log
from b2m.system.errors import Problem, command, suggestion

_MOST_SUGGESTIONS = 5
_Record = TypeVar("_Record")


def link(records: RecordSet) -> Map:
    """Check the references among the records, and build the map from those that are sound."""
    return _Linker(records).map()


class _Linker:
    def __init__(self, records: RecordSet) -> None:
        self.records, self.layout = records, records.layout
        by_name = {contract.name: contract for contract in records.contracts.values()}
        self.contracts = {name: by_name[name] for name in sorted(by_name)}
        self.errors = [Problem(path, fault) for path, faults in records.faults.items() for fault in faults]
        self.warnings = list(self._unknown_fields())

    def map(self) -> Map:
        deprecations = self._deprecations()
        attempts = self._attempts()
        in_play = _in_play(attempts, deprecations)
        if tangled := self._tangled(in_play, deprecations):
            kept = {name: [a for a in group if a.key not in tangled] for name, group in attempts.items()}
            attempts = {name: group for name, group in kept.items() if group}
            in_play = _in_play(attempts, deprecations)
        completions = {
            name: each
            for name, each in self._by_contract(self.records.completions).items()
            # With no suite to ask, a ticket goes back to its own gate.
            if (self.records.settings.suite_names_tests if each.tests else self.contracts[name].chore)
        }
        drafted = self._by_contract(self.records.waiting_tests)
        waiting = {name: each for name, each in drafted.items() if not (name in in_play or name in deprecations)}
        map_ = Map(
            contracts=self.contracts | {name: _unfrozen(self.contracts[name]) for name in (*waiting, *completions)},
            attempts=attempts,
            in_play=in_play,
            messages=self._messages(),
            waiting_tests=waiting,
            completions=completions,
            waits_for=self._waits_for(),
            deprecations=deprecations,
            laws={law.id: law for _, law in sorted(self.records.laws.items())},
            settings=self.records.settings,
            layout=self.layout,
            errors=sorted(self.errors),
            warnings=sorted(self.warnings),
            bringing_tests=frozenset(name for name in drafted if name in in_play),
        )
        endless = [Problem(self.layout.contract_path(name), _endless(cycle)) for name, cycle in endless_waits(map_)]
        return structs.replace(map_, errors=sorted([*self.errors, *endless])) if endless else map_

    def _is_known(self, name: str, path: str, role: str, remedy: str) -> bool:
        """Whether a contract exists. If not, that is reported, unless its own file has been reported already."""
        if name in self.contracts:
            return True
        if self.layout.contract_path(name) not in self.records.faults:
            # Each suggestion reads every name.
            hint = suggestion(name, self.contracts) if len(self.errors) < _MOST_SUGGESTIONS else ""
            self.errors.append(Problem(path, f'{role} "{name}".{hint} {remedy}'))
        return False

    def _unknown_fields(self) -> Iterator[Problem]:
        for path, fields in self.records.unknown.items():
            known = (self.records.get(path) or self.records.settings).__struct_encode_fields__
            for key in fields:
                yield Problem(path, f'unknown field "{key}" has no effect.{suggestion(key, known)}')

    def _deprecations(self) -> dict[str, Deprecation]:
        """The line of the log that counts for each contract: the first to name a successor, else the first."""
        lines, markers = parse_log(self.records.log)
        if markers:
            remedy = "Delete the marker lines, and keep the lines of both sides."
            self.errors.append(Problem(self.layout.log, f"line {markers[0]}: git conflict markers. {remedy}"))
        for number in misspelt_pointers(self.records.log, lines):
            message = f"line {number} names no successor. That takes superseded-by:NAME, in lower case with no space."
            self.warnings.append(Problem(self.layout.log, message))
        found: dict[str, Deprecation] = {}
        for number, line in lines.items():
            if not self._is_known(line.name, self.layout.log, f"line {number}: unknown contract", "Correct the line."):
                continue
            role = f"line {number}: unknown successor"
            if line.successor is not None and not self._is_known(
                line.successor, self.layout.log, role, "Correct the line."
            ):
                line = Deprecation(line.name, None, line.reason)
            first = found.setdefault(line.name, line)
            if line.successor and not first.successor:
                found[line.name] = line
            elif line.successor and line.successor != first.successor:
                message = f'line {number}: "{line.name}" keeps its first successor, "{first.successor}".'
                self.warnings.append(Problem(self.layout.log, message))
        return dict(sorted(found.items()))

    def _attempts(self) -> Attempts:
        dead_ends = {self.layout.key_at(path): dead_end for path, dead_end in self.records.dead_ends.items()}
        attempts: Attempts = {}
        names = set(self.contracts)
        for path, submission in self.records.submissions.items():
            name, imports = submission.contract, submission.imports
            distinct = set(imports)
            if name not in names or name in distinct or not distinct <= names:
                self._report(path, submission)
            else:
                if len(distinct) < len(imports):
                    imports = tuple(dict.fromkeys(imports))
                key = self.layout.key_at(path)
                attempts.setdefault(name, []).append(
                    Attempt(key, name, imports, submission.files, submission, dead_ends.pop(key, None))
                )
        for key, dead_end in dead_ends.items():
            name = key.partition("/")[0]
            if self._is_known(
                name, self.layout.dead_end_path(key), "unknown contract", "Move it to its contract's folder."
            ):
                attempts.setdefault(name, []).append(Attempt(key, name, (), (), None, dead_end))
        for group in attempts.values():
            if len(group) > 1:
                group.sort(key=Attempt.seniority)
        return {name: attempts[name] for name in self.contracts if name in attempts}

    def _messages(self) -> dict[str, list[Message]]:
        found: dict[str, list[Message]] = {}
        for path, record in self.records.messages.items():
            name, file = self.layout.steps(path)
            if self._is_known(name, path, "unknown contract", "Move it to its contract's folder."):
                found.setdefault(name, []).append(Message(name, file.partition("@")[2].removesuffix(".json"), record))
        return {name: sorted(found[name], key=Message.seniority) for name in sorted(found)}

    def _by_contract(self, table: Mapping[str, _Record]) -> dict[str, _Record]:
        """The records of which a contract has at most one. They say nothing of a placeholder."""
        names = {path: self.layout.name_at(path) for path in sorted(table)}
        return {
            name: table[path]
            for path, name in names.items()
            if self._is_known(name, path, "unknown contract", "Move it to its contract's folder.")
            if not self.contracts[name].is_placeholder
        }

    def _report(self, path: str, submission: Submission) -> None:
        self._is_known(submission.contract, path, "unknown contract", "Publish it, or remove this folder.")
        for name in dict.fromkeys(submission.imports):
            if name == submission.contract:
                self.errors.append(Problem(path, f'self-import: "{name}" cannot build on itself. Remove the import.'))
            else:
                self._is_known(name, path, "unknown import", "Publish it, or correct the name.")

    def _tangled(self, in_play: Attempts, deprecations: dict[str, Deprecation]) -> set[str]:
        """The keys of the submissions that lie on a cycle."""
        viable = in_play
        if deprecations:
            dead = deprecations.keys()
            viable = {name: [a for a in group if dead.isdisjoint(a.imports)] for name, group in in_play.items()}
        keys = set()
        for members, cycle in graphs.knots({name: imports_of(group) for name, group in viable.items()}):
            culprits = [a for name in members for a in viable[name] if not members.isdisjoint(a.imports)]
            keys |= {attempt.key for attempt in culprits}
            newest = max(culprits, key=Attempt.seniority)
            abandon = command("abandon", newest.contract, "--id", newest.id, "--reason", "dependency cycle")
            message = f"dependency cycle: {_arrows(cycle)}. Give up one of its submissions, such as with {abandon}."
            self.errors.append(Problem(self.layout.submission_path(newest.key), message))
        return keys

    def _waits_for(self) -> dict[str, tuple[str, ...]]:
        waits = {}
        for name, contract in self.contracts.items():
            if contract.waits_for:
                path, role = self.layout.contract_path(name), "waits_for names the unknown contract"
                known = [self._is_known(other, path, role, "Correct it.") for other in contract.waits_for]
                if all(known):
                    waits[name] = contract.waits_for
        for members, cycle in list(graphs.knots(waits)):
            message = f"cycle in waits_for: {_arrows(cycle)}. Remove one of these waits."
            self.errors.append(Problem(self.layout.contract_path(cycle[0]), message))
            for name in members:
                del waits[name]
        return waits


def _unfrozen(contract: Contract) -> Contract:
    """Its tests share their files with the project's own, so no file is its alone, and any may bear on it."""
    return structs.replace(contract, gate=(), inputs=None)


def _in_play(attempts: Attempts, deprecations: dict[str, Deprecation]) -> Attempts:
    """The submissions that can still count: those of live contracts that were not given up."""
    live = ((name, group) for name, group in attempts.items() if name not in deprecations)
    return {name: playing for name, group in live if (playing := [a for a in group if a.dead_end is None])}


def _endless(cycle: list[str]) -> str:
    cause = f"a cycle of imports and waits_for, on which these would wait for each other for ever: {_arrows(cycle)}."
    return f"{cause} A part cannot need what is built on it. Take that wait out."


def _arrows(cycle: list[str]) -> str:
    return " -> ".join(cycle if len(cycle) <= 20 else [*cycle[:10], f"({len(cycle) - 15:,} more)", *cycle[-5:]])

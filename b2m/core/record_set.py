"""A project's record files, each decoded on its own and not yet linked to the others."""

from collections.abc import Mapping
from typing import Self

from msgspec import Struct, field, structs

from b2m.core import codec
from b2m.core.codec import Fields, Malformed
from b2m.core.layout import TOP, Layout
from b2m.core.records import Completion, Contract, DeadEnd, Feedback, Law, Question, Record, Submission, WaitingTests
from b2m.core.settings import Settings

_RECORDS = ("contracts", "submissions", "dead_ends", "questions", "feedback", "laws", "waiting_tests", "completions")
_TABLES = (*_RECORDS, "unknown", "faults")


class RecordSet(Struct):
    """The decoded record files of a project.

    Every table is keyed by path. A file that could not be decoded is in `faults` alone.
    """

    contracts: dict[str, Contract] = field(default_factory=dict)
    submissions: dict[str, Submission] = field(default_factory=dict)
    dead_ends: dict[str, DeadEnd] = field(default_factory=dict)
    questions: dict[str, Question] = field(default_factory=dict)
    feedback: dict[str, Feedback] = field(default_factory=dict)
    laws: dict[str, Law] = field(default_factory=dict)
    waiting_tests: dict[str, WaitingTests] = field(default_factory=dict)
    completions: dict[str, Completion] = field(default_factory=dict)
    unknown: dict[str, Fields] = field(default_factory=dict)
    faults: dict[str, list[str]] = field(default_factory=dict)
    log: str = ""
    settings: Settings = field(default_factory=Settings)
    layout: Layout = TOP

    @property
    def messages(self) -> dict[str, Question | Feedback]:
        """Questions and feedback. They have a table each, as a memo could not tell them apart in one."""
        return {**self.questions, **self.feedback}

    def put(self, path: str, data: bytes) -> None:
        """Decode the file at `path`, if a record belongs there."""
        try:
            unknown = self._decode(path, data)
        except Malformed as error:
            self.faults[path] = error.faults
        else:
            if unknown:
                self.unknown[path] = unknown

    def drop(self, path: str) -> None:
        """Forget the file at `path`."""
        for table in _TABLES:
            getattr(self, table).pop(path, None)
        match self.layout.kind_at(path):
            case "log":
                self.log = ""
            case "settings":
                self.settings = Settings()

    def having(self, files: Mapping[str, bytes | None]) -> Self:
        """A copy in which `files` are written, or deleted where they are None."""
        copy = structs.replace(self, **{table: getattr(self, table).copy() for table in _TABLES})
        for path, data in files.items():
            copy.drop(path)
            if data is not None:
                copy.put(path, data)
        return copy

    def get(self, path: str) -> Record | None:
        tables = (getattr(self, table) for table in _RECORDS)
        return next((table[path] for table in tables if path in table), None)

    def fields(self, path: str) -> Fields:
        """All that a decoded record says, unknown fields included."""
        record = self.get(path)
        return (codec.fields_of(record) if record else {}) | self.unknown.get(path, {})

    def _decode(self, path: str, data: bytes) -> Fields:
        unknown: Fields = {}
        match self.layout.kind_at(path):
            case "contract":
                contract, unknown = codec.decode(Contract, data)
                _check_place("name", contract.name, "file", path[path.rindex("/") + 1 : -len(".json")])
                self.contracts[path] = contract
            case "submission":
                submission, unknown = codec.decode(Submission, data)
                _check_place("contract", submission.contract, "folder", self.layout.name_at(path))
                self.submissions[path] = submission
            case "dead-end":
                self.dead_ends[path], unknown = codec.decode(DeadEnd, data)
            case "question":
                self.questions[path], unknown = codec.decode(Question, data)
            case "word":
                self.feedback[path], unknown = codec.decode(Feedback, data)
            case "waiting-tests":
                self.waiting_tests[path], unknown = codec.decode(WaitingTests, data)
            case "completion":
                self.completions[path], unknown = codec.decode(Completion, data)
            case "law":
                law, unknown = codec.decode(Law, data)
                _check_place("id", law.id, "file", self.layout.name_at(path))
                self.laws[path] = law
            case "log":
                self.log = codec.parse_text(data)
            case "settings":
                self.settings, unknown = codec.convert(Settings, codec.parse_toml(data))
                unknown = dict.fromkeys(unknown)
        return unknown


def _check_place(key: str, stated: str, place: str, actual: str) -> None:
    if stated != actual:
        raise Malformed(f'its {key} "{stated}" differs from its {place} name "{actual}". Make them the same.')

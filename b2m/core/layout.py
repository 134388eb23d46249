"""Where a project's records lie. Every path here is from the project's root, as git, agents and people see it."""

import re

from msgspec import Struct

from b2m.core.records import MESSAGES, SETTINGS

HIDDEN = ".b2m"
_BOOKKEEPING = {"contract", "submission", "dead-end", "judgement", "waiting-tests", "completion", *MESSAGES}


class Layout(Struct, frozen=True, gc=False):
    """`prefix` is the folder that `records` names in the settings, with a slash. It is empty for the project's top."""

    prefix: str = ""

    @staticmethod
    def of(folder: object) -> "Layout | None":
        """None for what cannot be that folder. One that can needs no quoting in a glob, a shell or git's files."""
        if not isinstance(folder, str) or not re.fullmatch(r"(?a)[\w.][\w./-]*", folder):
            return None
        steps = [step for step in folder.split("/") if step not in ("", ".")]
        if any(step.lower() in ("..", ".git", SETTINGS) for step in steps):
            return None
        return Layout("".join(f"{step}/" for step in steps))

    @property
    def contracts(self) -> str:
        return f"{self.prefix}contracts"

    @property
    def impl(self) -> str:
        return f"{self.prefix}impl"

    @property
    def laws(self) -> str:
        return f"{self.prefix}laws"

    @property
    def races(self) -> str:
        return f"{self.prefix}races"

    @property
    def log(self) -> str:
        return f"{self.laws}/deprecations.log"

    @property
    def law_index(self) -> str:
        return f"{self.laws}/laws.md"

    @property
    def tops(self) -> tuple[str, ...]:
        """Every record is one of these paths, or lies under one."""
        return SETTINGS, self.contracts, self.laws, self.impl

    def contract_path(self, name: str) -> str:
        return f"{self.prefix}contracts/{name}.json"

    def law_path(self, id: str) -> str:
        return f"{self.laws}/{id}.json"

    def submission_path(self, key: str) -> str:
        return f"{self.impl}/{key}/meta.json"

    def dead_end_path(self, key: str) -> str:
        return f"{self.impl}/{key}/abandoned.json"

    def rough_path(self, name: str) -> str:
        """Where a contract's rough solution is kept. As a patch, no test runner or linter takes it for code."""
        return f"{self.impl}/{name}/rough.patch"

    def waiting_tests_path(self, name: str) -> str:
        return f"{self.impl}/{name}/waiting-tests.json"

    def completion_path(self, name: str) -> str:
        return f"{self.impl}/{name}/completion.json"

    def message_path(self, kind: str, name: str, id: str) -> str:
        """No attempt's id holds an `@`, so this is never the path of an attempt's folder, or of a file in one."""
        return f"{self.impl}/{name}/{kind}@{id}.json"

    def steps(self, path: str) -> list[str]:
        """The steps of a record's path below `contracts/`, `impl/` or `laws/`."""
        return path[len(self.prefix) :].split("/")[1:]

    def name_at(self, path: str) -> str:
        """The name of the contract that a record belongs to, or a law's id."""
        first, *rest = self.steps(path)
        return first if rest else first.removesuffix(".json")

    def key_at(self, path: str) -> str:
        """An attempt's key, `CONTRACT/ID`, from the path of its submission or its dead end."""
        return path[len(self.prefix) + len("impl/") : path.rindex("/")]

    def kind_at(self, path: str) -> str | None:
        """Which kind of record belongs at a path, if any. Hidden files, which editors and systems leave, are none."""
        if path == SETTINGS:
            return "settings"
        if not path.startswith(self.prefix) or "/." in (inside := path[len(self.prefix) :]):
            return None
        match inside.split("/"):
            case ["contracts", file] if file.endswith(".json"):
                return "contract"
            case ["impl", _, file] if file.startswith(("question@", "word@")) and file.endswith(".json"):
                return file.partition("@")[0]
            case ["impl", _, "waiting-tests.json" | "completion.json" as file]:
                return file.removesuffix(".json")
            case ["impl", _, _, "meta.json"]:
                return "submission"
            case ["impl", _, _, "abandoned.json"]:
                return "dead-end"
            case ["impl", _, _, "judgements", file] if file.endswith(".json"):
                return "judgement"
            case ["laws", file] if file.endswith(".json"):
                return "law"
            case ["laws", "deprecations.log"]:
                return "log"
        return None

    def is_bookkeeping(self, path: str) -> bool:
        """Whether a path holds a record that is only b2m's business, and no test's."""
        return self.kind_at(path) in _BOOKKEEPING

    def meant_as(self, path: str) -> str | None:
        """The record's path that this would be, but for the case of its file name."""
        folder, slash, file = path.rpartition("/")
        stem, dot, ending = file.rpartition(".")
        spellings = (f"{folder}{slash}{name}" for name in (stem + dot + ending.lower(), file.lower()))
        return None if self.kind_at(path) else next(filter(self.kind_at, spellings), None)

    def owns(self, path: str) -> bool:
        """Whether a path is b2m's, and none of the project's own code."""
        own = (self.contracts, self.impl, self.laws, self.races)
        return path == SETTINGS or f"{path}/".startswith(tuple(f"{folder}/" for folder in own))


TOP = Layout()

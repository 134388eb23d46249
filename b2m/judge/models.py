"""The model that judges and plans: a command, or an endpoint."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from b2m.agents.presets import reach_of
from b2m.agents.usage import USAGE, Spent, read
from b2m.checkout.sandbox import Reach, confined
from b2m.checkout.scratch import place_to_run
from b2m.core import codec
from b2m.core.environment import checkout_environment
from b2m.core.project import Project
from b2m.core.records import SETTINGS
from b2m.core.settings import ModelSettings
from b2m.system import progress
from b2m.system.errors import Refusal, require
from b2m.system.processes import Command, Finished, Pool

_MOST_ANSWER_BYTES = 1_000_000


class Model(Protocol):
    """Something that answers prompts. `on_call` is given what each call cost."""

    name: str
    on_call: Callable[[Spent], None]

    def ask(self, prompts: Sequence[str], schema: dict[str, Any] | None = None) -> list[str]:
        """An answer for each prompt, from calls that know nothing of each other. Refuses if one cannot be had."""


def choose(settings: ModelSettings, command: str | None, project: Project) -> Model:
    """The model to ask: `command` if it is given, else the command or endpoint of the settings."""
    project.refuse_faulty_settings()
    if not command and settings.command and settings.url:
        raise Refusal(f"{SETTINGS}: [model] has both a command and a url.", "Keep one.")
    if script := command or settings.command:
        return CommandModel(script, settings, project)
    if not (settings.url and settings.name):
        remedy = f"Pass --model-command CMD or, under [model] in {SETTINGS}, set command, or url and name."
        raise Refusal("There is no model to ask.", remedy)
    require("openai", "model")
    from b2m.judge.endpoint import Endpoint

    return Endpoint(settings)


def json_object(text: str) -> codec.Fields | None:
    """The one JSON object that ends an answer. Anything else is None.

    A `<think>` block may come first. The object is bare, or fenced after a preamble that holds no other object.
    """
    text = text.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    if (fence := text[-3:]) in ("```", "~~~"):
        preamble, _, block = text.partition(fence)
        if re.search(r'\{\s*"|```|~~~', preamble):
            return None
        text = re.sub(r"^ *[A-Za-z]*", "", block.strip(fence[0]))
    try:
        data = text.encode()
        fields = codec.parse_json(data)
    except (codec.Malformed, UnicodeEncodeError):
        return None
    return None if codec.repeated_keys(data) else fields


class CommandModel:
    """A model that is a shell command. The prompt goes to its stdin, and its stdout is the answer."""

    def __init__(self, script: str, settings: ModelSettings, project: Project) -> None:
        # Only the program is named in a judgement, as the rest of a command may hold a key.
        self.name = next((os.path.basename(word) for word in script.split() if "=" not in word), "command")
        self._script, self._settings, self._project = script, settings, project
        self.on_call: Callable[[Spent], None] = lambda _: None

    def ask(self, prompts: Sequence[str], schema: dict[str, Any] | None = None) -> list[str]:
        with place_to_run(self._project) as place:
            return self._ask_in(place, prompts)

    def _ask_in(self, project: Project, prompts: Sequence[str]) -> list[str]:
        env, timeout = checkout_environment(project), self._settings.timeout
        answers: dict[str, str] = {}
        logins = reach_of(self._script) if project.sandbox else []
        with tempfile.TemporaryDirectory(prefix="b2m-prompts-") as folder, Pool() as pool:

            def collect() -> None:
                progress.tell([f"the model, {len(answers)} of {len(prompts)} answers"])
                for key in (outcomes := pool.wait()):
                    self.on_call(_told(Path(folder, "usage", key)).priced(self._settings.prices))
                answers.update({key: self._answer(outcome) for key, outcome in outcomes.items()})

            (usage := Path(folder, "usage")).mkdir()
            for number, prompt in enumerate(prompts):
                if number - len(answers) >= self._settings.max_in_flight:
                    collect()
                file = Path(folder, str(number))
                file.write_text(prompt, encoding="utf-8", errors="replace")
                own_env = env | {USAGE: str(usage / file.name)}
                command = Command(
                    self._script, project.root, own_env, timeout, stdin=file, split=True, keep=_MOST_ANSWER_BYTES
                )
                pool.start(file.name, confined(project, command, "model", Reach(writable=[usage]), *logins))
            while len(answers) < len(prompts):
                collect()
        return [answers[str(number)] for number in range(len(prompts))]

    def _answer(self, outcome: Finished) -> str:
        if outcome.timed_out:
            remedy = f"Raise timeout under [model] in {SETTINGS}, or try again."
            raise Refusal(f"The model `{self.name}` gave no answer in {self._settings.timeout} s.", remedy)
        if not outcome.ok:
            remedy = f"Check that it runs, and reads its prompt from stdin.\n{outcome.output[-2000:]}"
            raise Refusal(f"The model `{self.name}` exited with code {outcome.exit_code}.", remedy)
        return outcome.stdout


def _told(usage: Path) -> Spent:
    try:
        return read(usage)
    except ValueError:
        return Spent()  # The call is then reported as one that told nothing.

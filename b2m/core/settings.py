"""What `b2m.toml` holds."""

from typing import Annotated

from msgspec import Meta, field

from b2m.core.records import REPORT, Record, Seconds, Text, Texts

PROTECTED = (
    "b2m.toml",
    ".github/workflows/",
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
    "pyproject.toml#tool.pytest",
    "pytest.py",
    "pytest/",
    "sitecustomize.py",
    ".claude/",
    ".codex/",
    ".gemini/",
)


_Price = Annotated[float, Meta(ge=0, le=1_000_000)]


class Prices(Record, frozen=True):
    """US dollars for a million tokens. Without `cached_input`, cached tokens cost as much as other input."""

    input: _Price
    output: _Price
    cached_input: _Price | None = None


class AgentSettings(Record, frozen=True):
    """An agent that `run --with` can name: a shell command, or a preset with a model and further arguments."""

    command: Text | None = None
    preset: Text | None = None
    model: Text | None = None
    args: tuple[str, ...] = ()
    prices: Prices | None = None


class ModelSettings(Record, frozen=True):
    """The model that judges and plans: a command, or an OpenAI-compatible endpoint."""

    command: Text | None = None
    url: Text | None = None
    name: Text | None = None
    api_key_env: Text | None = None
    timeout: Seconds = 300
    max_in_flight: Annotated[int, Meta(ge=1, le=64)] = 4
    prices: Prices | None = None


class JudgeSettings(Record, frozen=True):
    min_score: Annotated[float, Meta(ge=0, le=1)] | None = None


class RunSettings(Record, frozen=True):
    agent: Text | None = None
    agents: Text | None = field(default=None, name="with")
    challenge_with: Text | None = None
    notify: Text | None = None
    sandbox: bool | None = None
    writable: Texts = ()
    readable: Texts = ()
    hidden: Texts = ()
    network: bool = False
    wrapper: Text | None = None


class SuiteSettings(Record, frozen=True):
    """The project's own tests: the command that runs them, and globs for their files."""

    command: Text
    files: Texts = ()
    timeout: Seconds | None = None


class Settings(Record, frozen=True):
    """A project's settings."""

    main: Text | None = None
    records: Text = "."
    setup: str | None = None
    setup_inputs: Texts | None = None
    carry: Texts = ()
    slots_gb: Annotated[float, Meta(ge=0)] = 10
    timeout: Seconds = 120
    cache_env: Texts = ()
    protected: Texts = PROTECTED
    test_side: Texts = ()
    additions: bool = False
    suite: SuiteSettings | None = None
    max_depth: Annotated[int, Meta(ge=0)] = 3
    max_file_mb: Annotated[float, Meta(gt=0)] = 10
    skills: Texts = ()
    model: ModelSettings = ModelSettings()
    judge: JudgeSettings = JudgeSettings()
    file_checks: dict[str, Text] = {}  # noqa: RUF012 (msgspec copies an empty default)
    run: RunSettings = RunSettings()
    agents: dict[str, AgentSettings] = {}  # noqa: RUF012

    @property
    def suite_names_tests(self) -> bool:
        return self.suite is not None and REPORT in self.suite.command

"""The programs that b2m knows by name, and the agents that a run is asked for."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, structs

from b2m.agents import readers
from b2m.checkout.needs import words_of
from b2m.checkout.sandbox import Reach
from b2m.core.project import Project
from b2m.core.settings import AgentSettings, Prices
from b2m.system.errors import Refusal, listed, suggestion

# The name of the agent that `--agent` gives.
UNNAMED = "agent"


class Home(Struct, frozen=True):
    """A folder that a program must write: `$variable/below` if that is set, and else `usual`.

    `settings` are paths in it that can name commands, which the program would later run outside the sandbox.
    """

    usual: str
    variable: str = ""
    below: str = ""
    settings: tuple[str, ...] = ()


class Cloud(Struct, frozen=True):
    """A cloud that serves models. A program uses it if `sign` is in its variables, its arguments or its settings."""

    sign: str
    folders: tuple[str, ...]
    variables: str


_CLOUDS = (
    Cloud(r"USE_BEDROCK\W+(1|true)|amazon-bedrock|bedrock/", ("~/.aws",), r"AWS_\w+"),
    Cloud(r"USE_VERTEX(AI)?\W+(1|true)|vertex[-_]ai|google-vertex", ("~/.config/gcloud",), r"(GOOGLE|CLOUDSDK)_\w+"),
    Cloud(r"USE_FOUNDRY\W+(1|true)", ("~/.azure",), r"AZURE_\w+"),
)


class Preset(Struct, frozen=True, kw_only=True):
    """Its strings are shell words. `start` follows the program, and a profile's arguments follow that.

    `confined` or `free` is added, as b2m's sandbox is on or off. `resume` is added to go on with the conversation `{}`,
    which needs the same folder unless the program `moves`. `key_code` is its exit code if it finds no key.
    `leaves` are paths that the program makes in a checkout, and that are no part of its work. One that
    `tells_on_interrupt` prints its cost on INT, and would end on TERM without it. `reads` are files outside its `homes`
    that hold its login or settings, and `prefixes` start the names of its variables.
    """

    start: str
    confined: str = ""
    free: str = ""
    resume: str | None = None
    moves: bool = False
    key_code: int | None = None
    reader: type[readers.Reader]
    homes: tuple[Home, ...]
    install: str
    tells_cost: bool = True
    tells_on_interrupt: bool = False
    variables: dict[str, str] = {}
    leaves: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()


PRESETS = {
    "claude": Preset(
        start="-p --allowedTools Bash --permission-mode acceptEdits --output-format stream-json --verbose",
        resume="--resume {}",
        moves=True,
        reader=readers.Claude,
        homes=(Home("~/.claude", "CLAUDE_CONFIG_DIR", settings=("settings.json", "CLAUDE.md", "hooks", "skills")),),
        install="npm install --global @anthropic-ai/claude-code",
        tells_on_interrupt=True,
        reads=("~/.claude.json",),
        prefixes=("CLAUDE_",),
    ),
    "codex": Preset(
        # Without --cd, a conversation that goes on would work in its old folder.
        start='exec --json --cd "$PWD" -c approval_policy=never',
        confined="--sandbox danger-full-access",
        # Its own sandbox would keep gates from loopback, and git from its folder.
        free="--sandbox workspace-write -c sandbox_workspace_write.network_access=true"
        ' --add-dir "$(git rev-parse --absolute-git-dir)"',
        resume="resume {} -",
        moves=True,
        reader=readers.Codex,
        homes=(Home("~/.codex", "CODEX_HOME", settings=("config.toml", "AGENTS.md", "hooks.json", "rules")),),
        install="npm install --global @openai/codex",
        tells_cost=False,
    ),
    "gemini": Preset(
        start="--skip-trust --approval-mode=yolo --output-format stream-json --prompt 'Do the task above.'",
        resume="--resume {}",
        key_code=41,
        reader=readers.Gemini,
        homes=(Home("~/.gemini", "GEMINI_CLI_HOME", ".gemini", settings=("settings.json", "GEMINI.md", "extensions")),),
        install="npm install --global @google/gemini-cli",
        reads=("~/.env",),
        prefixes=("GEMINI_", "GOOGLE_GENAI_"),
        tells_cost=False,
    ),
    "opencode": Preset(
        start="run --format json --auto",  # Else a command that names a path outside the checkout ends the call.
        resume="--session {}",  # From another folder, it would go on working in the old one.
        reader=readers.OpenCode,
        homes=(
            Home("~/.local/share/opencode", "XDG_DATA_HOME", "opencode"),
            Home("~/.local/state/opencode", "XDG_STATE_HOME", "opencode"),
            Home("~/.config/opencode", "XDG_CONFIG_HOME", "opencode", ("opencode.json", "opencode.jsonc", "plugins")),
        ),
        install="npm install --global opencode-ai",
        prefixes=("OPENCODE_",),
    ),
    "aider": Preset(
        start="--yes-always --no-auto-commits --no-dirty-commits --no-gitignore --no-pretty --no-detect-urls"
        " --no-check-update --no-show-release-notes --no-show-model-warnings --no-analytics"
        ' --chat-history-file /dev/null --input-history-file /dev/null --message-file "$B2M_FRAME"',
        reader=readers.Aider,
        homes=(Home("~/.aider"),),
        install="pipx install aider-chat",
        variables={"COLUMNS": "100000"},  # It would wrap its errors and its figures.
        leaves=(".aider.tags.cache.v3", ".aider.tags.cache.v4"),
        reads=("~/.env", "~/.aider.conf.yml", "~/.aider.model.settings.yml", "~/.aider.model.metadata.json"),
        prefixes=("AIDER_",),
    ),
}


class Profile(Struct, frozen=True):
    """One agent of a run. With a `preset`, `command` is only its program, and `arguments` are the person's own."""

    name: str
    command: str
    preset: Preset | None = None
    arguments: tuple[str, ...] = ()
    prices: Prices | None = None

    def script(self, is_confined: bool, conversation: str | None = None) -> str:
        if not (preset := self.preset):
            return self.command
        resume = preset.resume.format(shlex.quote(conversation)) if preset.resume and conversation else ""
        sandbox = preset.confined if is_confined else preset.free
        parts = [shlex.quote(self.command), preset.start, sandbox, shlex.join(self.arguments), resume]
        return " ".join(filter(None, parts))


def called(agent: str) -> str:
    """An agent's name for a sentence."""
    return "the agent" if agent == UNNAMED else f'the agent "{agent}"'


def profiles(names: str, stated: Mapping[str, AgentSettings]) -> list[Profile]:
    """The agents in a list with commas. One that the settings state comes before a preset of the same name."""
    found = []
    for name in map(str.strip, names.split(",")):
        if not (settings := stated.get(name) or (AgentSettings(preset=name) if name in PRESETS else None)):
            known = list(dict.fromkeys([*stated, *PRESETS]))
            remedy = f"Choose from {listed(known, 20)}, or add [agents.NAME] to b2m.toml."
            raise Refusal(f'There is no agent "{name}".{suggestion(name, known)}', remedy)
        found.append(_profile(name, settings))
    return found


def _profile(name: str, settings: AgentSettings) -> Profile:
    where = f"b2m.toml: [agents.{name}]"
    if settings.command:
        if settings.preset or settings.model or settings.args:
            raise Refusal(f"{where} has a command, so it takes no preset, model or args.", "Keep one or the other.")
        return Profile(name, settings.command, prices=settings.prices)
    if not (preset := PRESETS.get(program := settings.preset or name)):
        cause = f'names the unknown preset "{program}"' if settings.preset else "has no command and no preset"
        raise Refusal(f"{where} {cause}.{suggestion(program, PRESETS)}", f"The presets are {listed(PRESETS)}.")
    model = ("--model", settings.model) if settings.model else ()
    return Profile(name, program, preset, (*model, *settings.args), settings.prices)


def chosen(project: Project, command: str | None, names: str | None) -> list[Profile]:
    """Those of `--agent` or `--with`, or else of the settings, in order. A preset's program gets its whole path."""
    settings = project.records.settings
    if command and names is not None:
        raise Refusal("--agent and --with both say which agent to run.", "Pass one of them.")
    if not command:
        project.refuse_faulty_settings()
    if not command and names is None:
        command, names = settings.run.agent, settings.run.agents
        if command and names:
            raise Refusal("b2m.toml: [run] has both `agent` and `with`.", "Keep one.")
    if names is None:
        return [Profile(UNNAMED, command)] if command else []
    return list(map(_located, profiles(names, settings.agents)))


def challenger(project: Project) -> list[Profile]:
    """The one that the settings name for challenges, if they do."""
    settings = project.records.settings
    if not (name := settings.run.challenge_with):
        return []
    if "," in name:
        raise Refusal("b2m.toml: [run] challenge_with names several agents.", "Keep one.")
    return list(map(_located, profiles(name, settings.agents)))


def reach_of(script: str) -> list[Reach]:
    """What the known programs that a shell command names need in the sandbox."""
    names = {os.path.basename(word) for word in words_of(script)}
    return [_reach(preset, script) for name, preset in PRESETS.items() if name in names]


def _reach(preset: Preset, script: str) -> Reach:
    """Its folders and its login. Folders that are missing are made, as what it made in the sandbox would not last."""
    writable, kept = [], [Path(path).expanduser() for path in preset.reads]
    for home in preset.homes:
        moved = os.environ.get(home.variable)
        folder = Path(moved, home.below).absolute() if moved else Path(home.usual).expanduser()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        writable.append(folder)
        kept += [folder / name for name in home.settings]
    said = [script, *(f"{name}={value}" for name, value in os.environ.items() if name.startswith(preset.prefixes))]
    said += [file.read_text(errors="replace") for file in kept if os.path.isfile(file) and file.suffix != ".md"]
    variables: list[str] = []
    for cloud in (cloud for cloud in _CLOUDS if re.search(cloud.sign, "\n".join(said))):
        variables += (names := [name for name in os.environ if re.fullmatch(cloud.variables, name)])
        places = (*map(os.path.expanduser, cloud.folders), *(os.environ[name] for name in names))
        kept += [Path(place) for place in places if os.path.isabs(place)]
    return Reach(writable=writable, readable=kept, variables=variables)


def _located(profile: Profile) -> Profile:
    """A clone's PATH lacks the folders of the person's checkout, such as its virtual environment's."""
    if not profile.preset:
        return profile
    if not (program := shutil.which(profile.command)):
        raise Refusal(f"The program `{profile.command}` is not on PATH.", f"`{profile.preset.install}` installs it.")
    return structs.replace(profile, command=os.path.abspath(program))

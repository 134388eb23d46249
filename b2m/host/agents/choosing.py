"""Which agents a run has, and whether this machine can start them."""

import os
import shutil
from pathlib import Path

from msgspec import structs

from b2m.host.project.project import Project
from b2m.host.sandbox.sandbox import Reach
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.programs.presets import UNNAMED, Preset, Profile, profiles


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


def own_folders(preset: Preset) -> Reach:
    """What a program may write in the sandbox. Folders that are missing are made, as it could not make them there."""
    writable, kept = [], []
    for home in preset.homes:
        moved = os.environ.get(home.variable)
        folder = Path(moved, home.below).absolute() if moved else Path(home.usual).expanduser()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        writable.append(folder)
        kept += [folder / name for name in home.settings]
    return Reach(writable=writable, readable=kept)


def _located(profile: Profile) -> Profile:
    """A clone's PATH lacks the folders of the person's checkout, such as its virtual environment's."""
    if not profile.preset:
        return profile
    if not (program := shutil.which(profile.command)):
        raise Refusal(f"The program `{profile.command}` is not on PATH.", f"`{profile.preset.install}` installs it.")
    return structs.replace(profile, command=os.path.abspath(program))

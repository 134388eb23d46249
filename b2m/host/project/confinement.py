"""The one way by which a project's commands get into the sandbox, if it has one."""

from pathlib import Path
from typing import TYPE_CHECKING

from b2m.host.git.repository import RUNS
from b2m.host.project import holdout
from b2m.host.project.project import Project
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records.paths import SETTINGS

if TYPE_CHECKING:
    from b2m.host.sandbox.sandbox import Purpose, Reach
    from b2m.host.system.processes import Command


def sandboxing(project: Project, wanted: bool | None) -> Project:
    """A person's project, whose clones get a sandbox if that is `wanted`. With None, its settings say."""
    # Faulty settings read as the defaults, which would quietly drop the sandbox or what it is to hide.
    if wanted is not False and (wanted or "sandbox" in (project.text(SETTINGS, 1_000_000) or "")):
        if faults := [str(error) for error in project.map.errors if error.path == SETTINGS]:
            raise Refusal(f"The sandbox's settings cannot be read: {faults[0]}", f"Mend {SETTINGS}.")
        if wanted or project.records.settings.run.sandbox:
            from b2m.host.sandbox.sandbox import policy_of

            project = Project(project.root)
            project.policy = policy_of(project.records.settings.run, project.root, _private(project))
    return project


def sandboxing_if_able(project: Project) -> tuple[Project, list[str]]:
    """The same for a run that only prefers a sandbox. Where none can be made, that is a warning."""
    from b2m.host.sandbox.machine import working_bwrap

    try:
        working_bwrap()
    except Refusal as refusal:
        return project, [f"Agents run with your rights, as there is no sandbox. {refusal}"]
    return sandboxing(project, True), []


def confined(project: Project, command: "Command", purpose: "Purpose" = "gate", *more: "Reach") -> "Command":
    """A command as it must be run in a project's checkout. `more` adds paths to its sandbox."""
    return project.sandbox.confine(command, purpose, *more) if project.sandbox else command


def _private(project: Project) -> list[Path]:
    """The held-out tests and their output, which an earlier run may have left. The logs of a draft show them too."""
    if not project.repository:
        return []
    folder, outputs = holdout.folder_for(project), holdout.outputs_folder(project.repository)
    if not folder:
        return [outputs] if outputs.exists() else []
    for path in (outputs, logs := project.repository.common_folder / RUNS):
        path.mkdir(exist_ok=True)  # Only what is there when a command starts can be hidden from it.
    return [folder, outputs, logs]

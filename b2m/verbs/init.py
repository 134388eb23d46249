"""`b2m init`: start a project, in a new folder or among existing files."""

import os
import re
import shlex
import unicodedata
from contextlib import suppress
from pathlib import Path

from b2m.checkout import toolchain
from b2m.core import codec
from b2m.core.base import main_branch, tips
from b2m.core.index import load_index
from b2m.core.layout import HIDDEN, TOP, Layout
from b2m.core.project import Project, layout_at
from b2m.core.records import SETTINGS, Contract, check_new_name
from b2m.core.results import Initialised
from b2m.discovery.setups import of_locks
from b2m.system.errors import Refusal, command
from b2m.system.files import write_all, write_lock
from b2m.system.git import Repository
from b2m.verbs.first_checks import Checks, first_checks, quoted
from b2m.verbs.installation import installed_from
from b2m.verbs.starters import ABOUT_THE_ROOT, PLACEHOLDER, gate_text, starter_for, suite_in, template

UNION = f"{TOP.log} merge=union"
# GitHub folds these away in a pull request. The records that people write or read stay in sight.
_GENERATED = (TOP.submission_path("*/*"), TOP.waiting_tests_path("*"), TOP.completion_path("*"))
_ATTRIBUTES = f"{UNION}\n" + "".join(f"{path} linguist-generated\n" for path in _GENERATED)

_MANIFESTS = """
    pyproject.toml setup.py setup.cfg requirements.txt Pipfile manage.py package.json deno.json deno.jsonc Cargo.toml
    go.mod go.work pom.xml build.gradle build.gradle.kts build.sbt project.clj deps.edn Gemfile *.gemspec composer.json
    mix.exs rebar.config pubspec.yaml Package.swift *.sln *.csproj *.fsproj CMakeLists.txt meson.build configure.ac
    build.zig *.cabal stack.yaml dune-project DESCRIPTION Project.toml
"""
_PRETTIER_SIGNS = ("package.json", ".prettier*", ".pre-commit-config.yaml")
# An address with no password in it, which needs no quoting in the workflow.
_SOURCE = r"(?a)((git\+)?https://|git\+ssh://(\w+@)?)[\w.-]+(:\d+)?/[\w.~:/@%+#=&-]+"


def init(
    dir: Path | str | None = None,
    *,
    root: str | None = None,
    title: str | None = None,
    interface: str | None = None,
    acceptance: str | None = None,
    suite: str | None = None,
    no_suite: bool = False,
    holdout: str | None = None,
    records: str | None = None,
    ci: str | None = None,
) -> Initialised:
    """Add what a project needs and `dir` lacks. Nothing is overwritten, so it is safe to repeat.

    Unless `no_suite`, it tries the project's `setup`, linters and tests in a clone. `suite` is the tests' command.
    `records` is the folder for the records, and `ci` the address from which the workflow installs b2m.
    """
    folder = Path(dir or ".").resolve()
    given = {"title": title, "interface": interface, "acceptance": acceptance, "holdout": holdout}
    stated = {field: text for field, text in given.items() if text is not None}
    if suite is not None and (no_suite or not suite.strip() or "\0" in suite):
        raise Refusal("--suite takes a command, and does not go with --no-suite.", "Give one or the other.")
    if ci is not None and not re.fullmatch(_SOURCE, ci):
        remedy = "Give one such as git+https://HOST/OWNER/b2m@COMMIT."
        raise Refusal("--ci takes the address from which pip installs b2m, with no password in it.", remedy)
    layout = _choose_layout(folder, records)
    # A refusal must not leave an empty folder behind, or wait for the suite.
    _choose_files(folder, layout, root, stated, ci)
    if not folder.is_dir():
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refusal(f"{folder} cannot be made: {error.strerror}.", "Choose another folder.") from error
    tried = None if no_suite else first_checks(folder, suite)
    with write_lock(folder):
        files = _choose_files(folder, layout, root, stated, ci, tried)
        write_all(folder, files.created | files.updated)
        if files.repository:
            Project(folder).require_repository().track(files.created)
    return Initialised(
        dir=str(folder),
        root=files.root,
        created=list(files.created),
        updated=list(files.updated),
        kept=files.kept,
        advice=files.advice,
    )


def _choose_layout(folder: Path, records: str | None) -> Layout:
    """A project keeps the layout that it has. A new one takes a hidden folder if the top is another's."""
    asked = None if records is None else Layout.of(records)
    if records is not None and asked is None:
        raise Refusal(f'The records cannot lie in "{records}".', "Name a folder in the project, such as .b2m.")
    if _is_a_project(folder):
        if asked not in (None, present := layout_at(folder)):
            remedy = f"To move them, use `git mv`, and set `records` in {SETTINGS}."
            raise Refusal(f"This project has its records in {present.prefix or './'} already.", remedy)
        return present
    is_taken = any(any(folder.glob(pattern)) for pattern in (*_MANIFESTS.split(), "contracts/*", "impl/*", "laws/*"))
    layout = asked or (Layout(f"{HIDDEN}/") if is_taken else TOP)
    if layout != TOP and any(folder.glob(f"{layout.prefix}*")) and not (folder / layout.log).is_file():
        raise Refusal(f"{layout.prefix} holds other files.", "Give the records a folder of their own: --records DIR.")
    return layout


def _is_a_project(folder: Path) -> bool:
    """One may have no settings."""
    has_a_sign = any(os.path.lexists(folder / path) for path in (SETTINGS, TOP.log))
    return has_a_sign or (folder.is_dir() and bool(load_index(str(folder), TOP, None).records.contracts))


class _Files:
    """The files to write, by their paths from `folder`."""

    def __init__(self, folder: Path, layout: Layout) -> None:
        self.folder, self.layout = folder, layout
        self.repository = Repository.find(_nearest(folder))
        self.top = self.repository.top if self.repository else folder
        self.tools = toolchain.detect(folder)
        self.root: str | None = None
        self.created: dict[str, bytes] = {}
        self.updated: dict[str, bytes] = {}
        self.kept: list[str] = []
        self.advice: list[str] = []
        self.root_steps: list[str] = []
        self.is_root_stated = False

    def create(self, path: str, content: bytes) -> bool:
        """Plan a new file, unless something is at its path. Returns whether it was planned."""
        if os.path.lexists(self.folder / path):
            self.kept.append(path)
            return False
        _nearest((self.folder / path).parent)
        self.created[path] = content
        return True

    def append(self, path: str, addition: bytes, unless: str) -> None:
        """Plan an addition to a file, or the file itself, `unless` it holds that text already."""
        # AGENTS.md is often a link to another tool's file, which may be shared with other repositories.
        target = (self.folder / path).resolve()
        if not target.is_file() or not target.is_relative_to(self.top):
            if not self.create(path, addition):
                self.advice.append(f"{path} is no file of this repository, so b2m added nothing to it.")
        elif unless.encode() in (present := self.read(path)):
            self.kept.append(path)
        else:
            newline = b"\r\n" if b"\r\n" in present else b"\n"
            gap = newline * (1 if present.endswith(b"\n") else 2) if present else b""
            self.updated[path] = present + gap + addition.replace(b"\n", newline)

    def read(self, path: str) -> bytes:
        try:
            return (self.folder / path).read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise Refusal(f"{path} cannot be read: {error.strerror}.", "Mend that, then run `b2m init`.") from error


def _choose_files(
    folder: Path,
    layout: Layout,
    root: str | None,
    stated: dict[str, str],
    ci: str | None,
    checks: Checks | None = None,
) -> _Files:
    """All that `init` would write and advise. Nothing is written yet."""
    files = _Files(folder, layout)
    if not files.repository:
        trouble = Repository.trouble(_nearest(folder))
        outside = "This folder is outside git. Run `git init -b main` in it: b2m works on commits."
        files.advice.append(f"Git cannot work in this folder. Mend that first.\n{trouble}" if trouble else outside)
    if layout == TOP or root is not None or stated:
        _add_root(files, root, stated)
    files.create(layout.log, template("deprecations.txt"))
    files.append(f"{layout.prefix}.gitattributes", _ATTRIBUTES.encode(), unless=UNION)
    if layout == TOP:
        _add_instructions(files)
    else:
        _set_apart(files)
    branch, by_default = _main_branch(files)
    _add_settings(files, None if by_default else branch, checks)
    if checks:
        _add_checks(files, checks)
    if layout == TOP or ci:
        _add_workflow(files, branch, ci)
    if layout == TOP and toolchain.guesses_packages(folder):
        files.advice.append(
            "setuptools will take contracts/ and laws/ for packages, and refuse to build. Name your own in"
            ' pyproject.toml: include = ["NAME*"] under [tool.setuptools.packages.find].'
        )
    _advise_next_steps(files)
    return files


def _advise_next_steps(files: _Files) -> None:
    """Tickets need nothing more, so all that concerns the root is set apart as the other way.

    A root that is stated in full needs neither.
    """
    where = [] if files.folder == Path.cwd() else ["--dir", os.path.relpath(files.folder)]
    run = command("run", "--with", "claude", *where)
    if files.is_root_stated:
        files.advice.append(f'Next: commit, and {run} has agents split and build "{files.root}".')
        files.advice.append(f"Or do it yourself: {command('frontier', *where)} lists what to work on.")
        return
    add, one = command("add", "--from", "BACKLOG.md", *where), command("add", "TITLE", *where)
    files.advice.append(f"Next: {add} or {one} writes tickets for agents to build.")
    if files.root:
        publish = command("publish", "NAME", "--serves", files.root, *where, "...")
        steps = [
            *files.root_steps,
            f"Commit, and {run} has agents split and build it.",
            f"To add a part yourself, write a test that fails today, then {publish}.",
        ]
        files.advice.append("\n".join([f'Or write one contract for the whole project, "{files.root}":', *steps]))


def _add_root(files: _Files, name: str | None, stated: dict[str, str]) -> None:
    existing = {path.stem for path in files.folder.glob(files.layout.contract_path("*"))}
    if name in existing or (name is None and existing):
        files.root = name
        files.kept.append(files.layout.contract_path(name) if name else f"{files.layout.contracts}/")
        if stated:
            files.advice.append("No contract was changed. Edit one before it is merged, and use `b2m revise` after.")
        return
    files.root = name = _slug(files.folder.name) if name is None else name
    check_new_name(name, existing)
    record = files.layout.contract_path(name)
    fields = {"name": name, "title": name, "interface": PLACEHOLDER, "serves": None, "env": ""} | stated
    fields["nl_description"] = ABOUT_THE_ROOT
    suite = suite_in(files.folder)
    starter = starter_for(suite, files.tools.language)
    if "interface" not in stated:
        files.root_steps.append(
            f"Say what must be true in the interface of {record}. While it says TODO, it may change."
        )
    if "acceptance" not in stated:
        blanks = {"name": name, "module": re.sub(r"\W", "_", name)}
        blanks |= suite.runner.gate_place(suite.tests) if suite else {}
        gate = os.path.normpath(starter.path.format(**blanks))
        fields |= {"acceptance": starter.command.format(path=shlex.quote(gate), **blanks), "env": starter.env}
        if files.create(gate, gate_text(starter, name).encode()):
            files.root_steps.append(
                f"Write the root's gate in {gate} before you merge its interface: that freezes both."
            )
    contract = codec.build(Contract, fields, record)
    files.create(record, codec.encode(contract))
    files.is_root_stated = "acceptance" in stated and not contract.is_placeholder
    files.advice.append(f"The tests of unbuilt work fail. To keep them out of your own test run, {starter.keep_apart}.")


def _add_instructions(files: _Files) -> None:
    present = files.read("PROTOCOL.md")
    about_something_else = (files.folder / "PROTOCOL.md").exists() and b"b2m" not in present
    protocol = "B2M-PROTOCOL.md" if about_something_else else "PROTOCOL.md"
    files.create(protocol, template("PROTOCOL.md"))
    files.append("AGENTS.md", template("agents.md", protocol=protocol), unless="<!-- b2m:begin -->")


def _set_apart(files: _Files) -> None:
    """The folder's own settings keep the project's tools off it, so that none of the project's need an edit."""
    prefix = files.layout.prefix
    protocol = re.sub(rb"`(?=(contracts|impl|laws)/)", f"`{prefix}".encode(), template("PROTOCOL.md"))
    files.create(f"{prefix}PROTOCOL.md", b"<!-- markdownlint-disable -->\n" + protocol)
    if files.folder.joinpath(SETTINGS).exists():
        return  # A person who has chosen the folder may keep other files in it.
    files.create(f"{prefix}.gitignore", template("gitignore.txt"))
    if (files.folder / "package.json").exists():
        files.create(f"{prefix}.npmignore", b"*\n")
    if any(any(files.top.glob(sign)) or any(files.folder.glob(sign)) for sign in _PRETTIER_SIGNS):
        files.create(f"{prefix}.prettierrc", template("prettierrc.txt"))


def _add_settings(files: _Files, branch: str | None, checks: Checks | None) -> None:
    found = checks.setup if checks else of_locks(files.folder)
    main = f"main = {quoted(branch)}" if branch else '# main = "main"'
    if toolchain.is_python_package(files.folder):
        example, need = toolchain.OWN_VENV, "`land`, `run` and CI need the package installed in each fresh checkout"
    else:
        example, need = "make install", "Gates may need something installed in a fresh checkout, such as a test runner"
    setup = f"setup = {quoted(found.command)}" if found.command else f"# setup = {quoted(example)}"
    read = ", ".join(map(quoted, found.inputs))
    inputs = f"setup_inputs = [{read}]" if read else '# setup_inputs = ["Makefile", "requirements.txt"]'
    folder = files.layout.prefix.removesuffix("/")
    records = f"records = {quoted(folder)}" if folder else '# records = "."'
    text = template("settings.toml.txt", records=records, main=main, setup=setup, setup_inputs=inputs)
    created = files.create(SETTINGS, text)
    if created and not (found.command or (checks and checks.is_proved)):
        files.advice.append(f"{need}: set `setup` in {SETTINGS}.")


def _add_checks(files: _Files, checks: Checks) -> None:
    files.advice += checks.advice
    for law in checks.laws:
        files.create(files.layout.law_path(law.id), codec.encode(law))
    if not checks.table:
        return
    if SETTINGS in files.created:
        files.created[SETTINGS] += b"\n" + checks.table
    elif checks.is_stated:
        files.kept.remove(SETTINGS)
        files.append(SETTINGS, checks.table, unless=checks.table.decode())


def _add_workflow(files: _Files, branch: str, ci: str | None) -> None:
    inside = files.folder.relative_to(files.top)
    name = "-".join(["b2m", *(re.sub(r"[^\w.-]+", "_", part) for part in inside.parts)])
    source = ci or installed_from()
    variable = f"vars.B2M_SOURCE || '{source}'" if source else "vars.B2M_SOURCE"
    workflow = template(
        "workflow.yml.txt",
        name=name,
        branch=quoted(re.sub(r"[+!]", r"\\\g<0>", branch)),  # GitHub reads it as a pattern.
        folder=quoted(inside.as_posix().replace("${{", "${{ '${{' }}")),
        # A fork's pull request gets no variables.
        source=quoted(ci) if ci else f"${{{{ {variable} }}}}",
        installers="".join(f"      - run: {command}\n" for command in files.tools.installers),
    )
    path = os.path.relpath(files.top / ".github" / "workflows" / f"{name}.yml", files.folder)
    if files.create(path, workflow) and not source:
        files.advice.append(
            f"{path} fails until it knows where to get b2m: `gh variable set B2M_SOURCE --body git+https://...`."
        )


def _main_branch(files: _Files) -> tuple[str, bool]:
    """The main branch's name, and whether b2m finds it without being told."""
    with suppress(codec.Malformed):  # Every other command says what is wrong with the settings.
        if isinstance(name := codec.parse_toml(files.read(SETTINGS)).get("main"), str):
            return name, False
    if not (repository := files.repository):
        return "main", True
    usual = main_branch(repository, None)
    name = usual if tips(repository, usual) else repository.branch() or usual
    return name, name in (usual, "master")


def _nearest(folder: Path) -> Path:
    """The closest folder that exists, from this one upward."""
    found = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not found.is_dir():
        raise Refusal(f"{found} is not a folder.", "Move it away, or start the project elsewhere with `b2m init DIR`.")
    return found


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+", "-", plain).strip("._-") or "root"

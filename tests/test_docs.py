"""The commands that the tutorial and the concepts show are run as written, and print what is shown."""

import re
import shlex
import subprocess

import pytest

from b2m.cli.main import b2m as cli

from sandbox import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])


def steps(page, *languages):
    """Each command of a page, with the lines that it is shown to print."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "console":
            for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
                yield command, shown.splitlines()
        elif language in languages:
            yield block, []


def follow(box, steps):
    steps = list(steps)
    script = "".join(f"{command}\necho '<step>'\n" for command, _ in steps)
    done = subprocess.run(
        ["sh", "-ec", f"exec 2>&1\n{script}"], cwd=box.root, env=box.env, stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0, done.stdout
    for (command, shown), printed in zip(steps, done.stdout.split("<step>\n"), strict=False):
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", printed, re.MULTILINE), f"{command}\nshows: {line}\nprinted:\n{printed}"


def test_the_tutorial(box):
    (box.home / "b2m").symlink_to(REPOSITORY)
    # A run that only drafts leaves its tickets Open, and so exits 1.
    lines = [
        (f"{command} || [ $? -eq 1 ]" if "--draft" in command else command, shown)
        for command, shown in steps(REPOSITORY / "docs/tutorial.md", "sh")
    ]
    follow(box.elsewhere(box.home / "tutorial"), lines)


def test_the_concepts(box):
    follow(box.elsewhere(box.home / "concepts"), steps(REPOSITORY / "docs/concepts.md", "sh"))


def test_the_readme_and_the_help_open_with_the_five_steps(box, monkeypatch):
    monkeypatch.chdir(box.put("BACKLOG.md").parent)
    opening, _ = next(steps(REPOSITORY / "README.md", "sh"))
    lines = [shlex.split(line, comments=True)[1:] for line in re.split(r"&&|\n", opening.strip())]
    for name, *arguments in lines:
        cli.get_command(None, name).make_context(name, arguments).close()
    listed = re.findall(r"^  (\S+)  ", box.says("--help"), re.MULTILINE)
    assert [name for name in listed if name[0] != "-"][:5] == list(dict.fromkeys(name for name, *_ in lines))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    index = (REPOSITORY / "README.md").read_text().partition("## Docs")[2]
    assert [page.name for page in REPOSITORY.glob("docs/*.md") if f"(docs/{page.name})" not in index] == []

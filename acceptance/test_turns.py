"""Conflicts are cheap: contracts that clashed on one file take turns."""

import re
import shlex
import subprocess

import pytest

from sandbox import REPOSITORY

NAMES = ["a", "b", "c", "d", "e"]


def test_each_line_of_a_changelog_costs_two_calls_at_most(box):
    box.put("NAMES", "start\n")
    for name in NAMES:
        box.put(f"acceptance/{name}.sh", f"grep -qx good {name}.txt\n")
        box.contract(name, f"sh acceptance/{name}.sh", serves=None)
    box.commit()
    home = shlex.quote(str(box.home))
    agent = f"""
        {box.tally("calls")}; cat >> {home}/prompts
        until [ "$(wc -c < {home}/calls.tally)" -ge {len(NAMES)} ]; do sleep 0.05; done
        test -e "$B2M_CONTRACT.txt" && {box.tally("carried")}
        echo good > "$B2M_CONTRACT.txt"; echo "$B2M_CONTRACT" >> NAMES
    """
    report = box.data("run", "--agent", agent, "-j", len(NAMES))
    assert (report["closed"], report["dead_ends"]) == (NAMES, 0)
    assert sorted(box.get("NAMES").split()) == [*NAMES, "start"]
    assert (box.count("calls"), box.count("carried")) == (9, 4)
    assert "\n+e\n" in (prompts := (box.home / "prompts").read_text()) or "\n+d\n" in prompts
    assert box.data("status")["clashes"] == [{"file": "NAMES", "times": 4}]
    assert "NAMES" in box.says("status")


# After a conflict, no part of the work is out of the next attempt's reach


@pytest.mark.parametrize("sandbox", ["--sandbox", "--no-sandbox"])
def test_clean_lines_stay_and_all_that_clashed_can_be_read(box, sandbox):
    box.contract("b", "test -f b.txt", serves=None)
    box.put("long.txt", "".join(f"{number}\n" for number in range(20)))
    box.put("gone.txt")
    box.put("picture", b"\0")
    box.commit()
    work = """touch b.txt; seq -f b%g 9000 > added.txt; printf '\\0b' > picture; echo more >> gone.txt
        sed -i 1s/.*/b/ long.txt; echo clean >> long.txt; b2m submit b; exit 75"""
    box.run("run", "--agent", work, "--patience", 0, exits=1)
    box.put("long.txt", box.get("long.txt").replace("0", "newer", 1))
    box.put("added.txt", "newer\n")
    box.put("picture", b"\0newer")
    box.git("rm", "gone.txt")
    box.commit()

    carry = """$(grep -o 'git diff [0-9a-f.]* --') added.txt | tail -1 >> added.txt"""
    report = box.data("run", "--agent", carry, sandbox)
    assert (report["closed"], report["dead_ends"]) == (["b"], 0)
    assert (box.get("added.txt"), (box.root / "picture").read_bytes()) == ("newer\n+b9000\n", b"\0newer")
    assert re.fullmatch(r"newer\n[\d\n]+clean\n", box.get("long.txt"))
    prompts = "".join(file.read_text() for file in box.root.glob(".git/b2m-runs/*/*/prompt.md"))
    assert "newer work in added.txt, gone.txt, long.txt, picture." in prompts
    assert " newer\n+=======\n+b1\n" in prompts


# The merge drivers that the docs show spare a run its conflicts


def test_with_the_documented_drivers_each_contract_costs_one_call(box):
    page = (REPOSITORY / "docs/prompts.md").read_text().partition("## Conflicts")[2]
    for recipe in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        subprocess.run(["sh", "-ec", recipe], cwd=box.root, env=box.env, check=True)
    for path in ("CHANGELOG.md", "uv.lock"):
        box.put(path, "start\n")
    for name in "abc":
        box.contract(name, f"grep -qx good {name}.txt", serves=None)
    box.commit()
    agent = f"""{box.tally("calls")}
        until [ "$(wc -c < {shlex.quote(str(box.home))}/calls.tally)" -ge 3 ]; do sleep 0.05; done
        echo good > "$B2M_CONTRACT.txt"; echo "$B2M_CONTRACT" | tee -a CHANGELOG.md >> uv.lock"""
    box.run("run", "--agent", agent, "-j", 3)
    assert (box.count("calls"), sorted(box.get("CHANGELOG.md").split())) == (3, ["a", "b", "c", "start"])

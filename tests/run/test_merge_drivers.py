"""The merge drivers that the docs show spare a run its conflicts."""

import re
import shlex
import subprocess

from sandbox import REPOSITORY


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

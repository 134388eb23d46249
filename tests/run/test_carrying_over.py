"""After a conflict, no part of the work is out of the next attempt's reach."""

import re

import pytest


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

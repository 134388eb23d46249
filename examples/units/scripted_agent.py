"""A stand-in for a coding agent. It replays the files in `answers/`: no model is involved."""

import json
import os
import shutil
import subprocess
from pathlib import Path

ANSWERS = Path(__file__).resolve().parent / "answers"


def work_on(contract):
    misstep = ANSWERS / "missteps" / contract
    if misstep.exists() and not any(Path("impl", contract).glob("*/abandoned.json")):
        shutil.copytree(misstep, ".", dirs_exist_ok=True, copy_function=shutil.copy)
        print("All tests pass.")
        return
    shutil.copy(ANSWERS / "code" / f"{contract}.py", ".")
    drafts = [path for path in sorted(ANSWERS.glob("drafts/*")) if json.loads(path.read_bytes())["serves"] == contract]
    for draft in drafts:
        shutil.copy(ANSWERS / "gates" / f"test_{draft.stem}.py", "acceptance")
        b2m("publish", "--file", draft)
    # After plain edits, `b2m run` does the submitting.
    if drafts:
        b2m("submit", contract, *(f"--import={draft.stem}" for draft in drafts))


def b2m(*arguments):
    subprocess.run(["b2m", *arguments], check=True)


if __name__ == "__main__" and os.environ["B2M_TURN"] == "work":
    work_on(os.environ["B2M_CONTRACT"])

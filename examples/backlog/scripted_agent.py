"""A stand-in for a coding agent. It replays the files in `answers/`: no model is involved."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

TICKET = os.environ["B2M_CONTRACT"]
ANSWERS = Path(__file__).resolve().parent / "answers" / TICKET


def draft(prompt):
    """Until its prompt holds a person's word, it asks its question or offers its weak gate, if it has one."""
    was_told = "A person says" in prompt
    question, weak = ANSWERS / "question.txt", ANSWERS / "weak_gate.py"
    if question.exists() and not was_told:
        b2m("ask", TICKET, question.read_text().strip())
    else:
        state(weak.read_text() if weak.exists() and not was_told else (ANSWERS / "gate.py").read_text())


def state(tests):
    gate, record = Path("acceptance", f"test_{TICKET.replace('-', '_')}.py"), Path("contracts", f"{TICKET}.json")
    gate.parent.mkdir(exist_ok=True)
    gate.write_text(tests)
    statement = {
        "interface": ast.get_docstring(ast.parse(tests)),
        "acceptance": f'python -m pytest -q {gate} --junitxml="$B2M_REPORT"',
    }
    record.write_text(json.dumps(json.loads(record.read_text()) | statement))


def build():
    [module] = (path for path in ANSWERS.glob("*.py") if not path.stem.endswith("gate"))
    shutil.copyfile(module, Path("till", module.name))
    b2m("submit", TICKET, "--notes", ast.get_docstring(ast.parse(module.read_text()).body[0]))


def b2m(*arguments):
    subprocess.run(["b2m", *arguments], check=True)


if os.environ["B2M_TURN"] == "draft":
    draft(sys.stdin.read())
elif os.environ["B2M_TURN"] == "work":
    build()

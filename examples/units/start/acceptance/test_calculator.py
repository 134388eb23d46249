import subprocess
import sys

import pytest


def ask(question):
    return subprocess.run([sys.executable, "calculator.py", question], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("2 * (3 + 4)", "14"),
        ("3 km + 200 m", "3,200 m"),
        ("80 kg * 9.81 m/s^2", "784.8 kg m/s^2"),
        ("26.2 mi / 3 h in km/h", "14.05 km/h"),
        ("60 W * 1 day in kWh", "1.44 kWh"),
    ],
)
def test_answers(question, answer):
    assert ask(question).stdout == f"{answer}\n"


@pytest.mark.parametrize("question", ["1 m + 1 s", "1 kg in m", "1 smoot", "1 / 0"])
def test_refuses_nonsense(question):
    done = ask(question)
    assert done.returncode == 1
    assert done.stderr.startswith("error: ")

"""A calculator that knows units: python calculator.py '26.2 mi / 3 h in km/h'"""

import sys

from evaluate import evaluate
from rounding import rounded


def answer(question):
    expression, converts, unit = question.partition(" in ")
    result = evaluate(expression)
    if converts:
        return f"{rounded(result.measured_in(evaluate(unit)))} {unit.strip()}"
    return f"{rounded(result.value)} {result.unit}".strip()


if __name__ == "__main__":
    try:
        print(answer(" ".join(sys.argv[1:])))
    except (ValueError, ArithmeticError) as error:
        sys.exit(f"error: {error}")

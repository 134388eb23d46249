from operator import add, mul, sub, truediv

from parsing import parse
from quantity import Quantity
from units import lookup

OPERATIONS = {"+": add, "-": sub, "*": mul, "/": truediv}


def evaluate(text):
    return _value(parse(text))


def _value(tree):
    match tree:
        case float():
            return Quantity(tree)
        case str():
            return Quantity(*lookup(tree))
        case ("^", base, exponent):
            return _value(base) ** exponent
        case (symbol, left, right):
            return OPERATIONS[symbol](_value(left), _value(right))

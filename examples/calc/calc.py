from functools import reduce

from add import add
from mul import mul


def calc(expression):
    products = (reduce(mul, map(int, term.split("*"))) for term in expression.split("+"))
    return reduce(add, products)

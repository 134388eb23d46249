from collections import deque

from tokens import tokenize


def parse(text):
    rest = deque([*tokenize(text), None])
    tree = _sum(rest)
    if rest[0] is not None:
        raise ValueError(f"unexpected {rest[0]}")
    return tree


def _sum(rest):
    tree = _product(rest)
    while rest[0] in ("+", "-"):
        tree = (rest.popleft(), tree, _product(rest))
    return tree


def _product(rest):
    tree = _measure(rest)
    while rest[0] in ("*", "/"):
        tree = (rest.popleft(), tree, _measure(rest))
    return tree


def _measure(rest):
    if rest[0] == "-":
        rest.popleft()
        return ("*", -1.0, _measure(rest))
    tree = _power(rest)
    while _is_name(rest[0]):
        tree = ("*", tree, _power(rest))
    return tree


def _power(rest):
    base = _atom(rest)
    if rest[0] != "^":
        return base
    rest.popleft()
    exponent = rest.popleft()
    if not isinstance(exponent, float) or not exponent.is_integer():
        raise ValueError("an exponent must be a whole number")
    return ("^", base, int(exponent))


def _atom(rest):
    token = rest.popleft()
    if isinstance(token, float) or _is_name(token):
        return token
    if token != "(":
        raise ValueError(f"unexpected {token or 'end'}")
    tree = _sum(rest)
    if rest.popleft() != ")":
        raise ValueError("a bracket is not closed")
    return tree


def _is_name(token):
    return isinstance(token, str) and token.isalpha()

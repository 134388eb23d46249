BASE_UNITS = ("kg", "m", "s")


def product(left, right):
    return tuple(a + b for a, b in zip(left, right, strict=True))


def power(dimension, exponent):
    return tuple(each * exponent for each in dimension)


def describe(dimension):
    above, below = _factors(dimension), _factors(power(dimension, -1))
    return f"{above or 1}/{below}" if below else above


def _factors(dimension):
    pairs = zip(BASE_UNITS, dimension, strict=True)
    return " ".join(unit if times == 1 else f"{unit}^{times}" for unit, times in pairs if times > 0)

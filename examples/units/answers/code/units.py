from catalogue import METRIC, OTHER
from prefixes import split_prefix


def lookup(name):
    if known := METRIC.get(name) or OTHER.get(name):
        return known
    factor, rest = split_prefix(name)
    if rest not in METRIC:
        raise ValueError(f"unknown unit {name}")
    size, dimension = METRIC[rest]
    return factor * size, dimension

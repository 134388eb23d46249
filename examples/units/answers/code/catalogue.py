MASS, LENGTH, TIME, ENERGY = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 2, -2)

METRIC = {
    "g": (1e-3, MASS),
    "m": (1, LENGTH),
    "s": (1, TIME),
    "L": (1e-3, (0, 3, 0)),
    "N": (1, (1, 1, -2)),
    "J": (1, ENERGY),
    "W": (1, (1, 2, -3)),
    "Wh": (3600, ENERGY),
}
OTHER = {
    "lb": (0.45359237, MASS),
    "ft": (0.3048, LENGTH),
    "mi": (1609.344, LENGTH),
    "min": (60, TIME),
    "h": (3600, TIME),
    "day": (86400, TIME),
}

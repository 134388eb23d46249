PREFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "c": 1e-2, "k": 1e3, "M": 1e6, "G": 1e9}


def split_prefix(name):
    if len(name) > 1 and name[0] in PREFIXES:
        return PREFIXES[name[0]], name[1:]
    return 1, name

"""Any report as JSON."""

import json

import msgspec


def as_json(report: object) -> bytes:
    try:
        return msgspec.json.encode(report)
    except UnicodeEncodeError:
        # A file name that is not UTF-8 holds surrogates, which only an ASCII escape can carry.
        return json.dumps(msgspec.to_builtins(report)).encode()

"""Held-out tests as rules: which contracts have them, and the little that is told of how they ended."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import structs

from b2m.kernel.gates.checks import GateResult
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import listed
from b2m.kernel.records.types import HOLDOUT

# A plain path, not written to, that ends with its word. One with a glob, a variable or a quoted space is not known.
_PATH = r"/([\w./-]+)"
_VARIABLE = rf"\$(?:{HOLDOUT}|\{{{HOLDOUT}\}})"
_NAMED = rf'(?<!>)(?<!> )(?:"{_VARIABLE}{_PATH}"|"{_VARIABLE}"{_PATH}|(?<=[\s=<]){_VARIABLE}{_PATH})(?=[\s;&|)]|$)'


def with_holdout(map_: Map) -> list[str]:
    """The live contracts that have held-out tests."""
    return [name for name, contract in map_.contracts.items() if contract.holdout and name not in map_.deprecations]


def not_run(names: Iterable[str]) -> str:
    """The warning for contracts that are unchecked. Agents read it too, and must not go looking for the folder."""
    cause = f"{HOLDOUT} is not set. Only a person sets it"
    return f"unchecked: the held-out tests of {listed(names, 20)} were not run, as {cause}."


def named_paths(command: str) -> list[str]:
    """The paths in the private folder that a held-out command plainly names."""
    return ["".join(groups) for groups in re.findall(_NAMED, f" {command}")]


def joined(gate: GateResult, held: GateResult) -> GateResult:
    """One result for a gate that passed and the held-out command that ran after it.

    Agents read results, in dead ends and elsewhere. So nothing that the command printed or reported gets past here.
    """
    seconds = round(gate.seconds + held.seconds, 3)
    if held.ok:
        return structs.replace(gate, seconds=seconds, holdout="passed")
    cases = Counter((held.tests or {}).values())
    if held.timed_out:
        how = "its held-out tests timed out"
    elif failed := cases["failed"] or cases["skipped"]:
        how = f"{failed} of its {cases.total()} held-out cases {'failed' if cases['failed'] else 'did not run'}"
    else:
        how = "its held-out command failed"
    output = f"b2m: the gate's own command passed, but {how}. Meet the whole interface, not just the visible tests.\n"
    return structs.replace(gate, ok=False, timed_out=held.timed_out, seconds=seconds, output=output, holdout="failed")

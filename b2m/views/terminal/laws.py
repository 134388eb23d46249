"""The reports of `law`."""

from b2m.kernel.gates.ratchet import bounds
from b2m.kernel.results import LawChanges, Laws
from b2m.views.blocks import Blocks, Line, Table, problems


def laws(report: Laws) -> Blocks:
    if report.laws:
        rows = [
            (law["id"], law["dimension"], bounds(law.get("at_least"), law.get("at_most")), law["statement"])
            for law in report.laws
        ]
        yield Table(("law", "dimension", "bound", "statement"), rows)
    else:
        yield Line("There are no laws. `b2m law add` makes one.")
    yield from problems(errors=report.errors)


def changes(report: LawChanges) -> Blocks:
    for law in report.laws:
        level = "holds" if law.value is None else f"measures {law.value}"
        bound = bounds(law.at_least, law.at_most)
        fate = f", and its bound {'is now' if law.changed else 'stays'} {bound}" if bound else ""
        yield Line(f'The law "{law.id}" {level}{fate}.', "good" if law.changed else "plain")
    if not report.laws:
        yield Line("No law has a bound to tighten. `b2m law add --ratchet` makes one.")
    elif any(law.changed for law in report.laws):
        yield Line("Next: commit laws/. Every `b2m verify` checks it from now on.", "hint")

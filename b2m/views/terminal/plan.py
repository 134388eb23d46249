"""The report of `plan`: the draft, then what came of it."""

from b2m.kernel.messages.errors import command, listed
from b2m.kernel.planning.plan import Child, Plan
from b2m.views.blocks import Blocks, Line, problems
from b2m.views.terminal.checking import gate_summary


def draft(plan: Plan) -> Blocks:
    """A plan in full. Nothing is cut, since whoever applies it runs its gates."""
    yield Line(f'A draft to split "{plan.contract}".\n{plan.notes}', "heading")
    for child in plan.children:
        yield Line("")
        yield from _child(child)
    yield Line("")


def _child(child: Child) -> Blocks:
    yield Line(f"{child.name}: {child.title}", "heading")
    fields = {
        "Interface": child.interface,
        "Description": child.nl_description,
        "Criteria": "\n".join(f"- {criterion}" for criterion in child.criteria),
        "Waits for": "\n".join(child.waits_for or ()),
        "Toolchain": child.env,
        "Gate": child.acceptance,
        "Gate files": "\n".join(child.gate or ()),
        "Least passes": str(child.min_tests or ""),
    }
    yield from (_quotation(label, text) for label, text in fields.items() if text)
    yield from (_quotation(f"New file {path}", text) for path, text in child.files.items())


def _quotation(label: str, text: str) -> Line:
    """A labelled text with its colour codes spelt out. Other reports drop them, but a shell would read these."""
    return Line(f"{label}:\n{text}".replace("\x1b", r"\x1b"))


def outcome(plan: Plan) -> Blocks:
    """What came of a plan, and the next step."""
    yield from (Line(f'The gate of "{name}" {gate_summary(result)}.') for name, result in plan.gates.items())
    yield from problems(plan.warnings, plan.errors)
    ask, by_file = command("plan", plan.contract), command("plan", plan.contract, "--apply", "--file", "FILE")
    if plan.errors:
        yield Line(f"Nothing was written. {ask} asks for a new draft, and {by_file} takes a mended one.", "hint")
    elif plan.key:
        names = [child.name for child in plan.children]
        yield Line(f"Published {listed(names)}, and the decomposition {plan.key}.", "good")
        yield Line(f"Next: commit, then {command('frontier', '--under', plan.contract)}.", "hint")
    elif plan.kept:
        yield Line(f"None of it was run or written. {command('plan', plan.contract, '--apply')} applies it.", "hint")
    else:
        yield Line(f"Outside git no draft is kept. Save one with `--json > FILE`, then run {by_file}.", "hint")

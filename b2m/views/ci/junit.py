"""A pass of `verify` as JUnit XML: a test for each live contract, each law and each error."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from b2m.kernel.gates.holdout import not_run
from b2m.kernel.results import Verification
from b2m.views.blocks import ASSUMED, printable
from b2m.views.terminal.checking import gate_summary


def junit(report: Verification) -> str:
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="b2m")

    def case(group: str, name: str, outcome: str = "", message: str = "", text: str = "", seconds: float = 0) -> None:
        element = SubElement(suite, "testcase", classname=group, name=printable(name), time=f"{seconds:.3f}")
        if outcome:
            SubElement(element, outcome, message=printable(message)).text = printable(text)

    failed, errors = set(report.failed), list(report.errors)
    for name, status in report.status.items():
        result = report.gates.get(name)
        if result and name in failed:
            case("contracts", name, "failure", f"The gate {gate_summary(result)}", result.output, result.seconds)
        elif status == "done" and report.structural:
            case("contracts", name, "skipped", ASSUMED)
        elif name in report.unchecked and result and result.ok:
            case("contracts", name, "skipped", not_run([name]))
        elif status == "done" or (result and result.ok):
            case("contracts", name, seconds=result.seconds if result else 0)
        elif status == "open":
            case("contracts", name, "skipped", "Open")
    for id, law in report.laws.items():
        breach = "" if law.ok else errors.pop(next(n for n, e in enumerate(errors) if e.startswith(f"law {id} (")))
        case("laws", id, "" if law.ok else "failure", breach.partition("\n")[0], breach)
    for error in errors:
        case("records", error.partition(": ")[0], "error", error)

    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="unicode")}\n'

"""A run's checks as JUnit XML, for a build server."""

import re
from xml.etree import ElementTree

from rig.models.run import Run

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {"fail": "failure", "unusable": "error"}


def junit_xml(run: Run) -> str:
    """A broken limit is a failure. An unusable measurement, or an unfinished run, is an error."""
    name = run.name + " (simulated)" * run.simulated
    cases = [("the run finished", "pass" if run.state == "finished" else "unusable", run.error)]
    cases += [
        (
            f"{it.name}: {it.figure}{' against the baseline' * bool(it.baseline)}",
            it.outcome,
            it.detail,
        )
        for it in run.checks
    ]
    outcomes = [outcome for _, outcome, _ in cases]
    counts = {"tests": len(cases), "failures": outcomes.count("fail")}
    counts["errors"] = outcomes.count("unusable")
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {k: str(n) for k, n in counts.items()}, name=name
    )
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="run", value=run.id)
    for title, outcome, detail in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=title)
        if outcome in _ELEMENTS:
            ElementTree.SubElement(case, _ELEMENTS[outcome], message=detail or run.state)
        elif detail:
            ElementTree.SubElement(case, "system-out").text = f"{outcome}: {detail}"
    ElementTree.indent(root)
    return _NOT_IN_XML.sub("?", ElementTree.tostring(root, "unicode")) + "\n"

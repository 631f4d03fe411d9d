"""A run's checks as JUnit XML, for a build server."""

import re
from collections import Counter
from xml.etree import ElementTree

from rig.models.run import Run

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {
    "fail": "failure",
    "unusable": "error",
    "not declared": "skipped",
    "not resolved": "skipped",
}


def junit_xml(run: Run) -> str:
    """A broken limit is a failure. An unusable measurement, or an unfinished run, is an error."""
    name = f"{run.name} (simulated)" if run.simulated else run.name
    cases: list[tuple[str, str, str | None]] = [
        ("the run finished", "pass" if run.state == "finished" else "unusable", run.error)
    ]
    for check in run.checks:
        against = " against the baseline" if check.baseline is not None else ""
        shown = "unusable" if check.counts_as == "unusable" else check.outcome
        cases.append((f"{check.name}: {check.claim or check.figure}{against}", shown, check.detail))
    tally = Counter(outcome for _, outcome, _ in cases)
    counts = {"tests": len(cases), "failures": tally["fail"], "errors": tally["unusable"]}
    if skipped := tally["not declared"] + tally["not resolved"]:
        counts["skipped"] = skipped
    attributes = {key: str(count) for key, count in counts.items()}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", attributes, name=name)
    properties = ElementTree.SubElement(suite, "properties")
    for key, value in [("run", run.id), *((f"meta.{key}", it) for key, it in run.meta.items())]:
        ElementTree.SubElement(properties, "property", name=key, value=value)
    for title, outcome, detail in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=title)
        if outcome in _ELEMENTS:
            ElementTree.SubElement(case, _ELEMENTS[outcome], message=detail or run.state)
        elif detail:
            ElementTree.SubElement(case, "system-out").text = f"{outcome}: {detail}"
    if run.gate:
        ElementTree.SubElement(suite, "system-out").text = run.gate.summary
    ElementTree.indent(root)
    return _NOT_IN_XML.sub("?", ElementTree.tostring(root, "unicode")) + "\n"

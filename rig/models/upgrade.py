"""Run documents from before findings, test ids and roles, in today's form.

It is done whenever one is read, so the catalog, archives and saved JSON share it, and nothing that
was stored is rewritten. This is the only code that reads a warning's words or a test key's parts.
"""

import functools
import re
from pathlib import Path
from typing import Any

from rig.models.drive import CONDITION_TITLES
from rig.models.finding import FINDING_KINDS

Document = dict[str, Any]

_WORKLOAD = re.compile(r"workload/(random|sequential)/bs(\d+)/read(\d+)/t(\d+)/qd(\d+)/?(.*)")
_IO_FIELDS = "pattern", "block_bytes", "read_percent", "threads", "queue_depth"
_PART = re.compile(r"/(not-reached|ambiguous|pass\d+|round\d+|ACT(?:-like)?/[^/]+x)$")
_CAP_IN_NAME = re.compile(r", (PS\d+|[\d.]+ ?W cap)")
_ALONG_CURVES = {"depth", "threads", "queue_depth", "block_size", "read"}
_JOBS = "power-up", "replay", "command", "erase", "trim", "supply"
_ROLES = {"act": "trial", "supply": "support", "zero": "zero"}
_ROLES |= dict.fromkeys(["precondition", "erase", "trim"], "preparation")


def upgraded(run: Document) -> Document:
    """A resumed run has parts of both forms, so each part is looked at by itself."""
    if "warnings" not in run:
        return run
    is_old, run = run.get("findings") is None, _with_findings(run)
    sequence = run.get("sequence") or {}
    phases = {phase: sequence.get(phase, []) for phase in ("setup", "steps", "teardown")}
    if is_old:
        phases = {phase: list(map(_step, steps)) for phase, steps in phases.items()}
    by_number = dict(enumerate(step for steps in phases.values() for step in steps))
    run["segments"] = [_with_job(_segment(it, by_number)) for it in run.get("segments", [])]
    run["unsupported"] = [{"test": _test(it)} | it for it in run.get("unsupported", [])]
    run["results"] = [
        {"test_name": _without_cap(it["name"])} | _with_findings(it)
        for it in run.get("results", [])
    ]
    if is_old and sequence:
        texts = sequence.get("accept_warnings", [])
        run["sequence"] = sequence | phases | {"accept_warnings": _accepted_codes(texts, run)}
    return run


def codes_with_words(words: str) -> list[str]:
    """The codes of the doubts whose sentence had these words in it."""
    found = (code for code, parts in _sentences() if words.lower() in " ".join(parts).lower())
    return [code for code in dict.fromkeys(found) if FINDING_KINDS[code].doubts]


def _accepted_codes(texts: list[str], run: Document) -> list[str]:
    findings = [it for part in (run, *run["segments"]) for it in part["findings"]]
    codes: list[str] = []
    for text in texts:
        met = [it["code"] for it in findings if text.lower() in it["text"].lower()]
        codes += [text] if text in FINDING_KINDS else codes_with_words(text) + met
    return list(dict.fromkeys(codes))


def _with_findings(part: Document) -> Document:
    if part.get("findings") is not None:
        return dict(part)
    harmless = part.get("harmless") or []
    findings = [{"code": _code(it, it in harmless), "text": it} for it in part.get("warnings", [])]
    return part | {"findings": findings}


@functools.lru_cache(1024)
def _code(text: str, is_harmless: bool) -> str:
    best_share, best = 0.5, "note" if is_harmless else "other"
    for code, parts in _sentences():
        share = sum(len(part) for part in parts if part in text) / sum(map(len, parts))
        if share > best_share and is_harmless == (not FINDING_KINDS[code].doubts):
            best_share, best = share, code
    return best


@functools.cache
def _sentences() -> list[tuple[str, list[str]]]:
    """Each old warning's code, and the fixed parts of its sentence."""
    lines = Path(__file__).with_name("old_warnings.tsv").read_text("utf-8").splitlines()
    return [(code, text.split("{}")) for code, text in (line.split("\t") for line in lines)]


def _step(step: Document) -> Document:
    """These tags gave roles. A step that is on no curve had only lost its bars by them."""
    origin = step.get("place") or {}
    outer_tags, _, tag = step.get("tag", "").rpartition("/")
    varied = origin.get("point", {}).keys()
    groups = [it | {"test_name": _without_cap(it["name"])} for it in origin.get("groups", [])]
    if origin and step.get("name"):
        origin = origin | {"test_name": _without_cap(step["name"])}
    new: Document = {"place": origin | {"groups": groups}} if origin else {}
    if tag in ("sweep", "sizes", "mixed") and varied & _ALONG_CURVES:
        new |= {"tag": outer_tags or None, "sweep": tag}
    if tag == "torture" and any(group["kind"] == "recovery" for group in groups):
        new["role"] = "support"
    return step | new


def _segment(segment: Document, steps: dict[int, Document]) -> Document:
    if "test" in segment:
        return segment
    test, step = _test(segment), steps.get(segment.get("step", -1), {})
    if step.get("sweep"):
        test |= {"tag": step.get("tag"), "sweep": step["sweep"]}
    role = _ROLES.get(test["kind"]) or step.get("role") or ("sweep" if "sweep" in test else "test")
    role = "whole" if segment["test_key"] == "window/all" else role
    new = {"test": test, "role": role, "power": _with_findings(segment["power"])}
    return _with_findings(segment) | new


def _with_job(segment: Document) -> Document:
    test = segment["test"]
    return {"is_one_job": test["kind"] in _JOBS or "pass" in test.get("settings", [])} | segment


def _test(tested: Document) -> Document:
    key, name = tested["test_key"], _without_cap(tested["name"])
    kind, _, rest = key.partition("/")
    if kind == "window":
        return {"kind": kind, "settings": [rest], "title": rest}
    part = _PART.search(key) if key.startswith(("idle", "precondition", "act")) else None
    key, _, tag = key[: part.start() if part else None].partition("#")
    kind, *settings = key.split("/")
    test = {"kind": kind, "settings": settings, "tag": tag or None, "part": part and part[1]}
    if found := _WORKLOAD.fullmatch(key):
        settings = found[6].split("/") if found[6] else []
        title = _workload_title(tested.get("parameters", {}), "pass" in settings)
        io = dict(zip(_IO_FIELDS, found.groups(), strict=False))
        return test | {"io": io, "settings": settings, "title": title, "name": name}
    if kind == "idle":
        return test | {"title": CONDITION_TITLES.get(settings[0], "idle"), "name": name}
    return test | {"title": name}


def _workload_title(parameters: Document, is_one_pass: bool) -> str:
    words = {
        "rate": " at {}",
        "one_pass": ", one pass",
        "spare_percent": ", {:g}% spare",
        "compressible_percent": ", {:g}% compressible",
        "condition": ", {}",
    }
    values = parameters | {"one_pass": is_one_pass}
    return "".join(text.format(values[key]) for key, text in words.items() if values.get(key))


def _without_cap(name: str) -> str:
    return _CAP_IN_NAME.sub("", name)

"""Writes the manual's tables of figures, findings and steps: `python -m tests.manual.tables`.

A table stands in a page between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from rig.figures import rails
from rig.figures.figure import Basis
from rig.figures.table import FIGURES
from rig.language.kinds import StepKinds
from rig.models.actions import OnTarget, WithData
from rig.models.finding import FINDING_KINDS

ROOT = Path(__file__).parents[2]
MARKED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)

# A wider basis comes first, so that its parts are not named too.
BASIS_WORDS = {
    Basis.EVERYTHING: "all",
    Basis.METER: "meter",
    Basis.MEAN: "mean",
    Basis.PEAKS: "peaks",
    Basis.SHAPE: "timing",
    Basis.WAKE: "wake",
    Basis.SPEED: "speed",
    Basis.LATENCY: "latency",
    Basis.SMART: "temperature",
}


def table(headings, rows):
    lines = [f"| {' | '.join(row)} |\n" for row in (headings, *rows)]
    return "".join([lines[0], "|---" * len(headings) + "|\n", *lines[1:]])


def listed(words, conjunction):
    *others, last = (f"`{word}`" for word in words)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def figures():
    one_way = [key for key, it in FIGURES.items() if it.needs in ("reads", "writes")]
    other_rails = [it.key for it in rails.FIGURES if not it.key.endswith(f"_{rails.RAILS[0]}")]
    apart = one_way + other_rails
    rows = [(f"`{key}`", it.unit, it.meaning) for key, it in FIGURES.items() if key not in apart]
    sentence = f"The other rails have {listed(other_rails, 'and')}.\n\n"
    sentence += f"These count reads or writes alone: {listed(one_way, 'and')}."
    return f"{table(('Key', 'Unit', 'Meaning'), rows)}\n{sentence}\n"


def findings():
    kinds = sorted(FINDING_KINDS.items())
    rows = [(f"`{code}`", kind.meaning, _spoiled(kind.doubts)) for code, kind in kinds]
    return table(("Code", "Meaning", "Spoils"), rows)


def _spoiled(doubts):
    words = []
    for basis, word in BASIS_WORDS.items():
        if basis in doubts:
            words.append(word)
            doubts &= ~basis
    return ", ".join(words) or "none"


def step_keys(key):
    settings = StepKinds()[key].settings
    shared = WithData.model_fields if issubclass(settings, OnTarget) else {}
    own = {name: it for name, it in settings.model_fields.items() if name not in shared}
    others = [it.alias or name for name, it in settings.model_fields.items() if name in shared]
    parts = [_keys(own)] if own else []
    if others:
        parts.append(f"Shared keys: {listed(others, 'and')}.\n")
    return "\n".join(parts)


def _keys(fields):
    rows = [
        (f"`{it.alias or name}`", _default(name, it), _meaning(it)) for name, it in fields.items()
    ]
    return table(("Key", "Default", "Meaning"), rows)


def _default(name, field):
    if field.is_required():
        return "required"
    if field.default in (None, {}):
        return ""
    unit = {"s": "s", "percent": "%"}.get(name.rpartition("_")[2], "")
    return f"`{str(field.default).lower()}{unit}`"


def _meaning(field):
    types = field.annotation, *get_args(field.annotation)
    choices = [word for it in types if get_origin(it) is Literal for word in get_args(it)]
    if choices:
        return f"{listed(choices, 'or')}. {field.description}"
    return field.description or ""


def generated(name):
    if name.startswith("step "):
        return step_keys(name.removeprefix("step "))
    if name == "shared keys":
        return _keys(WithData.model_fields)
    return {"figures": figures, "findings": findings}[name]()


def refreshed(text):
    return MARKED.sub(lambda it: it[1] + generated(it[2]) + it[3], text)


def pages():
    folders = "docs", "hw", "examples", "tests"
    return [*ROOT.glob("*.md"), *(it for name in folders for it in (ROOT / name).rglob("*.md"))]


if __name__ == "__main__":
    for page in pages():
        if (fresh := refreshed(page.read_text())) != page.read_text():
            page.write_text(fresh)
            print(f"Wrote {page.relative_to(ROOT)}")

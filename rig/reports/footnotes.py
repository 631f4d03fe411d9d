"""What a reader must know before comparing: warnings, and differences of method."""

import itertools
from collections import Counter
from collections.abc import Collection

from rig.figures.figure import Basis
from rig.models.finding import FINDING_KINDS, Finding
from rig.reports.entries import Entry, Pairs
from rig.reports.metrics import DRAWN_FROM, METRICS
from rig.reports.readings import Reading

_FOR_THE_OPERATOR = "low_protection", "stale_calibration", "teardown", "other_simulation"
_WITH_OWN_WORDS = "other", "note"


def for_readers(finding: Finding) -> str:
    """A finding's own text is for the operator, and tells how to mend it."""
    kind = FINDING_KINDS.get(finding.code)
    return kind.meaning if kind and finding.code not in _WITH_OWN_WORDS else finding.text


class Footnotes:
    def __init__(self, pairs: Pairs, keys: list[str], left_out: Collection[str] = ()) -> None:
        """`left_out` are the codes of findings that the chart shows in some other way."""
        self._left_out = {*left_out, *_FOR_THE_OPERATOR}
        self._keys = {DRAWN_FROM.get(key, key) for key in keys}
        self._differences: dict[int, list[str]] = {entry.number: [] for entry, _ in pairs}
        for aspect in dict.fromkeys(key for _, reading in pairs for key in reading.method):
            if _bears_on(aspect, keys):
                self._add_differences(aspect, pairs)
        self._texts = {number: list(texts) for number, texts in self._differences.items()}
        for entry, reading in pairs:
            self._texts[entry.number] += self.warnings(reading)
        every = itertools.chain(*self._differences.values(), *self._texts.values())
        self._numbers = {text: number for number, text in enumerate(dict.fromkeys(every), 1)}

    def warnings(self, reading: Reading) -> list[str]:
        """Leaves out the findings that spoil only other figures."""
        findings = (it for it in reading.findings if not it.spoils or self._keys & set(it.spoils))
        return list(
            dict.fromkeys(for_readers(it) for it in findings if it.code not in self._left_out)
        )

    def doubts(self, reading: Reading) -> bool:
        return any(self._keys & set(it.spoils) for it in reading.findings)

    @property
    def has_differences(self) -> bool:
        return any(self._differences.values())

    @property
    def lines(self) -> list[str]:
        return [f"[{number}] {text}" for text, number in self._numbers.items()]

    def marks(self, entry: Entry) -> str:
        numbers = sorted({self._numbers[text] for text in self._texts[entry.number]})
        if len(numbers) > 4:
            return f"[{numbers[0]}, {numbers[1]}, {numbers[2]} and others]"
        return f"[{', '.join(map(str, numbers))}]" if numbers else ""

    def text(self, entry: Entry) -> str:
        return " ".join(dict.fromkeys(self._texts[entry.number]))

    def differences(self, entry: Entry) -> list[str]:
        return self._differences[entry.number]

    def _add_differences(self, aspect: str, pairs: Pairs) -> None:
        """Notes who departs from the commonest method. A tie goes to the highlighted drive's."""
        found: dict[int, list[str]] = {}
        for entry, reading in sorted(pairs, key=lambda pair: not pair[0].is_highlighted):
            if aspect in reading.method:
                found.setdefault(entry.number, []).append(reading.method[aspect])
        ways = {number: " and ".join(dict.fromkeys(each)) for number, each in found.items()}
        if len(counts := Counter(ways.values())) > 1:
            usual = counts.most_common(1)[0][0]
            for number, way in ways.items():
                if way != usual:
                    text = f"Measured differently: {aspect} {way}, against {usual}."
                    self._differences[number].append(text)


def _bears_on(aspect: str, metrics: list[str]) -> bool:
    if aspect == "peak sampling":
        return any(METRICS[metric].rests_on & Basis.PEAKS for metric in metrics)
    return aspect != "meter" or any(
        METRICS[metric].rests_on & (Basis.POWER | Basis.SHAPE) for metric in metrics
    )

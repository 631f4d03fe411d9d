"""What a reader must know before comparing: warnings, and differences of method."""

from collections import Counter
from collections.abc import Iterable

from rig.reports.entries import Entry
from rig.reports.metrics import METRICS
from rig.reports.readings import Reading

Compared = list[tuple[Entry, list[Reading]]]

_DIFFERENT = "Measured differently"


class Footnotes:
    def __init__(self, compared: Compared, metrics: Iterable[str]) -> None:
        self._texts: dict[int, list[str]] = {entry.number: [] for entry, _ in compared}
        aspects = dict.fromkeys(
            key for _, readings in compared for it in readings for key in it.method
        )
        for aspect in aspects:
            if _bears_on(aspect, list(metrics)):
                self._add_differences(aspect, compared)
        for entry, readings in compared:
            self._texts[entry.number] += [text for it in readings for text in it.warnings]
        every = [text for texts in self._texts.values() for text in texts]
        every.sort(key=lambda text: not text.startswith(_DIFFERENT))
        self._numbers = {text: number for number, text in enumerate(dict.fromkeys(every), 1)}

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
        return [text for text in self._texts[entry.number] if text.startswith(_DIFFERENT)]

    def _add_differences(self, aspect: str, compared: Compared) -> None:
        """Against the commonest way, or the highlighted drive's if there is a tie."""
        ways = {
            entry.number: " and ".join(found)
            for entry, readings in sorted(compared, key=lambda pair: not pair[0].is_highlighted)
            if (found := dict.fromkeys(it.method[aspect] for it in readings if aspect in it.method))
        }
        if len(counts := Counter(ways.values())) > 1:
            usual = counts.most_common(1)[0][0]
            for number, way in ways.items():
                if way != usual:
                    self._texts[number].append(f"{_DIFFERENT}: {aspect} {way}, against {usual}.")


def _bears_on(aspect: str, metrics: list[str]) -> bool:
    if aspect == "peak sampling":
        return "peak_w" in metrics
    return aspect != "meter" or any(METRICS[metric].uses_meter for metric in metrics)

"""The form in which every importer gives a file: its columns, and batches of numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rig.importers.columns import Columns
from rig.models.finding import Finding
from rig.protocols import Floats

_OVERLOAD = 1e30  # instruments write 9.9e37 for "no reading"


@dataclass(frozen=True)
class Batch:
    places: NDArray[np.int64]  # rising; `Source.where` names them
    values: list[Floats]  # for each channel. An empty cell is NaN

    @classmethod
    def of(cls, places: NDArray[np.int64], values: list[Floats]) -> "Batch":
        return cls(places, [np.where(np.abs(it) < _OVERLOAD, it, np.nan) for it in values])

    @classmethod
    def joined(cls, batches: list["Batch"]) -> "Batch":
        columns = zip(*(batch.values for batch in batches), strict=True)
        return cls(np.concatenate([it.places for it in batches]), [*map(np.concatenate, columns)])

    def at(self, rows: slice | NDArray[Any]) -> "Batch":
        return Batch(self.places[rows], [column[rows] for column in self.values])


@dataclass(frozen=True)
class Annotation:
    place: int
    text: str
    is_comment: bool = False  # it starts no segment


class Source:
    """An opened capture. All but `columns` may be filled in as the batches go by."""

    def __init__(self, label: str, columns: Columns) -> None:
        self.label = label
        self.columns = columns
        self.findings = list(columns.findings)
        self.annotations: list[Annotation] = []
        self.started_at: datetime | None = None  # naive, if the file names no zone
        self.period_s: float | None = None  # if the file states one
        self.simulated = columns.position("simulated") is not None
        self.share_read = 0.0

    def batches(self) -> Iterator[Batch]:
        raise NotImplementedError

    def add_finding(self, code: str, text: str) -> None:
        self.findings.append(Finding(code, text))

    def where(self, place: int) -> str:
        return f"{self.label}, row {place + 1}"

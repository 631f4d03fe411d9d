"""What a run has made of the drive so far. Conditioning takes hours, so it is reused."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Preparation:
    pattern: str
    used_bytes: int
    compressible_percent: float
    passes: int
    steady_state: bool
    never_settled: bool = False


@dataclass(frozen=True)
class DriveCondition:
    """Nothing carries over from another run: a TRIM in between would leave no sign."""

    capacity_bytes: int
    prepared: Preparation | None = None
    blank_from_bytes: int | None = None  # None if all may hold data

    @property
    def label(self) -> str | None:
        if done := self.prepared:
            passes = f"{done.passes} {done.pattern} {'passes' if done.passes > 1 else 'pass'}"
            return f"{passes}, then rounds to steady state" if done.steady_state else passes
        return "blank" if self.blank_from_bytes == 0 else None

    def has_data_in(self, first_bytes: int) -> bool:
        return self.blank_from_bytes is None or first_bytes <= self.blank_from_bytes

    def wiped(self) -> Self:
        return replace(self, prepared=None, blank_from_bytes=0)

    def disturbed(self) -> Self:
        """After unknown writes it is no longer blank, but no block is known to hold data."""
        blank_from_bytes = 1 if self.blank_from_bytes == 0 else self.blank_from_bytes
        return replace(self, prepared=None, blank_from_bytes=blank_from_bytes)

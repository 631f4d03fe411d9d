"""What a sudden cut or a dip did to a drive and its data. docs/power-loss.md defines each."""

from typing import Literal

from pydantic import Field

from rig.models.base import Model

Damage = Literal["lost", "lost_from_cache", "torn", "corrupt", "misplaced"]
Aftermath = Literal["rode through", "reset", "hung", "dead"]
"""A drive that `hung` came back only after a power cycle, and a `dead` one did not come back."""


class DamagedBlock(Model):
    offset_bytes: int
    damage: Damage
    found: list[int | None] = Field(description="The writes that its sectors are from, in order.")
    flushed: int = Field(description="Its last write that was flushed. The first write is 0.")
    acknowledged: int


class ReadBack(Model):
    blocks: dict[Damage, int] = Field(description="How many had each kind of damage.")
    examples: list[DamagedBlock] = Field(description="The first few of each kind.")


class Dip(Model):
    depth_percent: float
    length_s: float


class PowerLoss(Model):
    dip: Dip | None = Field(description="Null for a cut.")
    after_s: float = Field(description="The seeded time for which the drive had been writing.")
    acknowledged: int
    flushes: int
    in_flight: int
    may_tear: bool = Field(description="The writes were larger than the drive keeps whole.")
    aftermath: Aftermath
    read_back: ReadBack | None = Field(description="Null if the drive could not be read.")

    def count(self, damage: Damage) -> int:
        return self.read_back.blocks[damage] if self.read_back else 0

    @property
    def is_damaged(self) -> bool:
        """Whether the drive broke a promise about its data."""
        is_torn = self.count("torn") and not self.may_tear
        return bool(is_torn or self.count("lost") + self.count("corrupt") + self.count("misplaced"))

    @property
    def outcome(self) -> str:
        return "lost data" if self.is_damaged else self.aftermath

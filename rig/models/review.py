"""What a review measures beyond single loads: a fixed job, and a laptop's day."""

from pydantic import Field

from rig.models.base import Model
from rig.models.fields import Bytes, Count, InputModel, Seconds
from rig.units import rough_bytes


class Day(InputModel):
    """The drive sleeps for all of the day that is not spent on wake-ups and copying."""

    length_s: Seconds = Field(8 * 3600, alias="length", ge=60, le=24 * 3600)
    wakeups: Count = Field(2000, ge=0, le=10**6, description="Single reads that wake the drive.")
    copied_bytes: Bytes = Field(20 * 10**9, alias="copied", le=10**14)

    @property
    def text(self) -> str:
        copied = rough_bytes(self.copied_bytes)
        return f"{self.length_s / 3600:.3g} hours, {self.wakeups:,} wake-ups and {copied} copied"


class CopyFigures(Model):
    """Its segment lasts from the first I/O until the drive is at rest again."""

    copied_bytes: int
    io_s: float = Field(description="Until the last I/O.")
    after_s: float = Field(description="From then until the drive rests.")
    after_j: float

"""The settings of a workload along which a report draws curves."""

from typing import NamedTuple

from rig.models.test_id import IoPattern


class Dimension(NamedTuple):
    name: str
    heading: str


DEPTH = Dimension("queue depth", "queue depth")
BLOCK = Dimension("block size", "block size (bytes)")
READS = Dimension("read share", "reads (%)")


class CurveKey(NamedTuple):
    dimension: Dimension
    title: str  # of the workload, without this dimension

    @property
    def test(self) -> str:
        return f"{self.title} by {self.dimension.name}"


def places_on_curves(io: IoPattern) -> dict[Dimension, tuple[str, int]]:
    """Returns, for each dimension, the start of the curve's title and the workload's value."""
    return {
        DEPTH: (io.title(depth=False), io.depth),
        BLOCK: (io.title(block=False), io.block_bytes),
        READS: (io.title(mix=False), io.read_percent),
    }

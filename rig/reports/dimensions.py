"""The settings of a workload along which a report draws curves."""

from dataclasses import dataclass

from rig.models.test_id import IoPattern


@dataclass(frozen=True)
class Dimension:
    name: str
    heading: str


DEPTH = Dimension("queue depth", "queue depth")
BLOCK = Dimension("block size", "block size (bytes)")
READS = Dimension("read share", "reads (%)")


def places_on_curves(io: IoPattern) -> dict[Dimension, tuple[str, int]]:
    """Along each dimension, the start of the curve's title and the workload's own value."""
    return {
        DEPTH: (io.title(depth=False), io.depth),
        BLOCK: (io.title(block=False), io.block_bytes),
        READS: (io.title(mix=False), io.read_percent),
    }

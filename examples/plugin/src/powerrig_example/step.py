"""A step that reads in short bursts with pauses between, as a laptop at light work does."""

from collections.abc import Iterator

from rig.kinds.step import (
    BlockBytes,
    Count,
    Field,
    Finding,
    Seconds,
    Segment,
    StepContext,
    StepKind,
    UnderSettings,
)

SLOW_READ_S = 0.1


class Bursts(UnderSettings):
    """Sends single large reads, and measures them together with the pauses."""

    count: Count = Field(5, ge=1, le=1000, description="How many bursts are sent.")
    size_bytes: BlockBytes = Field(2**20, alias="size", le=2**24, description="What each reads.")
    pause_s: Seconds = Field(0.5, alias="pause", gt=0, le=60, description="The rest after each.")

    @property
    def planned_s(self) -> float:
        return (self.count + 1) * self.pause_s


def run(bursts: Bursts, context: StepContext) -> Iterator[Segment]:
    reads = context.timed_reads(bursts.count, bursts.pause_s, bursts.size_bytes)
    end_ns = reads[-1].issued_ns + round((reads[-1].latency_s + bursts.pause_s) * 1e9)
    segment = context.measure((reads[0].issued_ns, end_ns))
    if (slowest_s := max(read.latency_s for read in reads)) > SLOW_READ_S:
        text = f"A read took {slowest_s * 1000:.0f} ms."
        segment.add_findings([Finding("example.slow_read", text, spoils=())])
    yield segment


KIND = StepKind(Bursts, run)

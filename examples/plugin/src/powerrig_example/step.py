"""A step that reads in short bursts with pauses between, as a laptop at light work does."""

from collections.abc import Iterator

from rig.kinds.step import (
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
    """Sends bursts of single reads, and measures them together with the pauses."""

    count: Count = Field(5, ge=1, le=1000, description="How many bursts are sent.")
    reads: Count = Field(20, ge=1, le=1000, description="How many 4k reads each burst has.")
    pause_s: Seconds = Field(0.5, alias="pause", gt=0, le=60, description="The rest after each.")

    @property
    def planned_s(self) -> float:
        return self.count * self.pause_s


def run(bursts: Bursts, context: StepContext) -> Iterator[Segment]:
    slowest_s = 0.0
    with context.claimed(), context.measuring() as window:
        for _ in range(bursts.count):
            reads = context.timed_reads(bursts.reads, gap_s=0)
            slowest_s = max(slowest_s, *(read.latency_s for read in reads))
            context.wait(bursts.pause_s)
    if slowest_s > SLOW_READ_S:
        text = f"A read took {slowest_s * 1000:.0f} ms."
        window.segment.add_findings([Finding("example.slow_read", text, spoils=())])
    yield window.segment


KIND = StepKind(Bursts, run)

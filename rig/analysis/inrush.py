"""What each rail draws as the power comes on."""

from collections.abc import Iterator

from rig.models.drive import RailInrush
from rig.models.run import PowerFigures
from rig.storage.trace.reader import Trace
from rig.storage.trace.signal import Signal

_RISE_S, _PIECE_ROWS = 10e-6, 1 << 18


def rail_inrushes(
    trace: Trace, power: PowerFigures, indices: tuple[int, int]
) -> dict[str, RailInrush]:
    """`power` is that of the indices."""
    period_s, found = trace.manifest.period_s, {}
    apart = max(round(max(_RISE_S, trace.manifest.resolution_s) / period_s), 1)
    # The current may already be rising in the window's first sample.
    first, stop = max(trace.row_at(indices[0]) - 2 * apart, 0), trace.row_at(indices[1])
    for name, rail in power.rails.items():
        channel = trace.manifest.channel("current", name)
        if channel and rail.used and rail.max_a is not None and rail.mean_a is not None:
            rise_a = max(_rises_a(Signal(trace, channel), first, stop, apart), default=0)
            found[name] = RailInrush(
                peak_a=rail.max_a,
                rise_a_per_s=rise_a / (apart * period_s),
                rise_s=round(apart * period_s, 12),
                charge_c=rail.mean_a * power.samples * period_s,
            )
    return found


def _rises_a(current: Signal, first: int, stop: int, apart: int) -> Iterator[float]:
    for low, high in current.trace.gaps.stretches(first, stop):
        low, high = max(low, first), min(high, stop)
        for row in range(low, high - apart, _PIECE_ROWS):
            amps = current.values(row, min(row + _PIECE_ROWS + apart, high))
            yield float((amps[apart:] - amps[:-apart]).max())

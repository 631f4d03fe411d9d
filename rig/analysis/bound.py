"""The most that the meter's zero offset can add to or take from a figure."""

from statistics import NormalDist
from typing import NamedTuple

from rig.models.run import Channel, PowerFigures, Run

BENCH_FILE = "bench file"

_NORMAL = NormalDist()


class RailZero(NamedTuple):
    offset_a: float  # what it reads with no load, before calibration
    uncertainty_a: float
    noise_a: float


def zeros_from(zero_run: Run) -> dict[str, RailZero]:
    found = zero_run.segments[0].zero or {}
    return {
        rail: RailZero(zero.offset_a, zero.uncertainty_a or 0, zero.noise_a or 0)
        for rail, zero in found.items()
        if zero.offset_a is not None
    }


def zero_bound_w(
    power: PowerFigures, channels: list[Channel], zeros: dict[str, RailZero]
) -> float | None:
    """Returns the bound in watts, or None unless every rail that counts has a zero."""
    bound_w = 0.0
    for name, rail in power.rails.items():
        if not rail.used:
            continue
        channel = next((c for c in channels if (c.type, c.rail) == ("current", name)), None)
        if channel is None or name not in zeros or rail.mean_a is None:
            return None
        zero = zeros[name]
        bound_a = abs(zero.offset_a + channel.offset) + zero.uncertainty_a
        if channel.clips_at_zero and zero.noise_a:
            bound_a += _clipping_bias_a(rail.mean_a - channel.offset, zero.noise_a)
        bound_w += bound_a * abs(rail.mean_v or 0)
    return bound_w


def _clipping_bias_a(read_a: float, noise_a: float) -> float:
    """Returns how much the mean is raised by noise that is clipped at zero."""
    low, high = -5.0, read_a / noise_a
    for _ in range(40):
        middle = (low + high) / 2
        reads = middle * _NORMAL.cdf(middle) + _NORMAL.pdf(middle)
        low, high = (middle, high) if reads < read_a / noise_a else (low, middle)
    return max(read_a - low * noise_a, 0)

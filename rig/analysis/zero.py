"""A meter's offset and noise, from a capture with the outputs on and no drive."""

import math
from statistics import NormalDist

import numpy as np

from rig.models.run import ZERO_TEST, Segment, ZeroFigures
from rig.protocols import Floats
from rig.storage.trace.reader import Trace

MAX_OFFSET_A = 0.005
"""A current above this is a load, not an offset."""

_READ_ROWS = 1 << 20
_MOST_CLIPPED = 0.98
_FEWEST_SAMPLES = 10
_PARTS = 10


def add_zero_figures(segment: Segment, trace: Trace) -> None:
    segment.zero, segment.test, segment.role = {}, ZERO_TEST, "zero"
    for name, rail in segment.power.rails.items():
        channel = trace.manifest.channel("current", name)
        if channel is None:
            continue
        parts = (
            trace.samples.read(row, min(row + _READ_ROWS, trace.rows))[channel.column].copy()
            for row in range(0, trace.rows, _READ_ROWS)
        )
        # Without the offset in force, so that the answer replaces it.
        amps = np.concatenate(list(parts)) * np.float64(channel.scale * channel.gain)
        clipped = float(np.mean(amps <= 0)) if channel.clips_at_zero else 0.0
        figures = segment.zero[name] = ZeroFigures(clipped_share=clipped)
        if len(amps) < _FEWEST_SAMPLES:
            problem = f"has only {len(amps)} readings. Measure for longer"
        elif clipped > _MOST_CLIPPED:
            problem = (
                f"read exactly zero {clipped:.1%} of the time, so its offset is negative and "
                "cannot be seen. Measure it across a known resistor"
            )
        else:
            offset_a, noise_a = _fit_normal(amps, clipped)
            if abs(offset_a) <= MAX_OFFSET_A:
                volts = rail.mean_v or 0
                figures.offset_a, figures.offset_w = offset_a, offset_a * volts
                figures.noise_a, figures.noise_w = noise_a, noise_a * abs(volts)
                wander_a = _wander_a(amps, channel.clips_at_zero, noise_a)
                figures.uncertainty_a = wander_a + min(channel.scale / 2, noise_a or math.inf)
                continue
            problem = f"draws {offset_a * 1e3:.1f} mA, too much for an offset. Unplug the drive"
        segment.add_finding("bad_zero", f"The {name} rail {problem}.")


def _wander_a(amps: Floats, clips: bool, noise_a: float) -> float:
    """Returns the spread of the offset between parts of the capture, which shows slow noise."""
    offsets_a = []
    for part in np.array_split(amps, _PARTS):
        clipped = min(float(np.mean(part <= 0)), _MOST_CLIPPED) if clips else 0
        offsets_a.append(_fit_normal(part, clipped)[0])
    return float(np.ptp(offsets_a) / 2 + 3 * noise_a / len(amps) ** 0.5)


def _fit_normal(amps: Floats, clipped: float) -> tuple[float, float]:
    """Returns mean and deviation. Samples clipped at zero bias both, so the rest are fitted."""
    if not clipped:
        return float(amps.mean()), float(amps.std())
    shares = clipped + (1 - clipped) * np.linspace(0.05, 0.95, 19)
    scores = [NormalDist().inv_cdf(share) for share in shares]
    noise_a, offset_a = np.polyfit(scores, np.quantile(amps, shares), 1)
    return float(offset_a), float(noise_a)

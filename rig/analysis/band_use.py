"""How a window's readings of current are shared out among the meter's bands."""

import contextlib
from statistics import NormalDist

import numpy as np

from rig.figures.meter_error import band_at
from rig.models.error_sources import Band, BandUse, RailErrorSources
from rig.models.run import Channel, RailFigures
from rig.protocols import Floats
from rig.storage.trace.reader import RowRange, Trace
from rig.storage.trace.table_reader import MissingChunk
from rig.storage.trace.watts import band_positions, linear

NEAR_FLOOR_A = 0.001
"""Noise around a current under this can reach a meter's floor of zero."""

_MOST_STRETCHES = 64


def rail_error_sources(
    name: str, rail: RailFigures, channels: list[Channel], trace: Trace | None, rows: RowRange
) -> RailErrorSources:
    voltage, current = (
        next((it for it in channels if (it.type, it.rail) == (quantity, name)), None)
        for quantity in ("voltage", "current")
    )
    bands = (current and current.accuracy) or []
    sources = RailErrorSources(voltage=(voltage and voltage.accuracy) or [], current=bands, use={})
    if not (current and bands) or rail.mean_a is None or rail.min_a is None or rail.max_a is None:
        return sources
    sources.use = _worst_use(bands, rail.min_a, rail.mean_a, rail.max_a)
    floor_a = current.offset + current.scale / 2
    is_clipped = current.clips_at_zero and rail.min_a <= floor_a
    if is_clipped and rail.mean_a - current.offset < NEAR_FLOOR_A:
        sources.clipping_a = rail.mean_a - current.offset
    is_spread = band_at(bands, rail.min_a) is not band_at(bands, rail.max_a)
    if trace and (is_spread or is_clipped):
        with contextlib.suppress(MissingChunk):
            amps = linear(current, _raw_readings(trace, current, rows))
            sources.use = _counted_use(bands, amps, rail.mean_a, rail.max_a)
            sources.clipping_a = _clipping_a(amps - current.offset) if is_clipped else 0
    return sources


def _raw_readings(trace: Trace, channel: Channel, rows: RowRange) -> Floats:
    """Returns every reading of a short window, and evenly spread stretches of a long one."""
    (first, last), size = rows, trace.manifest.group_samples
    groups = range(first // size, -(-last // size))
    chosen = np.unique(np.linspace(groups[0], groups[-1], _MOST_STRETCHES).round().astype(int))
    stretches = ((max(it * size, first), min((it + 1) * size, last)) for it in chosen.tolist())
    read = (trace.samples.read(*stretch, [channel.column]) for stretch in stretches)
    return np.concatenate([records[channel.column] for records in read])


def _counted_use(
    bands: list[Band], amps: Floats, mean_a: float, max_a: float
) -> dict[int, BandUse]:
    positions = band_positions(bands, amps)
    shares = np.bincount(positions, minlength=len(bands)) / len(amps)
    sums_a = np.bincount(positions, amps, len(bands)) / len(amps)
    sums_a += shares * [band.shift for band in bands]
    # Stretches can miss rare bursts. What they lack of the exact mean was read near the maximum.
    if (missed_a := mean_a - sums_a.sum()) > 1e-6 * abs(mean_a) and max_a > 0:
        highest, share = bands.index(band_at(bands, max_a)), min(missed_a / max_a, 1)
        shares *= 1 - share
        shares[highest] += share
        sums_a[highest] += missed_a
    return {
        at: BandUse(share=shares[at], mean_a=sums_a[at] / shares[at])
        for at in np.flatnonzero(shares).tolist()
    }


def _worst_use(bands: list[Band], min_a: float, mean_a: float, max_a: float) -> dict[int, BandUse]:
    """Without samples, as many as the mean allows are taken to be in the worst band."""
    lowest, usual, highest = (bands.index(band_at(bands, it)) for it in (min_a, mean_a, max_a))
    touched = [usual, *range(lowest, highest + 1)]
    worst = max(touched, key=lambda at: (bands[at].offset, bands[at].is_known))
    if bands[worst].offset <= bands[usual].offset:
        return {usual: BandUse(share=1, mean_a=mean_a)}
    edge_a, far_a = (bands[worst - 1].top, min_a) if worst > usual else (bands[worst].top, max_a)
    assert edge_a is not None
    share = min(abs(mean_a - far_a) / (abs(edge_a - far_a) or 1e-12), 1)
    return {
        usual: BandUse(share=1 - share, mean_a=far_a),
        worst: BandUse(share=share, mean_a=edge_a if share < 1 else mean_a),
    }


def _clipping_a(amps: Floats) -> float:
    """Returns what clipping adds to the mean, if the noise near the floor is Gaussian."""
    low = amps[amps < 2 * NEAR_FLOOR_A]
    clipped = float(np.mean(low <= 1e-12)) if len(low) else 0
    if not 0 < clipped < 1:
        return 0
    normal = NormalDist()
    score = normal.inv_cdf(1 - clipped)  # the true mean, in deviations above the floor
    read = score * (1 - clipped) + normal.pdf(score)
    return float(low.sum()) / len(amps) * (1 - max(score, 0) / read)

"""Power, sample by sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rig.models.error_sources import Band
from rig.models.run import Channel
from rig.protocols import Floats, Records
from rig.storage.trace.manifest import Manifest

Samples = Records | Mapping[str, Records]


def calibrated(channel: Channel, raw: Any) -> Any:
    """Converts an instrument's raw readings to volts, amps, watts or seconds."""
    return shifted(channel, linear(channel, raw))


def linear(channel: Channel, raw: Any) -> Any:
    """Applies the scale, the gain and the offset. This alone converts a mean of `summable`."""
    values = np.multiply(raw, channel.scale * channel.gain, dtype=np.float64)
    return values + channel.offset if channel.offset else values


def shifted(channel: Channel, values: Any) -> Any:
    if not (channel.accuracy and channel.has_shifts):
        return values
    shifts = np.array([band.shift for band in channel.accuracy])
    return values + shifts[band_positions(channel.accuracy, values)]


def summable(channel: Channel, raw: Any) -> Any:
    """Returns raw readings with their shifts, as a sum no longer shows which band each was in."""
    if not channel.has_shifts:
        return raw
    return (calibrated(channel, raw) - channel.offset) / (channel.scale * channel.gain)


def band_positions(bands: list[Band], values: Any) -> Any:
    return np.searchsorted([band.top or 0 for band in bands[:-1]], values)


def has_power(manifest: Manifest, rail: str) -> bool:
    has_volts = manifest.channel("voltage", rail) or manifest.fixed_volts is not None
    return bool(
        manifest.channel("power", rail) or (has_volts and manifest.channel("current", rail))
    )


def power_columns(manifest: Manifest) -> list[str]:
    """Returns the columns that `total_watts` needs."""
    if total := manifest.channel("power"):
        return [total.column]
    used = [it.column for it in manifest.channels if it.rail in manifest.used_rails]
    return used or [manifest.channels[0].column]


def rail_watts(manifest: Manifest, samples: Samples, rails: list[str]) -> dict[str, Floats]:
    def values(kind: str, rail: str) -> Any:
        channel = manifest.channel(kind, rail)
        return calibrated(channel, samples[channel.column]) if channel else manifest.fixed_volts

    def watts(rail: str) -> Any:
        if manifest.channel("power", rail):
            return values("power", rail)
        return values("voltage", rail) * values("current", rail)

    return {rail: watts(rail) for rail in rails if has_power(manifest, rail)}


def total_watts(
    manifest: Manifest, samples: Samples, by_rail: dict[str, Floats] | None = None
) -> Floats:
    """Returns the stored total power if there is one, or else the sum of the used rails."""
    if total := manifest.channel("power"):
        return np.asarray(calibrated(total, samples[total.column]))
    if not manifest.used_rails:  # a logic capture
        return np.zeros(len(samples[manifest.channels[0].column]))
    by_rail = by_rail or rail_watts(manifest, samples, manifest.used_rails)
    first, *others = (by_rail[rail] for rail in manifest.used_rails)
    return sum(others, first)

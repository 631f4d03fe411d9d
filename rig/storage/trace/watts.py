"""Power, sample by sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rig.models.run import Channel
from rig.protocols import Floats, Records
from rig.storage.trace.manifest import Manifest

Samples = Records | Mapping[str, Records]


def calibrated(channel: Channel, raw: Any) -> Any:
    """Converts an instrument's raw numbers to volts, amps, watts or seconds."""
    values = np.multiply(raw, channel.scale * channel.gain, dtype=np.float64)
    return values + channel.offset if channel.offset else values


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

"""Windows in which the meter or the supply, and not the drive, set the highest reading."""

from rig.models.run import PowerFigures
from rig.protocols import Records
from rig.storage.trace.manifest import Manifest
from rig.storage.trace.watts import calibrated, power_columns

_AT_THE_LIMIT = 0.98


def withhold_overloaded(figures: PowerFigures, manifest: Manifest, total: Records) -> None:
    """Clears the figures that rest on a clipped reading. `total` is the window's merged bin."""
    counted = power_columns(manifest)
    for channel in manifest.channels:
        lowest, highest = (float(total[f"{channel.column}_{end}"]) for end in ("min", "max"))
        counts = channel.column in counted
        if counts and channel.supply_limit and highest >= _AT_THE_LIMIT * channel.supply_limit:
            figures.add_finding(
                "current_limit",
                f"The {channel.name} reached the supply's limit of {channel.supply_limit:g} A, "
                "which held the drive's power down. Raise it on the supply, and in `limits`.",
            )
        if not channel.is_overloaded(lowest, highest):
            continue
        if rail := figures.rails.get(channel.rail or ""):
            rail.mean_w = None
            if channel.type == "current":
                rail.mean_a = rail.max_a = None
        if counts:
            figures.overloaded.append(channel.name)
            figures.mean_w = figures.energy_j = None
            figures.peaks = dict.fromkeys(figures.peaks)
            figures.peak_w = dict.fromkeys(figures.peaks)
            figures.add_finding(
                "overload",
                f"The {channel.name} reached the top of the meter's range, "
                f"{calibrated(channel, channel.full_scale):.3g} {channel.unit}, so the window has "
                "no mean, peak or energy. Use a wider range.",
            )

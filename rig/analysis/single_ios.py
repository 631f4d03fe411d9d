"""The mean waveform of lone I/Os, and the energy in it."""

import numpy as np

from rig.analysis.folding import Folded, fold
from rig.analysis.profile import PowerProfile
from rig.analysis.wake import Wake
from rig.models.patterns import SingleIos
from rig.models.run import Segment

_BEFORE = 0.15  # of the gap, in which the floor is read
_MOST_POINTS = 400
_NOTABLE_SHARE = 0.25


def add_single_ios(segment: Segment, profile: PowerProfile, ios: list[Wake], gap_s: float) -> None:
    cell_s, watts = profile.bin_s, profile.all_watts()
    issued_s, latencies_s, doubts_s = np.array(ios).T
    latency_s, doubt_s = float(np.median(latencies_s)), float(doubts_s.max())
    before, after = _BEFORE * gap_s / cell_s, ((1 - _BEFORE) * gap_s + latency_s) / cell_s
    folded = None
    if before >= 3:
        starts, filled_w = (
            (issued_s - profile.start_s) / cell_s,
            np.nan_to_num(watts, nan=np.nanmedian(watts)),
        )
        folded = fold(filled_w, starts, latencies_s / cell_s, before, after, doubt_s / cell_s)
    if folded is None:
        segment.add_finding(
            "io_unseen", "The power shows no rise at these I/Os. Use a faster meter, or more I/Os."
        )
        return
    scatter_w, count = folded.sum_scatter_w, int(folded.is_usual.sum())
    segment.single_ios = SingleIos(
        count=count,
        energy_j=folded.mean_sum_w * cell_s,
        energy_scatter_j=scatter_w and scatter_w * cell_s,
        floor_w=folded.floor_w,
        high_w=folded.floor_w + folded.height_w,
        resolution_s=cell_s,
        left_out=len(ios) - count,
        latency_s=latency_s,
        busy_s=max(folded.last * cell_s - latency_s, 0),
        busy_doubt_s=doubt_s + folded.step * cell_s,
        waveform=_waveform(folded, cell_s),
    )
    if folded.last >= 0.98 * after:
        segment.add_finding(
            "unsettled", "The drive was still busy at the next I/O. Lengthen `gap`."
        )
    if len(ios) - count > _NOTABLE_SHARE * len(ios):
        segment.add_finding(
            "uneven_ios",
            f"{len(ios) - count} of {len(ios)} I/Os cost far more or less than the others, and are "
            "left out. They may have met the drive's own work.",
        )


def _waveform(folded: Folded, cell_s: float) -> list[tuple[float, float]]:
    count = min(len(folded.shape_w), _MOST_POINTS)
    middles = (folded.offsets[1:] + folded.offsets[:-1]) / 2 * cell_s
    parts = zip(*(np.array_split(it, count) for it in (middles, folded.shape_w)), strict=True)
    return [(float(f"{at_s.mean():.6g}"), float(f"{watts.mean():.5g}")) for at_s, watts in parts]

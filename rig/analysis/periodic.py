"""Bursts that repeat. The most frequent is found first, and taken out before the next is sought."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rig.analysis.folding import Folded, fold
from rig.analysis.levels import noise_w
from rig.analysis.trains import Train, is_better, shortest_train
from rig.figures.scatter import student_t
from rig.models.patterns import Periodic
from rig.protocols import Floats

_MOST_PERIODS, _MOST_BURSTS, _FEWEST_CELLS = 4, 3000, 48
_SCALE_STEP, _LEVEL_STEP, _MOST_LEVELS = 4, 3, 5
_BURST_SIGMAS, _LEAST_SHARE, _ENDS_AT = 4.5, 0.002, 0.4
_BEFORE = 0.15  # of a period, in which the floor is read


class _Found(NamedTuple):
    train: Train
    starts: Floats  # in the cells of the whole series
    lengths: Floats
    scale: int
    is_whole: bool  # else there were too many bursts, and only the first were looked at


def find_periodic(watts: Floats, cell_s: float) -> list[Periodic]:
    """`watts` are the means of equal cells, with NaN in a gap. The costliest comes first."""
    if np.count_nonzero(~np.isnan(watts)) < _FEWEST_CELLS:
        return []
    total_w, left_w = float(np.nansum(watts)), np.nan_to_num(watts, nan=np.nanmedian(watts))
    # What is taken out has no noise, so the least rise that counts is fixed beforehand.
    least_w = {
        scale: max(_BURST_SIGMAS * noise_w(means_w), _LEAST_SHARE * abs(np.median(means_w)), 1e-9)
        for scale, means_w in _scales(left_w)
    }
    results: list[Periodic] = []
    for _ in range(_MOST_PERIODS):
        if (found := _most_frequent(left_w, least_w)) is None:
            break
        starts, lengths = _every_slot(found, len(left_w))
        period = found.train.period
        folded = fold(
            left_w, starts, lengths, _BEFORE * period, (1 - _BEFORE) * period, found.scale
        )
        if folded is None:
            break
        periodic = _described(found, folded, cell_s, total_w, len(left_w))
        if not any(_is_echo(periodic, earlier) for earlier in results):
            results.append(periodic)
        if found.is_whole:
            _take_out(left_w, folded)
        else:  # means over its period hide it, but for one burst more or less in each
            width = round(period)
            running = np.cumsum(np.pad(left_w, (width, 0), mode="wrap"))
            left_w = (running[width:] - running[:-width]) / width
            least_w = {
                scale: max(it, 2 * folded.mean_sum_w / scale)
                for scale, it in least_w.items()
                if scale >= 2 * period
            }
    return sorted(results, key=lambda it: -it.share)


def _scales(watts: Floats) -> Iterator[tuple[int, Floats]]:
    scale = 1
    while len(watts) >= _FEWEST_CELLS:
        yield scale, watts
        whole = len(watts) // _SCALE_STEP * _SCALE_STEP
        scale, watts = scale * _SCALE_STEP, watts[:whole].reshape(-1, _SCALE_STEP).mean(axis=1)


def _most_frequent(watts: Floats, least_w: dict[int, float]) -> _Found | None:
    """Wider means show faint bursts, and join those that flicker."""
    best: _Found | None = None
    for scale, means_w in _scales(watts):
        tried: set[bytes] = set()
        for starts, stops, sums_w in _bursts(means_w, least_w[scale]) if scale in least_w else ():
            if (key := starts.tobytes()) in tried:
                continue
            tried.add(key)
            is_whole = len(starts) <= _MOST_BURSTS
            length = len(means_w) if is_whole else starts[_MOST_BURSTS]
            if train := shortest_train(starts[:_MOST_BURSTS], sums_w[:_MOST_BURSTS], length):
                train = train._replace(period=train.period * scale)
                if best is None or is_better(train, best.train):
                    own, lengths = starts[train.members], (stops - starts)[train.members]
                    best = _Found(train, own * scale, lengths * scale, scale, is_whole)
    return best


def _bursts(watts: Floats, least_w: float) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Yields the bursts' starts, stops and sizes at several levels, without those at the ends."""
    lowest_w = float(np.median(watts[watts <= np.quantile(watts, 0.1) + least_w]))
    usual_w = float(np.median(watts))
    for floor_w in [lowest_w, usual_w] if usual_w - lowest_w > least_w else [lowest_w]:
        rises_w = np.append(watts - floor_w, 0)
        levels_w = rises_w.max() / 2 / _LEVEL_STEP ** np.arange(_MOST_LEVELS)
        running = np.concatenate([[0], np.cumsum(rises_w)])
        for level_w in [*levels_w[levels_w > least_w], least_w] if rises_w.max() > least_w else ():
            cuts = np.flatnonzero(np.diff(rises_w > _ENDS_AT * level_w, prepend=False))
            starts, stops = cuts[::2], cuts[1::2]
            is_burst = np.maximum.reduceat(rises_w, cuts)[::2] > level_w
            is_burst &= (starts > 0) & (stops < len(watts))
            starts, stops = starts[is_burst], stops[is_burst]
            yield starts.astype(float), stops.astype(float), running[stops] - running[starts]


def _every_slot(found: _Found, length: int) -> tuple[Floats, Floats]:
    """Adds the times at which a burst was due and not seen, as another may have covered it."""
    slots, period, usual = found.train.slots, found.train.period, np.median(found.lengths)
    every = np.arange(-1, slots[-1] + 2)
    starts = np.rint(
        np.interp(every, slots, found.starts) + period * (every - every.clip(0, slots[-1]))
    )
    lengths = np.full(len(every), usual)
    lengths[slots + 1] = found.lengths
    is_inside = (starts >= 0) & (starts + lengths <= length)
    return starts[is_inside], lengths[is_inside]


def _described(
    found: _Found, folded: Folded, cell_s: float, total_w: float, length: int
) -> Periodic:
    train, sum_w, scatter_w = found.train, folded.mean_sum_w, folded.sum_scatter_w
    steps = np.diff(train.slots)
    offs = (np.diff(found.starts) - steps * train.period) / np.sqrt(steps)
    jitter = math.sqrt(offs @ offs / (len(offs) - 1))
    count = int((folded.sums_w > sum_w / 2).sum()) if found.is_whole else int(length / train.period)
    drift = student_t(len(offs) - 1) * jitter / math.sqrt(train.slots[-1])
    return Periodic(
        count=count,
        energy_j=sum_w * cell_s,
        energy_scatter_j=scatter_w and scatter_w * cell_s,
        floor_w=folded.floor_w,
        high_w=folded.floor_w + folded.height_w,
        resolution_s=cell_s,
        period_s=train.period * cell_s,
        period_scatter_s=max(drift, found.scale / train.slots[-1]) * cell_s,
        jitter_s=jitter * cell_s,
        duration_s=folded.width * cell_s,
        share=count * sum_w / total_w if total_w > 0 else 0,
        first_s=found.starts[0] * cell_s,
    )


def _is_echo(later: Periodic, earlier: Periodic) -> bool:
    """What is left of an earlier train comes at its period, or small at a multiple of that."""
    periods = later.period_s / earlier.period_s
    if abs(periods - round(periods)) > 0.02 * periods:
        return False
    after_s = (later.first_s - earlier.first_s + earlier.duration_s) % earlier.period_s
    is_beside = after_s < 3 * earlier.duration_s + 3 * earlier.jitter_s
    return round(periods) == 1 or (is_beside and later.energy_j < 0.2 * earlier.energy_j)


def _take_out(watts: Floats, folded: Folded) -> None:
    """A burst that is larger than the others holds something else too, and keeps that part."""
    for (first, last), sum_w, is_usual in zip(
        folded.windows, folded.sums_w, folded.is_usual, strict=True
    ):
        kept = 0 if is_usual or sum_w <= folded.mean_sum_w else 1 - folded.mean_sum_w / sum_w
        cells = slice(int(first), math.ceil(last))
        watts[cells] = folded.floor_w + kept * (watts[cells] - folded.floor_w)

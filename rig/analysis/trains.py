"""Finding a regular train among the start times of bursts, if chance cannot explain it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rig.protocols import Floats

Indices = NDArray[np.int64]

_TOLERANCES = 0.003, 0.01, 0.03, 0.1, 0.25  # by which one interval may differ from the period
_NEIGHBOURS, _PERIODS_TRIED, _MOST_MISSES = 10, 3, 50
_SHORTEST_CELLS, _TIMING_CELLS = 6, 1.5
_LEAST_COVER, _LEAST_FILL, _LEAST_FILL_IF_LOOSE = 0.5, 0.7, 0.85
_MOST_CHANCE = 1e-3
_MOST_CROWDED = 0.7  # bursts within the tolerance of any moment, beyond which any period fits


class Train(NamedTuple):
    members: Indices
    slots: Indices  # how many periods after the first each comes
    period: float


def shortest_train(starts: Floats, sizes: Floats, length: float) -> Train | None:
    """Times are in cells, of which there are `length`. Bursts of like size are preferred."""
    if len(starts) < 3:
        return None
    reaches = range(1, min(_NEIGHBOURS, len(starts) - 1) + 1)
    intervals = np.sort(np.concatenate([starts[it:] - starts[:-it] for it in reaches]))
    best: Train | None = None
    for tolerance in _TOLERANCES:
        for period in _likely_periods(intervals, tolerance, len(starts), length):
            if best and period > best.period * (1 + tolerance):
                break
            train = _train(starts, np.log(sizes), length, period, tolerance)
            if train and (best is None or is_better(train, best)):
                best = train
        if best and len(best.members) == len(starts):
            break
    return best


def is_better(train: Train, other: Train) -> bool:
    """The shorter period is the fundamental, and the longer may be a multiple of it."""
    if math.isclose(train.period, other.period, rel_tol=0.1):
        return len(train.members) > 1.02 * len(other.members)
    return train.period < other.period


def _likely_periods(
    intervals: Floats, tolerance: float, count: int, length: float
) -> Iterator[float]:
    reach = np.maximum(tolerance * intervals, _TIMING_CELLS)
    lows, highs = (np.searchsorted(intervals, intervals + sign * reach) for sign in (-1, 1))
    found, by_chance = highs - lows, count**2 * 2 * reach / length
    needed = np.maximum(_LEAST_COVER * _LEAST_FILL * length / intervals - 1, 2)
    is_likely = (found >= needed) & (found > by_chance + np.sqrt(by_chance))
    is_likely &= (intervals >= _SHORTEST_CELLS) & (by_chance < _MOST_CROWDED * count)
    for _ in range(_PERIODS_TRIED):
        if not is_likely.any():
            return
        near = is_likely & (intervals <= intervals[is_likely][0] * (1 + 3 * tolerance) + 3)
        at = int(np.where(near, found, 0).argmax())
        yield float(intervals[lows[at] : highs[at]].mean())
        is_likely &= ~near & (intervals > intervals[at] + reach[at])


def _train(
    starts: Floats, log_sizes: Floats, length: float, period: float, tolerance: float
) -> Train | None:
    allowed = max(tolerance * period, _TIMING_CELLS)
    members = _longest_chain(*_links(starts, log_sizes, period, allowed))
    intervals = np.diff(starts[members])
    steps = np.rint(intervals / period).astype(np.int64)
    slots, direct = np.concatenate([[0], np.cumsum(steps)]), int((steps == 1).sum())
    fill = _LEAST_FILL_IF_LOOSE if tolerance == _TOLERANCES[-1] else _LEAST_FILL
    if direct < max(fill * slots[-1], 2) or (slots[-1] + 1) * period < _LEAST_COVER * length:
        return None
    period = float(np.polyfit(slots, starts[members], 1)[0])
    reach = max(float((np.abs(intervals - steps * period) / np.sqrt(steps)).max()), 0.5)
    # This is how many such trains as many bursts at random times would form.
    log_chance = (
        _log_orderings(len(starts), len(members))
        + _log_orderings(int(slots[-1]), len(steps)) - math.lgamma(len(steps) + 1)
        + float(np.log(2 * reach * np.sqrt(steps[1:]) / length).sum())
        - math.log(len(steps))
    )  # fmt: skip
    return Train(members, slots, period) if log_chance < math.log(_MOST_CHANCE) else None


def _log_orderings(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(count - chosen + 1)


def _links(
    starts: Floats, log_sizes: Floats, period: float, reach: float
) -> tuple[Indices, Floats]:
    """Gives each burst the two that lie nearest to a period later or, if none fits, to several.

    Each has a gain, which is higher the better it fits, and is -inf if it does not.
    """

    def after(own: Indices, steps: Indices) -> tuple[Indices, Floats]:
        due = (starts[own, None] + steps * period)[..., None]
        others = np.minimum(np.searchsorted(starts, due) + np.array([-1, 0]), len(starts) - 1)
        off = np.abs(starts[others] - due) / np.minimum(reach * np.sqrt(steps), period / 3)[:, None]
        unlike = np.minimum(np.abs(log_sizes[others] - log_sizes[own, None, None]), 1)
        return others, np.where(off <= 1, 1 - 0.3 * off**2 - 0.3 * unlike, -np.inf)

    direct = after(np.arange(len(starts)), np.array([1]))
    others, gains = direct[0][:, 0], direct[1][:, 0]
    unlinked = np.flatnonzero(gains.max(axis=1) < 0)
    later, later_gains = after(unlinked, np.arange(2, _MOST_MISSES + 2))
    soonest = np.arange(len(unlinked)), (later_gains.max(axis=2) > 0).argmax(axis=1)
    others[unlinked], gains[unlinked] = later[soonest], later_gains[soonest] - 0.2
    return others, gains


def _longest_chain(others: Indices, gains: Floats) -> Indices:
    scores, following = [0.0] * len(others), [-1] * len(others)
    links = zip(range(len(others)), others.tolist(), gains.tolist(), strict=True)
    for at, two, two_gains in reversed(list(links)):
        for other, gain in zip(two, two_gains, strict=True):
            if scores[other] + gain > scores[at]:
                scores[at], following[at] = scores[other] + gain, other
    chain = [int(np.argmax(scores))]
    while following[chain[-1]] >= 0:
        chain.append(following[chain[-1]])
    return np.array(chain)

"""The rule behind each test method, on plain numbers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rig.models.methods import Act
from rig.protocols import Floats

KNEE_SHARE = 0.95
STEADY_ROUNDS, MOST_ROUNDS = 5, 25

_CACHE_DROP, _CACHE_NOISE = 0.75, 5


def knee_depth(speeds: Mapping[int, float]) -> int:
    """The lowest depth that reaches 95% of the best speed."""
    enough = KNEE_SHARE * max(speeds.values()) * (1 - 1e-12)
    return min(depth for depth, speed in speeds.items() if speed >= enough)


def is_steady_state(rounds: list[float]) -> bool:
    """Applies SNIA's rule: the last five span at most 20% of their mean, and trend by 10%."""
    if len(last := np.array(rounds[-STEADY_ROUNDS:])) < STEADY_ROUNDS:
        return False
    trend = abs(np.polyfit(range(STEADY_ROUNDS), last, 1)[0]) * (STEADY_ROUNDS - 1)
    mean = last.mean() * (1 + 1e-9)
    return bool(np.ptp(last) <= 0.2 * mean and trend <= 0.1 * mean)


def meets_act_latency(act: Act, slow_shares: Mapping[int, float]) -> bool:
    return all(slow_shares[ms] < most for ms, most in act.slow_limits.items())


def next_act_load(act: Act, passes: list[bool]) -> float | None:
    """Returns the next load: up after a first pass, else down. None once the outcome flips."""
    if not passes:
        return act.start
    if passes[-1] != passes[0]:
        return None
    direction = 1 if passes[0] else -1
    last, load = (
        min(max(act.load(direction * steps), act.lowest), act.highest)
        for steps in (len(passes) - 1, len(passes))
    )
    return None if last == (act.highest if passes[0] else act.lowest) else load


class Drop(NamedTuple):
    after: float  # in intervals, with a fraction
    high: float


def first_drop(speeds: list[float]) -> Drop | None:
    """Where a series first falls to a lasting level under three quarters of the one before."""
    values, split = np.array(speeds, np.float64), None
    stop = len(values)
    while (found := _best_split(values[:stop])) is not None:
        split, end, stop = found, stop, found
    if split is None:
        return None
    # The intervals on each side of the split may be part fast and part slow.
    first, last = max(split - 1, 1), min(split + 1, end - 1)
    high, low = float(values[:first].mean()), float(values[last:end].mean())
    fast = float((values[first:last] - low).sum()) / (high - low) if high > low else 0
    return Drop(first + min(max(fast, 0), last - first), high)


def _best_split(values: Floats) -> int | None:
    if len(values) < 4:
        return None
    counts, sums = np.arange(1, len(values) - 1), np.cumsum(values)[:-2]
    highs, lows = sums / counts, (values.sum() - sums) / (len(values) - counts)
    scores = (highs - lows) * np.sqrt(counts * (len(values) - counts) / len(values))
    best = int(scores.argmax())
    noise = np.median(np.abs(np.diff(values)))
    is_real = lows[best] < _CACHE_DROP * highs[best] and scores[best] > _CACHE_NOISE * noise
    return best + 1 if is_real else None


def endurance_bytes(
    written_bytes: int, used_points: int, stretches: int = 1
) -> tuple[float, float, float | None]:
    """Returns the likeliest, least and most endurance. Wear is ±1 point for each stretch."""
    whole_bytes = 100 * written_bytes
    most = whole_bytes / (used_points - stretches) if used_points > stretches else None
    return whole_bytes / used_points, whole_bytes / (used_points + stretches), most

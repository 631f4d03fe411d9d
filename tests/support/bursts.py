"""Seeded series of mean power, with bursts of known size or with none."""

import numpy as np

CELL_S = 0.001
NOISES = "white", "coloured", "wandering", "random bursts", "spaced random bursts"


def add_burst(watts, start_s, duration_s, rise_w):
    """A cell that it only partly fills gets that part."""
    first = max(int(start_s / CELL_S), 0)
    cells = np.arange(first, min(int((start_s + duration_s) / CELL_S) + 1, len(watts)))
    ends_s = np.minimum((cells + 1) * CELL_S, start_s + duration_s)
    watts[cells] += rise_w * (ends_s - np.maximum(cells * CELL_S, start_s)).clip(0) / CELL_S


def with_trains(seed, trains, length_s=60, floor_w=0.05, noise_w=0.002, jitter=0.0, drifts=False):
    """Each train is its period, duration and rise. With `drifts`, its jitter adds up."""
    dice = np.random.default_rng(seed)
    watts = dice.normal(floor_w, noise_w, round(length_s / CELL_S))
    for period_s, duration_s, rise_w in trains:
        count = int(length_s / period_s) + 1
        offs_s = dice.uniform(-jitter, jitter, count) * period_s
        starts_s = (np.arange(count) + dice.random()) * period_s
        for start_s in starts_s + (np.cumsum(offs_s) if drifts else offs_s):
            add_burst(watts, start_s, duration_s, rise_w)
    return watts


def without_period(seed):
    """Takes each kind of `NOISES` in turn."""
    dice, kind = np.random.default_rng(seed), NOISES[seed % len(NOISES)]
    watts = dice.normal(0.5, 0.002, int(dice.choice([10_000, 30_000, 60_000])))
    if kind == "coloured":
        memory = np.exp(-np.arange(2000) / dice.uniform(5, 300))
        spectra = (
            np.fft.rfft(it, len(watts)) for it in (dice.normal(0, 0.002, len(watts)), memory)
        )
        watts += np.fft.irfft(np.multiply(*spectra))
    elif kind == "wandering":
        watts += np.cumsum(dice.normal(0, 0.0005, len(watts)))
    elif kind != "white":
        mean_s = 10 ** dice.uniform(-1, 0.6)
        gaps = dice.exponential(1, 900) if kind == "random bursts" else dice.uniform(0.2, 1.8, 900)
        for start_s in np.cumsum(gaps * mean_s):
            add_burst(watts, start_s, 0.01, 1)
    return watts


TRAINS = {
    "one": ([(3, 0.021, 1)], {}),
    "only three": ([(3, 0.02, 1)], {"length_s": 10}),
    "two": ([(0.7, 0.005, 0.3), (3, 0.021, 1)], {}),
    "two alike": ([(0.47, 0.01, 1), (1.3, 0.01, 1)], {}),
    "two with jitter": ([(0.7, 0.01, 0.5), (3, 0.05, 1)], {"jitter": 0.02}),
    "a multiple of the other": ([(1, 0.01, 0.5), (4, 0.05, 1)], {}),
    "inside the other": ([(0.1, 0.005, 1), (3, 0.5, 1)], {}),
    "thousands": ([(0.01, 0.002, 1), (5, 0.2, 0.5)], {}),
    "jitter": ([(2, 0.02, 1)], {"jitter": 0.05}),
    "jitter that adds up": ([(1, 0.02, 1)], {"jitter": 0.03, "drifts": True}),
    "faint": ([(2, 0.1, 0.004)], {}),
    "mostly on": ([(10, 6, 0.07)], {}),
}
"""Each case's trains, shortest first, and its options for `with_trains`."""

"""The signal on which sizes and speeds are measured. docs/performance.md describes it."""

import functools

import numpy as np
from numpy.typing import NDArray

_STEP_SAMPLES = 500
_LOADS_UA = np.array([300_000, 550_000, 700_000])
_LOOP_SAMPLES = 300_000  # a whole number of steps, and longer than a compressor looks back


def reference_rows(random: np.random.Generator, first: int, count: int) -> NDArray[np.int64]:
    """Returns rows of mV and µA for a 3.3 V rail, and then for a 12 V rail."""
    load_ua = _LOADS_UA[(first + np.arange(count)) // _STEP_SAMPLES % len(_LOADS_UA)]
    channels = (3300, 3), (20_000, 300), (12_000, 4), (load_ua, 3000)
    columns = [random.normal(mean, noise, count) for mean, noise in channels]
    return np.rint(np.column_stack(columns)).astype(np.int64)


def looped_rows(first: int, count: int) -> NDArray[np.int64]:
    """Repeats a stored stretch of the signal, so that six modules fit on a small computer."""
    return _loop().take(np.arange(count) + first % _LOOP_SAMPLES, axis=0, mode="wrap")


@functools.cache
def _loop() -> NDArray[np.int64]:
    return reference_rows(np.random.default_rng(0), 0, _LOOP_SAMPLES)

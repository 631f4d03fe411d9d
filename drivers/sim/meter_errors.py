"""A simulated meter's gain and offset errors, drawn for each range within the vendor's limits."""

import functools
import random
from typing import Any, NamedTuple

import numpy as np

_LOW_RANGE_TOP_A = 0.001


class Error(NamedTuple):
    offset: float
    gain: float

    def applied(self, true: Any) -> Any:
        return true * (1 + self.gain) + self.offset


# For the voltage, the low range of current and the high one. A meter with no known limits gets
# the HD's.
_HD = Error(1e-3, 0.01), Error(2e-6, 0.02), Error(2e-3, 0.01)
_LIMITS = {
    "pam": (Error(2e-3, 0.01), Error(10e-6, 0.005), Error(2e-3, 0.01)),
    "dp800": (Error(10e-3, 0.0005), None, Error(5e-3, 0.0015)),
}


class MeterErrors:
    def __init__(self, meter: str, seed: int | None) -> None:
        self._meter, self._seed = meter, seed

    def as_read(self, rail: str, volts: Any, amps: Any) -> tuple[Any, Any]:
        """The true current chooses the range, and the stream does not say which it was."""
        if self._seed is None:
            return volts, amps
        voltage, low, high = _drawn(self._meter, self._seed, rail)
        in_range = np.where(amps > _LOW_RANGE_TOP_A, high.applied(amps), low.applied(amps))
        return voltage.applied(volts), in_range


@functools.lru_cache(16)
def _drawn(meter: str, seed: int, rail: str) -> tuple[Error, Error, Error]:
    dice = random.Random(f"{seed} {rail}")
    voltage, low, high = (
        limit and Error(*(dice.uniform(-most, most) for most in limit))
        for limit in _LIMITS.get(meter, _HD)
    )
    assert voltage and high
    return voltage, low or high, high

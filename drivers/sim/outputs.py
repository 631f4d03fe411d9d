"""The rails between a simulated supply and the drive: their levels, patterns and readings."""

import functools
import random
import time

import numpy as np
from numpy.typing import NDArray

from drivers.sim.drive import SimulatedDrive
from drivers.sim.meter_errors import MeterErrors
from drivers.sim.options import Options

Floats = NDArray[np.float64]

NOMINAL_MV = {"12V": 12_000, "5V": 5000, "3V3": 3300}
MAX_READ = 1 << 17
APERTURE_S = 0.02  # a single reading is the mean over so long

_SOURCE_OHMS = 0.02
_NOISE_MV, _NOISE_UA = 3.0, 300.0


@functools.cache
def _noise(averaged: float) -> tuple[Floats, Floats]:
    normal = np.random.default_rng(0).standard_normal(2 * MAX_READ) / averaged**0.5
    return normal * _NOISE_MV, normal * _NOISE_UA


class Outputs:
    def __init__(
        self, drive: SimulatedDrive, options: Options, set_mv: dict[str, int], seed: int = 1
    ) -> None:
        self.drive = drive
        self.set_mv = set_mv
        self.on = dict.fromkeys([*NOMINAL_MV, *set_mv], True)
        self.patterns: dict[str, list[tuple[float, int, bool]]] = {}  # time, offset, ramp
        self._running: dict[str, tuple[Floats, Floats]] = {}
        self._pattern_start_s = self._pattern_end_s = self._pattern_length_s = 0.0
        self._offset_ua = options.zero_offset_a * 1e6
        self._shares: dict[str, float] = {}
        self._load_ohm = options.load_ohm
        self.errors = MeterErrors(options.meter, options.error_seed)
        if not (options.no_drive or options.load_ohm):
            self._shares = {str(rail): share for rail, share in drive.profile.rails.items()}
        self._random = random.Random(seed)
        _noise(1.0)  # computed now, or it would delay a stream's first samples

    def switch(self, on: bool, rail: str | None = None) -> None:
        self.on |= dict.fromkeys([rail] if rail else self.on, on)
        powered = all(self.on[name] for name in self.drive.profile.rails)
        if not powered:
            self.drive.outages.clear()
        if not self.drive.outages:
            self.drive.set_powered(powered)
        if on:  # a real module also starts any stored pattern at power-up
            self.run_patterns(1)

    def run_patterns(self, repeats: int) -> None:
        self._running = {}
        for rail, points in self.patterns.items():
            times_s, offsets_mv = [0.0], [0.0]
            for at_s, offset_mv, ramp in points:
                times_s += [at_s] if ramp else [at_s, at_s + 1e-9]
                offsets_mv += [offset_mv] if ramp else [offsets_mv[-1], offset_mv]
            self._running[rail] = np.array(times_s), np.array(offsets_mv)
        self._pattern_length_s = max((times[-1] for times, _ in self._running.values()), default=0)
        self._pattern_start_s = time.monotonic()
        self._pattern_end_s = self._pattern_start_s + repeats * self._pattern_length_s
        if self.drive.powered:
            self.drive.outages = self._outages()

    def _outages(self) -> list[tuple[float, bool]]:
        """Finds the first dip that is too deep and too long for the drive."""
        behaviour, start_s = self.drive.profile.power_loss, self._pattern_start_s
        for rail, (times_s, offsets_mv) in self._running.items():
            least_mv = NOMINAL_MV[rail] * behaviour.resets_under_percent / 100
            low_s = times_s[self.set_mv[rail] + offsets_mv < least_mv]
            if rail in self._shares and len(low_s) and np.ptp(low_s) > behaviour.holds_up_s:
                return [
                    (start_s + low_s[0] + behaviour.holds_up_s, False),
                    (start_s + low_s[-1], True),
                ]
        return []

    def read(self, edges_s: Floats, rails: list[str], averaged: float) -> NDArray[np.int64]:
        """Returns mV and µA of each rail between each two edges. Averaging lowers the noise."""
        watts, count = self.drive.mean_watts(edges_s), len(edges_s) - 1
        rows, noise = np.empty((2 * len(rails), count)), _noise(averaged)
        for number, rail in enumerate(rails):
            # Whatever is steady stays a plain number, as this runs 500 times a second.
            set_v, share = self._level_mv(rail, edges_s[:-1]) / 1000, self._shares.get(rail, 0)
            rail_w: Floats | float = watts * np.where(set_v > 1, share, 0) if share else 0
            if ohms := self._load_ohm.get(rail):
                rail_w = set_v**2 / (ohms + _SOURCE_OHMS)
            volts = set_v - rail_w * (_SOURCE_OHMS / np.maximum(set_v, 1))
            amps = volts / ohms if ohms else rail_w / np.maximum(volts, 1)
            volts, amps = self.errors.as_read(rail, volts, amps)
            for kind, values in enumerate((volts * 1e3, amps * 1e6 + self._offset_ua)):
                at = self._random.randrange(MAX_READ)
                np.add(values, noise[kind][at : at + count], out=rows[2 * number + kind])
        return np.rint(rows, out=rows).astype(np.int64).T

    def read_now(self, rail: str) -> tuple[int, int]:
        now_s = time.monotonic()
        self.drive.advance(now_s)
        millivolts, microamps = self.read(np.array([now_s - APERTURE_S, now_s]), [rail], 256)[0]
        return int(millivolts), int(microamps)

    def _level_mv(self, rail: str, times_s: Floats) -> Floats | float:
        if not self.on[rail]:
            return 0
        level_mv: Floats | float = self.set_mv.get(rail, 0)
        if rail in self._running and times_s[0] < self._pattern_end_s:
            into_s = (times_s - self._pattern_start_s) % self._pattern_length_s
            running = (times_s >= self._pattern_start_s) & (times_s < self._pattern_end_s)
            level_mv = level_mv + np.where(running, np.interp(into_s, *self._running[rail]), 0)
        return level_mv

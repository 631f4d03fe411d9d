"""A meter's error near one current, from a capture with a known resistor in place of the drive."""

import datetime
import math

import numpy as np

from rig.figures.meter_error import band_at
from rig.meters.bands import calibrated_pair, load_error_w, load_volts, resistor_correction
from rig.models.accuracy import LoadCalibration
from rig.models.error_sources import LoadFigures
from rig.models.requests import CalibrationRequest
from rig.models.run import Channel, Segment
from rig.models.test_id import TestId
from rig.storage.trace.reader import Trace
from rig.storage.trace.watts import linear
from rig.units import format_quantity

CALIBRATION_TEST = TestId(kind="calibration")

_FEWEST_SAMPLES, _PARTS = 10, 10
_LEAST_IN_REACH = 0.99
_STEADY_SHARE = 0.01
_UNRATED_SHARE, _UNRATED_A = 0.05, 0.005  # how far off a meter with no rating may be


class _Unfit(Exception):
    """Says why a rail gets no calibration, and what to do."""


def add_load_figures(segment: Segment, trace: Trace, request: CalibrationRequest) -> None:
    segment.calibration, segment.test, segment.role = {}, CALIBRATION_TEST, "zero"
    for rail in request.loads:
        try:
            segment.calibration[rail] = _load_figures(segment, trace, request, rail)
        except _Unfit as problem:
            segment.add_finding("bad_calibration", f"The {rail} rail {problem}.")


def _load_figures(
    segment: Segment, trace: Trace, request: CalibrationRequest, rail: str
) -> LoadFigures:
    voltage, current = (trace.manifest.channel(it, rail) for it in ("voltage", "current"))
    errors, read = segment.power.errors, segment.power.rails.get(rail)
    if not (voltage and current and read):
        rails = ", ".join(trace.manifest.rails)
        raise _Unfit(f"is not measured in both volts and amps. The meter has {rails}")
    if not (errors and errors.meter) or read.mean_a is None or read.mean_v is None:
        raise _Unfit("was out of the meter's range. Check the resistor")
    if trace.rows < _FEWEST_SAMPLES:
        raise _Unfit(f"has only {trace.rows} readings. Measure for longer")
    if min(read.mean_v - voltage.offset, read.mean_a - current.offset) <= 0:
        raise _Unfit("draws nothing. Connect the resistor, and switch the outputs on")
    pieces = trace.samples.pieces(0, trace.rows, [current.column])
    amps = linear(current, np.concatenate([piece[current.column] for piece in pieces]))
    parts_a = np.array([part.mean() for part in np.array_split(amps, _PARTS)])
    entry = LoadCalibration(
        meter=errors.meter,
        date=datetime.date.today(),
        resistor=request.loads[rail],
        tolerance=f"{request.tolerance_percent}%",
        read_voltage=f"{(read.mean_v - voltage.offset) / voltage.gain:.7g}V",
        read_current=f"{(read.mean_a - current.offset) / current.gain:.7g}A",
        scatter=f"{_scatter_a(amps, parts_a):.2g}A",
        multimeter=request.volts.get(rail),
        multimeter_tolerance=f"{request.volts_percent}%" if rail in request.volts else None,
    )
    _check_fits(entry, voltage, current, read.mean_v, read.mean_a)
    if np.ptp(parts_a) > _STEADY_SHARE * read.mean_a + 8 * amps.std() / math.sqrt(
        len(amps) / _PARTS
    ):
        raise _Unfit(
            "does not draw a steady current. Unplug the drive, and let the resistor warm up"
        )
    return _figures(entry, voltage, current, amps)


def _scatter_a(amps: np.ndarray, parts_a: np.ndarray) -> float:
    """Readings that never vary are known only to their last digit."""
    if np.ptp(amps):
        return float(np.ptp(parts_a) / 2)
    digits = np.format_float_positional(amps[0], 6, trim="-").partition(".")[2]
    return 0.5 * 10.0 ** -max(len(digits), 3)


def _check_fits(
    entry: LoadCalibration, voltage: Channel, current: Channel, volts: float, amps: float
) -> None:
    """A reading beyond the meter's own limits shows a wrong resistor, or a broken meter."""
    allowed_v = _allowed(voltage, volts, 0)
    if entry.multimeter_v and entry.multimeter_percent:
        own_v = entry.multimeter_v * entry.multimeter_percent / 100
        if abs(entry.multimeter_v - volts) > allowed_v + own_v:
            raise _Unfit(
                f"reads {volts:.4g} V, too far from the multimeter's {entry.multimeter_v:g} V for "
                "a meter's error. Check the reading, and take it at the meter's terminals"
            )
        volts, allowed_v = entry.multimeter_v, own_v
    expected_a = volts / entry.resistor_ohm
    shares = entry.tolerance_percent / 100 + allowed_v / volts
    allowed_a = _allowed(current, expected_a, _UNRATED_A) + shares * expected_a + entry.scatter_a
    if abs(amps - expected_a) > allowed_a:
        raise _Unfit(
            f"reads {format_quantity(amps, 'A')}, but {entry.resistor_ohm:g} Ω at {volts:.4g} V "
            f"draws {format_quantity(expected_a, 'A')}, give or take "
            f"{format_quantity(allowed_a, 'A', 2)}. Check the resistor's value, and that nothing "
            "else is connected"
        )


def _allowed(channel: Channel, value: float, unrated_offset: float) -> float:
    band = band_at(channel.accuracy, value) if channel.accuracy else None
    if band and (band.is_known or band.gain):
        return band.limit_at(value)
    return unrated_offset + _UNRATED_SHARE * abs(value)


def _figures(
    entry: LoadCalibration, voltage: Channel, current: Channel, amps: np.ndarray
) -> LoadFigures:
    new_voltage, new_current = calibrated_pair(voltage, current, [entry])
    bottom_a, top_a, band = resistor_correction(new_voltage, current, entry)
    volts, true_a = load_volts(new_voltage, entry), band.pivot
    is_one_range = not current.accuracy or (
        band_at(current.accuracy, true_a).name == band_at(current.accuracy, amps.mean()).name
    )
    if not is_one_range or np.mean((bottom_a < amps) & (amps <= top_a)) < _LEAST_IN_REACH:
        raise _Unfit(
            f"draws {format_quantity(true_a, 'A')}, which is too near the edge of one of the "
            "meter's ranges, or lost in its noise. Draw more current, or set `averaging`"
        )
    rated = current.accuracy and band_at(current.accuracy, true_a)
    if not any(it.basis == "resistor" for it in new_current.accuracy or ()):
        better = "a finer resistor" if entry.multimeter_v else "a multimeter's reading with --volts"
        raise _Unfit(f"would be known no better than the meter is rated. Give {better}")
    return LoadFigures(
        entry=entry,
        true_a=true_a,
        from_a=bottom_a + band.shift,
        to_a=top_a + band.shift,
        load_w=volts * true_a,
        before_w=load_error_w(voltage, rated, volts, true_a) if rated else None,
        after_w=load_error_w(new_voltage, band, volts, true_a),
    )

"""What an explanation found, in words."""

from collections.abc import Iterator

from rig.figures.bursts import burst_energy
from rig.figures.figure import FigureValue
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate
from rig.models.explanation import Inrush
from rig.models.patterns import Periodic
from rig.models.run import Segment
from rig.units import format_number, format_quantity, scale_for

_RESOLVED_CELLS = 3


def percentiles_sentence(found: dict[str, FigureValue]) -> str:
    given = [f"{name} is {it.text}" for name, it in found.items() if not it.withheld]
    lacking = {it.withheld: name for name, it in reversed(found.items()) if it.withheld}
    sentences = [f"The power's {', '.join(given)}."] if given else []
    return " ".join([*sentences, *(f"No {name}: {why}" for why, name in reversed(lacking.items()))])


def periodic_sentences(segment: Segment, periodic: list[Periodic]) -> Iterator[str]:
    for it in periodic:
        length = _rough(it.duration_s, 2)
        if it.duration_s < _RESOLVED_CELLS * it.resolution_s:
            length = f"under {format_quantity(_RESOLVED_CELLS * it.resolution_s, 's', 3)}"
        what, whose = (
            ("the drive wakes", "its idle") if segment.idle else ("the power rises", "the")
        )
        share = f"{it.share:.0%}" if it.share >= 0.0995 else f"{100 * it.share:.2g}%"
        energy = FIGURES["energy"].value_from(burst_energy(segment, it)).text
        floor = _rough(it.floor_w, 3, "W")
        yield (
            f"Every {_rough(it.period_s, 3)} {what} for {length}. That is {share} of {whose} "
            f"energy: {it.count:,} bursts of {energy}, above a floor of {floor}."
        )
    if not periodic:
        yield "No burst repeats."


def per_io_sentence(segment: Segment, joules: Estimate, floor_w: float) -> str:
    energy, floor = FIGURES["energy"].value_from(joules).text, _rough(floor_w, 3, "W")
    if (ios := segment.single_ios) is None:
        return f"Each I/O costs {energy} at this load, above a floor of {floor}."
    busy = FIGURES["io_busy_time"].of(segment)
    assert busy
    left_out = (
        f" It leaves out {ios.left_out} that lay far from the others." if ios.left_out else ""
    )
    return (
        f"One I/O costs {energy} above a floor of {floor}. It takes {_rough(ios.latency_s, 2)}, "
        f"and the drive then stays busy for {busy.text}. That is the mean of {ios.count}.{left_out}"
    )


def inrush_sentences(inrush: Inrush, is_ready: bool) -> Iterator[str]:
    length, energy = _rough(inrush.end_s - inrush.start_s, 3), _rough(inrush.energy_j, 3, "J")
    until = f"the {length} until the drive is ready" if is_ready else f"the next {length}"
    yield f"The power comes on at {inrush.start_s:.4f} s, and {energy} flow in {until}."
    for name, it in inrush.rails.items():
        rise, charge = format_number(it.rise_a_per_s / 1e3, 3), _rough(it.charge_c, 3, "C")
        yield (
            f"{name} peaks at {_rough(it.peak_a, 3, 'A')}, rises by up to {rise.rstrip('.')} A/ms "
            f"over {format_quantity(it.rise_s, 's')}, and takes {charge}."
        )


def _rough(value: float, digits: int, unit: str = "s") -> str:
    factor, unit = scale_for(value, unit)
    return f"{format_number(value * factor, digits).removesuffix('.')} {unit}"

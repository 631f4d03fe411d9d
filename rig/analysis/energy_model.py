"""A run's power as a floor, plus a cost for each I/O and each byte."""

import itertools
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from rig.analysis.conditions import supply_text
from rig.figures.digits import with_bar
from rig.figures.scatter import student_t
from rig.models.explanation import Cost, EnergyModel
from rig.models.run import Run, Segment
from rig.protocols import Floats
from rig.units import scale_for

_WORST_ERROR = 0.1
_SPARE_TESTS = 2
_COSTS = {  # the unit, and how people read it
    "floor": ("W", 1, "as a floor"),
    "read": ("J", 1, "for each read"),
    "write": ("J", 1, "for each write"),
    "byte_read": ("J", 1e6, "for each MB read"),
    "byte_written": ("J", 1e6, "for each MB written"),
}


def energy_model(run: Run) -> EnergyModel | None:
    """Returns None if the run has no workload."""
    tests = _tests(run)
    if not any(segments[0].io for segments in tests):
        return None
    rates = np.array([np.mean([_rates(it) for it in segments], axis=0) for segments in tests])
    watts = np.array([np.mean([it.power.mean_w or 0 for it in segments]) for segments in tests])
    columns = _independent(rates)
    if len(tests) < (needed := len(columns) + _SPARE_TESTS):
        why = f"A model takes {needed} different workloads, and this run has {len(tests)}."
        return EnergyModel(tests=len(tests), withheld=why, text=why)
    rates = rates[:, columns]
    errors = np.array([_error_if_left_out(rates, watts, at) for at in range(len(tests))])
    error, worst = float(np.sqrt(np.mean(errors**2))), int(np.abs(errors).argmax())
    checked = (
        f"On each of {len(tests)} workloads, when it was left out of the fit, that is off by "
        f"{error:.1%} as a rule, and by {abs(errors[worst]):.1%} for {tests[worst][0].name}."
    )
    model = EnergyModel(tests=len(tests), error=error, worst_error=abs(errors[worst]), text="")
    if error > _WORST_ERROR:
        why = f"A floor plus a cost for each I/O and byte does not fit this drive. {checked}"
        return model.model_copy(update={"withheld": why, "text": why})
    lengths_s = np.array([sum(it.end_s - it.start_s for it in segments) for segments in tests])
    model.costs = _costs([list(_COSTS)[at] for at in columns], rates, watts, lengths_s)
    model.text = f"Power is {'; '.join(it.text for it in model.costs.values())}. {checked}"
    return model


def _tests(run: Run) -> list[list[Segment]]:
    """Returns each test's repeats, under the commonest power state, power saving and supply."""
    by_setting: dict[Hashable, dict[Hashable, list[Segment]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for it in run.current_segments:
        is_awake = it.idle and it.idle.condition == "active"
        is_load = it.io and not it.io.cached and it.role in ("test", "sweep", "support")
        if (is_load or is_awake) and (it.power.mean_w or 0) > 0 and it.phase in (None, "steps"):
            saving = it.parameters.get("condition") or "active"
            setting = it.cap and it.cap.label, saving, supply_text(it)
            by_setting[setting][it.test_key].append(it)
    return list(max(by_setting.values(), key=len, default={}).values())


def _rates(segment: Segment) -> list[float]:
    """In the order of `_COSTS`."""
    ways = (segment.io.read, segment.io.write) if segment.io else (None, None)
    return [
        1,
        *(it.iops if it else 0 for it in ways),
        *(it.mb_per_s * 1e6 if it else 0 for it in ways),
    ]


def _independent(rates: Floats) -> list[int]:
    """With one block size, a byte's cost cannot be told from an I/O's, and stays in that."""
    scaled, columns = rates / np.maximum(rates.max(axis=0), 1e-30), list[int]()
    for at in range(rates.shape[1]):
        if np.linalg.matrix_rank(scaled[:, [*columns, at]], tol=1e-3) > len(columns):
            columns.append(at)
    return columns


def _fit(rates: Floats, watts: Floats) -> Floats:
    """Returns the costs that leave the least relative error, of which none is below zero."""
    weighted, best = rates / watts[:, None], (np.inf, np.zeros(rates.shape[1]))
    sizes = np.maximum(weighted.max(axis=0), 1e-30)
    for used in itertools.product([True, False], repeat=rates.shape[1]):
        costs = np.linalg.lstsq(weighted / sizes * used, np.ones(len(watts)))[0] * used / sizes
        if costs.min() >= 0 and (error := np.sum((weighted @ costs - 1) ** 2)) < best[0]:
            best = error, costs
    return best[1]


def _error_if_left_out(rates: Floats, watts: Floats, at: int) -> float:
    costs = _fit(np.delete(rates, at, axis=0), np.delete(watts, at))
    return float(rates[at] @ costs / watts[at] - 1)


def _costs(names: list[str], rates: Floats, watts: Floats, lengths_s: Floats) -> dict[str, Cost]:
    values, weighted = _fit(rates, watts), rates / watts[:, None]
    freedom, sizes = len(watts) - len(names), weighted.max(axis=0)
    variance = np.sum((weighted @ values - 1) ** 2) / freedom
    inverse = np.linalg.pinv((weighted / sizes).T @ (weighted / sizes))
    bars = student_t(freedom) * np.sqrt(variance * np.diag(inverse)) / sizes
    joules, costs = lengths_s @ rates * values, {}
    for name, value, bar, share in zip(names, values, bars, joules / joules.sum(), strict=True):
        unit, per, words = _COSTS[name]
        factor, prefixed = scale_for(max(value, bar) * per, unit)
        amount = with_bar(value * per * factor, bar * per * factor)
        text = f"{amount} {prefixed} {words} ({share:.0%} of the energy)"
        costs[name] = Cost(
            value=value, low=max(value - bar, 0), high=value + bar, share=share, text=text
        )
    return costs

"""Measuring in rounds until the mean power's scatter is as small as was asked for.

Stopping as soon as the scatter looks small would favour calm stretches, and so bias both the mean
and its bar. So each round's length is fixed from the rounds before it, and only the last counts.
"""

import math
from collections.abc import Callable

from rig.models.actions import Timed
from rig.models.run import Precision, Segment
from rig.units import format_quantity, rough_duration

_FIRST_SHARE, _SHORTEST_FIRST_S, _LONGEST_FIRST_S = 0.05, 1, 10
_MARGIN = 2.5  # both rounds' scatters are only estimates, and the last should seldom fall short
_LEAST_GROWTH = 2


def first_round_s(action: Timed) -> float:
    if action.precision is None:
        return action.duration_s
    usual_s = min(max(_FIRST_SHARE * action.duration_s, _SHORTEST_FIRST_S), _LONGEST_FIRST_S)
    return min(usual_s, action.duration_s / 4)


def measure_for(action: Timed, measure: Callable[[float], Segment]) -> Segment:
    """`measure` takes one round of so many seconds. With no `precision` there is just one."""
    longest_s, first_s = action.duration_s, first_round_s(action)
    if action.precision is None:
        return measure(longest_s)
    length_s, spent_s = first_s, 0.0
    while True:
        segment, spent_s = measure(length_s), spent_s + length_s
        errors, left_s = segment.power.errors, longest_s - spent_s
        scatter_w = errors.mean_scatter_w if errors else None
        asked_w = action.precision_w(segment.power.mean_w or 0)
        is_reached = scatter_w is not None and scatter_w <= asked_w
        if (is_reached and spent_s > first_s) or left_s <= length_s:
            break
        shortfall = (scatter_w / asked_w) ** 2 if scatter_w is not None and asked_w else math.inf
        length_s *= max(_MARGIN * shortfall, _LEAST_GROWTH)
        length_s = round(length_s if 3 * length_s <= left_s else left_s, 3)
    segment.parameters = segment.parameters | {"duration_s": length_s}
    segment.precision = Precision(
        asked_w=asked_w, scatter_w=scatter_w, reached=is_reached, spent_s=spent_s
    )
    if not is_reached:
        got = "unknown" if scatter_w is None else f"±{format_quantity(scatter_w, 'W', 2)}"
        fix = "Lengthen `duration`."
        if scatter_w and asked_w:
            needed_s = _MARGIN * length_s * (scatter_w / asked_w) ** 2
            fix = f"That may take {rough_duration(needed_s)}. Lengthen `duration`, or ask for less."
        segment.add_finding(
            "out_of_time",
            f"It ran out of time after {rough_duration(spent_s)}. Its scatter is {got}, and "
            f"±{format_quantity(asked_w, 'W', 2)} was asked for. {fix}",
        )
    return segment

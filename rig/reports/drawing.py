"""Drawing each kind of chart on a canvas."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from rig.reports.canvas import INNER_IN, MARGIN_IN, WIDTH_IN, Canvas
from rig.reports.chart import Axis, AxisName, Chart, Series, bar_colour, capitalised, line_colour

_MARKERS = "os^vDPX<>h*"  # 11, so that few drives share both a marker and a colour
_DASHES = "-", "--", ":", "-."
_NAMES_IN = 2.9
_BAR_IN, _BAR_TEXT_IN = 0.245, 2.2
_Y_LABELS_IN = 0.75
_MOST_VECTOR_DOTS = 3000


def draw(chart: Chart, canvas: Canvas) -> None:
    {"bars": _bars, "dots": _dots, "band": _band, "stack": _stack}.get(chart.kind, _lines)(
        chart, canvas
    )


def _bars(chart: Chart, canvas: Canvas) -> None:
    theme, (low, high) = canvas.theme, chart.axes["x"].limits
    names = [canvas.wrapped(it.label, _NAMES_IN, 3, bold=it.is_highlighted) for it in chart.series]
    names_in = max(
        canvas.width_in(line, bold=series.is_highlighted)
        for series, lines in zip(chart.series, names, strict=True)
        for line in lines
    )
    texts = [_bar_text(canvas, series) for series in chart.series]
    heights = (max(len(name), len(text)) for name, text in zip(names, texts, strict=True))
    rows_in = [max(lines * canvas.line_in() + 0.08, 0.34) for lines in heights]
    left_in, values = MARGIN_IN + names_in + 0.1, chart.values(1)
    ends = [value + (it.whisker or 0) for value, it in zip(values, chart.series, strict=True)]
    shares = [0 if math.isnan(it) else min(max((it - low) / (high - low), 0), 1) for it in ends]
    room_in = WIDTH_IN - MARGIN_IN - left_in
    width_in = min(
        room_in - 0.15,
        *(
            (room_in - max(canvas.width_in(it, bold=True) for it in text) - 0.06) / max(share, 1e-9)
            for text, share in zip(texts, shares, strict=True)
        ),
    )
    axes = canvas.axes(left_in, canvas.top_in, width_in, sum(rows_in))
    _scale(axes, canvas, chart, "x", width_in)
    axes.set(ylim=(canvas.top_in + sum(rows_in), canvas.top_in), yticks=[])
    for row, series in enumerate(chart.series):
        middle_in = canvas.top_in + sum(rows_in[:row]) + rows_in[row] / 2
        style: dict[str, Any] = {"va": "center", "bold": series.is_highlighted}
        canvas.text(left_in - 0.08, middle_in, names[row], ha="right", **style)
        is_missing = math.isnan(values[row])
        if is_missing:
            style["color"] = theme.warning
        canvas.text(left_in + shares[row] * width_in + 0.05, middle_in, texts[row], **style)
        if not is_missing:
            look: dict[str, Any] = {"color": bar_colour(series, theme)}
            if series.origin == "entered":
                look |= {"hatch": "////", "edgecolor": theme.background, "linewidth": 0}
            name = f"bar-{row + 1}-highlighted" if series.is_highlighted else f"bar-{row + 1}"
            axes.barh(middle_in, values[row], _BAR_IN, gid=name, zorder=2, **look)
        if series.whisker:
            reach = [values[row] - series.whisker, values[row] + series.whisker]
            whisker: dict[str, Any] = {"color": theme.text, "linewidth": 1, "marker": "|"}
            axes.plot(reach, [middle_in] * 2, gid=f"whisker-{row + 1}", zorder=3, **whisker)
    canvas.top_in += sum(rows_in) + 2 * canvas.line_in() + 0.2


def _bar_text(canvas: Canvas, series: Series) -> list[str]:
    """Long remarks go under the figure."""
    if canvas.width_in(series.text, bold=True) <= _BAR_TEXT_IN or not series.remarks:
        return canvas.wrapped(series.text, _BAR_TEXT_IN + 0.4, 1)
    return [series.figure, *canvas.wrapped(series.remarks, _BAR_TEXT_IN, 2, bold=True)]


def _stack(chart: Chart, canvas: Canvas) -> None:
    """Draws its panels one above another, over one time axis."""
    names, height_in = [name for name in chart.axes if name != "x"], 1.35
    for name in names:
        left_in, width_in = MARGIN_IN + _Y_LABELS_IN, INNER_IN - _Y_LABELS_IN - 0.1
        axes = _panel(chart, canvas, left_in, width_in, height_in, name)
        if name != names[-1]:
            axes.tick_params(labelbottom=False)
            axes.set_xlabel("")
        for series in chart.series:
            x, y = (
                np.array(chart.values(chart.axes[it].column, series.rows)) for it in ("x", name)
            )
            style = _line_style(chart, canvas, series)
            axes.plot(
                x[~np.isnan(y)], y[~np.isnan(y)], gid=f"{name}-series-{series.number + 1}", **style
            )
        canvas.top_in += height_in + 0.15
    canvas.top_in += 2 * canvas.line_in() + 0.1
    _legend(chart, canvas)


def _lines(chart: Chart, canvas: Canvas) -> None:
    names: list[AxisName] = ["y", "y2"] if "y2" in chart.axes else ["y"]
    each_in, height_in = (INNER_IN - 0.1) / len(names), 2.9
    for number, name in enumerate(names):
        left_in = MARGIN_IN + number * each_in + _Y_LABELS_IN
        axes = _panel(chart, canvas, left_in, each_in - _Y_LABELS_IN, height_in, name)
        for series in chart.series:
            x, y = (chart.values(chart.axes[it].column, series.rows) for it in ("x", name))
            style = _line_style(chart, canvas, series)
            axes.plot(x, y, gid=f"{name}-series-{series.number + 1}", **style)
            if ends := [chart.values(it, series.rows) for it in chart.axes[name].extra_columns]:
                axes.vlines(x, ends[0], ends[1], style["color"], linewidth=1)
    canvas.top_in += height_in + 2 * canvas.line_in() + 0.25
    _legend(chart, canvas)


def _line_style(chart: Chart, canvas: Canvas, series: Series) -> dict[str, Any]:
    theme, number = canvas.theme, series.number
    first = min((it.number for it in chart.series if it.is_highlighted), default=0)
    colour = line_colour(series, theme)
    turn = number - first if series.is_highlighted else number // len(theme.palette)
    if chart.kind in ("traces", "stack"):  # it has too many points for markers
        dashes = _DASHES[turn % len(_DASHES)]
        return {
            "color": colour,
            "linestyle": dashes,
            "linewidth": 1.4 if series.is_highlighted else 1,
        }
    return {
        "color": colour,
        "marker": _MARKERS[number % len(_MARKERS)],
        "markersize": (8 if chart.kind == "points" else 4) * (1.25 if series.is_highlighted else 1),
        "markerfacecolor": theme.background if series.origin == "entered" else colour,
        "linestyle": "none" if chart.kind == "points" else _DASHES[turn % len(_DASHES)],
        "linewidth": 2.4 if series.is_highlighted else 1.2,
        "zorder": 4 if series.is_highlighted else 3,
    }


def _legend(chart: Chart, canvas: Canvas) -> None:
    size, key_in = canvas.size * 0.9, 0.42
    widest_in = max(canvas.width_in(it.label, size, it.is_highlighted) for it in chart.series)
    fewest = 2 if len(chart.series) > 8 else 1
    count = min(max(int(INNER_IN // (widest_in + key_in + 0.15)), fewest), 3)
    each_in, places, height_in = INNER_IN / count, [], 0.0
    for first in range(0, len(chart.series), count):
        row = chart.series[first : first + count]
        wrapped = [
            canvas.wrapped(it.label, each_in - key_in - 0.1, 3, size, it.is_highlighted)
            for it in row
        ]
        for at, series in enumerate(row):
            places.append((at * each_in, height_in, series, wrapped[at]))
        height_in += max(map(len, wrapped)) * canvas.line_in(size) + 0.05
    axes = canvas.axes(MARGIN_IN, canvas.top_in, INNER_IN, height_in)
    axes.set(xlim=(0, INNER_IN), ylim=(height_in, 0))
    axes.set_axis_off()
    for left_in, top_in, series, lines in places:
        x, y = left_in + np.array([0, 0.17, 0.34]), [top_in + canvas.line_in(size) * 0.4] * 3
        axes.add_line(
            Line2D(x, y, markevery=[1], clip_on=False, **_line_style(chart, canvas, series))
        )
        text_left_in = MARGIN_IN + left_in + key_in
        canvas.text(text_left_in, canvas.top_in + top_in, lines, series.is_highlighted, size=size)
    canvas.top_in += height_in + 0.06


def _dots(chart: Chart, canvas: Canvas) -> None:
    """Draws a panel for each drive, as their clouds of dots would hide each other."""
    theme, size = canvas.theme, canvas.size * 0.9
    count = 2 if len(chart.series) == 4 else min(len(chart.series), 3)
    each_in, height_in = (INNER_IN - _Y_LABELS_IN + 0.15) / count, 2.9 if count == 1 else 1.6
    width_in = each_in - 0.25
    for first in range(0, len(chart.series), count):
        row = chart.series[first : first + count]
        titles = [
            canvas.wrapped(it.label, width_in + 0.1, 3, size, it.is_highlighted) for it in row
        ]
        canvas.top_in += max(map(len, titles)) * canvas.line_in(size) + 0.08
        for at, series in enumerate(row):
            left_in = MARGIN_IN + _Y_LABELS_IN + at * each_in
            bold = series.is_highlighted
            canvas.text(left_in, canvas.top_in - 0.04, titles[at], bold, size=size, va="bottom")
            axes = _panel(chart, canvas, left_in, width_in, height_in)
            if at:
                axes.tick_params(labelleft=False)
                axes.set_ylabel("")
            axes.plot(
                *(chart.values(axis.column, series.rows) for axis in chart.axes.values()),
                ".",
                markersize=4 if len(series.rows) < 300 else 1.5,
                color=bar_colour(series, theme),
                rasterized=len(chart.rows) > _MOST_VECTOR_DOTS,
            )
        canvas.top_in += height_in + 2 * canvas.line_in() + 0.2


def _band(chart: Chart, canvas: Canvas) -> None:
    theme, size, (low_s, high_s) = canvas.theme, canvas.size * 0.8, chart.axes["x"].limits
    left_in, height_in = MARGIN_IN + _Y_LABELS_IN, 2.9
    width_in = INNER_IN - _Y_LABELS_IN - 0.1

    def place_in(time_s: float) -> float:
        return left_in + width_in * min(max((time_s - low_s) / (high_s - low_s), 0), 1)

    spans = [
        (name, place_in(start_s), place_in(end_s))
        for name, start_s, end_s in chart.windows
        if end_s > low_s and start_s < high_s
    ]
    spans.sort(key=lambda span: span[1] + span[2])
    lies_flat = all(
        all(canvas.width_in(word, size) < end - start for word in name.split())
        and "…" not in "".join(canvas.wrapped(name, end - start, 3, size))
        and start >= before[2] - 0.01
        for (name, start, end), before in zip(spans, [("", 0, 0), *spans], strict=False)
    )
    if lies_flat:
        names = [canvas.wrapped(name, end - start, 3, size) for name, start, end in spans]
        canvas.top_in += max(map(len, names), default=0) * canvas.line_in(size) + 0.04
    else:
        names = [canvas.wrapped(name, 2.1, 1, size) for name, _, _ in spans]
        canvas.top_in += max(canvas.width_in(name, size) for (name,) in names) + 0.2
    middles = [(start + end) / 2 for _, start, end in spans]
    places = middles if lies_flat else _spread(middles, canvas.line_in(size), left_in + width_in)
    axes = _panel(chart, canvas, left_in, width_in, height_in)
    top_in, turn = (canvas.top_in - 0.04, 0) if lies_flat else (canvas.top_in - 0.18, 90)
    for name, middle_in, name_in in zip(names, middles, places, strict=True):
        canvas.text(name_in, top_in, name, size=size, ha="center", va="bottom", rotation=turn)
        if not lies_flat:
            x = [(at_in - left_in) / width_in for at_in in (middle_in, name_in)]
            leader = Line2D(x, [1, 1 + 0.14 / height_in], transform=axes.transAxes, clip_on=False)
            leader.set(color=theme.text, linewidth=0.5)
            axes.add_line(leader)
    axes.grid(False, axis="x")
    for _, start_s, end_s in chart.windows:
        axes.axvspan(start_s, end_s, facecolor=theme.grid, edgecolor=theme.background, alpha=0.6)
    times_s, mean_w, low_w, high_w = map(chart.values, range(4))
    axes.fill_between(
        times_s, low_w, high_w, color=theme.palette[0], alpha=0.3, linewidth=0, gid="band"
    )
    marker = "." if len(times_s) < 100 else ""
    axes.plot(times_s, mean_w, color=theme.palette[0], linewidth=0.9, marker=marker, gid="mean")
    canvas.top_in += height_in + 2 * canvas.line_in() + 0.2


def _spread(places: list[float], least: float, end: float) -> list[float]:
    """Moves ascending positions at least `least` apart, with none beyond `end`."""
    moved = list(places)
    for at in range(1, len(moved)):
        moved[at] = max(moved[at], moved[at - 1] + least)
    for at in reversed(range(len(moved))):
        moved[at] = min(moved[at], moved[at + 1] - least if at + 1 < len(moved) else end)
    return moved


def _panel(
    chart: Chart, canvas: Canvas, left_in: float, wide_in: float, high_in: float, y: AxisName = "y"
) -> Axes:
    """Adds a pair of scaled axes below what the canvas already holds."""
    axes = canvas.axes(left_in, canvas.top_in, wide_in, high_in)
    _scale(axes, canvas, chart, "x", wide_in)
    _scale(axes, canvas, chart, y, high_in)
    return axes


def _scale(axes: Axes, canvas: Canvas, chart: Chart, name: AxisName, length_in: float) -> None:
    axis: Axis = chart.axes[name]
    letter = name[0]
    ruler = axes.xaxis if letter == "x" else axes.yaxis
    heading = axis.title or chart.columns[axis.column]
    if axis.is_log:
        axes.set(**{f"{letter}scale": "log"})
    axes.set(**{f"{letter}lim": axis.limits, f"{letter}label": capitalised(heading)})
    ruler.set_minor_locator(NullLocator())
    ruler.grid(True)
    if axis.ticks:
        ticks = [tick for tick in axis.ticks if axis.limits[0] <= tick <= axis.limits[1]]
        widest_in = max(canvas.width_in(text, canvas.size * 0.9) for text in axis.ticks.values())
        ticks = ticks[:: math.ceil(len(ticks) * (widest_in + 0.02) / length_in) or 1]
        ruler.set_ticks(ticks, [axis.ticks[tick] for tick in ticks])
        return
    if not axis.is_log:
        apart_in = 0.7 if letter == "x" else 0.4
        most_ticks = max(int(length_in / apart_in), 2)
        ruler.set_major_locator(MaxNLocator(most_ticks, steps=[1, 2, 2.5, 5, 10]))
    is_large = axis.limits[1] >= 1e5 and axis.limits[1] - axis.limits[0] >= 1e4
    ruler.set_major_formatter(FuncFormatter(lambda value, _: _tick_label(value, is_large)))


def _tick_label(value: float, is_large: bool) -> str:
    if is_large and abs(value) >= 1e3:
        return f"{value / 1e6:.6g}M" if abs(value) >= 1e6 else f"{value / 1e3:.6g}k"
    return f"{value:,.9g}"

"""The report as XLSX, with charts that the spreadsheet draws from its own cells."""

from pathlib import Path
from typing import Any

from rig.exports.cells import Cell
from rig.exports.workbook import new_workbook, write_rows
from rig.models.reports import Theme
from rig.reports.chart import Axis, Chart, Series, bar_colour, line_colour
from rig.reports.content import Content

_ROW_PX, _CHART_WIDTH_PX = 20, 720
_MARKERS = "circle", "square", "triangle", "diamond", "x"


def write_workbook(content: Content, path: Path) -> None:
    with new_workbook(path) as book:
        bold, sheet = book.add_format({"bold": True}), book.add_worksheet("Summary")
        sheet.set_column(0, 0, 48)
        sheet.set_column(1, 20, 20)
        row = write_rows(sheet, 0, [[content.spec.title]], bold)
        if content.is_simulated:
            row = write_rows(sheet, row, [["Holds SIMULATED figures."]], bold)
        for table in [*filter(None, [content.ranking]), *content.tables.values(), *content.setup]:
            row = write_rows(
                sheet, row + 1, [[table.title], table.number_columns or table.columns], bold
            )
            row = write_rows(
                sheet, row, [*(table.numbers or table.rows), *([note] for note in table.notes)]
            )
        row = write_rows(sheet, row + 1, [["How we tested"]], bold)
        write_rows(sheet, row, ([paragraph] for paragraph in content.method))
        for section, tests in content.outline.items():
            charts = [chart for charts in tests.values() for chart in charts]
            _write_section(
                book,
                book.add_worksheet(section if section != "Summary" else "Main charts"),
                charts,
                content.spec.theme,
                bold,
            )


def _write_section(book: Any, sheet: Any, charts: list[Chart], theme: Theme, bold: Any) -> None:
    """Writes a sheet with the charts on the left and their numbers on the right."""
    sheet.set_column_pixels(0, 0, _CHART_WIDTH_PX + 10)
    sheet.set_column(1, 1, 44)
    sheet.set_column(2, 14, 20)
    row = 0
    for chart in (it for it in charts if not it.repeats_data):
        parts = chart.title, chart.subtitle_sentences[0], chart.banner
        title = ". ".join(filter(None, parts))
        top = write_rows(sheet, row, [[None, title], [None, *chart.columns]], bold)
        rows: list[list[Cell]] = [[None, *cells] for cells in chart.rows]
        if chart.kind != "band":
            for series in chart.series:
                marks = series.remarks
                if not marks and chart.rows[series.rows[0]][1] is None:
                    marks = series.figure
                rows[series.rows[0]][1] = f"{series.label} {marks}".strip()
        end = write_rows(sheet, top, [*rows, *([None, note] for note in chart.notes)])
        height_px = max(150 + 30 * len(chart.series), 240) if chart.kind == "bars" else 400
        for native in _native_charts(book, sheet.name, chart, top, theme):
            # The title is read from a cell, as XlsxWriter takes some titles for formulas.
            native.set_title({"name": [sheet.name, top - 2, 1], "name_font": {"size": 11}})
            native.set_size({"width": _CHART_WIDTH_PX, "height": height_px})
            sheet.insert_chart(row, 0, native)
            row += height_px // _ROW_PX + 1
        row = max(row, end) + 1


def _native_charts(book: Any, sheet: str, chart: Chart, top: int, theme: Theme) -> list[Any]:
    def cells(rows: range, column: int) -> list[object]:
        return [sheet, top + rows[0], column + 1, top + rows[-1], column + 1]

    def scale(axis: Axis) -> dict[str, object]:
        base = {"log_base": 2 if axis.ticks else 10}
        limits = base if axis.is_log else {"min": axis.limits[0], "max": axis.limits[1]}
        return {"name": chart.columns[axis.column], "num_format": "General", **limits}

    x = chart.axes["x"]
    if chart.kind == "bars":
        native, every = book.add_chart({"type": "bar"}), range(len(chart.rows))
        colours = [bar_colour(series, theme) for series in chart.series]
        large = any(value >= 100 for value in chart.values(1))
        reach = [series.whisker or 0 for series in chart.series]
        whiskers = {"type": "custom", "plus_values": reach, "minus_values": reach}
        native.add_series(
            {"categories": cells(every, 0), "values": cells(every, 1), "gap": 40}
            | ({"x_error_bars": whiskers} if any(reach) else {})
            | {"points": [{"fill": {"color": colour}} for colour in colours]}
            | {"data_labels": {"value": True, "num_format": "#,##0" if large else "0.000"}}
        )
        native.set_x_axis(scale(x))
        native.set_y_axis({"reverse": True})
        native.set_legend({"none": True})
        return [native]
    natives = []
    for y in [axis for name, axis in chart.axes.items() if name != "x"]:
        native = book.add_chart({"type": "scatter"})
        for series in chart.series:
            for column in (*y.extra_columns, y.column) if chart.kind == "band" else [y.column]:
                if chart.kind == "band":
                    name = [sheet, top - 1, column + 1]
                else:
                    name = [sheet, top + series.rows[0], 1]
                xs, ys = cells(series.rows, x.column), cells(series.rows, column)
                style = _series_style(chart, series, theme, is_edge=column != y.column)
                native.add_series({"name": name, "categories": xs, "values": ys} | style)
        native.set_x_axis(scale(x))
        native.set_y_axis(scale(y))
        native.set_legend({"position": "bottom"})
        native.show_blanks_as("span" if chart.kind == "stack" else "gap")
        natives.append(native)
    return natives


def _series_style(chart: Chart, series: Series, theme: Theme, is_edge: bool) -> dict[str, object]:
    is_faint = is_edge and not series.is_highlighted
    colour = {"color": theme.grid if is_faint else line_colour(series, theme)}
    shape, size = _MARKERS[series.number % len(_MARKERS)], 2 if chart.kind == "dots" else 7
    marker = {"type": shape, "size": size, "fill": colour, "border": colour}
    return {
        "line": {**colour, "width": 1.5}
        if chart.kind in ("lines", "traces", "band", "stack")
        else {"none": True},
        "marker": {"type": "none"} if chart.kind in ("traces", "band", "stack") else marker,
    }

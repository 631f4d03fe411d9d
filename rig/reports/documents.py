"""The report as HTML and as Markdown."""

import base64
from collections.abc import Iterator
from pathlib import Path

import jinja2

from rig.exports.cells import Cell, markdown_text
from rig.reports.chart import Chart, capitalised
from rig.reports.comparisons import Digits, Table
from rig.reports.content import Content
from rig.reports.summary import SECTION as SUMMARY
from rig.units import format_number

_SIMULATED = "This report holds SIMULATED figures, which come from no physical drive."


def html(content: Content, svgs: dict[str, bytes]) -> str:
    """Renders the report as one file, with no script and nothing to fetch."""
    return _rendered("report.html", content, svgs)


def claims_html(content: Content, svgs: dict[str, bytes]) -> str:
    """Renders a page for each run that has claims."""
    return _rendered("claims.html", content, svgs)


def _rendered(template: str, content: Content, svgs: dict[str, bytes]) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"cell": _cell, "sentence": capitalised}
    environment.tests["figure"] = _is_number
    return environment.from_string(Path(__file__).with_name(template).read_text("utf-8")).render(
        content=content,
        sheets=content.sheets,
        theme=content.spec.theme,
        banner=_SIMULATED if content.is_simulated else "",
        pictures={name: base64.b64encode(svg).decode() for name, svg in svgs.items()},
    )


def markdown(content: Content) -> str:
    return "\n\n".join(_blocks(content)) + "\n"


def _blocks(content: Content) -> Iterator[str]:
    yield f"# {markdown_text(content.spec.title)}"
    if content.is_simulated:
        yield f"**{_SIMULATED}**"
    if content.ranking:
        yield from _table(content.ranking)
    yield from (_picture(it) for it in content.charts if it.section == SUMMARY)
    yield "## How we tested"
    yield from _bullets(content.method)
    for section, tests in content.outline.items():
        if section == SUMMARY:
            continue
        yield f"## {section}"
        for test, charts in tests.items():
            yield f"### {markdown_text(capitalised(test))}"
            if table := content.tables.get(test):
                yield from _table(table)
            elif charts[0].texts:
                chart = charts[0]
                rows = [[it.label, *chart.texts[at]] for it in chart.series for at in it.rows]
                yield from _table(Table(test, chart.columns[: len(rows[0])], rows, chart.notes))
            yield "\n".join(map(_picture, charts))
    for table in content.setup:
        yield f"## {table.title}"
        yield from _table(table)


def _picture(chart: Chart) -> str:
    return f"![{markdown_text(chart.title)}](charts/{chart.id}.png)"


def _table(table: Table) -> Iterator[str]:
    def line(cells: list[Cell] | list[str]) -> str:
        return f"| {' | '.join(markdown_text(_cell(cell)) for cell in cells)} |"

    columns = range(len(table.columns))
    is_text = [any(not _is_number(row[at]) for row in table.rows) for at in columns]
    rule = "|" + "".join("---|" if text else "--:|" for text in is_text)
    yield "\n".join([line(table.columns), rule, *map(line, table.rows)])
    yield from _bullets(table.notes)


def _bullets(lines: list[str]) -> list[str]:
    return ["\n".join(f"- {markdown_text(line)}" for line in lines)] if lines else []


def _is_number(cell: Cell) -> bool:
    return isinstance(cell, Digits) or not isinstance(cell, str)


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    return f"{cell:,}" if isinstance(cell, int) else format_number(cell)

"""Writing a report's files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from rig.exports.cells import csv_text
from rig.models.reports import ChartEntry, ReportIndex, ReportPreview, ReportSpec
from rig.reports import documents
from rig.reports.content import Content, compose
from rig.reports.folder import CLAIMS_FILE, INDEX_FILE, SAVED_FILE
from rig.reports.fonts import font_warnings
from rig.reports.pictures import pictures
from rig.reports.roster import settle
from rig.reports.workbook import write_workbook
from rig.storage.store import Store


def build_report(
    store: Store,
    spec: ReportSpec,
    folder: Path,
    on_progress: Callable[[float], None] = lambda share: None,
) -> ReportIndex:
    """Writes all of a report's files into an empty folder."""
    content, svgs = compose(store, spec), {}
    content.warnings += font_warnings(
        spec.theme.font, "".join(it.all_text for it in content.charts)
    )
    (charts := folder / "charts").mkdir(parents=True)
    for number, chart in enumerate(content.charts, 1):
        png, svgs[chart.id] = pictures(chart, spec.theme, "png", "svg")
        (charts / f"{chart.id}.png").write_bytes(png)
        (charts / f"{chart.id}.svg").write_bytes(svgs[chart.id])
        table = csv_text([chart.columns, *chart.rows])
        encoding = "utf-8" if table.isascii() else "utf-8-sig"  # Excel needs the mark
        (charts / f"{chart.id}.csv").write_text(table, encoding)
        on_progress(number / len(content.charts))
    (folder / "report.html").write_text(documents.html(content, svgs), "utf-8")
    (folder / "report.md").write_text(documents.markdown(content), "utf-8")
    if content.sheets:
        (folder / CLAIMS_FILE).write_text(documents.claims_html(content, svgs), "utf-8")
    write_workbook(content, folder / "report.xlsx")
    _save(content.spec, folder / SAVED_FILE)
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))
    index = _index(content, [*files, INDEX_FILE])
    (folder / INDEX_FILE).write_text(index.model_dump_json(indent=1), "utf-8")
    return index


def preview_report(store: Store, spec: ReportSpec, test: str | None) -> ReportPreview:
    """Draws only one test's charts: the first test's, if the report has no such test."""
    content = compose(store, spec)
    if not test or not any(chart.test == test for chart in content.charts):
        test = content.charts[0].test
    charts = [chart for chart in content.charts if chart.test == test]
    # A choice of drive must mean the same with and without serial numbers.
    named = (
        settle(store, spec.model_copy(update={"redact": False}))[0] if spec.redact else content.spec
    )
    return ReportPreview(
        **dict(_index(content, [])),
        drive_names=[drive.name for drive in named.drives],
        highlight=named.highlight,
        has_claims=bool(content.sheets),
        test=test,
        svg={it.id: pictures(it, spec.theme, "svg")[0].decode() for it in charts},
        csv={it.id: csv_text([it.columns, *it.rows]) for it in charts},
    )


def _index(content: Content, files: list[str]) -> ReportIndex:
    ranking = content.ranking
    rows: list[Sequence[object]] = [ranking.columns, *ranking.rows] if ranking else []
    charts = [
        ChartEntry(**vars(it), subtitle=it.subtitle, simulated=it.is_simulated)
        for it in content.charts
    ]
    return ReportIndex(
        title=content.spec.title,
        simulated=content.is_simulated,
        drives=content.entries,
        warnings=content.warnings,
        charts=charts,
        files=files,
        summary=[[str(cell).replace("\n", " ") for cell in row] for row in rows],
    )


def _save(spec: ReportSpec, path: Path) -> None:
    """Saves the spec with its whole theme, so that new defaults change no saved report."""

    def one_line(mapping: dict[str, Any]) -> CommentedMap:
        node = CommentedMap(mapping)
        node.fa.set_flow_style()
        return node

    saved = {key: value for key, value in spec.model_dump(mode="json").items() if value}
    saved["drives"] = [{key: it for key, it in drive.items() if it} for drive in saved["drives"]]
    saved["axes"] = {chart: one_line(axes) for chart, axes in saved["axes"].items()}
    yaml = YAML()
    yaml.width = 4096
    with path.open("w", encoding="utf-8") as file:
        file.write(f"# To make it again: rig report {SAVED_FILE} -o DIR\n")
        yaml.dump(saved, file)

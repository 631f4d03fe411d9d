"""Everything that a report says, before it is written in any format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from rig.errors import BadInput, StorageError
from rig.exports.cells import slug
from rig.models.documents import nearest_hint
from rig.models.reports import ReportSpec
from rig.models.run import Run
from rig.reports import about, claims, comparisons, power_loss, summary
from rig.reports.answers import ANSWERS, LAPTOP_IDLE
from rig.reports.chart import Chart
from rig.reports.comparisons import Table
from rig.reports.curves import curve_charts
from rig.reports.entries import ComparedDrives, Pairs, gather
from rig.reports.heat import heat_charts
from rig.reports.metrics import GROUPS, METRICS
from rig.reports.paced import paced_chart
from rig.reports.readings import WHOLE_TRACE
from rig.reports.roster import Runs, settle
from rig.reports.shapes import shape_charts
from rig.reports.timelines import consistency_charts, trace_charts
from rig.reports.trends import trend_charts
from rig.reports.typed_titles import words
from rig.storage.store import Store

SECTIONS = (
    summary.SECTION, claims.SECTION, power_loss.SECTION, "Trends",
    "Tests", "Idle", "Curves", "Heat", "Consistency", "Traces",
)  # fmt: skip

_MAX_CHARTS = 2000


@dataclass
class Content:
    spec: ReportSpec  # as it is saved
    entries: list[str]
    charts: list[Chart]
    tables: dict[str, Table]  # by test
    setup: list[Table]
    method: list[str]
    warnings: list[str]  # for whoever makes the report, so they are in none of its documents
    ranking: Table | None
    sheets: list[claims.ClaimSheet]

    @property
    def is_simulated(self) -> bool:
        return any(chart.is_simulated for chart in self.charts)

    @property
    def outline(self) -> dict[str, dict[str, list[Chart]]]:
        """Groups the charts by section, and then by test."""
        outline: dict[str, dict[str, list[Chart]]] = {}
        for chart in self.charts:
            outline.setdefault(chart.section, {}).setdefault(chart.test, []).append(chart)
        return outline


def compose(store: Store, asked: ReportSpec) -> Content:
    for group in set(asked.metrics) - set(GROUPS):
        raise BadInput(f"metrics: there is no {group!r}. {nearest_hint(group, GROUPS)}", "metrics")
    spec, runs, warnings = settle(store, asked)
    compared = gather(spec, runs)
    opening, is_whole = summary.Summary(compared), not (spec.tests or spec.metrics)
    leading = opening.charts() if is_whole else []
    charts = [
        *leading,
        *(trend_charts(compared, list(runs.values()), spec.trend) if spec.trend else ()),
        *_comparisons(store, compared, spec),
        *curve_charts(compared),
        *consistency_charts(compared),
    ]
    if not spec.metrics or "heat" in spec.metrics:
        charts += _not_among(leading, heat_charts(compared))
    if not spec.metrics or "power" in spec.metrics:
        charts += _not_among(leading, filter(None, [paced_chart(compared)]))
    known = [*dict.fromkeys(chart.test for chart in charts), "power trace"]
    for pattern in spec.tests:
        if not any(words(pattern) <= words(test) for test in known):
            raise BadInput(
                f"tests: none is like {pattern!r}. {nearest_hint(pattern, known)}", "tests"
            )
    charts = [chart for chart in charts if _is_wanted(chart.test, spec)]
    for chart in charts:
        if not any(series.is_highlighted for series in chart.series):
            chart.notes.append(f"{spec.highlight} has no figure for this chart.")
    if _is_wanted("power trace", spec):
        charts += _of_each_run(partial(trace_charts, store), spec, runs, warnings, store)
    sheets, own_tables = list[claims.ClaimSheet](), list[Table]()
    if is_whole:
        sheets = list(claims.claim_sheets(spec, runs))
        charts += filter(None, (sheet.chart for sheet in sheets))
        charts += _of_each_run(
            partial(power_loss.power_loss_charts, store), spec, runs, warnings, store
        )
        own_tables = [sheet.table for sheet in sheets]
        own_tables += (
            table
            for it in spec.drives
            for key in it.runs
            for table in power_loss.power_loss_tables(runs[key], it.name)
        )
    if not 0 < len(charts) <= _MAX_CHARTS:
        raise BadInput(f"That gives {len(charts)} charts. Choose other runs, tests or metrics.")
    charts.sort(key=lambda chart: (SECTIONS.index(chart.section), chart.test == WHOLE_TRACE))
    _name_and_scale(charts, spec, warnings)
    tests = dict.fromkeys(
        chart.test for chart in charts if chart.kind == "bars" and chart.section != summary.SECTION
    )
    shown = [reading for test in tests for _, reading in compared.on(test)]
    shown += (it for test in ANSWERS if leading for _, it in compared.on(test))
    curves = {chart.test for chart in charts if chart.kind == "lines"}
    for entry in compared.entries:
        for key, curve in entry.curves.items():
            if key.test in curves:
                shown += curve.values()
    if differing := {it.test for it in charts if it.has_differences and it not in leading}:
        warnings.append(
            f"The drives were measured differently in {len(differing)} of the tests. Each "
            "chart says how."
        )
    if compared.choices and not spec.trend:
        warnings.append(
            "Some tests were run more than once on a drive. The method note says which run counts; "
            "a saved report's `prefer` can choose another."
        )
    warnings += compared.warnings + [it for test, it in compared.unmatched.items() if test in tests]
    warnings += _advice(spec, runs)
    axes = {chart.id: {name: it.limits for name, it in chart.axes.items()} for chart in charts}
    return Content(
        spec.model_copy(update={"axes": axes}),
        [entry.label for entry in compared.entries],
        charts,
        {it.title: it for it in own_tables}
        | {test: comparisons.test_table(test, compared.on(test)) for test in tests},
        [it for it in (about.drives_table(spec, runs), about.system_table(runs)) if it.rows],
        [*about.method_paragraphs(shown), *compared.choices],
        warnings,
        opening.table() if is_whole else None,
        sheets,
    )


def _not_among(leading: list[Chart], charts: Iterable[Chart]) -> list[Chart]:
    return [chart for chart in charts if chart.title not in {it.title for it in leading}]


def _advice(spec: ReportSpec, runs: Runs) -> Iterator[str]:
    """Gives each drive's findings in their own words, once for each code."""
    for drive in spec.drives:
        found: dict[str, list[str]] = {}
        for run in (runs[key] for key in drive.runs):
            tests = (it for it in run.current_segments if it.role != "preparation")
            for name, findings in [
                (run.name, run.findings),
                *((it.name, it.findings) for it in tests),
            ]:
                for finding in findings:
                    found.setdefault(finding.code, []).append(f"{drive.name}, {name}: {finding}")
        for lines in found.values():
            yield lines[0] + (f" ({len(lines) - 1} more have the like.)" if lines[1:] else "")


def _is_wanted(test: str, spec: ReportSpec) -> bool:
    return not spec.tests or any(words(pattern) <= words(test) for pattern in spec.tests)


def _gets_bars(compared: ComparedDrives, test: str, pairs: Pairs) -> bool:
    """With both NVMe and SATA drives, each one's deepest sleep is charted as laptop idle."""
    laptop = compared.on(LAPTOP_IDLE)
    if len({it.run.drive.kind for _, it in laptop if it.run.drive}) > 1:
        deepest = {it.segment.id for _, it in laptop if it.segment}
        measured = (it for _, it in pairs if not it.is_unsupported or it.segment)
        if all(it.segment and it.segment.id in deepest for it in measured):
            return test == LAPTOP_IDLE
    return any(it.is_featured for _, it in pairs)


def _comparisons(store: Store, compared: ComparedDrives, spec: ReportSpec) -> list[Chart]:
    charts: list[Chart] = []
    for test in compared.tests:
        pairs = compared.on(test)
        if _gets_bars(compared, test, pairs) or words(test) in map(words, spec.tests):
            for key in comparisons.charted_metrics(pairs):
                if not spec.metrics or METRICS[key].category in spec.metrics:
                    charts += filter(None, [comparisons.bar_chart(test, key, pairs)])
            if not spec.metrics or {"speed", "power"} <= set(spec.metrics):
                charts += comparisons.power_against_speed(test, pairs)
            if not spec.metrics and _is_wanted(test, spec):
                charts += shape_charts(store, compared, test)
    return charts


def _of_each_run(
    draw: Callable[[Run, str], Iterable[Chart]],
    spec: ReportSpec,
    runs: Runs,
    warnings: list[str],
    store: Store,
) -> list[Chart]:
    charts: list[Chart] = []
    for drive in spec.drives:
        for run in (runs[run_id] for run_id in drive.runs if runs[run_id].samples):
            try:
                charts += draw(run, drive.name)
            except StorageError as error:  # its stored figures still stand
                cause = str(error).replace(f"{store.folder}/", "")
                warnings.append(f"Run {run.id[:8]} has no chart of its trace: {cause}")
    return charts


def _name_and_scale(charts: list[Chart], spec: ReportSpec, warnings: list[str]) -> None:
    taken: set[str] = set()
    for chart in charts:
        test, _, rest = chart.title.replace("+", " plus ").replace(" -", " minus ").partition(": ")
        stem = f"{slug(test, 70)}-{slug(rest, 70)}".strip("-") or "chart"
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
        chart.id = next(name for name in names if name not in taken)
        taken.add(chart.id)
        chart.fit_axes(spec.axes.get(chart.id, {}))
    if (unknown := sorted(spec.axes.keys() - taken)) and not (spec.tests or spec.metrics):
        warnings.append(f"`axes` names charts that this report lacks: {', '.join(unknown[:5])}.")

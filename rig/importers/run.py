"""A file into a stored run: all of it, or nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from rig import units
from rig.analysis.power import window_indices
from rig.analysis.segments import window_segment
from rig.errors import BadInput
from rig.importers.table import TableImport
from rig.models.run import Capture, Run, Segment, Source, now
from rig.provenance import software_versions
from rig.store import Store
from rig.trace.reader import Trace

_CAPTURE_FOLDER = "file-0"
_TOTAL_TOLERANCE = 0.02


@dataclass(frozen=True)
class ImportOptions:
    windows: dict[str, tuple[float, float]]
    volts: float | None
    period_s: float | None

    @classmethod
    def parse(
        cls, windows: Iterable[str], volts: str | None, period: str | None
    ) -> "ImportOptions":
        parsed: dict[str, tuple[float, float]] = {}
        for text in windows:
            name, _, times = text.rpartition("=")
            if not (name.strip() and name.isprintable()) or times.count(":") != 1:
                raise BadInput(f"{text!r} is not a window. Write it like load=1.5:4.", "window")
            if name in parsed or name == "all":
                raise BadInput(f"The window name {name!r} is taken. Choose another.", "window")
            start_s, end_s = (_option("window", units.parse_seconds, t) for t in times.split(":"))
            parsed[name] = start_s, end_s
        options = cls(
            parsed,
            None if volts is None else _option("volts", units.parse_volts, volts),
            None if period is None else _option("period", units.parse_seconds, period),
        )
        if options.volts is not None and options.volts <= 0:
            raise BadInput(f"--volts {volts} is not above zero. Write it like 3.3.", "volts")
        if period is not None and period.strip()[-1].isdigit() and (options.period_s or 0) >= 1:
            raise BadInput(f"--period {period} needs a unit. Write it like 4us or 1s.", "period")
        return options


def _option(field: str, parse: Callable[[object], float], text: str) -> float:
    try:
        return parse(text)
    except BadInput as error:
        raise BadInput(f"--{field}: {error}", field) from None


def import_file(
    store: Store,
    path: Path,
    label: str,
    options: ImportOptions,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Run:
    name = Path(label).name.encode(errors="replace").decode()  # a file name may not be UTF-8
    run = Run(name=name, kind="import", started_at=now(), software=software_versions())
    with store.scratch() as scratch:
        table = TableImport(path, label, scratch, on_progress)
        folder = scratch / "run" / _CAPTURE_FOLDER
        table.write(folder, options.volts, options.period_s)
        trace = Trace(folder)
        run.segments.append(window_segment(run, trace, "all", (0, trace.end_index)))
        for window, times_s in options.windows.items():
            try:
                indices = window_indices(trace, *times_s)
            except BadInput as error:
                raise BadInput(f"--window {window}: {error}", "window") from None
            run.segments.append(window_segment(run, trace, window, indices))
        capture = Capture(
            folder=_CAPTURE_FOLDER,
            period_s=trace.manifest.period_s,
            samples=trace.rows,
            keep="full",
            channels=trace.manifest.channels,
            gaps=trace.gaps.ranges(),
            settings={"volts": trace.manifest.fixed_volts, "period_s": options.period_s},
        )
        run.sources = [Source(name="file", captures=[capture])]
        run.period_s, run.samples = capture.period_s, capture.samples
        run.warnings = table.warnings + _total_warnings(run.segments[0])
        run.state, run.ended_at = "finished", now()
        folder.parent.rename(store.run_folder(run.id))
    store.catalog.save(run)
    return run


def _total_warnings(everything: Segment) -> list[str]:
    total_w = everything.power.mean_w or 0
    rails_w = [rail.mean_w for rail in everything.power.rails.values() if rail.mean_w is not None]
    if rails_w and abs(sum(rails_w) - total_w) > _TOTAL_TOLERANCE * abs(total_w):
        return [
            f"The file's power column averages {total_w:.4g} W, but its rails come to "
            f"{sum(rails_w):.4g} W. The power column is used; check the units in the header."
        ]
    rails = everything.power.rails
    if (idle := [name for name, rail in rails.items() if rail.mean_w is None]) and rails_w:
        return [f"{' and '.join(idle)} has a voltage but no current, so it adds no power."]
    return []

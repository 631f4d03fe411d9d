"""Storing files as a run, whole or not at all."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rig.analysis.power import power_figures
from rig.analysis.segments import whole_segment, window_segment
from rig.errors import BadInput
from rig.importers.archive import import_archive, is_archive
from rig.importers.detect import choose_importer, naming_in_errors
from rig.importers.fio_result import FioResult
from rig.importers.options import ImportOptions
from rig.importers.packed import gunzipped
from rig.importers.reanalysis import name_apart, new_segments
from rig.importers.source import Annotation
from rig.importers.table import TableImport
from rig.kinds.importer import CaptureFile, Importer
from rig.models.run import Capture, Mark, Run, Segment, Source, Sync, now
from rig.plugins import Kinds
from rig.provenance import software_versions
from rig.storage.store import Store
from rig.storage.trace.manifest import capture_checksum
from rig.storage.trace.reader import Trace
from rig.text import Upload, one_line

_CAPTURE_FOLDER = "file-0"
_TOTAL_TOLERANCE = 0.02
_PRODUCT_TOLERANCE = 0.2  # the product of two means is not quite the mean of the products
_NOISE_W = 1e-3
_MAX_ANNOTATIONS = 2000
_MAX_RAILS_TO_TRY = 8


def import_files(
    store: Store,
    kinds: Kinds[Importer],
    files: list[Upload],
    options: ImportOptions,
    fio: FioResult | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Run:
    """Several files are the parts of one capture."""
    if any(map(is_archive, files)):
        if len(files) > 1 or fio or replace(options, name=None, meta={}) != ImportOptions():
            raise BadInput(
                "An archive is imported alone, as it is. Add windows or a fio result afterwards."
            )
        return import_archive(store, files[0], on_progress, options.meta)
    with store.scratch() as scratch:
        parts = [
            CaptureFile(gunzipped(file, scratch / f"unpacked{number}"), file.label)
            for number, file in enumerate(files)
        ]
        importer = choose_importer(kinds, parts)
        with naming_in_errors(importer, parts[0]):
            source = kinds[importer.name].open(parts, options.meanings, scratch)
            table = TableImport(source, scratch, on_progress)
        run = Run(
            name=one_line(options.name or Path(source.label).name),
            kind="import",
            meta=options.meta,
            simulated=source.simulated,
            started_at=now(),
            software=software_versions(),
        )
        folder = store.staging(scratch).run_folder(run.id) / _CAPTURE_FOLDER
        table.write(folder, options)
        run.add_findings(source.findings)
        if doubt := _check_total(folder):
            run.add_finding(*doubt)
        trace = Trace(folder)
        capture = _capture(trace, importer.name, files, options)
        capture.checksum = capture_checksum(folder)
        if (started_at := options.alignment.start or source.started_at) and not started_at.tzinfo:
            capture.settings["local_start"] = started_at.isoformat(timespec="milliseconds")
        elif started_at:
            capture.started_at = started_at
        run.sources = [Source(name="file", captures=[capture])]
        run.period_s, run.samples = capture.period_s, capture.samples
        segments = _annotated(run, trace, table.annotations)
        segments = new_segments(store.staging(scratch), run, options, fio) + segments
        name_apart(segments)
        run.segments = [whole_segment(run, trace), *segments]
        run.state, run.ended_at = "finished", now()
        store.adopt(run, folder.parent)
    return run


def _capture(trace: Trace, importer: str, files: list[Upload], options: ImportOptions) -> Capture:
    return Capture(
        folder=_CAPTURE_FOLDER,
        period_s=trace.manifest.period_s,
        samples=trace.rows,
        keep="full",
        channels=trace.manifest.channels,
        gaps=trace.gaps.ranges(),
        settings={
            "importer": importer,
            "files": [one_line(Path(file.label).name) for file in files],
            "volts": trace.manifest.fixed_volts,
            "period_s": options.period_s,
            "hold_s": options.hold_s,
            "row_s": trace.manifest.row_s,
            "columns": options.meanings,
        },
    )


def _annotated(run: Run, trace: Trace, annotations: list[tuple[int, Annotation]]) -> list[Segment]:
    """Each annotation is a mark, and starts a segment that the next one ends. `END` starts none."""
    if len(annotations) > _MAX_ANNOTATIONS:
        run.add_finding(
            "rows_left_out", f"Its {len(annotations):,} annotations are too many, and are left out."
        )
        return []
    period_s = trace.manifest.resolution_s
    for index, annotation in annotations:
        name, time_s = one_line(annotation.text), trace.times_s([index])[0]
        run.marks.append(Mark(name=name, time_s=time_s, uncertainty_s=period_s))
    edges = [(index, one_line(it.text)) for index, it in annotations if not it.is_comment]
    sync = Sync(method="the file's annotations, which are taken at their word", uncertainty_s=0)
    return [
        window_segment(run, trace, name, (start, stop), sync)
        for (start, name), (stop, _) in itertools.pairwise([*edges, (trace.end_index, "")])
        if start < stop and name.lower() != "end"
    ]


def _check_total(folder: Path) -> tuple[str, str] | None:
    """Returns a finding's code and text. A rail that the file's total omits is marked unused."""
    trace = Trace(folder)
    power = power_figures(trace, 0, trace.end_index)
    rails_w = {name: rail.mean_w for name, rail in power.rails.items() if rail.mean_w is not None}
    for name, rail in power.rails.items():
        own = trace.manifest.channel("power", name)
        product_w = (rail.mean_v or 0) * (rail.mean_a or 0)
        if own and product_w > _NOISE_W and abs(rails_w[name] / product_w - 1) > _PRODUCT_TOLERANCE:
            return "file_columns", (
                f"`{own.name}` averages {rails_w[name]:.4g} W, but its volts and amps come to "
                f"{product_w:.4g} W. The power column is used; check the units."
            )
    total_w, sum_w = power.mean_w or 0, sum(rails_w.values())
    if used := _rails_in_total(total_w, rails_w):
        trace.manifest.model_copy(update={"used_rails": used}).save(folder)
    if rails_w and abs(sum_w - total_w) > _TOTAL_TOLERANCE * abs(total_w):
        if used:
            text = f"The file's total is of {' and '.join(used)}"
            return "rail_left_out", f"{text}, and leaves out {sum_w - total_w:.4g} W."
        return "file_columns", (
            f"The file's power column averages {total_w:.4g} W, but its rails come to "
            f"{sum_w:.4g} W. The power column is used; check the units."
        )
    if rails_w and (idle := " and ".join(it for it in power.rails if it not in rails_w)):
        return "rail_left_out", f"{idle} has a voltage but no current, so it adds no power."
    return None


def _rails_in_total(total_w: float, rails_w: dict[str, float]) -> list[str]:
    """Returns no rails unless some, and not all, add up to the total exactly."""
    for count in range(min(len(rails_w), _MAX_RAILS_TO_TRY), 0, -1):
        for names in itertools.combinations(list(rails_w)[:_MAX_RAILS_TO_TRY], count):
            if abs(sum(rails_w[name] for name in names) - total_w) < 1e-10:
                return list(names) if count < len(rails_w) else []
    return []

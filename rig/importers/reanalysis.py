"""New segments on a stored trace: windows, and the jobs of a past fio run."""

from rig.analysis.distribution import distribution_of
from rig.analysis.joined import shift_segment
from rig.analysis.segments import build_segment
from rig.errors import BadInput, Refused
from rig.importers.fio_result import FioResult
from rig.importers.options import Alignment, ImportOptions
from rig.models.run import Run, Segment, Sync
from rig.models.test_id import TestId
from rig.storage.store import Store
from rig.storage.windows import window_figures, window_parts


def analyse_again(store: Store, run_id: str, options: ImportOptions, fio: FioResult | None) -> Run:
    """A name that was added before is superseded. What the run itself measured never is."""
    if not (options.windows or fio):
        raise BadInput("There is nothing to add. Give --window or --fio.", "window")
    with store.holding_ended(run_id) as run:
        new = new_segments(store, run, options, fio)
        names = {segment.name for segment in new}
        old = [segment for segment in run.current_segments if segment.name in names]
        if own := next((segment for segment in old if not segment.added), None):
            raise Refused(
                f"The run has its own segment {own.name!r}. Choose another name.", "window"
            )
        run.segments += new
        store.catalog.save(run, superseded=[segment.id for segment in old])
    return store.run(run.id)


def new_segments(
    store: Store, run: Run, options: ImportOptions, fio: FioResult | None
) -> list[Segment]:
    if not fio and (options.alignment.offset_s, options.alignment.stated_s) != (None, None):
        raise BadInput("--offset and --uncertainty place a fio result. Give it with --fio.", "fio")
    segments = [_window(store, run, name, *times_s) for name, times_s in options.windows.items()]
    segments += _fio_segments(store, run, fio, options.alignment) if fio else []
    name_apart(segments)
    return [segment.model_copy(update={"added": True}) for segment in segments]


def name_apart(segments: list[Segment]) -> None:
    """Numbers segments that share a name, as users ask for a segment by its name."""
    taken = {"all"}
    for segment in segments:
        name, count = segment.name, 1
        while segment.name in taken:
            count += 1
            segment.name = f"{name} ({count})"
        taken.add(segment.name)
        if segment.kind == "window":
            segment.test = TestId.of_window(segment.name)


def window_segment(store: Store, run: Run, name: str, start_s: float, end_s: float) -> Segment:
    if run.kind == "sequence" and run.state != "finished" and run.capture:
        # A resume would put other samples where the window reaches past the end.
        end_s = min(end_s, run.capture.end_s) if start_s < run.capture.end_s else end_s
    segment = window_figures(store, run, start_s, end_s).as_segment(name)
    parts = window_parts(store, run, start_s, end_s)
    segment.distribution = distribution_of(segment.power, [(it.trace, *it.rows) for it in parts])
    segment.added = True
    return segment


def _window(store: Store, run: Run, name: str, start_s: float, end_s: float) -> Segment:
    try:
        return window_segment(store, run, name, start_s, end_s)
    except BadInput as error:
        raise BadInput(f"--window {name}: {error}", "window") from None


def _fio_segments(store: Store, run: Run, fio: FioResult, alignment: Alignment) -> list[Segment]:
    first_s, method = _first_start_s(run, fio, alignment)
    assert run.capture
    segments, row_s = [], run.capture.settings.get("row_s") or run.capture.period_s
    for group, io in zip(fio.groups, fio.figures, strict=True):
        by_offset = alignment.offset_s is not None
        doubt_s = group.doubt_from_first_s if by_offset else group.doubt_from_clock_s
        doubt_s += alignment.uncertainty_s + row_s
        start_s, end_s = first_s + group.start_s, first_s + group.start_s + group.length_s
        over_s = max(-start_s, end_s - run.capture.end_s)
        is_inside = over_s <= min(doubt_s, group.length_s / 2)
        parts = window_parts(store, run, max(start_s, 0), end_s) if is_inside else []
        if len(parts) != 1:
            raise BadInput(
                f"fio's {group.name} falls at {start_s:,.3f} to {end_s:,.3f} s, and the trace "
                f"{'pauses in it' if parts else f'covers 0 to {run.capture.end_s:,.3f} s'}. Check "
                "--offset, or --start and its zone.",
                "offset",
            )
        (part,), workload = parts, group.workload
        by_name = TestId(kind="fio", settings=(group.name,), title=group.name)
        segment = build_segment(
            run,
            part.trace,
            (part.start, part.stop),
            Sync(method=method, uncertainty_s=doubt_s),
            io,
            name=group.name,
            kind="workload",
            test=workload.test_id if workload else by_name,
            parameters=workload.model_dump(by_alias=False) if workload else {},
        )
        shift_segment(segment, part.capture.start_s)
        segment.add_findings(group.findings)
        segments.append(segment)
    return segments


def _first_start_s(run: Run, fio: FioResult, alignment: Alignment) -> tuple[float, str]:
    if not run.capture:
        raise BadInput("This run has no trace to join a fio result to. Choose one that has.", "fio")
    if alignment.offset_s is not None:
        return alignment.offset_s, "the offset that was given, and fio's run times"
    fix = "the seconds from the trace's first sample to fio's first I/O with --offset"
    if fio.first_start_unix_s is None:
        raise BadInput(f"fio {fio.version} wrote no time of day. Give {fix}.", "offset")
    first = run.sources[0].captures[0]
    if (started_at := alignment.start or first.started_at) is None:
        local = first.settings.get("local_start")
        like = f"{local}+00:00 in UTC" if local else "2025-03-31T14:05:09.25+02:00"
        unknown = "when it began, in which zone" if local else "when it began"
        raise BadInput(
            f"The trace does not say {unknown}. Give that with --start, like {like}, or {fix}.",
            "start",
        )
    method = f"fio's {fio.clock_field} against the trace's start time, on two wall clocks"
    return fio.first_start_unix_s - started_at.timestamp(), method

"""Ending a run, whether its owner is still here or died."""

from rig.analysis.segments import recording_segments
from rig.clock import MAX_DRIFT, ClockMap
from rig.errors import RigError, describe
from rig.models.run import Run, now
from rig.store import Store
from rig.trace.reader import Trace
from rig.trace.writer import seal_abandoned

_WRITER_GRACE_S = 15
_DRIFT_SHOWS_AFTER_S = 10


def clock_map(trace: Trace) -> ClockMap:
    assert trace.manifest.start_command_ns is not None
    return ClockMap(trace.arrivals(), trace.manifest.period_s, trace.manifest.start_command_ns)


def describe_capture(store: Store, run: Run) -> None:
    """Fill in what only the finished trace can tell."""
    capture = run.capture
    if capture is None:
        return
    try:
        seal_abandoned(store.run_folder(run.id) / capture.folder, _WRITER_GRACE_S)
    except (RigError, OSError) as error:  # a journal reads as well as Parquet
        run.warnings.append(f"The last samples are not sealed into Parquet: {describe(error)}")
    trace = store.trace(run)
    run.samples = capture.samples = trace.rows
    capture.gaps = trace.gaps.ranges()
    if len(trace.arrivals()):
        capture.clock = clock_map(trace).fit()
        long_enough = trace.end_index * capture.period_s > _DRIFT_SHOWS_AFTER_S
        if long_enough and abs(capture.clock.drift_ppm) > MAX_DRIFT * 1e6:
            run.warnings.append(
                f"The meter's clock and the host's differ by {capture.clock.drift_ppm:.0f} ppm, "
                "too much for drift. Samples came late or went missing: distrust its times."
            )
    if run.kind == "recording" and trace.rows:
        run.segments = recording_segments(run, trace)


def recover(store: Store) -> None:
    """End every run whose owner is gone, and keep all that it captured."""
    for run_id in store.catalog.unended_ids():
        if (lock := store.own(run_id)) is None:
            continue
        try:
            run = store.catalog.get(run_id)
            if run.ended:  # just now, in the ordinary way
                continue
            run.state, run.progress, run.ended_at = "interrupted", None, now()
            run.error = (
                "The process that ran it was killed. Finished segments and samples are kept."
            )
            try:
                describe_capture(store, run)
            except (RigError, OSError) as error:
                run.warnings.append(describe(error))
            store.catalog.save(run)
        finally:
            lock.release()

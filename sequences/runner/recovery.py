"""Ending a run, whether its owner is still here or died."""

import contextlib
import logging
import math
import threading
from collections.abc import Callable, Iterator

from rig.analysis.run_results import conclude
from rig.analysis.segments import recording_segments
from rig.capture.clock import MAX_DRIFT
from rig.errors import CaptureKilled, LimitTripped, RigError, StorageError, describe
from rig.language.kinds import StepKinds
from rig.models.run import Capture, Run, RunState, now
from rig.models.sequence import Sequence
from rig.storage.store import Store
from rig.storage.trace.manifest import capture_checksum
from rig.storage.trace.reader import Trace
from rig.storage.trace.recovery import seal_abandoned

_RECOVER_EVERY_S = 1
_UNSAVED_FILE = "end-not-saved"
_WRITER_GRACE_S = 15
_DRIFT_SHOWS_AFTER_S = 10
_TOLERATED_SLIP_S = 0.03

log = logging.getLogger(__name__)


def end_run(
    store: Store,
    run: Run,
    state: RunState,
    sequence: Sequence | None,
    end_captures: Callable[[], None],
) -> None:
    try:
        end_captures()
    except Exception as error:
        # A trip is the cause of whatever else went wrong, such as I/O to an unpowered drive.
        if state == "finished" or isinstance(error, LimitTripped):
            state, run.error = state_after(error), reported(error)
        elif describe(error) != run.error:
            run.add_finding("teardown", reported(error))
    try:
        _finish(store, run, state, sequence)
    except StorageError:
        # This tells `recover` why the run never ended. An empty file fits on a full disk.
        with contextlib.suppress(OSError):
            (store.run_folder(run.id) / _UNSAVED_FILE).touch()
        raise


def state_after(error: Exception) -> RunState:
    return "interrupted" if isinstance(error, CaptureKilled) else "failed"


def reported(error: Exception) -> str:
    if not isinstance(error, RigError | OSError):
        log.error("A run met an unexpected error", exc_info=error)
    return describe(error)


def _finish(store: Store, run: Run, state: RunState, sequence: Sequence | None) -> None:
    run.state, run.progress = state, None
    try:
        if sequence:
            conclude(run, sequence)
    except Exception as error:  # a plug-in's fault must not keep the run from ending
        run.verdict = "unusable"
        run.add_finding("teardown", f"Its results and checks are not whole. {reported(error)}")
    store.catalog.save(run)


def describe_captures(store: Store, run: Run) -> None:
    """Fill in what only the finished traces can tell."""
    for source in run.sources:
        for capture in (it for it in source.captures[-1:] if not it.checksum):
            _describe(store, run, capture, "logic analyser" if source.is_logic else "meter")
    meter, logic = run.capture, run.logic_capture
    if meter is None:
        return
    run.samples = sum(capture.samples for capture in run.sources[0].captures)
    if logic and logic.clock and meter.clock:
        lead_s = meter.clock.first_sample_monotonic_s - logic.clock.first_sample_monotonic_s
        logic.start_s = meter.start_s - lead_s
    is_whole = any(segment.role in ("whole", "zero") for segment in run.segments)
    if run.kind == "recording" and run.samples and not is_whole:
        run.segments += recording_segments(run, store.trace(run), store.logic_trace(run))


def _describe(store: Store, run: Run, capture: Capture, instrument: str) -> None:
    folder = store.run_folder(run.id) / capture.folder
    try:
        seal_abandoned(folder, _WRITER_GRACE_S)
    except (RigError, OSError) as error:  # an unsealed journal is still readable
        run.add_finding(
            "storage", f"The last samples are not sealed into Parquet: {describe(error)}"
        )
    trace = Trace(folder)
    capture.samples, capture.gaps = trace.rows, trace.gaps.ranges()
    capture.checksum = capture_checksum(folder)
    if not len(trace.arrivals()):
        return
    clock = trace.clock(capture.calibration.delay_bound_s if capture.calibration else math.inf)
    capture.clock = clock.fit()
    slip_s, slip_at_s = clock.slip()
    long_enough = trace.end_index * capture.period_s > _DRIFT_SHOWS_AFTER_S
    if slip_s > _TOLERATED_SLIP_S + capture.period_s:
        run.add_finding(
            "clock",
            f"From about {slip_at_s:.1f} s on, the {instrument}'s samples came {slip_s * 1e3:.0f} "
            "ms later than before. Some were lost unannounced or held in a buffer, so later "
            "windows may be off by that much.",
        )
    elif long_enough and abs(capture.clock.drift_ppm) > MAX_DRIFT * 1e6:
        run.add_finding(
            "clock",
            f"The {instrument}'s clock and the host's differ by {capture.clock.drift_ppm:.0f} ppm, "
            "too much for drift. Samples came late or went missing: distrust its times.",
        )


def recover(store: Store) -> None:
    """End every run whose owner is gone, and keep all that it captured."""
    for run_id in store.catalog.unended_ids():
        if (lock := store.own(run_id)) is None:
            continue
        try:
            run = store.catalog.get(run_id)
            if run.ended:  # it ended normally just now
                continue
            unsaved = store.run_folder(run_id) / _UNSAVED_FILE
            run.error = f"{_cause(run, unsaved.exists())} Finished segments and samples are kept."
            run.ended_at = now()
            try:
                describe_captures(store, run)
            except (RigError, OSError) as error:
                run.add_finding("storage", describe(error))
            sequence = StepKinds().stored(run.sequence) if run.sequence else None
            _finish(store, run, "interrupted", sequence)
            unsaved.unlink(missing_ok=True)
        except StorageError as error:  # the other runs must still open
            log.error("Run %s could not be closed: %s", run_id, error)
        finally:
            lock.release()


@contextlib.contextmanager
def recovering(store: Store) -> Iterator[None]:
    """Recovers runs regularly, as another process on this data directory may die at any time."""
    leaving = threading.Event()

    def watch() -> None:
        while not leaving.wait(_RECOVER_EVERY_S):
            with contextlib.suppress(RigError, OSError):  # whoever reads the catalog is told why
                recover(store)

    (watcher := threading.Thread(target=watch, name="recovery", daemon=True)).start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()


def _cause(run: Run, is_unsaved: bool) -> str:
    if is_unsaved:
        return "Its end could not be stored, as the data directory's disk was full or failing."
    if run.state == "queued":
        return "The process that queued it was killed before it started."
    return "The process that ran it was killed."

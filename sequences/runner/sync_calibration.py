"""Bounding the meter's fixed delay. Power cannot rise before the read that causes it."""

import numpy as np

from rig.analysis.edges import power_rise_s
from rig.models.run import SyncCalibration
from rig.protocols import Drive
from sequences.bench.drive_setup import awake
from sequences.runner.execution import Execution

_READS, _READ_BYTES = 24, 128 * 1024
_LEAST_GAP_S, _LONGEST_GAP_S = 0.04, 0.5
_EARLY_S = 0.003  # searched too, so that a clock map that is wrong shows


def calibrate_sync(execution: Execution, drive: Drive) -> None:
    capture = execution.run.capture
    assert capture
    drive.prepare(execution.checkpoint)
    delay_s = execution.captures.clock(execution.captures.trace()).fixed_delay_s
    gap_s = min(max(_LEAST_GAP_S, 3 * delay_s, 20 * capture.period_s), _LONGEST_GAP_S)
    with awake(drive.control), drive.claimed(writes=False) as target:
        prober = execution.bench.prober
        reads = prober.timed_ios(target, _READS, gap_s, _READ_BYTES, execution.checkpoint)
    trace = execution.captures.trace_until(reads[-1].issued_ns + round(gap_s * 1e9))
    clock, lags_s, doubts_s = execution.captures.clock(trace), [], []
    for read in reads:
        issued_s, doubt_s = clock.locate(read.issued_ns)
        early_s = issued_s - read.clock_doubt_s - _EARLY_S
        if rise_s := power_rise_s(trace, early_s, issued_s + gap_s / 2):
            lags_s.append(rise_s - issued_s)
            doubts_s.append(doubt_s - clock.fixed_delay_s + read.clock_doubt_s)
    if len(lags_s) < _READS / 2:
        execution.run.add_finding(
            "uncalibrated_sync",
            f"Only {len(lags_s)} of {_READS} reads showed in the power, so the sync is not "
            "calibrated. It needs a quiet drive and a fast meter.",
        )
        return
    # Each lag is the delay plus the drive's own, but the very least may be a stray spike.
    lag_s, doubt_s = float(np.quantile(lags_s, 0.25)), float(np.median(doubts_s))
    if lag_s < -doubt_s:
        execution.run.add_finding(
            "clock",
            f"The power rose {-lag_s * 1e3:.1f} ms before the reads that caused it, so windows may "
            "be off by more than they state. Check the meter's rate and the host's clock.",
        )
        return
    capture.calibration = SyncCalibration(
        reads=len(lags_s), delay_bound_s=lag_s + doubt_s, uncalibrated_s=clock.fixed_delay_s
    )

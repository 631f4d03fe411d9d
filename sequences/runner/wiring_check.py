"""Before a long run: does I/O on the target move the meter? If not, it feeds another drive."""

import time

from rig.analysis.power import power_figures
from rig.errors import InstrumentError
from rig.models.actions import Workload
from rig.models.requests import Plan
from rig.models.run import Run
from rig.models.sequence import Sequence
from rig.protocols import Drive
from sequences.runner.execution import Execution

_LONG_RUN_S = 60
_BURST_S, _POLLED_READINGS = 1.0, 4
_LEAST_SHARE, _LEAST_W = 0.02, 0.02


def wants_wiring_check(run: Run, sequence: Sequence, plan: Plan) -> bool:
    if sequence.check_wiring is not None:
        return sequence.check_wiring
    meter, steps = run.sources[0].meter, sequence.all_steps
    # A half-simulated bench has its own warning.
    alike = bool(meter and run.drive and meter.simulated == run.drive.simulated)
    is_left_alone = not any(step.action.wants_wiring_check for step in steps)
    is_erased = any(step.resumes == "wipes" for step in steps)
    is_long = sum(step.planned_s for step in plan.steps) >= _LONG_RUN_S
    return alike and not is_left_alone and (is_long or is_erased)


def check_wiring(execution: Execution, drive: Drive) -> None:
    duration_s = max(_BURST_S, _POLLED_READINGS * (execution.run.period_s or 0))
    burst = Workload.model_validate(
        {"pattern": "random", "block_size": "128k", "read": "100%", "threads": 4}
        | {"duration": duration_s}
    )
    drive.prepare(execution.checkpoint)
    quiet_ns = time.monotonic_ns()
    execution.wait(duration_s)
    quiet_window_ns = quiet_ns, time.monotonic_ns()
    with drive.claimed(writes=False) as target:
        engine = execution.bench.engines[execution.bench.engine_name(burst, target)]
        result = engine.run(burst, target, execution.checkpoint)
    trace = execution.captures.trace_until(result.end_ns)
    clock = trace.clock()
    quiet_w, reading_w = (
        power_figures(trace, *(trace.index_at(clock.locate(ns)[0]) for ns in window_ns)).mean_w or 0
        for window_ns in (quiet_window_ns, (result.start_ns, result.end_ns))
    )
    # A drive busy with its own work may well draw less while it serves reads.
    if abs(reading_w - quiet_w) < max(_LEAST_SHARE * quiet_w, _LEAST_W):
        execution.captures.check()
        raise InstrumentError(
            f"Reading the target did not move the meter ({quiet_w:.3f} W before, {reading_w:.3f} W "
            "during), so it may feed another drive. Check the wiring and `targets`, or set "
            "`check_wiring: false` in the sequence."
        )

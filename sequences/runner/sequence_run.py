"""Running a sequence's steps, and its teardown however they end."""

import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from rig.analysis.health import check_health
from rig.analysis.run_results import conclude
from rig.errors import Cancelled, DriveError, RigError, Unsupported, describe
from rig.models.condition import DriveCondition
from rig.models.finding import Finding
from rig.models.requests import Plan, PlannedStep
from rig.models.run import DriveFault, Segment, UnsupportedStep
from rig.models.sequence import Sequence, Step
from rig.storage import audit
from rig.units import rough_duration
from sequences.bench.station import Station
from sequences.runner.context import RunContext
from sequences.runner.execution import Execution
from sequences.runner.planner import STEP_OVERHEAD_S, sequence_drive
from sequences.runner.reconnecting import await_meter, meter_fault
from sequences.runner.resume import steps_to_resume
from sequences.runner.supply import SupplyControl
from sequences.runner.sync_calibration import calibrate_sync
from sequences.runner.wiring_check import check_wiring, wants_wiring_check


class SequenceRun:
    def __init__(
        self,
        execution: Execution,
        sequence: Sequence,
        station: Station,
        plan_steps: Callable[[list[int] | None], Plan],
    ) -> None:
        self._execution, self._sequence, self._power = execution, sequence, station.power
        self._station = station
        self._plan_steps = plan_steps
        self._steps = sequence.all_steps
        self._drive = sequence_drive(execution.bench, sequence)
        self._slowness = 1.0  # how long passes take, against the plan's guess

    def run(self, numbers: list[int] | None) -> None:
        execution = self._execution
        self._begin(numbers)
        try:
            self._take_steps()
        except Exception:
            execution.run.add_findings(Finding("teardown", it) for it in self._tear_down())
            raise
        if failures := self._tear_down():
            execution.run.add_findings(Finding("teardown", it) for it in failures[1:])
            execution.raise_if_aborted()
            raise RigError(failures[0])
        execution.run.system = execution.bench.host_system()  # an ssh host's drift shows by now

    def _begin(self, numbers: list[int] | None) -> None:
        """Starts an attempt, assuming nothing about the state of the drive or the meter."""
        execution, drive = self._execution, self._drive
        self._plan, self._begun = self._plan_steps(numbers), 0
        self._memories: dict[str, dict[Any, Any]] = defaultdict(dict)
        self._condition = DriveCondition(drive.identity().capacity_bytes if drive else 0)
        self._supply = SupplyControl(execution, self._station, drive)
        execution.progress.begin_step(0, len(self._plan.steps), "starting", 1, self._plan.planned_s)
        execution.start_capture(self._sequence.keep)
        self._supply.begin(any(step.kind.changes_supply for step in self._steps))
        self._open()

    def _take_steps(self) -> None:
        for losses in itertools.count():
            try:
                for planned in self._plan.steps:
                    if planned.phase != "teardown":
                        self._take(planned)
                return
            except Exception as error:
                self._record_drive_fault(planned, error)
                may_reconnect = losses < self._sequence.reconnects
                if not (may_reconnect and (cause := meter_fault(self._execution, error))):
                    raise
            self._reconnect(cause, planned, losses)

    def _reconnect(self, cause: str, lost: PlannedStep, earlier_losses: int) -> None:
        execution, sequence, lost_s = self._execution, self._sequence, time.monotonic()
        execution.log(f"Waiting to reconnect, at {lost.name!r}. {cause}")
        execution.progress.set_phase("reconnecting")
        await_meter(execution, self._power, cause, sequence.reconnect_limit_s, earlier_losses)
        execution.renew_captures()
        self._begin(steps_to_resume(sequence, set(execution.run.steps_done)))
        execution.run.add_finding(
            "reconnected",
            f"The trace has a gap, of {rough_duration(round(time.monotonic() - lost_s))} or more, "
            f"and {lost.name!r} was begun again. {cause}",
        )

    def _open(self) -> None:
        execution, drive, planned = self._execution, self._drive, self._plan.steps
        first_write = next((at for at, it in enumerate(planned) if it.overwrites), len(planned))
        for later in {self._steps[it.number].key: it for it in planned[first_write:]}.values():
            if before_writes := self._steps[later.number].kind.before_writes:
                before_writes(self._context(later, may_write=False))
        if drive and wants_wiring_check(execution.run, self._sequence, self._plan):
            execution.progress.begin_step(0, len(planned), "wiring check", 3, self._plan.planned_s)
            check_wiring(execution, drive)
        if drive and self._sequence.calibrate_sync:
            execution.progress.begin_step(
                0, len(planned), "sync calibration", 2, self._plan.planned_s
            )
            calibrate_sync(execution, drive)

    def _record_drive_fault(self, planned: PlannedStep, error: Exception) -> None:
        """Records a drive fault, unless the meter was lost and may have cut the drive's power."""
        with contextlib.suppress(RigError):
            status = self._execution.captures.status()
            if status.tripped or (isinstance(error, DriveError) and not status.error):
                reason = status.error or describe(error)
                fault = DriveFault(step=planned.number, name=planned.name, reason=reason)
                self._execution.run.drive_fault = fault

    def _tear_down(self) -> list[str]:
        """Tries every teardown step, even after a failure or a lost meter. Returns the failures."""
        failures = []
        teardown = [it for it in self._plan.steps if it.phase == "teardown"]
        self._begun = len(self._plan.steps) - len(teardown)
        self._execution.begin_teardown()
        for planned in teardown:
            try:
                self._take(planned)
            except Cancelled:
                failures.append(f"The teardown was stopped at {planned.name!r}.")
                break
            except Exception as error:
                failures.append(f"In the teardown, at {planned.name!r}: {describe(error)}")
        try:
            self._supply.restore()
        except RigError as error:
            failures.append(f"The voltages could not be put back. {error}")
        return failures

    def _take(self, planned: PlannedStep) -> None:
        execution, run, step = self._execution, self._execution.run, self._steps[planned.number]
        own_s, *later_s = map(self._expected_s, self._plan.steps[self._begun :])
        own_slack_s, *later_slacks_s = (
            it.range_s[1] - it.planned_s if it.range_s else 0
            for it in self._plan.steps[self._begun :]
        )
        if own_s:
            execution.progress.begin_step(
                self._begun,
                len(self._plan.steps),
                step.title,
                own_s,
                sum(later_s),
                (own_slack_s, sum(later_slacks_s)),
            )
        self._begun += 1
        execution.checkpoint()
        execution.supersede(planned.number)
        started_s, segments = time.monotonic(), []
        try:
            if planned.unsupported:
                raise Unsupported(planned.unsupported)
            # A step that was planned as reused must write if the step before it was left out.
            is_listed = planned.overwrites or (planned.reused and bool(self._plan.destroys))
            may_write = is_listed and step.action.writes
            if may_write and planned.overwrites:
                audit.note(f"Overwriting the target {planned.target}: {step.action_title}.")
            # Closed at once on a fault, as the step may hold the drive or its settings.
            with contextlib.closing(self._context(planned, may_write).segments()) as measured:
                for segment in measured:
                    self._add(segment, planned, step)
                    segments.append(segment)
        except Unsupported as lack:
            run.unsupported.append(
                UnsupportedStep(
                    step=planned.number, name=step.title, test=step.test_id, reason=str(lack)
                )
            )
        else:
            if planned.overwrites:  # a reused step overwrites nothing
                self._condition = step.kind.leaves(step.action, self._condition, segments)
            if planned.guessed_s and planned.guessed_s == planned.planned_s:
                self._slowness = (time.monotonic() - started_s) / planned.guessed_s
        run.steps_done.append(planned.number)
        conclude(run, self._sequence)
        execution.save()

    def _expected_s(self, planned: PlannedStep) -> float:
        seconds = planned.planned_s + planned.guessed_s * (self._slowness - 1)
        return 0 if planned.reused or planned.unsupported else seconds + STEP_OVERHEAD_S

    def _add(self, segment: Segment, planned: PlannedStep, step: Step) -> None:
        segment.step, segment.phase = planned.number, planned.phase
        if place := step.place:
            segment.point, segment.repetition = place.point, place.repetition
        segment.settings = segment.settings | self._supply.settings
        segment.add_findings(check_health(segment))
        self._execution.add_segment(segment)

    def _context(self, planned: PlannedStep, may_write: bool) -> RunContext:
        step, drive = self._steps[planned.number], None if self._supply.is_off else self._drive
        shared = self._condition, self._supply, self._memories[step.key]
        return RunContext(self._execution, self._sequence, step, planned, may_write, drive, *shared)

"""SMART around each step, and the temperature while I/O runs."""

import math
import time

from rig.analysis.health import has_throttled, health_from
from rig.errors import RigError
from rig.models.drive import ReportedPower, Smart, Temperature
from rig.models.run import Segment
from rig.models.sequence import Sequence, Step
from rig.protocols import Drive
from sequences.runner.execution import Execution

_USUAL_EVERY_S, _SOONEST_S, _HEAT_READINGS = 10, 0.5, 200


class SmartLog:
    """One step's SMART readings. If the drive gives none, the run only gets a warning."""

    def __init__(
        self, execution: Execution, sequence: Sequence, step: Step, drive: Drive | None
    ) -> None:
        self._execution = execution
        self._control = drive.control if drive and sequence.smart else None
        # SMART is no queued command, so a SATA drive finishes all its I/O first.
        self._stalls = drive is not None and drive.identity().kind == "sata"
        every_s = sequence.temperature_every_s
        if every_s is None and any(group.kind == "heat" for group in step.groups):
            every_s = min(max(step.action.planned_s / _HEAT_READINGS, _SOONEST_S), _USUAL_EVERY_S)
        if every_s is None and (not self._stalls or "temperature" in step.given_limits):
            every_s = _USUAL_EVERY_S
        self._every_s = every_s or math.inf
        self._readings: list[tuple[int, Smart]] = []
        self._next_s = math.inf

    def read(self) -> None:
        try:
            if self._control and (smart := self._control.smart()):
                self._readings.append((time.monotonic_ns(), smart))
        except RigError as error:
            self._control, self._readings = None, []
            run = self._execution.run
            if not any(finding.code == "no_smart" for finding in run.findings):
                run.add_finding(
                    "no_smart", f"SMART cannot be read, so throttling would go unseen. {error}"
                )
        self._next_s = time.monotonic() + self._every_s

    def restart(self) -> None:
        """The last reading becomes the first of the next segment."""
        del self._readings[:-1]

    def checkpoint(self) -> None:
        """Checks for a cancel and reads SMART when it is due. Engines call this during I/O."""
        self._execution.checkpoint()
        if time.monotonic() >= self._next_s:
            self.read()

    def add_to(self, segment: Segment) -> None:
        if len(self._readings) < 2:
            return
        clock = self._execution.captures.clock(self._execution.captures.trace())
        timed = [(clock.locate(at_ns)[0], smart) for at_ns, smart in self._readings[1:-1]]
        temperatures = [
            Temperature(
                time_s=time_s,
                celsius=smart.temperature_c,
                has_throttled=has_throttled([self._readings[0][1], smart]),
            )
            for time_s, smart in timed
            if smart.temperature_c is not None
        ]
        segment.health = health_from([smart for _, smart in self._readings], temperatures)
        segment.health.powers = [
            ReportedPower(time_s=time_s, watts=it.power_w) for time_s, it in timed if it.power_w
        ]
        if len(self._readings) > 2:
            segment.health.polled_every_s = self._every_s
            if self._stalls:
                segment.add_finding(
                    "smart_stalls",
                    f"SMART was read every {self._every_s:g} s. That stalls a SATA drive's queue, "
                    "and can set its tail latency.",
                )

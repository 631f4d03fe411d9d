"""Checking a sequence against the bench, and starting or resuming it."""

from functools import partial

from rig.errors import InstrumentError, Refused
from rig.language.kinds import StepKinds
from rig.models.finding import Finding
from rig.models.requests import Plan
from rig.models.run import LogEntry, Run
from rig.models.sequence import Sequence
from sequences.bench.drive_setup import survey
from sequences.bench.hardware import Hardware
from sequences.bench.scheduler import Scheduler, new_run
from sequences.bench.station import Station, Stations
from sequences.runner.execution import Execution
from sequences.runner.fitting import fitted, needs_fitting
from sequences.runner.planner import Planner, check_usable, sequence_drive
from sequences.runner.recovery import recover
from sequences.runner.resume import check_resumable, check_same_bench, steps_to_resume
from sequences.runner.sequence_run import SequenceRun


class LocalSequences:
    def __init__(self, scheduler: Scheduler, stations: Stations, kinds: StepKinds) -> None:
        self._scheduler, self._store, self._stations = scheduler, scheduler.store, stations
        self.kinds = kinds

    def plan(self, sequence: Sequence) -> Plan:
        station = self._stations.get(_profile(sequence))
        return self._plan_now(station, self._fitted(station, sequence), None)

    def start(self, sequence: Sequence, meta: dict[str, str] | None = None) -> Run:
        station = self._stations.get(wanted := _profile(sequence))
        sequence = self._fitted(station, sequence)
        run = self._checked_run(station, sequence, None)
        run.meta = meta or {}
        if wanted and run.simulated and wanted != station.bench.simulated_profile:
            run.add_finding(
                "other_simulation",
                f"The bench file's drive is used, not the sequence's simulated {wanted}.",
            )
        body = partial(self._run_sequence, station, sequence, None)
        return self._scheduler.enqueue(run, body, station.bench, sequence)

    def plan_resume(self, run_id: str) -> Plan:
        _, station, sequence, numbers = self._resumable(run_id)
        return self._plan_now(station, sequence, numbers)

    def resume(self, run_id: str) -> Run:
        run_id = self._resumable(run_id)[0].id
        if (ownership := self._store.own(run_id)) is None:
            raise Refused(f"Run {run_id} belongs to another process. Stop it there.")
        try:
            # Read the run again, now that we hold its lock.
            run, station, sequence, numbers = self._resumable(run_id)
            run.log.append(LogEntry(text=f"Resuming the run. It had been {run.state}: {run.error}"))
            run.state, run.attempt = "queued", run.attempt + 1
            run.error = run.ended_at = run.verdict = run.drive_fault = run.gate = None
            run.checks = [it for it in run.checks if it.baseline is None]
            body = partial(self._run_sequence, station, sequence, numbers)
            return self._scheduler.enqueue(run, body, station.bench, sequence, ownership)
        except BaseException:
            ownership.release()
            raise

    def _fitted(self, station: Station, sequence: Sequence) -> Sequence:
        if not needs_fitting(sequence):
            return sequence
        station.power.check_ready(needs_power=True)
        drive = sequence_drive(station.bench, sequence)
        with self._scheduler.if_free(station) as is_free:
            if is_free and drive:
                survey(drive)
            return fitted(sequence, drive.identity() if drive else None, is_free)

    def _plan_now(self, station: Station, sequence: Sequence, numbers: list[int] | None) -> Plan:
        with self._scheduler.if_free(station) as is_free:
            try:
                return self._plan(station, sequence, numbers, is_free)
            except (InstrumentError, Refused):
                if is_free:
                    station.power.check_ready(needs_power=True)  # the likeliest reason for no drive
                raise

    def _plan(
        self, station: Station, sequence: Sequence, numbers: list[int] | None, is_free: bool
    ) -> Plan:
        """Plans the sequence. If another run has the drive, its last survey is used."""
        if is_free and (drive := sequence_drive(station.bench, sequence)):
            survey(drive)
        power = station.power if is_free else None
        return Planner(station.bench, self._store, sequence, power).plan(numbers)

    def _checked_run(self, station: Station, sequence: Sequence, numbers: list[int] | None) -> Run:
        bench, power = station.bench, station.power
        self._plan_now(station, sequence, numbers)
        power.check_ready(needs_power=True)
        run = new_run(sequence.name, "sequence", bench)
        run.sequence, run.system = sequence.document(), bench.host_system()
        self._describe_drive(run, bench, sequence)
        return run

    def _resumable(self, run_id: str) -> tuple[Run, Station, Sequence, list[int]]:
        recover(self._store)  # its owner may have died just now
        check_resumable(run := self._store.run(run_id))
        check_usable(sequence := self.kinds.stored(run.sequence or {}))
        numbers = steps_to_resume(sequence, set(run.steps_done))
        station = self._stations.get((run.bench or {}).get("simulator", {}).get("profile"))
        check_same_bench(run, self._checked_run(station, sequence, []))
        self._plan_now(station, sequence, numbers)
        return run, station, sequence, numbers

    def _run_sequence(
        self, station: Station, sequence: Sequence, numbers: list[int] | None, execution: Execution
    ) -> None:
        station.power.check_ready(needs_power=True)  # again: it may have waited in the queue

        def plan_steps(numbers: list[int] | None) -> Plan:
            station.restore()  # a drive or a meter that vanished mid-step may be back
            plan = self._plan(station, sequence, numbers, is_free=True)
            self._describe_drive(execution.run, station.bench, sequence)
            return plan

        SequenceRun(execution, sequence, station, plan_steps).run(numbers)

    def _describe_drive(self, run: Run, bench: Hardware, sequence: Sequence) -> None:
        if (drive := sequence_drive(bench, sequence)) is None:
            return
        run.drive, meter = drive.identity(), run.sources[0].meter
        findings = drive.findings(self._store.folder)
        if meter and meter.simulated != run.drive.simulated:
            findings.append(
                Finding(
                    "half_simulated",
                    "The meter or the drive is simulated, not both, so power does not follow I/O.",
                )
            )
        if run.attempt == 1:  # the drive may have changed while the run was queued
            run.findings = [finding for finding in run.findings if not finding.spoils]
        run.add_findings(findings)
        run.simulated |= run.drive.simulated


def _profile(sequence: Sequence) -> str | None:
    return sequence.simulation.profile if sequence.simulation else None

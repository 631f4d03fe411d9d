"""The live bench in this process. The CLI and REST both work through it."""

import contextlib

from rig.errors import NotFound, Refused, RigError
from rig.language.kinds import StepKinds
from rig.models.bench import BenchState, Diagnosis, TargetReport
from rig.models.power import PowerChange, PowerState
from rig.models.run import Run, RunSummary
from sequences.bench.doctor import Doctor
from sequences.bench.drive_setup import survey, target_report
from sequences.bench.live import LiveReadings
from sequences.bench.monitor import Monitor
from sequences.bench.recordings import LocalRecordings
from sequences.bench.scheduler import Scheduler
from sequences.bench.sequences import LocalSequences
from sequences.bench.station import Stations
from sequences.runner.execution import Execution
from sequences.runs import LocalRuns


class Service:
    def __init__(self, runs: LocalRuns, stations: Stations, kinds: StepKinds) -> None:
        self.runs, self.store, self.stations = runs, runs.store, stations
        self._home = home = stations.home
        with self.store.audit.taking_notes():
            home.restore()
        self._scheduler = Scheduler(self.store, Monitor(self.store, home.bench))
        self.sequences = LocalSequences(self._scheduler, stations, kinds)
        self.recordings = LocalRecordings(self._scheduler, home)
        self.live = LiveReadings(self._scheduler, home)

    def close(self) -> None:
        """Stops what is running. Queued runs do not start by themselves after a restart."""
        self._scheduler.close()

    def state(self) -> BenchState:
        current, waiting = self._scheduler.queue.state()
        station = self.stations.get(current.bench.simulated_profile if current else None)
        bench = station.bench
        state = BenchState(
            name=bench.config.name,
            simulated=bench.is_simulated,
            profile=bench.simulated_profile,
            any_profile=self.stations.has_every_profile,
            running=current.run.id if current else None,
            queued=[execution.run.id for execution in waiting],
            trip=self._scheduler.monitor.trip,
        )
        try:
            state.meter = bench.instrument.identity()
            state.simulated |= state.meter.simulated
            state.power = station.power.state(state.simulated)
            if not station.is_surveyed:  # once, or a page that polls would keep the drives awake
                with self._scheduler.if_free(station) as is_free:
                    for drive in bench.drives.values() if is_free else ():
                        survey(drive)
                    station.is_surveyed = is_free
            state.targets = {name: drive.identity() for name, drive in bench.drives.items()}
        except RigError as error:
            state.error = str(error)
        return state

    @property
    def is_working(self) -> bool:
        return self._scheduler.queue.is_working

    def queue(self) -> list[RunSummary]:
        run_ids = [execution.run.id for execution in self._scheduler.queue.unended()]
        with contextlib.suppress(NotFound):  # it ended, and was deleted, just now
            return [it for it in map(self.store.catalog.summary, run_ids) if not it.ended]
        return self.queue()

    def change_power(self, change: PowerChange) -> PowerState:
        if change != PowerChange():
            with self._scheduler.power_lock, self.store.audit.taking_notes():
                if (current := self._scheduler.running) and current.run.kind == "sequence":
                    raise Refused(
                        f"{_run_description(current)} is using the drive. Wait, or cancel it."
                    )
                if change.mode:  # the channels' names change with it
                    self._scheduler.monitor.stop()
                self._scheduler.monitor.end_tripped_capture()
                self._home.power.change(change)
                if change.ends_on:
                    self._scheduler.monitor.trip = None
                if change.volts or change.mode:
                    self._home.changed_voltages.forget()
        return self._home.power.state(self._home.bench.instrument.identity().simulated)

    def targets(self) -> list[TargetReport]:
        with self._scheduler.if_free(self._home) as is_free:
            if not is_free:
                raise Refused("A run is going on, and asking the drives would wake them. Wait.")
            drives = self._home.bench.drives.items()
            return [target_report(name, drive, self.store.folder) for name, drive in drives]

    def diagnose(self) -> Diagnosis:
        with self._scheduler.power_lock:
            if current := self._scheduler.running:
                raise Refused(
                    f"{_run_description(current)} is using the meter. Wait, or cancel it."
                )
            self._scheduler.monitor.stop()
            return Doctor(self.store, self._home.bench, self._home.power).diagnose()

    def cancel(self, run_id: str, teardown: bool = True) -> Run:
        """Asks a run to stop, without waiting for it. A run that has ended is left as it is."""
        run = self.runs.get(run_id, first_segment=None)
        if execution := self._scheduler.find(run):
            self.store.audit.add(f"Cancelling {run.name}.", run.id)
            reason = "It was stopped on request. Finished segments and samples are kept."
            execution.abort("cancelled", reason, teardown)
            if self._scheduler.queue.withdraw(execution):
                execution.execute()  # only records the cancel
        return self.runs.get(run.id)


def _run_description(execution: Execution) -> str:
    return f"Run {execution.run.id}, of {execution.run.owner},"

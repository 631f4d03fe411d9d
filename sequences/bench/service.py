"""What may be asked of one bench. The CLI and REST both work through this."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from rig.errors import BadInput, InstrumentError, NotFound, Refused, RigError
from rig.language.kinds import StepKinds
from rig.models.bench import BenchState, Diagnosis, TargetReport
from rig.models.finding import Finding
from rig.models.power import PowerChange, PowerState
from rig.models.requests import Plan, RecordingRequest, SegmentRequest, WriteBack, ZeroRequest
from rig.models.run import LogEntry, Mark, Run, RunSummary, Segment, Source
from rig.models.sequence import Sequence
from rig.models.views import LiveReading
from rig.provenance import software_versions
from rig.storage import audit
from rig.storage.locks import Lock
from rig.storage.store import Store
from sequences.bench.doctor import Doctor
from sequences.bench.drive_setup import survey, target_report
from sequences.bench.hardware import Hardware
from sequences.bench.monitor import Monitor, read_live
from sequences.bench.station import Station
from sequences.runner.execution import Execution
from sequences.runner.planner import Planner, check_usable, sequence_drive
from sequences.runner.queue import RunQueue
from sequences.runner.recordings import add_window, run_recording, run_zero
from sequences.runner.resume import check_resumable, check_same_bench, steps_to_resume
from sequences.runner.sequence_run import SequenceRun
from sequences.runs import Results

_STOP_DEADLINE_S = 90
_LIVE_EVERY_S = 0.4
_CLOCK_SLACK_NS = 1_000_000_000


class Service(Results):
    def __init__(
        self,
        store: Store,
        bench: Hardware,
        kinds: StepKinds,
        open_simulated: Callable[[str], Hardware] | None = None,
    ) -> None:
        """With `open_simulated`, each sequence runs on the simulated drive that it asks for."""
        super().__init__(store)
        self.kinds = kinds
        self._home = Station(bench)
        self._bench, self._power = bench, self._home.power
        self._open_simulated = open_simulated
        self._stations = {bench.simulated_profile: self._home}
        self._stations_lock = threading.Lock()
        self._power_lock = threading.Lock()  # no run starts in the middle of a change
        self._monitor = Monitor(store, bench)
        self._live_lock = threading.Lock()
        self._live: tuple[float, LiveReading] | None = None
        with store.audit.taking_notes():
            self._home.restore()
        self._runs = RunQueue(self._taking_the_meter)

    def close(self) -> None:
        """Stops what is running. Queued runs do not start by themselves after a restart."""
        self._runs.close()
        with self._power_lock:
            self._monitor.stop()

    def simulates(self, profile: str) -> bool:
        """Whether a sequence that asks for this simulated drive gets it."""
        return self._open_simulated is not None or profile == self._bench.simulated_profile

    def bench_state(self) -> BenchState:
        current, waiting = self._runs.state()
        station = self._station(current.bench.simulated_profile if current else None)
        bench = station.bench
        state = BenchState(
            name=bench.config.name,
            simulated=bench.is_simulated,
            profile=bench.simulated_profile,
            any_profile=self._open_simulated is not None,
            running=current.run.id if current else None,
            queued=[execution.run.id for execution in waiting],
        )
        try:
            state.meter = bench.instrument.identity()
            state.simulated |= state.meter.simulated
            state.power = station.power.state(state.simulated)
            if not station.is_surveyed:  # once, or a page that polls would keep the drives awake
                with self._if_free(station) as is_free:
                    for drive in bench.drives.values() if is_free else ():
                        survey(drive)
                    station.is_surveyed = is_free
            state.targets = {name: drive.identity() for name, drive in bench.drives.items()}
        except RigError as error:
            state.error = str(error)
        return state

    @property
    def is_working(self) -> bool:
        return self._runs.is_working

    def queue(self) -> list[RunSummary]:
        run_ids = [execution.run.id for execution in self._runs.unended()]
        with contextlib.suppress(NotFound):  # it ended, and was deleted, just now
            return [it for it in map(self.store.catalog.summary, run_ids) if not it.ended]
        return self.queue()

    def live(self) -> LiveReading:
        """Callers share each reading, so that many cost the bench no more than one."""
        with self._live_lock:
            if not self._live or time.monotonic() - self._live[0] > _LIVE_EVERY_S:
                self._live = time.monotonic(), self._read_live()
            return self._live[1]

    def run_reading(self) -> LiveReading:
        """Empty between runs."""
        reading = LiveReading(simulated=self._bench.is_simulated, power_changes=self._power.changes)
        if (current := self._runs.current) and (folder := current.captures.folder):
            reading.run_id, reading.simulated = current.run.id, current.run.simulated
            try:
                read_live(reading, folder, current.bench.instrument.capture_status())
            except RigError as error:
                reading.error = str(error)
        return reading

    def change_power(self, change: PowerChange) -> PowerState:
        if change != PowerChange():
            with self._power_lock, self.store.audit.taking_notes():
                current = self._runs.current
                if current and current.run.kind == "sequence" and not current.run.ended:
                    raise Refused(f"{_owned(current)} is using the drive. Wait, or cancel it.")
                if change.mode:  # the channels' names change with it
                    self._monitor.stop()
                self._monitor.forget_trip()
                self._power.change(change)
                if change.volts or change.mode:
                    self._home.changed_voltages.forget()
        return self._power.state(self._bench.instrument.identity().simulated)

    def targets(self) -> list[TargetReport]:
        with self._if_free(self._home) as is_free:
            if not is_free:
                raise Refused("A run is going on, and asking the drives would wake them. Wait.")
            drives = self._bench.drives.items()
            return [target_report(name, drive, self.store.folder) for name, drive in drives]

    def diagnose(self) -> Diagnosis:
        with self._power_lock:
            if (current := self._runs.current) and not current.run.ended:
                raise Refused(f"{_owned(current)} is using the meter. Wait, or cancel it.")
            self._monitor.stop()
            return Doctor(self.store, self._bench, self._power).diagnose()

    def plan(self, sequence: Sequence) -> Plan:
        return self._plan_now(self._station(_profile(sequence)), sequence, None)

    def start_sequence(self, sequence: Sequence) -> Run:
        station = self._station(wanted := _profile(sequence))
        run = self._checked_run(station, sequence, None)
        if wanted and run.simulated and wanted != station.bench.simulated_profile:
            run.add_finding(
                "other_simulation",
                f"The bench file's drive is used, not the sequence's simulated {wanted}.",
            )
        body = partial(self._run_sequence, station, sequence, None)
        return self._enqueue(run, body, station.bench, sequence)

    def plan_resume(self, run_id: str) -> Plan:
        _, station, sequence, numbers = self._resumable(run_id)
        return self._plan_now(station, sequence, numbers)

    def resume(self, run_id: str) -> Run:
        run_id = self._resumable(run_id)[0].id
        if (ownership := self.store.own(run_id)) is None:
            raise Refused(f"Run {run_id} belongs to another process. Stop it there.")
        try:
            # Read again, now that it is ours.
            run, station, sequence, numbers = self._resumable(run_id)
            run.log.append(LogEntry(text=f"Resuming the run. It had been {run.state}: {run.error}"))
            run.state, run.attempt = "queued", run.attempt + 1
            run.error = run.ended_at = run.verdict = run.drive_fault = None
            body = partial(self._run_sequence, station, sequence, numbers)
            return self._enqueue(run, body, station.bench, sequence, ownership)
        except BaseException:
            ownership.release()
            raise

    def start_recording(self, request: RecordingRequest) -> Run:
        self._bench.check_space(request.duration_s or 0, request.keep, self.store.folder)
        self._power.check_ready(needs_power=False)
        run = _on_bench(Run(name=request.name, kind="recording"), self._bench)
        return self._enqueue(run, partial(run_recording, request=request), self._bench)

    def start_zero(self, request: ZeroRequest) -> Run:
        if in_use := self._power.in_use():
            raise Refused(f"A zero is taken with the drive unplugged, but {in_use}.")
        self._bench.check_space(request.duration_s, "full", self.store.folder)
        self._power.check_ready(needs_power=True)
        run = _on_bench(Run(name=request.name, kind="recording"), self._bench)
        return self._enqueue(run, partial(run_zero, request=request), self._bench)

    def cancel(self, run_id: str, teardown: bool = True) -> Run:
        """Returns at once. A run that has ended is left as it is."""
        run = self.run(run_id, first_segment=None)
        if execution := self._find(run):
            self.store.audit.add(f"Cancelling {run.name}.", run.id)
            reason = "It was stopped on request. Finished segments and samples are kept."
            execution.abort("cancelled", reason, teardown)
            if self._runs.withdraw(execution):
                execution.execute()  # only records the cancel
        return self.run(run.id)

    def stop(self, run_id: str) -> Run:
        """Ends a recording as finished, and waits for its figures."""
        run = self.run(run_id, first_segment=None)
        if not (run.ended and run.kind == "recording"):
            execution = self._recording(run)
            execution.stop_asked.set()
            self._runs.await_end(execution, _STOP_DEADLINE_S)
        return self.run(run.id)

    def mark(self, run_id: str, name: str) -> Mark:
        _check_name(name)
        return self._recording(self.run(run_id, first_segment=None)).mark(name)

    def add_segment(self, run_id: str, request: SegmentRequest) -> Segment:
        _check_name(request.name)
        if not request.start_ns <= request.end_ns <= time.monotonic_ns() + _CLOCK_SLACK_NS:
            raise BadInput("It must end after its start, and by now. See GET /clock.", "end_ns")
        return add_window(self._recording(self.run(run_id, first_segment=None)), request)

    def write_back(self, run_id: str) -> WriteBack:
        self._recording(self.run(run_id, first_segment=None))
        return WriteBack(wrote=self._bench.write_back())

    def fail(self, run_id: str, reason: str) -> None:
        """Ends a recording of something that went wrong."""
        self._recording(self.run(run_id, first_segment=None)).abort("failed", reason)

    @contextlib.contextmanager
    def _if_free(self, station: Station) -> Iterator[bool]:
        """Whether its drives may be sent commands. No run starts meanwhile."""
        with self._power_lock:
            current = self._runs.current
            if current is None or current.run.ended or current.bench is not station.bench:
                yield True
                return
        yield False

    def _read_live(self) -> LiveReading:
        if self._power_lock.acquire(blocking=False):  # a power cycle holds it for long
            try:
                if self._runs.is_idle:
                    self._monitor.start()
            finally:
                self._power_lock.release()
        reading = self.run_reading()
        if self._runs.current is None:
            self._monitor.read(reading)
        return reading

    def _station(self, profile: str | None) -> Station:
        """The station for a run that asks for a simulated drive, or for none."""
        if not (profile and self._open_simulated):
            return self._home
        with self._stations_lock:
            if profile not in self._stations:
                self._stations[profile] = Station(self._open_simulated(profile))
            return self._stations[profile]

    def _plan_now(self, station: Station, sequence: Sequence, numbers: list[int] | None) -> Plan:
        with self._if_free(station) as is_free:
            return self._plan(station, sequence, numbers, is_free)

    def _plan(
        self, station: Station, sequence: Sequence, numbers: list[int] | None, is_free: bool
    ) -> Plan:
        """Behind another run, it goes by what the drive said before that."""
        if is_free and (drive := sequence_drive(station.bench, sequence)):
            survey(drive)
        power = station.power if is_free else None
        return Planner(station.bench, self.store, sequence, power).plan(numbers)

    def _checked_run(self, station: Station, sequence: Sequence, numbers: list[int] | None) -> Run:
        bench, power = station.bench, station.power
        try:
            self._plan_now(station, sequence, numbers)
        except InstrumentError:
            power.check_ready(needs_power=True)  # the likeliest reason for a missing drive
            raise
        power.check_ready(needs_power=True)
        run = _on_bench(Run(name=sequence.name, kind="sequence"), bench)
        run.sequence, run.system = sequence.document(), bench.host_system()
        self._describe_drive(run, bench, sequence)
        return run

    def _resumable(self, run_id: str) -> tuple[Run, Station, Sequence, list[int]]:
        check_resumable(run := self.run(run_id))
        check_usable(sequence := self.kinds.stored(run.sequence or {}))
        numbers = steps_to_resume(sequence, set(run.steps_done))
        station = self._station((run.bench or {}).get("simulator", {}).get("profile"))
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
        findings = drive.findings(self.store.folder)
        if meter and meter.simulated != run.drive.simulated:
            findings.append(
                Finding(
                    "half_simulated",
                    "The meter or the drive is simulated, not both, so power does not follow I/O.",
                )
            )
        if run.attempt == 1:  # what was so while the run was queued may be so no longer
            run.findings = [finding for finding in run.findings if not finding.spoils]
        run.add_findings(findings)
        run.simulated |= run.drive.simulated

    def _recording(self, run: Run) -> Execution:
        if run.kind != "recording":
            raise Refused(f"Run {run.id} is not a recording. To end a sequence, cancel it.")
        execution = self._find(run)
        first = next((it for it in self._runs.unended() if not it.run.ended), None)
        if execution is None or execution is not first:
            raise Refused(f"The recording is {run.state}. This works only while it is running.")
        return execution

    def _find(self, run: Run) -> Execution | None:
        execution = next((e for e in self._runs.unended() if e.run.id == run.id), None)
        if execution is None and not self.store.catalog.summary(run.id).ended:
            raise Refused(f"Run {run.id} belongs to another process. Stop it there.")
        return execution

    def _enqueue(
        self,
        run: Run,
        body: Callable[[Execution], None],
        bench: Hardware,
        sequence: Sequence | None = None,
        ownership: Lock | None = None,
    ) -> Run:
        def make() -> Execution:
            self.store.audit.add(f"Queueing the run {run.name!r}.", run.id)
            return Execution(self.store, bench, run, body, sequence, ownership)

        as_queued = run.model_copy(deep=True)  # the runner changes the original
        self._runs.add(make)
        return as_queued

    @contextlib.contextmanager
    def _taking_the_meter(self) -> Iterator[None]:
        with self._power_lock:
            self._monitor.stop()
            yield


def _on_bench(run: Run, bench: Hardware) -> Run:
    identities = {name: it.identity() for name, it in bench.instruments.items()}
    run.simulated = any(identity.simulated for identity in identities.values())
    run.sources = [Source(name=name, meter=identity) for name, identity in identities.items()]
    run.bench = bench.config.model_dump(mode="json", exclude_none=True)
    run.software, run.owner = software_versions(), audit.who()
    return run


def _profile(sequence: Sequence) -> str | None:
    return sequence.simulation.profile if sequence.simulation else None


def _owned(execution: Execution) -> str:
    return f"Run {execution.run.id}, of {execution.run.owner},"


def _check_name(name: str) -> None:
    if name == "all":
        raise BadInput("`all` names the whole recording. Choose another name.", "name")

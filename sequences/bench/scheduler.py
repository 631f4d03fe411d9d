"""Gives the bench in turn to runs, changes of power and the live monitor."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Literal

from rig.errors import Refused, RigError
from rig.models.run import Run, RunSummary, Source
from rig.models.sequence import Sequence
from rig.provenance import software_versions
from rig.storage import audit
from rig.storage.locks import Lock
from rig.storage.store import Store
from sequences.bench.hardware import Hardware
from sequences.bench.monitor import Monitor
from sequences.bench.station import Station
from sequences.runner.execution import Execution
from sequences.runner.queue import RunQueue


class Scheduler:
    def __init__(self, store: Store, monitor: Monitor) -> None:
        self.store, self.monitor = store, monitor
        self.power_lock = threading.Lock()  # no run starts in the middle of a change
        self.queue = RunQueue(self._taking_the_meter, self._note_trip)

    def close(self) -> None:
        self.queue.close()
        with self.power_lock:
            self.monitor.stop()

    @property
    def running(self) -> Execution | None:
        current = self.queue.current
        return current if current and not current.run.ended else None

    def enqueue(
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
        self.queue.add(make)
        return as_queued

    def find(self, run: RunSummary) -> Execution | None:
        execution = next((e for e in self.queue.unended() if e.run.id == run.id), None)
        if execution is None and not self.store.catalog.summary(run.id).ended:
            raise Refused(f"Run {run.id} belongs to another process. Stop it there.")
        return execution

    @contextlib.contextmanager
    def if_free(self, station: Station) -> Iterator[bool]:
        """Yields whether no run is using the station's drives. If so, none starts in the block."""
        with self.power_lock:
            if (running := self.running) is None or running.bench is not station.bench:
                yield True
                return
        yield False

    def _note_trip(self, execution: Execution) -> None:
        self.monitor.trip = execution.captures.trip or self.monitor.trip

    def _must_wait(self, execution: Execution) -> bool:
        """After a trip, sequences wait until somebody has checked the drive and switched on."""
        if not (self.monitor.trip and execution.run.kind == "sequence"):
            return False
        with contextlib.suppress(RigError):
            if execution.bench.instrument.outputs().on is False:
                return True
        self.monitor.trip = None
        return False

    @contextlib.contextmanager
    def _taking_the_meter(self, execution: Execution) -> Iterator[bool]:
        with self.power_lock:
            if not self._must_wait(execution):
                self.monitor.stop()  # which may bring a new trip to light
            yield not self._must_wait(execution)


def new_run(name: str, kind: Literal["sequence", "recording"], bench: Hardware) -> Run:
    run = Run(name=name, kind=kind)
    identities = {name: it.identity() for name, it in bench.instruments.items()}
    run.simulated = any(identity.simulated for identity in identities.values())
    run.sources = [Source(name=name, meter=identity) for name, identity in identities.items()]
    run.bench = bench.config.model_dump(mode="json", exclude_none=True)
    run.software, run.owner = software_versions(), audit.who()
    return run

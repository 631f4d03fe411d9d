"""The reading of the moment, from the run in progress or else from the monitor."""

import threading
import time

from rig.errors import RigError
from rig.models.views import LiveReading
from sequences.bench.monitor import read_live
from sequences.bench.scheduler import Scheduler
from sequences.bench.station import Station

_LIVE_EVERY_S = 0.4


class LiveReadings:
    def __init__(self, scheduler: Scheduler, station: Station) -> None:
        self._scheduler, self._bench, self._power = scheduler, station.bench, station.power
        self._live_lock = threading.Lock()
        self._live: tuple[float, LiveReading] | None = None

    def reading(self) -> LiveReading:
        """Callers share each reading, so that many cost the bench no more than one."""
        with self._live_lock:
            if not self._live or time.monotonic() - self._live[0] > _LIVE_EVERY_S:
                self._live = time.monotonic(), self._read_live()
            return self._live[1]

    def of_run(self) -> LiveReading:
        """Returns the current run's reading, or an empty one. It never starts the monitor."""
        reading = LiveReading(simulated=self._bench.is_simulated, power_changes=self._power.changes)
        if (current := self._scheduler.queue.current) and (folder := current.captures.folder):
            reading.run_id, reading.simulated = current.run.id, current.run.simulated
            try:
                read_live(reading, folder, current.bench.instrument.capture_status())
            except RigError as error:
                reading.error = str(error)
        return reading

    def _read_live(self) -> LiveReading:
        if self._scheduler.power_lock.acquire(blocking=False):  # a power cycle holds it for long
            try:
                is_held = self._scheduler.monitor.trip and not self._scheduler.queue.current
                if self._scheduler.queue.is_idle or is_held:
                    self._scheduler.monitor.start()
            finally:
                self._scheduler.power_lock.release()
        reading = self.of_run()
        if self._scheduler.queue.current is None:
            self._scheduler.monitor.read(reading)
        return reading

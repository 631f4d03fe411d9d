"""A bench, with what a service keeps about it from one run to the next."""

import logging
import threading
from collections.abc import Callable

from rig.errors import RigError
from sequences.bench.changed_voltages import ChangedVoltages
from sequences.bench.hardware import Hardware
from sequences.bench.power import PowerControl

log = logging.getLogger(__name__)


class Station:
    def __init__(self, bench: Hardware) -> None:
        self.bench = bench
        self.power = PowerControl(bench.config, bench.instrument, bench.drives.values())
        self.changed_voltages = ChangedVoltages(bench.voltage_records, bench.instrument, self.power)
        self.is_surveyed = False

    def restore(self) -> None:
        """Restores any voltages and drive settings that a crashed process left changed."""
        try:
            self.changed_voltages.restore()
        except RigError as error:
            log.warning("A voltage may still be as a run that crashed left it: %s", error)
        for name, drive in self.bench.drives.items():
            try:
                for restored in drive.control.restore_settings() if drive.control else ():
                    log.warning(
                        "Target %s was left changed by a crash. Restored %s.", name, restored
                    )
            except RigError as error:
                log.warning("Target %s may still have a setting changed: %s", name, error)


class Stations:
    """With `open_simulated`, each sequence runs on the simulated drive that it asks for."""

    def __init__(self, bench: Hardware, open_simulated: Callable[[str], Hardware] | None) -> None:
        self.home, self._open_simulated = Station(bench), open_simulated
        self.has_every_profile = open_simulated is not None
        self._by_profile = {bench.simulated_profile: self.home}
        self._lock = threading.Lock()

    def simulates(self, profile: str) -> bool:
        """Whether a sequence that asks for this simulated drive gets it."""
        return self.has_every_profile or profile == self.home.bench.simulated_profile

    def get(self, profile: str | None) -> Station:
        if not (profile and self._open_simulated):
            return self.home
        with self._lock:
            if profile not in self._by_profile:
                self._by_profile[profile] = Station(self._open_simulated(profile))
            return self._by_profile[profile]

"""A bench, with what a service keeps about it from one run to the next."""

import logging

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
        """As we own the bench, whoever left a voltage or a drive's setting changed is gone."""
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

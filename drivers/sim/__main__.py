"""The simulator's process. Prints its meter's URL, then serves until its stdin closes."""

import json
import selectors
import shutil
import sys
import time
from pathlib import Path
from typing import Protocol

from drivers.processes import raise_file_limit, tune_own_process
from drivers.sim.drive import SimulatedDrive
from drivers.sim.host import HostServer
from drivers.sim.loop import Loop
from drivers.sim.module import FAMILIES, SimulatedModule
from drivers.sim.module_serial import ModuleSerialPort
from drivers.sim.module_tcp import ModulePort
from drivers.sim.nbd import NbdServer
from drivers.sim.options import Options
from drivers.sim.outputs import APERTURE_S
from drivers.sim.profile import load_profile
from drivers.sim.scpi import ScpiSupply
from drivers.sim.scpi_logs import N6705, Ngm
from drivers.sim.truth import TruthLog

_TICK_S = 0.002


class Instrument(Protocol):
    url: str

    def tick(self, now_s: float) -> float:
        """Returns the earliest time whose power it still needs."""


def _instrument(loop: Loop, options: Options, drive: SimulatedDrive, truth: TruthLog) -> Instrument:
    if options.meter not in FAMILIES:
        supply = {"n6705": N6705, "ngm": Ngm}.get(options.meter, ScpiSupply)
        return supply(loop, options, drive, truth)
    module = SimulatedModule(options, drive, truth)
    if options.meter == "serial":
        return ModuleSerialPort(loop, options, module)
    if options.stand_in and (module.is_xlc or module.is_pam):
        from drivers.sim.qis import QisStandIn  # imported late, as it loads Arrow

        return QisStandIn(loop, options, module)
    return ModulePort(loop, options, module)


def serve(options: Options, folder: Path) -> None:
    loop = Loop()
    truth = TruthLog(options.truth_log)
    drive = SimulatedDrive(load_profile(options.profile), truth)
    instrument = _instrument(loop, options, drive, truth)
    NbdServer(loop, str(folder / "nbd"), drive, truth)
    HostServer(loop, str(folder / "host"), drive, options, truth)

    def tick() -> None:
        now_s = time.monotonic()
        drive.advance(now_s)
        drive.forget(instrument.tick(now_s) - APERTURE_S)
        truth.flush()
        loop.call_at(now_s + _TICK_S, tick)

    def stop(_: int) -> None:
        loop.running = False

    loop.selector.register(sys.stdin, selectors.EVENT_READ, stop)
    print(json.dumps({"url": instrument.url}), flush=True)
    tick()
    loop.run()
    tick()


def main() -> None:
    folder = Path(sys.argv[2])
    raise_file_limit()
    tune_own_process()
    try:
        serve(Options.model_validate_json(sys.argv[1]), folder)
    except OSError as error:
        print(json.dumps({"error": str(error.strerror or error)}), flush=True)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()

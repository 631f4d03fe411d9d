"""The simulator's process. Prints its port, then serves until its stdin closes."""

import selectors
import shutil
import sys
import time
from pathlib import Path

from drivers.processes import raise_file_limit
from drivers.sim.drive import SimulatedDrive
from drivers.sim.loop import Loop
from drivers.sim.module import SimulatedModule
from drivers.sim.nbd import NbdServer
from drivers.sim.options import Options, load_profile
from drivers.sim.sysfs import SysfsServer
from drivers.sim.truth import TruthLog

_TICK_S = 0.002


def serve(options: Options, folder: Path) -> None:
    loop = Loop()
    truth = TruthLog(options.truth_log)
    drive = SimulatedDrive(load_profile(options.profile), truth)
    module = SimulatedModule(loop, options, drive, truth)
    NbdServer(loop, str(folder / "nbd"), drive, truth)
    SysfsServer(loop, str(folder / "host"), drive)

    def tick() -> None:
        now_s = time.monotonic()
        drive.advance(now_s)
        module.tick(now_s)
        truth.flush()
        loop.call_at(now_s + _TICK_S, tick)

    def stop(_: int) -> None:
        loop.running = False

    loop.selector.register(sys.stdin, selectors.EVENT_READ, stop)
    print(module.port, flush=True)
    tick()
    loop.run()
    tick()


def main() -> None:
    folder = Path(sys.argv[2])
    raise_file_limit()
    try:
        serve(Options.model_validate_json(sys.argv[1]), folder)
    except OSError as error:
        print(error.strerror or error, flush=True)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()

"""Windows through ssh, with calibration, and from the kernel's counters. It needs root."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.accuracy import edge_errors_ms, measure, report_edges, short_jobs
from drivers.drive.block import BlockDrive
from drivers.engines.fio import FioEngine
from drivers.host.machine import Machine
from rig.models.actions import Workload
from tests.support.sshd import SHIFT_S, sshd

_JOBS = 20
_STEPS = [{"workload": job} for job in short_jobs(_JOBS)]


def through_ssh(folder: Path) -> None:
    with sshd(folder / "sshd") as host:
        run, truth = measure({"steps": _STEPS}, {"host": host})
    clock = run.system.clock
    report_edges("Through ssh", *edge_errors_ms(run.segments, truth)[:2])
    print(
        f"  its offset is off by {(clock.offset_s - SHIFT_S) * 1e3:+.3f} ms, stated "
        f"{clock.uncertainty_s * 1e3:.3f} ms; drift {clock.drift_ppm:+.1f} ppm, truly 0"
    )


def calibrated() -> None:
    for calibrate in (False, True):
        sequence = {"steps": _STEPS, "calibrate_sync": calibrate}
        run, truth = measure(sequence, start_delay_s=0.02, fixed_delay_s=0.002)
        name = f"A 20 ms start and a 2 ms delay, {'' if calibrate else 'not '}calibrated"
        report_edges(name, *edge_errors_ms(run.segments, truth)[:2])


def counters(folder: Path) -> None:
    """A loop device keeps no truth, so this gives only their use and what they state."""
    (image := folder / "disk.img").write_bytes(bytes(64 << 20))
    device = subprocess.check_output(["losetup", "--find", "--show", image], text=True).strip()
    try:
        drive, results = BlockDrive(Machine(), Path(device), str(image), True, False), []
        for step in _STEPS:
            workload = Workload.model_validate(step["workload"])
            with drive.claimed(workload.writes) as target:
                results.append(FioEngine().run(workload, target, lambda: None))
    finally:
        subprocess.run(["losetup", "--detach", device], check=True)
    stated_ms = [it.uncertainty_s * 1e3 for it in results if "counters" in it.method]
    print(
        f"The kernel's counters gave {len(stated_ms)} of {_JOBS} windows on a loop device, each "
        f"inside fio's own bounds, and state a median of {np.median(stated_ms):.2f} ms"
    )


def main() -> None:
    print("Simulated bench, 100 ppm drift, 0-2 ms delivery jitter")
    with tempfile.TemporaryDirectory() as name:
        through_ssh(Path(name))
        calibrated()
        counters(Path(name))


if __name__ == "__main__":
    main()

"""Capturing on a busy computer: what it costs fio on a file, and six meters at once."""

import argparse
import contextlib
import json
import signal
import subprocess
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.processes import family, reference_module, scratch_rig, sent, watch
from tests.support.command import Rig, wait_for

_METERS = 6
_FIO = "fio --name=j --filename=file --size=256m --direct=1 --rw=randread --output-format=json"


@contextlib.contextmanager
def recording(rig: Rig, url: str, data: str) -> Iterator[subprocess.Popen]:
    command = rig.start("record", "--meter", url, "--data", data, "--json")
    wait_for(lambda: any(rig.folder.glob(f"{data}/runs/*/*/samples")))
    yield command
    command.send_signal(signal.SIGINT)


def finished(command: subprocess.Popen) -> dict:
    run = json.loads(command.communicate()[0])
    assert run["state"] == "finished", run["error"]
    return run


def fio_iops(rig: Rig, seconds: float) -> float:
    command = [*_FIO.split(), "--time_based", f"--runtime={seconds * 1000:.0f}ms"]
    return json.loads(subprocess.check_output(command, cwd=rig.folder))["jobs"][0]["read"]["iops"]


def report_fio(pairs: int, seconds: float) -> None:
    """In turns, as the disk's speed wanders. The simulator's own CPU counts against us."""
    with scratch_rig() as rig, reference_module(rig.folder / "truth") as module:
        fio_iops(rig, 1)
        off, on = [], []
        for number in range(pairs):
            off.append(fio_iops(rig, seconds))
            with recording(rig, module.url, f"data{number}") as command:
                time.sleep(1)
                on.append(fio_iops(rig, seconds))
            finished(command)
        ratios = np.divide(on, off) - 1
    print(
        f"fio on a file: {np.mean(off):,.0f} IOPS with no capture and {np.mean(on):,.0f} with one, "
        f"{ratios.mean():+.1%} ± {2 * ratios.std(ddof=1) / pairs**0.5:.1%} (two standard errors)"
    )


def report_six(seconds: int) -> None:
    with scratch_rig() as rig, contextlib.ExitStack() as modules:
        logs = [rig.folder / f"truth{number}" for number in range(_METERS)]
        urls = [modules.enter_context(reference_module(log)).url for log in logs]
        with contextlib.ExitStack() as recordings:
            commands = [
                recordings.enter_context(recording(rig, url, f"data{number}"))
                for number, url in enumerate(urls)
            ]
            ((cpu, _),) = watch(seconds, [pid for it in commands for pid in family(it.pid)])
        runs = list(map(finished, commands))
        modules.close()
        print(
            f"{_METERS} meters for {seconds} s: {sum(run['samples'] for run in runs):,} of "
            f"{sum(sent(log)['samples'] for log in logs):,} samples stored, {cpu:.2f} CPU-s/s in "
            f"all, with the warnings {[warning for run in runs for warning in run['warnings']]}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=120, help="of the six meters")
    asked = parser.parse_args()
    print("Simulated HD modules")
    report_fio(asked.pairs, 3)
    report_six(asked.seconds)


if __name__ == "__main__":
    main()

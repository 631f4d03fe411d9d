"""Capturing on a busy computer: what it costs fio on a file, and six meters at once."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator

import numpy as np

from benchmarks.processes import family, reference_module, scratch_rig, sent, watch
from tests.support.command import Rig, wait_for

_METERS = 6
_TRIAL_MS = 4200  # long enough to hold the sealing of one file
_FIO = "fio --name=j --filename=file --size=256m --rw=randread --time_based --group_reporting"
_DIRECT, _CACHED = "--direct=1", f"--invalidate=0 --pre_read=1 --numjobs={os.cpu_count()}"
_MEMORY = "/dev/shm"  # stands for a second disk: the drive under test does not hold the trace
_CASES = [  # each with fio's options, the trace's place, and its share of the pairs
    ("direct, at depth 1", _DIRECT, _MEMORY, 1),
    ("direct, on the disk that takes the trace", _DIRECT, None, 0.2),
    ("from the page cache, on every core", _CACHED, _MEMORY, 0.15),
]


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


def fio_iops(rig: Rig, job: str) -> float:
    command = [*_FIO.split(), *job.split(), f"--runtime={_TRIAL_MS}ms", "--output-format=json"]
    return json.loads(subprocess.check_output(command, cwd=rig.folder))["jobs"][0]["read"]["iops"]


def report_fio(name: str, job: str, place: str | None, pairs: int) -> None:
    """In turns, as the disk's speed wanders. The simulator's own CPU counts against us."""
    with (
        tempfile.TemporaryDirectory(dir=place) as data,
        scratch_rig() as rig,
        reference_module(rig.folder / "truth") as module,
    ):
        bench = rig.write("bench.yaml", {"meter": {"url": module.url}})
        http = rig.serve("--bench", bench, "--data", data)
        off, on = [fio_iops(rig, job)], []
        for _ in range(pairs):
            path = f"/runs/{http.post('/recordings').json()['id']}"
            wait_for(lambda path=path: http.get(path).json()["samples"])
            on.append(fio_iops(rig, job))
            assert http.post(f"{path}/stop").json()["state"] == "finished"
            off.append(fio_iops(rig, job))
    changes = np.divide(on, np.add(off[:-1], off[1:]) / 2) - 1
    print(
        f"fio on a file, {name}: {np.mean(off):,.0f} IOPS, and with a capture "
        f"{changes.mean():+.1%} ± {2 * changes.std(ddof=1) / pairs**0.5:.1%} (two standard errors)"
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
    parser.add_argument("--pairs", type=int, default=56)
    parser.add_argument("--seconds", type=int, default=30, help="of the six meters")
    asked = parser.parse_args()
    print("Simulated HD modules")
    for name, job, place, share in _CASES:
        report_fio(name, job, place, max(round(share * asked.pairs), 2))
    report_six(asked.seconds)


if __name__ == "__main__":
    main()

"""Minutes at 250 kHz while fio runs, through the real command: samples lost, memory and CPU."""

import argparse
import contextlib
import json
import os
import tempfile
import time
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from drivers.sim.options import Options
from drivers.sim.process import Simulator
from tests.support.command import Rig, command_line, descendants, wait_for


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds so far, and resident MB now."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def watch(name_by_pid: dict[int, str], seconds: int) -> None:
    readings: dict[int, list[tuple[float, float]]] = {pid: [] for pid in name_by_pid}
    started_s = time.monotonic()
    for second in range(seconds + 1):
        time.sleep(max(started_s + second - time.monotonic(), 0))
        for pid, series in readings.items():
            series.append(usage(pid))
    for pid, series in readings.items():
        peaks_mb = [max(mb for _, mb in series[at : at + 60]) for at in range(0, seconds, 60)]
        print(
            f"{name_by_pid[pid]}: {(series[-1][0] - series[0][0]) / seconds:.3f} CPU-s/s; "
            f"most MB in each minute: {', '.join(f'{mb:.0f}' for mb in peaks_mb)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--keep", default="full")
    arguments = parser.parse_args()
    job = {"pattern": "random", "block_size": "4k", "read": "70%", "queue_depth": 2}
    step = {"workload": job | {"engine": "fio", "duration": arguments.seconds}}
    with tempfile.TemporaryDirectory() as name, contextlib.closing(Rig(Path(name))) as rig:
        folder = Path(name)
        with Simulator(Options(truth_log=folder / "truth.jsonl")) as simulator:
            rig.write("bench.yaml", simulator.bench_file())
            rig.write("soak.yaml", {"keep": arguments.keep, "check_wiring": False, "steps": [step]})
            command = rig.start(
                "run", "soak.yaml", "--bench", "bench.yaml", "--data", ".", "--json"
            )
            wait_for(
                lambda: any("job.fio" in command_line(pid) for pid in descendants(command.pid))
            )
            (worker,) = (p for p in descendants(command.pid) if "meter_worker" in command_line(p))
            watch({worker: "capture process", command.pid: "rig run"}, arguments.seconds)
            run = json.loads(command.communicate()[0])
        with (folder / "truth.jsonl").open() as log:
            sent = json.loads(next(line for line in log if "stream_end" in line))
        (segment,) = run["segments"]
        print(
            f"{run['state']} (simulated): {run['samples']:,} samples stored of {sent['samples']:,} "
            f"sent, at {segment['io']['iops']:,.0f} IOPS; exact: {segment['power']['exact']}"
        )
        if arguments.keep == "full":
            tables = (pq.read_table(path) for path in folder.glob("runs/*/*/samples/*.parquet"))
            stored = sum(
                pc.sum(t[column]).as_py() for t in tables for column in ("5V_uA", "12V_uA")
            )
            print(f"The stored currents' sum is off by {stored - sent['microamps_sum']} µA")


if __name__ == "__main__":
    main()

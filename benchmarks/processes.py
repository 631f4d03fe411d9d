"""What processes use, and the simulated bench that the benchmarks share."""

import contextlib
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from drivers.sim.options import Options
from drivers.sim.process import Simulator
from tests.support.command import Rig, descendants


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds so far, and resident MB now."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def family(pid: int) -> list[int]:
    return [pid, *descendants(pid)]


def watch(seconds: int, *groups: list[int]) -> list[tuple[float, list[float]]]:
    """For each group of processes, its CPU-s/s and its resident MB in each second."""
    started_s, readings = time.monotonic(), [[] for _ in groups]
    for second in range(seconds + 1):
        time.sleep(max(started_s + second - time.monotonic(), 0))
        for pids, series in zip(groups, readings, strict=True):
            series.append([sum(values) for values in zip(*map(usage, pids), strict=True)])
    return [((it[-1][0] - it[0][0]) / seconds, [mb for _, mb in it]) for it in readings]


def report_times(name: str, call: Callable[..., object], cases: Iterable[tuple]) -> None:
    times_ms = []
    for case in cases:
        started_s = time.perf_counter()
        call(*case)
        times_ms.append((time.perf_counter() - started_s) * 1000)
    median, p95 = np.percentile(times_ms, [50, 95])
    print(f"  {name}: median {median:.1f}, p95 {p95:.1f} ms", flush=True)


@contextlib.contextmanager
def scratch_rig() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as name, contextlib.closing(Rig(Path(name))) as rig:
        yield rig


def reference_module(log: Path, **options: object) -> Simulator:
    fixed = {"profile": "enterprise-nvme", "reference_signal": True, "truth_log": log}
    return Simulator(Options.model_validate(fixed | options))


def sent(log: Path) -> dict[str, int]:
    """The totals of the last stream in a simulator's log."""
    with log.open() as lines:
        return json.loads([line for line in lines if "stream_end" in line][-1])

"""How soon windows, views and events of long traces come, beside Joulescope's pyjls."""

import argparse
import contextlib
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import httpx
import numpy as np

from benchmarks.processes import report_times, scratch_rig
from benchmarks.store import RATE_HZ, stored_run
from drivers.processes import tune_own_process
from rig.models.events import EventRequest
from rig.models.run import Run
from rig.storage.events import find_events
from rig.storage.store import Store
from rig.storage.windows import window_figures, window_view
from tests.support.command import Rig
from tests.support.traces import reference_signal, true_watts

_QUERIES, _POINTS = 300, 2000
_RARE, _COMMON = "8.63W", "7.5W"  # 4.5 deviations above the signal's top step, and under it
_SHORTEST_S = 0.001


def windows_s(trace_s: float) -> list[tuple[float, float]]:
    """Anywhere. Half of the lengths are uniform, and half log-uniform."""
    random = np.random.default_rng(0)
    lengths_s = np.exp(random.uniform(np.log(_SHORTEST_S), np.log(trace_s), _QUERIES))
    lengths_s[::2] = random.uniform(_SHORTEST_S, trace_s, _QUERIES // 2)
    starts_s = random.uniform(0, trace_s - lengths_s)
    return list(zip(starts_s.tolist(), (starts_s + lengths_s).tolist(), strict=True))


def get_window(http: httpx.Client, path: str, start_s: float, end_s: float) -> None:
    asked = {"start_s": start_s, "end_s": end_s} | ({"points": _POINTS} if "view" in path else {})
    http.get(path, params=asked).raise_for_status()


def report_queries(folder: Path, run: Run, route: str, is_rest: bool, where: str) -> None:
    """In a new process, which has nothing in its own caches."""
    tune_own_process()
    name = f"{route} {'over REST' if is_rest else 'in the library'}, {where}"
    windows = windows_s(run.capture.end_s)
    if is_rest:
        with contextlib.closing(Rig(folder)) as rig:
            http = rig.serve("--data", ".")
            report_times(name, partial(get_window, http, f"/runs/{run.id}/{route}"), windows)
    else:
        query = window_figures if route == "stats" else partial(window_view, points=_POINTS)
        report_times(name, partial(query, Store(folder), run), windows)


def report_events(folder: Path, run: Run, above: str) -> None:
    tune_own_process()
    started_s = time.perf_counter()
    found = find_events(Store(folder), run, EventRequest(above=above))
    took_s, peak_mb = time.perf_counter() - started_s, getrusage(RUSAGE_SELF).ru_maxrss / 1e3
    print(f"  {found.count:,} events above {above}: {took_s:.2f} s, {peak_mb:.0f} MB", flush=True)


def report_jls(path: Path, seconds: int) -> None:
    """It holds total power alone: one second, written again and again, as JLS does not compress."""
    import pyjls

    watts = true_watts(reference_signal(np.random.default_rng(0), 0, RATE_HZ)).astype(np.float32)
    with pyjls.Writer(str(path)) as writer:
        writer.source_def(source_id=1, name="reference")
        writer.signal_def(signal_id=1, source_id=1, sample_rate=RATE_HZ, name="power")
        for second in range(seconds):
            writer.fsr_f32(1, second * RATE_HZ, watts)

    def ask(points: int, start_s: float, end_s: float) -> None:
        count = int((end_s - start_s) * RATE_HZ)
        points = min(points, count)
        with pyjls.Reader(str(path)) as reader:
            reader.fsr_statistics(1, int(start_s * RATE_HZ), count // points, points)

    for name, points in (("mean, min and max", 1), ("view", _POINTS)):
        cases = [(points, *window_s) for window_s in windows_s(seconds)]
        for case in cases:  # into the page cache
            ask(*case)
        report_times(f"pyjls, {name}, cached", ask, cases)


def drop_from_page_cache(folder: Path) -> None:
    for path in folder.glob("runs/*/*/*/*.parquet"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_trace(folder: Path, seconds: int) -> Run:
    return stored_run(Store(folder), "full", seconds)


def report_trace(hours: float, is_first: bool) -> None:
    with scratch_rig() as rig, ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        run = processes.submit(write_trace, rig.folder, round(hours * 3600)).result()
        print(f"A trace of {hours:g} h", flush=True)
        for route in ("stats", "view"):
            drop_from_page_cache(rig.folder)
            for case in ((False, "from disk"), (False, "cached"), (True, "cached")):
                processes.submit(report_queries, rig.folder, run, route, *case).result()
        if is_first:
            for above in (_RARE, _COMMON):
                processes.submit(report_events, rig.folder, run, above).result()
            processes.submit(report_jls, rig.folder / "peer.jls", round(hours * 3600)).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--hours", type=float, nargs="+", default=[1, 10], help="an hour takes 4.4 GB"
    )
    for number, hours in enumerate(parser.parse_args().hours):
        report_trace(hours, is_first=not number)


if __name__ == "__main__":
    main()

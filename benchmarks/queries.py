"""How soon answers come: windows and views of long traces, a list of many runs, and `--help`."""

import argparse
import contextlib
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from benchmarks.processes import scratch_rig
from benchmarks.store import stored_run
from rig.models.run import Run
from rig.storage.store import Store
from rig.storage.windows import window_figures, window_view
from tests.support.command import Rig

_QUERIES, POINTS, _RUNS, _PAGE = 300, 2000, 10_000, 100
_SHORTEST_S = 0.001


def report(name: str, call: Callable[..., object], cases: Iterable[tuple]) -> None:
    times_ms = []
    for case in cases:
        started_s = time.perf_counter()
        call(*case)
        times_ms.append((time.perf_counter() - started_s) * 1000)
    print(f"  {name}: median {np.median(times_ms):.1f}, p95 {np.percentile(times_ms, 95):.1f} ms")


def windows_s(trace_s: float) -> list[tuple[float, float]]:
    """Anywhere. Half of the lengths are uniform, and half log-uniform."""
    random = np.random.default_rng(0)
    lengths_s = np.exp(random.uniform(np.log(_SHORTEST_S), np.log(trace_s), _QUERIES))
    lengths_s[::2] = random.uniform(_SHORTEST_S, trace_s, _QUERIES // 2)
    starts_s = random.uniform(0, trace_s - lengths_s)
    return list(zip(starts_s.tolist(), (starts_s + lengths_s).tolist(), strict=True))


def get_window(http: httpx.Client, path: str, start_s: float, end_s: float) -> None:
    asked = {"start_s": start_s, "end_s": end_s} | ({"points": POINTS} if "view" in path else {})
    http.get(path, params=asked).raise_for_status()


def report_queries(folder: Path, run: Run, route: str, is_rest: bool, where: str) -> None:
    """In a new process, which has nothing in its own caches."""
    name = f"{route} {'over REST' if is_rest else 'in the library'}, {where}"
    windows = windows_s(run.capture.end_s)
    if is_rest:
        with contextlib.closing(Rig(folder)) as rig:
            report(
                name,
                partial(get_window, rig.serve("--data", "."), f"/runs/{run.id}/{route}"),
                windows,
            )
    else:
        query = window_figures if route == "stats" else partial(window_view, points=POINTS)
        report(name, partial(query, Store(folder), run), windows)


def drop_from_page_cache(folder: Path) -> None:
    for path in folder.glob("runs/*/*/*/*.parquet"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def report_trace(hours: float) -> None:
    with scratch_rig() as rig, ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        run = stored_run(Store(rig.folder), "full", round(hours * 3600))
        print(f"A trace of {hours:g} h", flush=True)
        for route in ("stats", "view"):
            drop_from_page_cache(rig.folder)
            for case in ((False, "from disk"), (False, "cached"), (True, "cached")):
                processes.submit(report_queries, rig.folder, run, route, *case).result()


def report_listing() -> None:
    with scratch_rig() as rig:
        print("The command")
        report("rig --help", rig, [("--help",)] * 20)
        demo = rig.json("run", "demo", "--set", "duration=200ms", "--data", ".")
        catalog = Store(rig.folder).catalog
        copied = {key: value for key, value in demo.items() if key not in ("id", "segments")}
        for number in range(_RUNS - 1):
            catalog.save(Run.model_validate(copied | {"name": f"run {number}"}))
        http = rig.serve("--data", ".")

        def page(offset: int, search: str) -> None:
            asked = {"limit": _PAGE, "offset": offset, "search": search}
            assert http.get("/runs", params=asked).raise_for_status().json()

        print(f"{_RUNS:,} runs, over REST")
        report(f"a page of {_PAGE}", page, [(at, "") for at in range(0, _RUNS, _PAGE)])
        report("a search through them all", page, [(0, f"run {it}") for it in range(9900, 9940)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--hours", type=float, nargs="*", default=[1, 10], help="an hour takes 4.4 GB"
    )
    for hours in parser.parse_args().hours:
        report_trace(hours)
    report_listing()


if __name__ == "__main__":
    main()

"""Disk use and query time of the trace store, on two rails with a module's likely noise."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rig.analysis.power import power_figures
from rig.analysis.view import trace_view
from rig.models.fields import Keep
from rig.models.run import Capture, Run, Source
from rig.store import Store
from rig.trace.manifest import Manifest, capture_checksum
from rig.trace.reader import Trace
from rig.trace.writer import TraceWriter, thin
from tests.support.traces import CHANNELS, reference_signal

RATE_HZ = 250_000


def stored_run(store: Store, keep: Keep, seconds: int) -> Run:
    run = Run(name="reference", kind="recording", state="finished", simulated=True)
    run.period_s, run.samples = 1 / RATE_HZ, seconds * RATE_HZ
    shape = {"period_s": run.period_s, "samples": run.samples, "keep": keep, "channels": CHANNELS}
    run.sources = [Source(name="meter", captures=[Capture(folder="meter-0", **shape)])]
    folder, random = store.run_folder(run.id) / "meter-0", np.random.default_rng(0)
    manifest = Manifest.plan(1 / RATE_HZ, keep, channels=CHANNELS, used_rails=["3V3", "12V"])
    writer = TraceWriter(folder, manifest)
    for first in range(0, seconds * RATE_HZ, RATE_HZ):
        writer.append(first, reference_signal(random, first, RATE_HZ))
    writer.close()
    thin(folder, [])
    run.captures[0].checksum = capture_checksum(folder)
    store.catalog.save(run)
    return run


def write(store: Store, keep: Keep, seconds: int) -> Path:
    folder = store.run_folder(stored_run(store, keep, seconds).id) / "meter-0"
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"keep {keep}: {size / seconds:,.0f} B/s, {size / seconds / RATE_HZ:.3f} B a sample")
    return folder


def time_queries(folder: Path, name: str, query: Callable[[Trace, int, int], object]) -> None:
    random, times_ms, checksum = np.random.default_rng(1), [], capture_checksum(folder)
    for _ in range(100):
        started_s = time.perf_counter()
        trace = Trace(folder, checksum)
        query(trace, *sorted(random.choice(trace.rows, 2, replace=False).tolist()))
        times_ms.append((time.perf_counter() - started_s) * 1000)
    print(
        f"  {name}: median {np.median(times_ms):.0f} ms, p95 {np.percentile(times_ms, 95):.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as name:
        store = Store(Path(name))
        folder = write(store, "full", seconds)
        time_queries(folder, "figures of a random window", power_figures)
        time_queries(folder, "2000-point view", lambda *at: trace_view(*at, 2000))
        write(store, "1ms", seconds)
        write(store, "125ms", seconds)


if __name__ == "__main__":
    main()

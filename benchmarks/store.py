"""Disk use of the reference signal, and how fast its figures come again from the raw samples."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.exchange import write_csv
from rig.analysis.power import power_figures
from rig.meters.accuracy import MeterKnowledge, vendor_rating
from rig.meters.bands import with_accuracy
from rig.models.fields import Keep
from rig.models.run import Capture, MeterIdentity, Run, Source
from rig.storage.store import Store
from rig.storage.trace.manifest import PEAK_WINDOWS_S, Manifest, capture_checksum
from rig.storage.trace.reader import Trace
from rig.storage.trace.thinning import thin
from rig.storage.trace.writer import TraceWriter
from rig.storage.upkeep.capture_check import changing_files, rebuild_bins
from rig.storage.upkeep.prune import prune
from tests.support.command import wait_for
from tests.support.traces import CHANNELS, reference_signal

RATE_HZ = 250_000

_CYCLE_SAMPLES = 1500


def stored_run(store: Store, keep: Keep, seconds: int) -> Run:
    run = Run(name="reference", kind="recording", state="finished", simulated=True)
    run.period_s, run.samples = 1 / RATE_HZ, seconds * RATE_HZ
    meter = MeterIdentity(url="reference", model="HD Programmable Power Module", simulated=True)
    channels = with_accuracy(CHANNELS, MeterKnowledge(rating=vendor_rating(meter)))
    shape = {"period_s": run.period_s, "samples": run.samples, "keep": keep, "channels": channels}
    capture = Capture(folder="meter-0", **shape)
    run.sources = [Source(name="meter", meter=meter, captures=[capture])]
    folder, random = store.run_folder(run.id) / "meter-0", np.random.default_rng(0)
    manifest = Manifest.plan(1 / RATE_HZ, keep, channels=channels, used_rails=["3V3", "12V"])
    writer = TraceWriter(folder, manifest)
    # Random stretches of a pool, as making noise takes longer than storing it.
    pool = reference_signal(random, 0, 21 * RATE_HZ)
    for first in range(0, seconds * RATE_HZ, RATE_HZ):
        at = first % _CYCLE_SAMPLES + _CYCLE_SAMPLES * random.integers(3000)
        writer.append(first, pool[at : at + RATE_HZ])
        # Far above a meter's rate, unsealed chunks would pile up and fill the disk.
        if first % (60 * RATE_HZ) == 0:
            wait_for(lambda: len(list(folder.glob("samples/*.journal"))) <= 2)
    writer.close()
    thin(folder, [])
    run.captures[0].checksum = capture_checksum(folder)
    store.catalog.save(run)
    return run


def report_size(store: Store, run: Run, name: str) -> None:
    files = (path for path in store.run_folder(run.id).rglob("*") if path.is_file())
    # The excerpts are capped, and do not grow with the day.
    per_s = (
        sum(it.stat().st_size for it in files if it.parent.name != "excerpts") / run.capture.end_s
    )
    print(f"{name}: {per_s / RATE_HZ:.3f} B a sample, {per_s * 86_400 / 1e6:,.0f} MB a day")


def pandas_speed(path: Path) -> float:
    """The mean, the extremes and the moving peaks of a CSV, as a multiple of real time."""
    import pandas as pd

    rows, _ = write_csv(path, 500e6)
    started_s = time.perf_counter()
    table = pd.read_csv(path)
    table.agg(["mean", "min", "max"])
    for window_s in PEAK_WINDOWS_S.values():
        table["Tot power uW"].rolling(round(window_s * RATE_HZ)).mean().max()
    return rows / RATE_HZ / (time.perf_counter() - started_s)


def report_analysis(store: Store, run: Run, pandas: float) -> None:
    """As `rig verify` does when every summary is lost."""
    folder = store.run_folder(run.id) / "meter-0"
    before = power_figures(Trace(folder), 0, run.samples)
    summaries = {path.relative_to(folder).as_posix() for path in folder.glob("bins*/*")}
    for name in summaries:
        (folder / name).unlink()
    started_s, cpu_before_s = time.perf_counter(), time.process_time()
    with changing_files(store, run, run.capture), store.scratch() as scratch:
        rebuild_bins(folder, run.capture, summaries, scratch)
    after = power_figures(Trace(folder), 0, run.samples)
    took_s, cpu_s = time.perf_counter() - started_s, time.process_time() - cpu_before_s
    off = max(abs(after.peak_w[name] / watts - 1) for name, watts in before.peak_w.items())
    print(
        f"  all figures from the raw samples: {run.capture.end_s / took_s:.0f} times real time, on "
        f"{cpu_s / took_s:.1f} cores; peaks off by {off:.0e}. That is "
        f"{run.capture.end_s / took_s / pandas:.1f} times pandas on a CSV, at {pandas:.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as name:
        store = Store(Path(name))
        report_size(store, run := stored_run(store, "full", seconds), "keep full")
        report_analysis(store, run, pandas_speed(Path(name) / "trace.csv"))
        for keep in (None, "125ms"):
            assert not prune(store, run.id, False, keep).skipped
            report_size(store, run, f"pruned to {keep or '1ms'}")
        for keep in ("1ms", "125ms"):
            report_size(store, stored_run(store, keep, seconds), f"keep {keep}")


if __name__ == "__main__":
    main()

"""Disk use of the reference signal, and how fast its figures come again from the raw samples."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from rig.analysis.power import power_figures
from rig.models.fields import Keep
from rig.models.run import Capture, Run, Source
from rig.storage.store import Store
from rig.storage.trace.manifest import Manifest, capture_checksum
from rig.storage.trace.reader import Trace
from rig.storage.trace.thinning import thin
from rig.storage.trace.writer import TraceWriter
from rig.storage.upkeep.capture_check import rebuild_bins
from tests.support.command import wait_for
from tests.support.traces import CHANNELS, reference_signal

RATE_HZ = 250_000

_CYCLE_SAMPLES = 1500


def stored_run(store: Store, keep: Keep, seconds: int) -> Run:
    run = Run(name="reference", kind="recording", state="finished", simulated=True)
    run.period_s, run.samples = 1 / RATE_HZ, seconds * RATE_HZ
    shape = {"period_s": run.period_s, "samples": run.samples, "keep": keep, "channels": CHANNELS}
    run.sources = [Source(name="meter", captures=[Capture(folder="meter-0", **shape)])]
    folder, random = store.run_folder(run.id) / "meter-0", np.random.default_rng(0)
    manifest = Manifest.plan(1 / RATE_HZ, keep, channels=CHANNELS, used_rails=["3V3", "12V"])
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


def report_size(store: Store, keep: Keep, seconds: int) -> Run:
    run = stored_run(store, keep, seconds)
    files = (path for path in store.run_folder(run.id).rglob("*") if path.is_file())
    per_s = sum(path.stat().st_size for path in files) / seconds
    print(
        f"keep {keep}: {per_s:,.0f} B/s, {per_s / RATE_HZ:.3f} B a sample, "
        f"{per_s * 86_400 / 1e6:,.0f} MB a day"
    )
    return run


def report_analysis(store: Store, run: Run) -> None:
    """As `rig verify` does when every summary is lost."""
    folder = store.run_folder(run.id) / "meter-0"
    before = power_figures(Trace(folder), 0, run.samples)
    summaries = {path.relative_to(folder).as_posix() for path in folder.glob("bins*/*")}
    for name in summaries:
        (folder / name).unlink()
    started_s, cpu_before_s = time.perf_counter(), time.process_time()
    with store.scratch() as scratch:
        rebuild_bins(folder, run.capture, summaries, scratch)
    after = power_figures(Trace(folder), 0, run.samples)
    took_s, cpu_s = time.perf_counter() - started_s, time.process_time() - cpu_before_s
    off = max(abs(after.peak_w[name] / watts - 1) for name, watts in before.peak_w.items())
    print(
        f"  all figures from the raw samples: {run.capture.end_s / took_s:.0f} times real time, on "
        f"{cpu_s / took_s:.1f} cores; peaks off by {off:.0e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as name:
        store = Store(Path(name))
        report_analysis(store, report_size(store, "full", seconds))
        report_size(store, "1ms", seconds)
        report_size(store, "125ms", seconds)


if __name__ == "__main__":
    main()

"""Other ways to keep and analyse the reference signal: Joulescope's JLS, and pandas on a CSV."""

import argparse
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyjls

from benchmarks.exchange import write_csv
from benchmarks.queries import POINTS, report, windows_s
from benchmarks.store import RATE_HZ
from rig.storage.trace.manifest import PEAK_WINDOWS_S
from tests.support.traces import reference_signal, true_watts


def write_jls(path: Path, columns: Iterable[np.ndarray], seconds: int) -> None:
    """Each column is one second, written again and again. JLS does not compress."""
    with pyjls.Writer(str(path)) as writer:
        writer.source_def(source_id=1, name="reference")
        for number, column in enumerate(columns, 1):
            writer.signal_def(signal_id=number, source_id=1, sample_rate=RATE_HZ, name=str(number))
            for second in range(seconds):
                writer.fsr_f32(number, second * RATE_HZ, column.astype(np.float32))


def report_jls(path: Path, seconds: int) -> None:
    samples = reference_signal(np.random.default_rng(0), 0, RATE_HZ)
    write_jls(path, (samples[name] for name in samples.dtype.names), 60)
    print(
        f"JLS: {path.stat().st_size / 60 / RATE_HZ:.1f} B a sample. On {seconds} s of power alone:"
    )
    write_jls(path, [true_watts(samples)], seconds)

    def ask(points: int, start_s: float, end_s: float) -> None:
        count = int((end_s - start_s) * RATE_HZ)
        points = min(points, count)
        with pyjls.Reader(str(path)) as reader:
            reader.fsr_statistics(1, int(start_s * RATE_HZ), count // points, points)

    for name, points in (("mean, min and max", 1), ("view", POINTS)):
        cases = [(points, *window_s) for window_s in windows_s(seconds)]
        for case in cases:  # into the page cache
            ask(*case)
        report(name, ask, cases)


def report_pandas(path: Path) -> None:
    rows, _ = write_csv(path, 500e6)
    started_s = time.perf_counter()
    table = pd.read_csv(path)
    table.agg(["mean", "min", "max"])
    for window_s in PEAK_WINDOWS_S.values():
        table["Tot power uW"].rolling(round(window_s * RATE_HZ)).mean().max()
    print(
        f"pandas on a CSV: {rows / RATE_HZ / (time.perf_counter() - started_s):.0f} times real time"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3600)
    with tempfile.TemporaryDirectory() as name:
        report_jls(Path(name) / "trace.jls", parser.parse_args().seconds)
        report_pandas(Path(name) / "trace.csv")


if __name__ == "__main__":
    main()

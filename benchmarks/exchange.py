"""Speed and memory of `rig import` on a large Quarch CSV, and of `rig export` on what it gave."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from tests.support.command import RIG
from tests.support.traces import reference_signal

BLOCK_ROWS = 250_000


def write_csv(path: Path, size_bytes: float) -> tuple[int, float]:
    """In quarchpy's layout. Returns its rows and their mean watts."""
    random, rows, sum_uw = np.random.default_rng(0), 0, 0
    with path.open("wb") as file:
        while file.tell() < size_bytes:
            samples = reference_signal(random, rows, BLOCK_ROWS)
            columns = {"Time uS": (rows + np.arange(BLOCK_ROWS)) * 4}
            columns["Status status NA"] = np.zeros(BLOCK_ROWS, np.int8)
            powers = {}
            for rail in ("3V3", "12V"):
                mv, ua = (samples[f"{rail}_{unit}"].astype(np.int64) for unit in ("mV", "uA"))
                columns |= {f"{rail} voltage mV": mv, f"{rail} current uA": ua}
                powers[f"{rail} power uW"] = mv * ua // 1000
            columns |= powers | {"Tot power uW": sum(powers.values())}
            options = arrow_csv.WriteOptions(include_header=not rows)
            arrow_csv.write_csv(pa.table(columns), file, options)
            rows, sum_uw = rows + BLOCK_ROWS, sum_uw + int(columns["Tot power uW"].sum())
    return rows, sum_uw / rows / 1e6


def measure(name: str, rows: int, *command: object) -> str:
    with tempfile.TemporaryFile("w+") as output:
        started_s = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started_s
        assert status == 0
        print(
            f"{name}: {seconds:.1f} s, {rows / seconds / 1e6:.2f} million samples a second, "
            f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB at most"
        )
        output.seek(0)
        return output.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    size_bytes = parser.parse_args().gigabytes * 1e9
    with tempfile.TemporaryDirectory() as name:
        path, data = Path(name) / "trace.csv", ("--data", Path(name) / "data")
        rows, mean_w = write_csv(path, size_bytes)
        print(f"{path.stat().st_size / 1e9:.2f} GB, {rows:,} rows")
        bare = f"import pyarrow.csv; pyarrow.csv.read_csv({str(path)!r})"
        measure("pyarrow's bare read", rows, sys.executable, "-c", bare)
        run = json.loads(measure("import", rows, RIG, "import", path, "--json", *data))
        error = run["segments"][0]["power"]["mean_w"] / mean_w - 1
        print(f"  {run['samples']:,} samples, and a mean off by {abs(error):.0e} of itself")
        for options in ("csv", "csv --raw", "xlsx", "parquet", "sr", "archive"):
            asked = "--format", *options.split(), "-o", os.devnull
            measure(f"export {options}", rows, RIG, "export", run["id"], *asked, *data)


if __name__ == "__main__":
    main()

"""Seeded SIGKILLs of the command, the service and the capture. Each must leave all in order."""

import argparse
import os
import subprocess
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tests.support.kills import VICTIMS, kill_once


def trial(seed: int) -> tuple[float, int] | str:
    with tempfile.TemporaryDirectory() as name:
        os.environ["RIG_LOCK_DIR"] = name
        try:
            return kill_once(Path(name), seed)
        except (AssertionError, subprocess.TimeoutExpired):
            return f"seed {seed}, {VICTIMS[seed % 3]}: {traceback.format_exc()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--at-once", type=int, default=2)
    asked = parser.parse_args()
    with ProcessPoolExecutor(asked.at_once) as pool:
        results = list(pool.map(trial, range(asked.kills)))
    broken = [result for result in results if isinstance(result, str)]
    lost_s, segments = np.array([result for result in results if not isinstance(result, str)]).T
    print(f"{len(lost_s)} of {asked.kills} kills left all in order", *broken, sep="\n")
    print(f"Samples lost: median {np.median(lost_s):.3f} s, worst {lost_s.max():.3f} s")
    print(f"Kills after 0, 1 and 2 finished segments: {np.bincount(segments.astype(int))}")


if __name__ == "__main__":
    main()

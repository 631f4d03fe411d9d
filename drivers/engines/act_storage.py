"""Aerospike's own act_storage, version 6."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from drivers.engines.deadlines import OVERDUE_S
from drivers.engines.figures import Direction, Latencies, io_figures
from drivers.engines.fio_job import TARGET_LINK
from drivers.engines.host_time import on_our_clock
from drivers.host.computer import Computer, run_program
from rig.errors import Unsupported, WorkloadError
from rig.models.methods import (
    ACT_BLOCK_BYTES,
    ACT_READS_PER_S,
    ACT_RECORD_BYTES,
    Act,
)
from rig.models.run import EngineInfo
from rig.protocols import ActRun, Checkpoint, IoResult, IoTarget

_PROGRAM = "act_storage"
_HISTOGRAMS = "reads", "large-block-reads", "large-block-writes"
_HISTOGRAM = re.compile(r"^(\S+) \(\d+ total\)\n((?: \(\d+: \d+\).*\n)*)", re.MULTILINE)
_EXIT_DOUBT_S = 0.1


@dataclass(frozen=True)
class ActOutput:
    version: str
    reports: list[dict[str, Counter[int]]]  # one a second: by histogram, all counts so far
    gave_up: bool

    def totals(self, histogram: str) -> list[int]:
        return [0, *(report[histogram].total() for report in self.reports)]

    def slow_shares(self, limits_ms: Iterable[int]) -> dict[int, float]:
        """Returns the share of reads slower than each limit. Bucket n starts at 2^(n-1) ms."""
        reads = self.reports[-1]["reads"] if self.reports else Counter[int]()
        return {
            ms: sum(n for bucket, n in reads.items() if bucket >= ms.bit_length())
            / max(reads.total(), 1)
            for ms in limits_ms
        }


def parse_output(text: str) -> ActOutput:
    gave_up = "test stopped" in text  # act_storage exits 0 even then
    text = re.sub(
        r"^(ERROR:|ACT can't|try configuring|drive\(s\)).*\n", "", text, flags=re.MULTILINE
    )
    reports = []
    for part in re.split(r"^after \d+ sec:$", text, flags=re.MULTILINE)[1:]:
        report = {
            name: Counter({int(b): int(n) for b, n in re.findall(r"(\d+): (\d+)", buckets)})
            for name, buckets in _HISTOGRAM.findall(part)
        }
        if report.keys() >= set(_HISTOGRAMS):
            reports.append(report)
    version = re.search(r"ACT version (\S+)", text)
    return ActOutput(version[1] if version else "unknown", reports, gave_up)


class ActStorage:
    label: Literal["ACT"] = "ACT"

    def __init__(self, computer: Computer) -> None:
        self._computer = computer

    def check(self, act: Act, target: IoTarget) -> None:
        if self._computer.machine.find_program(_PROGRAM) is None:
            raise Unsupported(f"{_PROGRAM} is not on the PATH. Install it, or use `program: fio`.")
        if target.kind != "block" or act.span_bytes or act.spare_percent:
            raise Unsupported(f"{_PROGRAM} takes only a whole `device`. Use `program: fio`.")

    def run(self, act: Act, load: float, target: IoTarget, checkpoint: Checkpoint) -> ActRun:
        machine, seconds = self._computer.machine, round(act.duration_s)
        settings = {
            "device-names": TARGET_LINK,
            "test-duration-sec": seconds,
            "read-reqs-per-sec": round(load * ACT_READS_PER_S),
            "write-reqs-per-sec": round(load * ACT_READS_PER_S / 2),
        }
        text = "".join(f"{key}: {value}\n" for key, value in settings.items())
        with self._computer.job_folder(
            {"act.conf": text}, {TARGET_LINK: str(target.path)}
        ) as folder:
            started_ns = machine.monotonic_ns()
            command = [_PROGRAM, "act.conf"]
            status, printed = run_program(machine, command, seconds + OVERDUE_S, checkpoint, folder)
            ended_ns = machine.monotonic_ns()
        output = parse_output(printed)
        if status != 0 or not (output.gave_up or len(output.reports) >= seconds):
            errors = re.findall("^ERROR.*", printed, re.MULTILINE) or [f"exit status {status}"]
            raise WorkloadError(
                f"{_PROGRAM} gave no whole report ({errors[0][:200]}). Check that it is version 6, "
                "or use `program: fio`."
            )
        shares = output.slow_shares(act.slow_limits)
        if not output.totals("reads")[-1]:
            return ActRun(None, False, shares)
        # It prints no time of day, but its reports lie somewhere between its start and its exit.
        window_ns = len(output.reports) * 10**9
        slack_ns = max(ended_ns - started_ns - window_ns, 0)
        engine = EngineInfo(
            name="act_storage", version=output.version, io_engine="threads", job=text
        )
        result = IoResult(
            start_ns=started_ns + slack_ns // 2,
            end_ns=started_ns + slack_ns // 2 + window_ns,
            uncertainty_s=slack_ns / 2e9 + _EXIT_DOUBT_S,
            method="act_storage's start and exit",
            io=io_figures(*_directions(output, target.sector_bytes), window_ns / 1e9, engine),
        )
        return ActRun(on_our_clock(result, self._computer), not output.gave_up, shares)


def _directions(output: ActOutput, sector_bytes: int) -> tuple[Direction, Direction]:
    """Returns reads and writes without latencies, as ACT's buckets are too coarse for those."""
    small, large, writes = (np.diff(output.totals(name)).astype(float) for name in _HISTOGRAMS)
    small_bytes = -(-ACT_RECORD_BYTES // sector_bytes) * sector_bytes
    mean_bytes = (small.sum() * small_bytes + large.sum() * ACT_BLOCK_BYTES) / (small + large).sum()
    return (
        Direction((small + large).tolist(), Latencies(), float(mean_bytes)),
        Direction(writes.tolist(), Latencies(), ACT_BLOCK_BYTES),
    )

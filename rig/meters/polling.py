"""A stream made by asking a slow instrument for one reading after another, on the host's clock."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rig.meters.blocks import reading_blocks
from rig.meters.channels import volt_and_amp_channels
from rig.models.finding import Finding
from rig.protocols import Block, StreamInfo

_TRIAL_READS = 3
_HEADROOM = 1.5


class Poller:
    """`read` gives volts and amps for each rail in turn, and a finding if it has one."""

    def __init__(
        self,
        rails: list[str],
        read: Callable[[], tuple[list[float], Finding | None]],
        rate_hz: float,
    ) -> None:
        self._channels = volt_and_amp_channels(rails, "<f8")
        self._read = read
        self._period_ns = round(1e9 / rate_hz)
        self._start_ns = 0
        self._stop_asked = threading.Event()

    def open(self, settings: dict[str, Any]) -> StreamInfo:
        started_ns = time.monotonic_ns()
        for _ in range(_TRIAL_READS):
            self._read()
        self._start_ns = time.monotonic_ns()
        read_ns = (self._start_ns - started_ns) / _TRIAL_READS
        findings = []
        if _HEADROOM * read_ns > self._period_ns:
            self._period_ns = (int(_HEADROOM * read_ns) // 10**6 + 1) * 10**6
            text = (
                f"A reading takes {read_ns / 1e6:.0f} ms, too long for the `rate` asked for, "
                f"so the meter is polled every {self._period_ns / 1e6:g} ms."
            )
            findings.append(Finding("polled", text))
        return StreamInfo(
            period_s=self._period_ns / 1e9,
            channels=self._channels,
            start_command_ns=self._start_ns,
            polled=True,
            settings=settings,
            findings=findings,
        )

    def blocks(self) -> Iterator[Block]:
        """A reading belongs to the period in which it began. A period with none is a gap."""
        index = 0
        while not self._stop_asked.wait((self._due_ns(index) - time.monotonic_ns()) / 1e9):
            index = max(index, (time.monotonic_ns() - self._start_ns) // self._period_ns)
            values, finding = self._read()
            arrivals = [(index, self._due_ns(index))]
            for block in reading_blocks(self._channels, index, np.array([values]), arrivals):
                yield replace(block, finding=finding)
            index += 1

    def stop(self) -> None:
        self._stop_asked.set()

    def _due_ns(self, index: int) -> int:
        return self._start_ns + index * self._period_ns

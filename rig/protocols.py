"""The small interfaces that join drivers to the rest."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from rig.models.power import Ability, Pattern
from rig.models.run import Channel, DriveIdentity, IoFigures, MeterIdentity
from rig.models.sequence import IdleCondition, Workload

Floats = NDArray[np.float64]

Records = NDArray[Any]
"""A structured array: one record per sample, or per summary bin."""

Checkpoint = Callable[[], None]
"""Called often during long work. It raises when the work must stop."""

ARRIVAL = np.dtype([("samples", "<i8"), ("monotonic_ns", "<i8")])
"""By this host time, the meter had taken this many samples."""


class StreamInfo(BaseModel):
    period_s: float
    channels: list[Channel]
    start_command_ns: int  # no sample can be older
    polled: bool = False
    settings: dict[str, Any]
    warnings: list[str] = []


@dataclass(frozen=True)
class Block:
    """An unbroken stretch of samples, which may be empty."""

    first_index: int
    samples: Records
    arrivals: Records
    overloads: int = 0  # samples left out nearby, as they were beyond the meter's range
    warning: str | None = None


class Meter(Protocol):
    def identity(self) -> MeterIdentity: ...

    def start(self) -> StreamInfo:
        """Apply the acquisition settings, read them back and start streaming."""

    def blocks(self) -> Iterator[Block]:
        """Every sample until the stream ends. On a fault, yields what it has and then raises."""

    def stop(self) -> None:
        """Ask `blocks` to finish. Safe from any thread."""

    def close(self) -> None: ...


class Outputs(BaseModel):
    """None wherever the supply would not say."""

    on: bool | None
    mode: str | None
    set_v: dict[str, float | None]
    abilities: list[Ability]


class Supply(Protocol):
    def outputs(self) -> Outputs: ...

    def set_output(self, on: bool) -> None: ...

    def set_mode(self, mode: str) -> None: ...

    def set_voltage(self, rail: str, volts: float) -> None: ...

    def clear_patterns(self) -> None:
        """Forget any stored voltage sequence, which a power-up or a trigger could start."""

    def start_pattern(self, pattern: Pattern) -> None: ...


class MeteredSupply(Meter, Supply, Protocol):
    """One instrument in both roles. `Outputs.abilities` says what it can change, if anything."""


class Host(Protocol):
    """The computer that the drive is attached to."""

    def read_text(self, path: str) -> str | None:
        """None if there is no such file."""

    def write_text(self, path: str, text: str) -> None: ...

    def resolve(self, path: str) -> str:
        """The path with its links followed."""

    def list_folder(self, path: str) -> list[str]:
        """Empty if there is no such folder."""


@dataclass(frozen=True)
class IoTarget:
    kind: Literal["file", "block", "nbd"]
    path: Path
    capacity_bytes: int
    sector_bytes: int = 512


class Drive(Protocol):
    def identity(self) -> DriveIdentity: ...

    def io_target(self, writes: bool) -> IoTarget:
        """Where I/O goes. Raises if that I/O is not allowed. Changes nothing."""

    def claimed(self, writes: bool) -> AbstractContextManager[IoTarget]:
        """The same checks again, and the target kept from other users while I/O runs."""

    def prepare(self, checkpoint: Checkpoint) -> None:
        """Make the target ready for I/O."""

    def in_use(self) -> str | None:
        """Why a power cut would do harm now, if it would."""

    def detach(self) -> None:
        """Before a planned power cut: flush it, and take it from the kernel."""

    def attach(self) -> None:
        """After power-up: find it again, and wait until it is ready."""

    def warnings(self, data_folder: Path) -> list[str]:
        """What about this target can spoil its figures."""

    def link_policy(self) -> str | None:
        """None if it cannot be controlled."""

    def policy_for(self, condition: IdleCondition) -> str:
        """The link policy behind an idle condition. Raises if the drive has none."""

    def idle_in(self, condition: IdleCondition) -> AbstractContextManager[None]:
        """Sets that policy, and puts the old one back on every way out."""

    def restore_settings(self) -> list[str]:
        """Puts back, and lists, what a process that crashed left changed."""


@dataclass(frozen=True)
class IoResult:
    """I/O figures, and the stretch of CLOCK_MONOTONIC that they describe."""

    start_ns: int
    end_ns: int
    uncertainty_s: float
    method: str
    io: IoFigures
    warnings: list[str] = field(default_factory=list)


class Engine(Protocol):
    def check(self, workload: Workload, target: IoTarget) -> None:
        """Raises if this engine cannot run the workload."""

    def run(self, workload: Workload, target: IoTarget, checkpoint: Checkpoint) -> IoResult: ...

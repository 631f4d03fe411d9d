"""The small interfaces that join drivers to the rest."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rig.models.actions import Workload
from rig.models.base import Model
from rig.models.commands import CommandConfig
from rig.models.drive import DriveIdentity, EraseMethod, IdleCondition, Smart
from rig.models.finding import Finding
from rig.models.fio_group import FioGroup
from rig.models.methods import Act
from rig.models.outcomes import ReplayFigures
from rig.models.power import Ability, Pattern
from rig.models.run import Channel, IoFigures, MeterIdentity

Floats = NDArray[np.float64]

Records = NDArray[Any]
"""A structured array: one record per sample, or per summary bin."""

Checkpoint = Callable[[], None]
"""Called often during long work. It raises when the work must stop."""

RESCAN_EVERY_S = 0.1
"""How often `Drive.attach` has the host look for the drive."""

ARRIVAL = np.dtype([("samples", "<i8"), ("monotonic_ns", "<i8")])
"""By this host time, the meter had taken this many samples."""


class StreamInfo(Model):
    period_s: float
    channels: list[Channel]
    start_command_ns: int  # no sample can be older
    polled: bool = False
    settings: dict[str, Any]
    findings: list[Finding] = []


@dataclass(frozen=True)
class Block:
    """An unbroken stretch of samples, which may be empty."""

    first_index: int
    samples: Records
    arrivals: Records
    overloads: int = 0  # samples left out nearby, as they were beyond the meter's range
    finding: Finding | None = None


class Meter(Protocol):
    def identity(self) -> MeterIdentity: ...

    def start(self) -> StreamInfo:
        """Apply the acquisition settings, read them back and start streaming."""

    def blocks(self) -> Iterator[Block]:
        """Every sample until the stream ends. On a fault, yields what it has and then raises."""

    def stop(self) -> None:
        """Ask `blocks` to finish. Safe from any thread."""

    def close(self) -> None: ...


class Outputs(Model):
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

    def read_text(self, path: str, size_bytes: int = -1) -> str | None:
        """None if there is no such file."""

    def write_text(self, path: str, text: str) -> None:
        """Raises OSError, as the kernel does."""

    def resolve(self, path: str) -> str:
        """The path with its links followed."""

    def list_folder(self, path: str) -> list[str]:
        """Empty if there is no such folder."""

    def python_command(self, module: str) -> list[str]:
        """What starts one of our own programs there."""

    def start(self, command: list[str], folder: str | None, tethered: bool) -> str:
        """Returns a name for the running program."""

    def exit_status(self, program: str) -> int | None: ...

    def finish(self, program: str) -> str:
        """Stops it if it still runs. Returns all that it printed."""

    def keep_undo(self, steps: list[dict[str, Any]]) -> str:
        """What the host is to do by itself if it loses us."""

    def drop_undo(self, name: str) -> None:
        """Raises if it lost us meanwhile."""


@dataclass(frozen=True)
class IoTarget:
    kind: Literal["file", "block", "nbd"]
    path: Path
    capacity_bytes: int
    sector_bytes: int = 512
    counters: str | None = None  # the kernel's `stat` file for it


@dataclass(frozen=True)
class IdlePolicy:
    """What is behind an idle condition on this drive and host."""

    lighter: list[IdleCondition]  # those that it must beat, lightest first
    allows_devsleep: bool = False


@dataclass(frozen=True)
class AppliedSettings:
    values: dict[str, str]
    timer_s: float = 0  # the longest known wait before the deepest state


class DriveControl(Protocol):
    """A whole drive's settings and commands. A `check_` sends it nothing."""

    def survey(self) -> None:
        """Ask it what it is and can do. That wakes it, so all else works from the last answer."""

    def tool_versions(self) -> dict[str, tuple[int, int] | None]:
        """Of the programs that this kind of drive needs. None for one that is missing."""

    def check_condition(self, condition: IdleCondition) -> IdlePolicy:
        """Raises Unsupported."""

    def applied(
        self, condition: IdleCondition | None, power_state: int | None = None
    ) -> AbstractContextManager[AppliedSettings]:
        """Saves, changes, and puts back on every way out. Raises Unsupported."""

    def restore_settings(self) -> list[str]:
        """Puts back, and lists, what a process that crashed left changed."""

    def commands_seen(self) -> int | None:
        """A count that rises with anybody's commands. Reading it sends none."""

    def smart(self) -> Smart | None: ...

    def check_trim(self) -> None: ...

    def trim(self, claimed: IoTarget, checkpoint: Checkpoint) -> None: ...

    def check_erase(self, method: EraseMethod) -> None: ...

    def erase(
        self, claimed: IoTarget, method: EraseMethod, log: Callable[[str], None], tick: Checkpoint
    ) -> None:
        """`log` stores a line before it returns. `tick` must not raise: an erase cannot stop."""


class Drive(Protocol):
    @property
    def control(self) -> DriveControl | None:
        """None for a file."""

    def identity(self) -> DriveIdentity:
        """Sends the drive nothing."""

    def io_target(self, writes: bool) -> IoTarget:
        """Where I/O goes. Raises if that I/O is not allowed. Changes nothing."""

    def claimed(self, writes: bool) -> AbstractContextManager[IoTarget]:
        """The same checks again, and the target kept from other users while I/O runs."""

    def prepare(self, checkpoint: Checkpoint) -> None:
        """Make the target ready for I/O."""

    def in_use(self) -> str | None:
        """Why a power cut would do harm now, if it would."""

    def write_back(self) -> bool:
        """Flush the kernel's cache for it. Returns False if there was nothing to write."""

    def detach(self) -> None:
        """Before a planned power cut: flush it, and take it from the kernel."""

    def attach(self) -> None:
        """After power-up: find it again, and wait until it is ready."""

    def findings(self, data_folder: Path) -> list[Finding]:
        """What about this target can spoil its figures."""


@dataclass(frozen=True)
class IoResult:
    """I/O figures, and the stretch of CLOCK_MONOTONIC that they describe."""

    start_ns: int
    end_ns: int
    uncertainty_s: float
    method: str
    io: IoFigures
    findings: list[Finding] = field(default_factory=list)


class Engine(Protocol):
    def check(self, workload: Workload, target: IoTarget) -> None:
        """Raises if this engine cannot run the workload."""

    def run(self, workload: Workload, target: IoTarget, checkpoint: Checkpoint) -> IoResult: ...


class JobEngine(Protocol):
    def check_group(self, group: FioGroup, target: IoTarget) -> None: ...

    def run_group(self, group: FioGroup, target: IoTarget, checkpoint: Checkpoint) -> IoResult: ...


class ActRun(NamedTuple):
    result: IoResult | None  # None if it gave up before it had a figure
    lasted: bool
    slow_shares: dict[int, float]  # of small reads, by ms


class ActEngine(Protocol):
    @property
    def label(self) -> Literal["ACT", "ACT-like"]: ...

    def check(self, act: Act, target: IoTarget) -> None:
        """Raises Unsupported."""

    def run(self, act: Act, load: float, target: IoTarget, checkpoint: Checkpoint) -> ActRun: ...


class Replayer(Protocol):
    def run(
        self, ios: Records, queue_depth: int, target: IoTarget, checkpoint: Checkpoint
    ) -> tuple[IoResult, ReplayFigures]:
        """`ios` are `rig.replays.IO` records that fit the target."""


class TimedRead(NamedTuple):
    issued_ns: int
    latency_s: float
    clock_doubt_s: float


class Prober(Protocol):
    """Single I/Os, where an engine's totals will not do."""

    def timed_reads(
        self, target: IoTarget, count: int, gap_s: float, block_bytes: int, checkpoint: Checkpoint
    ) -> list[TimedRead]:
        """With a gap before each, and after the last."""

    def marks(self, target: IoTarget, seed: int, write: bool, checkpoint: Checkpoint) -> int:
        """How many of a seed's random blocks are on the drive, after writing them if asked."""


class CommandRun(NamedTuple):
    window_ns: tuple[int, int]  # from its start until its writes were on the drive
    uncertainty_s: float
    io: IoFigures | None
    has_counters: bool


class CommandRunner(Protocol):
    @property
    def commands(self) -> Mapping[str, CommandConfig]: ...

    def run(
        self, name: str, target: str | None, checkpoint: Checkpoint, starting: Callable[[], None]
    ) -> CommandRun:
        """Flushes the cache, calls `starting`, and runs one of `commands`. Raises if it fails."""


class Engines(Protocol):
    """A bench's ways of sending I/O."""

    engines: dict[str, Engine]
    job_engine: JobEngine
    act_engines: dict[str, ActEngine]
    replayer: Replayer
    prober: Prober
    command_engine: CommandRunner

    def engine_name(self, workload: Workload, target: IoTarget) -> str:
        """Returns the key in `engines` of the first that can run it, or raises."""

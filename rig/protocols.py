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
from rig.models.power_loss import ReadBack
from rig.models.run import Channel, IoFigures, MeterIdentity

Floats = NDArray[np.float64]

Records = NDArray[Any]
"""A structured array: one record per sample, or per summary bin."""

Checkpoint = Callable[[], None]
"""Called often during long work. It raises when the work must stop."""

RETURN_DEADLINE_S = 60.0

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
    """The state of a supply's outputs. A value is None if the supply does not report it."""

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
        """Returns a file's text, or None if there is no such file."""

    def write_text(self, path: str, text: str) -> None:
        """Writes to an existing file. Raises OSError if the kernel refuses."""

    def resolve(self, path: str) -> str:
        """The path with its links followed."""

    def list_folder(self, path: str) -> list[str]:
        """Returns the names in a folder, or none if there is no such folder."""

    def python_command(self, module: str) -> list[str]:
        """Returns the command that runs one of our modules on this host."""

    def start(self, command: list[str], folder: str | None, tethered: bool) -> str:
        """Returns a name for the running program."""

    def exit_status(self, program: str) -> int | None: ...

    def finish(self, program: str) -> str:
        """Stops the program if it still runs, and returns all that it printed."""

    def keep_undo(self, steps: list[dict[str, Any]]) -> str:
        """Stores steps that the host takes if the connection is lost. Returns their name."""

    def drop_undo(self, name: str) -> None:
        """Forgets stored undo steps. Raises if the connection was lost meanwhile."""


@dataclass(frozen=True)
class IoTarget:
    kind: Literal["file", "block", "nbd"]
    path: Path
    capacity_bytes: int
    sector_bytes: int = 512
    counters: str | None = None  # the kernel's `stat` file for it


@dataclass(frozen=True)
class IdlePolicy:
    """The settings that make up an idle condition on this drive and host."""

    lighter: list[IdleCondition]  # the conditions that it should draw less than, lightest first
    allows_devsleep: bool = False


@dataclass(frozen=True)
class AppliedSettings:
    values: dict[str, str]
    timer_s: float = 0  # the longest known wait before the deepest state


class DriveControl(Protocol):
    """A whole drive's settings and commands. The `check_` methods send the drive nothing."""

    def survey(self) -> None:
        """Reads the drive's features. That wakes it, so other methods use the last reading."""

    def tool_versions(self) -> dict[str, tuple[int, int] | None]:
        """Returns the version of each program that this drive needs, or None if it is missing."""

    def check_condition(self, condition: IdleCondition) -> IdlePolicy:
        """Returns how the condition would be set. Raises Unsupported if it cannot be."""

    def applied(
        self,
        condition: IdleCondition | None,
        power_state: int | None = None,
        power_limit_w: float | None = None,
    ) -> AbstractContextManager[AppliedSettings]:
        """Changes the settings, and restores them however the block ends. Raises Unsupported.

        A sleep state is held with APST off, so `condition` then says only what the link may do.
        """

    def restore_settings(self) -> list[str]:
        """Restores the settings that a crashed process left changed, and lists them."""

    def commands_seen(self) -> int | None:
        """Returns a count that rises with any program's commands. Reading it sends none."""

    def smart(self) -> Smart | None: ...

    def check_trim(self) -> None: ...

    def trim(self, claimed: IoTarget, checkpoint: Checkpoint) -> None: ...

    def check_erase(self, method: EraseMethod) -> None: ...

    def erase(
        self, claimed: IoTarget, method: EraseMethod, log: Callable[[str], None], tick: Checkpoint
    ) -> None:
        """`log` stores a line before it returns. `tick` must not raise: an erase cannot stop."""


class Drive(Protocol):
    absent_ns: int
    """When `attach` last looked for the drive in vain, on CLOCK_MONOTONIC, or 0."""

    @property
    def control(self) -> DriveControl | None:
        """Returns the drive's controls, or None if the target is a file."""

    def identity(self) -> DriveIdentity:
        """Returns what is known of the drive, without sending it a command."""

    def io_target(self, writes: bool) -> IoTarget:
        """Where I/O goes. Raises if that I/O is not allowed. Changes nothing."""

    def claimed(self, writes: bool) -> AbstractContextManager[IoTarget]:
        """Makes the checks of `io_target`, and keeps other users off the target in the block."""

    def prepare(self, checkpoint: Checkpoint) -> None:
        """Make the target ready for I/O."""

    def in_use(self) -> str | None:
        """Returns why a power cut would do harm now, or None if it would not."""

    def write_back(self) -> bool:
        """Flushes the drive's cached writes. Returns False if there was nothing to write."""

    def detach(self) -> None:
        """Flushes the drive and removes it from the kernel, before a planned power cut."""

    def exposed(self) -> AbstractContextManager[IoTarget]:
        """Claims all of the drive for writes, during which it may vanish."""

    def drop(self) -> None:
        """Removes an exposed drive from the kernel, with no flush. That ends its pending I/O."""

    def attach(self, deadline_s: float = RETURN_DEADLINE_S) -> None:
        """Finds the drive again after power-up, and waits until it is ready. Raises NotBack."""

    def findings(self, data_folder: Path) -> list[Finding]:
        """Returns anything about this target that can spoil its figures."""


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
    slow_shares: dict[int, float]  # the share of small reads slower than each limit in ms


class ActEngine(Protocol):
    @property
    def label(self) -> Literal["ACT", "ACT-like"]: ...

    def check(self, act: Act, target: IoTarget) -> None:
        """Raises Unsupported if this engine cannot run the test on the target."""

    def run(self, act: Act, load: float, target: IoTarget, checkpoint: Checkpoint) -> ActRun: ...


class Replayer(Protocol):
    def run(
        self, ios: Records, queue_depth: int, target: IoTarget, checkpoint: Checkpoint
    ) -> tuple[IoResult, ReplayFigures]:
        """Replays `ios`, which are `rig.replays.records.IO` records that fit the target."""


class TimedRead(NamedTuple):
    issued_ns: int
    latency_s: float
    clock_doubt_s: float


class Prober(Protocol):
    """Sends single I/Os, for tests that need more detail than an engine's totals."""

    def timed_ios(
        self,
        target: IoTarget,
        count: int,
        gap_s: float,
        block_bytes: int,
        checkpoint: Checkpoint,
        writes: bool = False,
    ) -> list[TimedRead]:
        """Times `count` reads or writes, with a gap before each one and after the last."""

    def marks(self, target: IoTarget, seed: int, write: bool, checkpoint: Checkpoint) -> int:
        """Writes the seed's random blocks if asked, and returns how many are on the drive."""


@dataclass(frozen=True)
class TaggedWrites:
    """Random writes of blocks that each carry their address, their number and a checksum."""

    key: int  # tells them from any earlier test's
    seed: int
    span_bytes: int
    block_bytes: int
    queue_depth: int
    flush_every: int
    volatile_cache: bool  # without one, every acknowledged write counts as flushed
    patience_s: float  # how long a stop waits for the writes that are under way


class WriteRecord(NamedTuple):
    acknowledged: int
    flushes: int
    in_flight: int
    quiet_s: float  # since the last acknowledgement, when it was stopped
    was_upset: bool  # a write failed, or was still under way
    expected: Any  # what each block may hold, for `read_back`


class Writing(Protocol):
    def distrust_flushes(self) -> None:
        """Flushes that end from now on no longer count."""

    def stop(self) -> WriteRecord: ...


class IntegrityEngine(Protocol):
    def writing(
        self, writes: TaggedWrites, target: IoTarget, checkpoint: Checkpoint
    ) -> AbstractContextManager[Writing]:
        """Fills the span and flushes it. The block begins once the random writes have."""

    def read_back(
        self, writes: TaggedWrites, record: WriteRecord, target: IoTarget, checkpoint: Checkpoint
    ) -> ReadBack: ...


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
    integrity: IntegrityEngine
    command_engine: CommandRunner

    def engine_name(self, workload: Workload, target: IoTarget) -> str:
        """Returns the key in `engines` of the first that can run it, or raises."""

"""The bench file, and the state of a live bench."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, field_validator, model_validator

from rig.models.accuracy import Accuracy
from rig.models.base import Model
from rig.models.commands import CommandConfig
from rig.models.documents import nearest_hint
from rig.models.drive import DriveIdentity, IdleCondition, Smart
from rig.models.fields import Amps, Bytes, Count, InputModel, Name, Ohms, Seconds
from rig.models.meters import (
    Averaging,
    LogicConfig,
    MeterConfig,
    ReadInterval,
    SampleRate,
    SimulatedMeter,
)
from rig.models.power import PowerState
from rig.models.rails import NOMINAL_VOLTS, Limits, RailConfig, RailName, rail_name
from rig.models.run import MeterIdentity

SimulatedHostKind = Literal["laptop", "desktop"]

_SSH_URL = re.compile(r"ssh://(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-f:]+\])(:\d{1,5})?", re.ASCII)


class HostConfig(InputModel):
    """Another computer, which the drive is attached to."""

    url: str = Field(examples=["ssh://root@laptop"])
    sudo: bool = Field(False, strict=True, description="Work there through `sudo -n`.")
    python: str = Field("python3", pattern=r"^[\w/][\w/.+-]*$")
    ssh_config: Path | None = Field(None, description="Used instead of ~/.ssh/config.")

    @field_validator("url")
    @classmethod
    def _names_a_computer(cls, url: str) -> str:
        if not _SSH_URL.fullmatch(url := url.rstrip("/")):
            raise ValueError("write it like ssh://USER@HOST:PORT, with no password or path.")
        return url


class TargetConfig(InputModel):
    """Where I/O goes: a file on the drive, the whole drive, or the socket of an NBD server."""

    file: Path | None = None
    size_bytes: Bytes | None = Field(None, alias="size", ge=1024**2)
    device: Path | None = None
    serial: str | None = Field(None, min_length=1, description="That the device must have.")
    destructible: bool = Field(
        False, strict=True, description="Allows writing a device, or a file that is not ours."
    )
    power_cycle: bool = Field(
        False, strict=True, description="Allows cutting a PCIe drive's power."
    )
    power_loss: bool = Field(
        False, strict=True, description="Allows cutting or dipping its power while it writes."
    )
    nbd: Path | None = None
    sim_host: Path | None = Field(None, description="The simulator's stand-in for sysfs.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.file, self.device, self.nbd].count(None) != 2:
            raise ValueError("give one of `file`, `device` and `nbd`.")
        if (self.device is None) != (self.serial is None):
            raise ValueError("`device` and `serial` go together. `lsblk -o +SERIAL` lists both.")
        if (self.size_bytes and not self.file) or (self.power_cycle and not self.device):
            raise ValueError("`size` is for a `file`, and `power_cycle` for a `device`. Remove it.")
        if self.power_loss and self.file:
            raise ValueError("`power_loss` is for a whole drive, which is not mounted. Remove it.")
        if (self.nbd is None) != (self.sim_host is None):
            raise ValueError("`nbd` and `sim_host` go together. `rig sim` writes both for you.")
        return self


class SimulatedMeterSettings(InputModel):
    """These are handed on to the simulated meter, whose kind checks them."""

    averaging: Averaging = 0
    read_interval_s: ReadInterval | None = Field(None, alias="read_interval")
    rate_hz: SampleRate | None = Field(None, alias="rate")


class SimulatorConfig(SimulatedMeterSettings):
    profile: str = Field("client-sata", description="A shipped profile's name, or a YAML file.")
    meter: SimulatedMeter = "hd"
    host: SimulatedHostKind = Field("laptop", description="A desktop never slumbers.")
    polled_every_s: Seconds | None = Field(
        None, alias="polled_every", ge=0.01, description="A monitoring agent that wakes the drive."
    )
    drift_ppm: float = Field(30, ge=-1000, le=1000)
    jitter_s: Seconds = Field(0.0005, alias="jitter", ge=0, le=1)
    fault: str | None = Field(None, examples=["overrun@2.5"])
    zero_offset_a: Amps = Field(15e-6, alias="zero_offset", ge=-0.1, le=0.1)
    no_drive: bool = Field(False, description="Nothing draws current, as for `rig zero`.")
    load_ohm: dict[RailName, Annotated[Ohms, Field(ge=0.5)]] = Field(
        {}, alias="load", description="Resistors in place of the drive, as for `rig calibrate`."
    )
    error_seed: Count | None = Field(
        None, ge=1, le=999_999, description="Draws the meter's gain and offset errors."
    )


class BenchConfig(InputModel):
    version: Literal[1] = 1
    name: Name = "bench"
    meter: SerializeAsAny[MeterConfig] | None = None
    simulator: SimulatorConfig | None = None
    rails: dict[RailName, RailConfig] = Field({}, description="The rails that the drive uses.")
    accuracy: Accuracy | None = Field(None, description="In place of the meter's own rating.")
    limits: Limits | None = None
    logic: LogicConfig | None = None
    host: HostConfig | None = Field(None, description="Default: this computer.")
    targets: dict[Name, TargetConfig] = Field({})
    commands: dict[Name, CommandConfig] = Field({}, description="What a `command` step may run.")

    @field_validator("host", mode="before")
    @classmethod
    def _url_alone(cls, host: Any) -> Any:
        return {"url": host} if isinstance(host, str) else host

    @field_validator("rails", mode="before")
    @classmethod
    def _settings_are_optional(cls, rails: Any) -> Any:
        if isinstance(rails, list):
            return {str(name): {} for name in rails}
        if isinstance(rails, dict):
            if len(set(map(rail_name, rails))) < len(rails):
                raise ValueError("two of these name the same rail. Remove one.")
            return {name: settings or {} for name, settings in rails.items()}
        return rails

    @field_validator("rails")
    @classmethod
    def _possible_ranges(cls, rails: dict[str, RailConfig]) -> dict[str, RailConfig]:
        for name, rail in rails.items():
            rail.check(name)
        return rails

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.meter is None) == (self.simulator is None):
            raise ValueError("give either `meter` or `simulator`.")
        for name in self.limits.current_a if self.limits else ():
            if name not in (known := list(self.rails or NOMINAL_VOLTS)):
                raise ValueError(f"limits: no rail {name!r} is used. {nearest_hint(name, known)}")
        for name, target in self.targets.items() if self.host else ():
            if not (target.file or target.device or Path("/")).is_absolute():
                raise ValueError(f"targets.{name}: it is on the `host`, so start its path with /.")
        return self

    def range_v(self, rail: str) -> tuple[float, float] | None:
        return self.rails.get(rail, RailConfig()).range_v(rail)

    def nominal_v(self, rail: str) -> float | None:
        return self.rails.get(rail, RailConfig()).nominal(rail)


class TargetReport(Model):
    name: str
    drive: DriveIdentity
    conditions: dict[IdleCondition, str | None] = Field(
        description="Each idle condition of its kind, with the reason if it is unsupported."
    )
    smart: Smart | None
    warnings: list[str]


class BenchState(Model):
    name: str
    simulated: bool
    profile: str | None = Field(None, description="The drive of the bench's own simulator.")
    any_profile: bool = Field(
        False, description="With no bench file, a sequence's `simulation` chooses the drive."
    )
    error: str | None = Field(None, description="Why the meter or a target cannot be reached.")
    meter: MeterIdentity | None = None
    power: PowerState | None = None
    targets: dict[str, DriveIdentity] = {}
    running: str | None = Field(None, description="The id of the run in progress.")
    queued: list[str] = []
    trip: str | None = Field(None, description="Why a limit cut the power. Queued sequences wait.")

    def simulates(self, profile: str) -> bool:
        """Whether a sequence that asks for this simulated drive gets it."""
        return self.any_profile or profile == self.profile


class Check(Model):
    name: str
    verdict: Literal["ok", "warning", "fault"]
    detail: str = Field(description="What was found and, unless it is ok, the fix.")


class Reading(Model):
    """A short capture in numbers that a replay must give again."""

    meter: MeterIdentity
    period_s: float
    samples: int
    raw_sums: dict[str, float]


class Diagnosis(Model):
    ok: bool = Field(description="False if any check found a fault.")
    simulated: bool
    checks: list[Check]
    reading: Reading | None = None

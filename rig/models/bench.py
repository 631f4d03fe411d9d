"""The bench file, and the state of a live bench."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator

from rig.models.documents import read_document
from rig.models.fields import Bytes, Count, InputModel, Name, Seconds, Volts
from rig.models.run import DriveIdentity, MeterIdentity

NOMINAL_VOLTS = {"12V": 12.0, "5V": 5.0, "3V3": 3.3}
_DEFAULT_TOLERANCE = 0.1


def _rail_name(name: object) -> object:
    folded = str(name).upper().replace(" ", "").replace("3.3V", "3V3")
    return folded if folded in NOMINAL_VOLTS else name


RailName = Annotated[Literal["12V", "5V", "3V3"], BeforeValidator(_rail_name)]
OutputMode = Annotated[Literal["5V", "3V3"], BeforeValidator(_rail_name)]


class MeterConfig(InputModel):
    url: str = Field(examples=["quarch+tcp://192.0.2.10"])
    averaging: Count = Field(0, description="Samples that the module averages into one.")
    read_interval_s: Seconds = Field(0.001, alias="read_interval", ge=0.0001, le=0.05)

    @field_validator("averaging", mode="before")
    @classmethod
    def _offered_by_the_module(cls, value: object) -> int:
        offered = {"0": 0, "1": 0} | {str(2**code): 2**code for code in range(1, 16)}
        offered |= {f"{2**code}k": 1024 * 2**code for code in range(6)}
        if str(value).lower() not in offered:
            raise ValueError(f"{value} is not offered. Use 0, 2, 4, 8 ... 512, 1k, 2k ... 32k.")
        return offered[str(value).lower()]


class RailConfig(InputModel):
    min_v: Volts | None = Field(None, alias="min", ge=0)
    max_v: Volts | None = Field(None, alias="max", gt=0, le=15)


class TargetConfig(InputModel):
    """Where I/O goes: a file on the drive, or the socket of an NBD server."""

    file: Path | None = None
    size_bytes: Bytes | None = Field(None, alias="size", ge=1024**2)
    destructible: bool = Field(
        False, description="Allows writing a file that powerrig didn't make."
    )
    nbd: Path | None = None
    sim_host: Path | None = Field(None, description="The simulator's stand-in for sysfs.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.file is None) == (self.nbd is None):
            raise ValueError("give either `file` or `nbd`.")
        if (self.nbd is None) != (self.sim_host is None):
            raise ValueError("`nbd` and `sim_host` go together. `rig sim` writes both for you.")
        return self


class SimulatorConfig(InputModel):
    profile: str = Field("client-sata", description="A shipped profile's name, or a YAML file.")
    drift_ppm: float = Field(30, ge=-1000, le=1000)
    jitter_s: Seconds = Field(0.0005, alias="jitter", ge=0, le=1)
    fault: str | None = Field(None, examples=["overrun@2.5"])


class BenchConfig(InputModel):
    version: Literal[1] = 1
    name: Name = "bench"
    meter: MeterConfig | None = None
    simulator: SimulatorConfig | None = None
    rails: dict[RailName, RailConfig] = Field({}, description="The rails that the drive uses.")
    targets: dict[Name, TargetConfig] = Field({})

    @field_validator("rails", mode="before")
    @classmethod
    def _ranges_are_optional(cls, rails: Any) -> Any:
        if isinstance(rails, list):
            return {str(name): {} for name in rails}
        if isinstance(rails, dict):
            return {name: limits or {} for name, limits in rails.items()}
        return rails

    @field_validator("rails")
    @classmethod
    def _possible_rails(cls, rails: dict[str, RailConfig]) -> dict[str, RailConfig]:
        if {"5V", "3V3"} <= rails.keys():
            raise ValueError("the module has one low rail. Name either 5V or 3V3.")
        for name, limits in rails.items():
            low_v, high_v = _range_v(name, limits)
            if low_v > high_v:
                raise ValueError(f"{name} has min {low_v:g} V above max {high_v:g} V. Swap them.")
        return rails

    @model_validator(mode="after")
    def _one_meter(self) -> Self:
        if (self.meter is None) == (self.simulator is None):
            raise ValueError("give either `meter` or `simulator`.")
        return self

    def range_v(self, rail: str) -> tuple[float, float]:
        limits: dict[Any, RailConfig] = self.rails
        return _range_v(rail, limits.get(rail, RailConfig()))


def _range_v(rail: str, limits: RailConfig) -> tuple[float, float]:
    nominal_v = NOMINAL_VOLTS[rail]
    return (
        round(nominal_v * (1 - _DEFAULT_TOLERANCE), 3) if limits.min_v is None else limits.min_v,
        round(nominal_v * (1 + _DEFAULT_TOLERANCE), 3) if limits.max_v is None else limits.max_v,
    )


def load_bench(path: Path) -> BenchConfig:
    """Paths in the file are relative to the file."""
    bench = read_document(path).validate(BenchConfig)
    folder = path.absolute().parent

    def anchored(target: TargetConfig) -> TargetConfig:
        paths = {
            key: folder / value.expanduser() for key, value in target if isinstance(value, Path)
        }
        return target.model_copy(update=paths)

    update: dict[str, object] = {
        "targets": {name: anchored(target) for name, target in bench.targets.items()}
    }
    if bench.simulator and bench.simulator.profile.endswith((".yaml", ".yml")):
        profile = str(folder / bench.simulator.profile)
        update["simulator"] = bench.simulator.model_copy(update={"profile": profile})
    return bench.model_copy(update=update)


class PowerChange(InputModel):
    """Keys left out stay as they are. Order: off, mode, voltages, on."""

    on: bool | None = None
    mode: OutputMode | None = Field(None, description="The low rail's nominal voltage.")
    volts: dict[RailName, Volts] = Field({}, examples=[{"5V": "4.75V"}])


class RailState(BaseModel):
    used: bool = Field(description="Whether it counts towards the drive's power.")
    set_v: float | None = Field(description="Null if the module would not say.")
    min_v: float
    max_v: float


class PowerState(BaseModel):
    simulated: bool
    on: bool | None = Field(description="Null if the module would not say.")
    mode: str | None
    rails: dict[str, RailState]


class BenchState(BaseModel):
    name: str
    simulated: bool
    error: str | None = Field(None, description="Why the meter cannot be reached, if it cannot.")
    meter: MeterIdentity | None = None
    power: PowerState | None = None
    targets: dict[str, DriveIdentity] = {}
    running: str | None = Field(None, description="The id of the run in progress.")
    queued: list[str] = []

"""A simulated drive's profile. Watts are above `idle_w`, except in a sleep state."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from rig.models.documents import read_shipped_or_file
from rig.models.fields import Bytes, InputModel, Percent, Seconds
from rig.models.rails import rail_name

Rail = Annotated[Literal["12V", "5V", "3V3"], BeforeValidator(rail_name)]
Saving = Literal["partial", "slumber", "devsleep", "apst", "l1", "l1.2"]

LINES = "CLKREQ#", "DEVSLP"

_PROFILES = Path(__file__).with_name("profiles")


class Operation(InputModel):
    service_s: Seconds = Field(alias="service", gt=0)
    channel_mb_per_s: float = Field(gt=0)
    active_w: float = Field(ge=0, description="While any such I/O is served.")
    channel_w: float = Field(ge=0, description="More, for each busy channel.")
    spike_w: float = Field(0, ge=0)
    spike_chance: float = Field(0, ge=0, le=1, description="Per I/O.")


class SleepClaims(InputModel):
    """By default it declares its true power and exit time, and no idle power."""

    max_w: float = Field(0, ge=0, le=6.5)
    idle_w: float = Field(0, ge=0, le=6.5)
    exit_s: Seconds = Field(0, alias="exit", ge=0)


class SleepState(InputModel):
    name: str
    watts: float = Field(ge=0)
    after_s: Seconds = Field(alias="after", ge=0)
    exit_s: Seconds = Field(alias="exit", ge=0)
    needs: list[Saving] = Field(description="What the host must allow. The drive has just these.")
    line: Literal["CLKREQ#", "DEVSLP"] | None = Field(None, description="High meanwhile.")
    declares: SleepClaims = Field(SleepClaims(), description="In an NVMe state's deepest form.")


class PowerState(InputModel):
    max_w: float = Field(gt=0, le=600, description="What it declares, and may well break.")
    speed: float = Field(1, gt=0, le=1, description="Scales its speed and its power under load.")
    idle_w: float = Field(0, ge=0, le=600, description="This and the rest are only declared.")
    active_w: float = Field(0, ge=0, le=600)
    active_load: int = Field(0, ge=0, le=2)
    rank: int = Field(0, ge=0, le=31)


class OwnMeter(InputModel):
    error_percent: Percent = Field(alias="error", ge=0, le=100, description="What it declares.")
    reads_high_percent: Percent = Field(0, alias="reads_high", gt=-100, le=100)


class PowerLoss(InputModel):
    cache_bytes: Bytes = Field(0, alias="cache", description="Volatile. A capacitor makes it 0.")
    fault: (
        Literal["ignores_flush", "hides_cache", "tears", "corrupts", "misplaces", "hangs", "dies"]
        | None
    ) = None
    resets_under_percent: Percent = Field(75, alias="resets_under", description="Of nominal.")
    holds_up_s: Seconds = Field(0.002, alias="holds_up", ge=0, description="Under that level.")


class Background(InputModel):
    """Writes leave this work behind, and the drive does it whenever there is no I/O."""

    watts: float = Field(ge=0)
    share: float = Field(ge=0, description="Of the time that the writes took.")
    longest_s: Seconds = Field(alias="longest", ge=0)


class WriteCache(InputModel):
    """The cache is empty after an erase or a TRIM."""

    size_bytes: Bytes = Field(alias="size", gt=0)
    speed: float = Field(gt=0, le=1, description="Of writes, once it is full.")
    drain_mb_per_s: float = Field(gt=0, description="While there is no I/O.")


class SteadyState(InputModel):
    """Small writes wear the drive in. An erase, a TRIM or many large writes undo that."""

    after_bytes: Bytes = Field(alias="after", gt=0)
    speed: float = Field(gt=0, le=1, description="Of writes from then on.")


class SmallReads(InputModel):
    """Reads of 1536 bytes, which ACT sends, are served without a channel."""

    service_s: Seconds = Field(alias="service", gt=0)
    most_per_s: float = Field(gt=0, description="Beyond this they queue.")


class Housekeeping(InputModel):
    watts: float = Field(ge=0)
    every_s: Seconds = Field(alias="every", gt=0)
    lasts_s: Seconds = Field(alias="lasts", gt=0)


class Start(InputModel):
    inrush_w: float = Field(4, ge=0)
    inrush_s: Seconds = Field(0.0002, alias="inrush", ge=0)
    watts: float = Field(0.5, ge=0)
    ready_s: Seconds = Field(0.25, alias="ready", ge=0)


class Heat(InputModel):
    ambient_c: float = 25
    c_per_w: float = Field(3, ge=0)
    time_s: Seconds = Field(20, alias="time", gt=0)
    throttle_c: float = 70


class Profile(InputModel):
    model: str
    interface: Literal["sata", "nvme"]
    capacity_bytes: Bytes = Field(alias="capacity", ge=1024**2)
    rails: dict[Rail, float] = Field(min_length=1, description="Each one's share of the power.")
    channels: int = Field(ge=1)
    idle_w: float = Field(gt=0)
    linger_s: Seconds = Field(alias="linger", ge=0, description="Active time after an I/O.")
    spike_s: Seconds = Field(alias="spike", gt=0)
    read: Operation
    write: Operation
    sleep: list[SleepState] = Field([], description="Shallowest first.")
    power_states: list[PowerState] = Field([PowerState(max_w=25)], min_length=1, max_length=16)
    background: Background | None = None
    cache: WriteCache | None = None
    steady_state: SteadyState | None = None
    small_reads: SmallReads | None = None
    endurance_bytes: Bytes | None = Field(None, alias="endurance", gt=0)
    housekeeping: Housekeeping | None = None
    own_meter: OwnMeter | None = None
    has_power_limit: bool = Field(False, alias="power_limit")
    power_loss: PowerLoss = PowerLoss()
    start: Start = Start()
    heat: Heat = Heat()

    @property
    def savings(self) -> set[str]:
        return {saving for state in self.sleep for saving in state.needs}


def load_profile(name: str) -> Profile:
    return read_shipped_or_file(_PROFILES, name, "simulated drive").validate(Profile)

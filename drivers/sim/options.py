"""What the simulator pretends to be: a drive profile, and the module's clock and faults."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from rig.errors import BadInput
from rig.models.documents import read_shipped_or_file
from rig.models.fields import Bytes, InputModel, Seconds
from rig.models.meters import SimulatedMeter
from rig.models.rails import rail_name

_STREAMING = "disconnect", "silence", "garbage", "skip", "backlog", "drive-error"
_POLLED = "disconnect", "silence", "garbage"
_FAULTS = {
    **dict.fromkeys(["hd", "hd-plus", "xlc", "pam"], ("overrun", "overtemp", "stop", *_STREAMING)),
    **dict.fromkeys(["scpi", "dp800"], (*_POLLED, "overload")),
    "serial": _POLLED,
    "n6705": (*_STREAMING, "overload"),
    "ngm": ("overrun", *_STREAMING, "overload"),
}

Rail = Annotated[Literal["12V", "5V", "3V3"], BeforeValidator(rail_name)]

_PROFILES = Path(__file__).with_name("profiles")


class Operation(InputModel):
    service_s: Seconds = Field(alias="service", gt=0)
    channel_mb_per_s: float = Field(gt=0)
    active_w: float = Field(ge=0, description="Above idle, while any such I/O is served.")
    channel_w: float = Field(ge=0, description="More, for each busy channel.")
    spike_w: float = Field(0, ge=0)
    spike_chance: float = Field(0, ge=0, le=1, description="Per I/O.")


class SleepState(InputModel):
    name: str
    watts: float = Field(ge=0)
    after_s: Seconds = Field(alias="after", ge=0)
    exit_s: Seconds = Field(alias="exit", ge=0)
    policies: list[str] = Field(description="The link policies that allow it.")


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


def load_profile(name: str) -> Profile:
    return read_shipped_or_file(_PROFILES, name, "simulated drive").validate(Profile)


def parse_fault(text: str, meter: str) -> tuple[str, float]:
    match = re.fullmatch(rf"({'|'.join(_FAULTS[meter])})@(\d+(?:\.\d+)?)s?", text)
    if not match:
        raise BadInput(
            f"{text!r} is not a fault of the {meter} meter. Write KIND@SECONDS, with one of: "
            f"{', '.join(_FAULTS[meter])}."
        )
    return match[1], float(match[2])


class Options(BaseModel):
    profile: str = "client-sata"
    meter: SimulatedMeter = "hd"
    stand_in: bool = True  # puts an XLC or a PAM behind a stand-in for QIS
    discoverable: bool = False
    port: int = 0
    truth_log: Path | None = None
    drift_ppm: float = 30
    jitter_s: float = 0.0005
    fault: str | None = None  # strikes once, so long after a stream starts
    zero_offset_a: float = 15e-6
    no_drive: bool = False
    buffer_bytes: int = 4 * 1024**2
    # Behaviour that is unknown on real instruments, so that tests can vary it.
    start_delay_s: float = 0.0001
    pause_every_s: float = 0.05
    data_in_pause: bool = False
    split_replies: bool = False
    firmware: str | None = None
    current_limited: bool = False
    ends_blocks: bool = True
    unsized_blocks: bool = False
    endless_errors: bool = False
    refused_commands: str | None = None  # patterns, matched against the long form
    ignored_commands: str | None = None

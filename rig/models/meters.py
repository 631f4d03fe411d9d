"""How a bench reaches its instruments."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, field_validator

from rig.models.fields import Hertz, InputModel, Name, Seconds
from rig.models.rails import SigrokChannel

SimulatedMeter = Literal["hd", "hd-plus", "xlc", "pam", "serial", "dp800", "scpi", "n6705", "ngm"]


def _offered_averaging(value: object) -> int:
    offered = {"0": 0, "1": 0} | {str(2**code): 2**code for code in range(1, 16)}
    offered |= {f"{2**code}k": 1024 * 2**code for code in range(6)}
    if str(value).lower() not in offered:
        raise ValueError(f"{value} is not offered. Use 0, 2, 4, 8 ... 512, 1k, 2k ... 32k.")
    return offered[str(value).lower()]


Averaging = Annotated[int, BeforeValidator(_offered_averaging)]
ReadInterval = Annotated[Seconds, Field(ge=0.0001, le=0.05)]
SampleRate = Annotated[Hertz, Field(ge=0.2, le=1e6)]
_OptionText = Annotated[str, BeforeValidator(str), StringConstraints(pattern=r"^[\w .+-]{1,64}$")]
SigrokOptions = dict[_OptionText, _OptionText]


class MeterConfig(InputModel):
    """The kind of meter that the URL names checks its other keys."""

    model_config = ConfigDict(extra="allow")

    url: str = Field(examples=["quarch+tcp://192.0.2.10"])

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]

    @property
    def address(self) -> str:
        return self.url.partition("://")[2]


class LogicConfig(InputModel):
    """A logic analyser that records beside the meter."""

    url: str = Field(examples=["sigrok://fx2lafw"])
    rate_hz: Hertz = Field(250_000, alias="rate", ge=1, le=4e6)
    lines: dict[Name, SigrokChannel] = Field(min_length=1, examples=[{"CLKREQ#": "D0"}])
    options: SigrokOptions = Field({}, description="Settings of the sigrok driver.")

    @field_validator("url")
    @classmethod
    def _through_sigrok(cls, url: str) -> str:
        if not re.fullmatch(r"sigrok://\S+", url):
            raise ValueError(f"{url[:80]!r} is not a logic analyser. Write sigrok://DRIVER.")
        return url

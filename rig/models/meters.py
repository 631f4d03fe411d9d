"""How a bench reaches its instruments."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from rig.models.fields import Amps, Count, Hertz, InputModel, Name, Seconds
from rig.models.rails import SigrokChannel

URL_FORMS = {
    "quarch+tcp": "quarch+tcp://HOST[:PORT]",
    "quarch+qis": "quarch+qis://HOST[:PORT]/DEVICE",
    "quarch+serial": "quarch+serial:///dev/ttyUSB0",
    "visa": "visa://RESOURCE",
    "sigrok": "sigrok://DRIVER[:conn=...]",
}
SimulatedMeter = Literal["hd", "hd-plus", "xlc", "pam", "serial", "dp800", "scpi", "n6705", "ngm"]

_KEYS_OF = {
    "quarch+tcp": {"averaging", "read_interval_s"},
    "quarch+qis": {"averaging", "read_interval_s"},
    "quarch+serial": {"rate_hz"},
    "visa": {"rate_hz", "profile", "current_range_a"},
    "sigrok": {"rate_hz", "options"},
}

_OptionText = Annotated[str, BeforeValidator(str), StringConstraints(pattern=r"^[\w .+-]{1,64}$")]
SigrokOptions = dict[_OptionText, _OptionText]


class MeterSettings(InputModel):
    averaging: Count = Field(0, description="Samples that a Quarch module averages into one.")
    read_interval_s: Seconds | None = Field(None, alias="read_interval", ge=0.0001, le=0.05)
    rate_hz: Hertz | None = Field(None, alias="rate", ge=0.2, le=1e6)

    @field_validator("averaging", mode="before")
    @classmethod
    def _offered_by_the_module(cls, value: object) -> int:
        offered = {"0": 0, "1": 0} | {str(2**code): 2**code for code in range(1, 16)}
        offered |= {f"{2**code}k": 1024 * 2**code for code in range(6)}
        if str(value).lower() not in offered:
            raise ValueError(f"{value} is not offered. Use 0, 2, 4, 8 ... 512, 1k, 2k ... 32k.")
        return offered[str(value).lower()]


class MeterConfig(MeterSettings):
    url: str = Field(examples=["quarch+tcp://192.0.2.10"])
    profile: str | None = Field(None, description="A SCPI profile's name, or a YAML file.")
    current_range_a: Amps | None = Field(None, alias="current_range", gt=0)
    options: SigrokOptions = Field({}, description="Settings of the sigrok driver.")

    @field_validator("url")
    @classmethod
    def _known_scheme(cls, url: str) -> str:
        scheme, _, rest = url.partition("://")
        if scheme not in URL_FORMS or not rest or not url.isprintable():
            forms = ", ".join(URL_FORMS.values())
            raise ValueError(f"{url[:80]!r} is not a meter URL. Write one of: {forms}.")
        return url

    @model_validator(mode="after")
    def _only_keys_that_apply(self) -> Self:
        for name, field in type(self).model_fields.items():
            if name != "url" and getattr(self, name) and name not in _KEYS_OF[self.scheme]:
                raise ValueError(
                    f"a {self.scheme} meter has no `{field.alias or name}`. Remove it."
                )
        return self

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
            raise ValueError(f"{url[:80]!r} is not a logic analyser. Write {URL_FORMS['sigrok']}.")
        return url

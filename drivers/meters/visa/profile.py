"""A supply's dialect of SCPI, as data."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from rig.models.documents import read_shipped_or_file
from rig.models.fields import Count, Flag, Hertz, InputModel

_FOLDER = Path(__file__).with_name("profiles")
_FALLBACK = "generic"


def _one_command(text: str) -> str:
    rest = re.sub("{(channel|volts|value)}", "", text)
    if not (text.strip() and rest.isascii() and rest.isprintable()) or re.search("[{}]", rest):
        raise ValueError(
            "a command is one line of ASCII, with only {channel}, {volts} and {value} in braces."
        )
    return text


def _one_query(text: str) -> str:
    if "?" not in text or "{volts}" in text:
        raise ValueError("this must be a query, which changes nothing. Write it with its `?`.")
    return _one_command(text)


Command = Annotated[str, AfterValidator(_one_command)]
Query = Annotated[str, AfterValidator(_one_query)]


class Setting(InputModel):
    get: Query
    set: Command


class Protection(InputModel):
    """An output's own over-current protection."""

    level: list[Setting] = Field(min_length=1, description="In amps. The first that it knows.")
    level_limits_current: Flag = False
    delays: list[Setting] = Field([], description="In seconds.")
    is_on: Query
    switch_on: list[Command]


class ScpiProfile(InputModel):
    identity: str | None = Field(None, description="A pattern for the reply to *IDN?.")
    channels: Count = Field(16, ge=1, le=16)
    stream: Literal["polled", "elog", "fastlog"] = "polled"
    rate_hz: Hertz = Field(4, alias="rate", ge=0.2, le=1000, description="When it is polled.")
    select: Command | None = Field(None, description="Sent before each of the others.")
    measure_volts: Query = "MEAS:VOLT?"
    measure_amps: Query = "MEAS:CURR?"
    get_volts: Query = "VOLT?"
    set_volts: Command = "VOLT {volts}"
    get_output: Query = "OUTP?"
    output_on: Command = "OUTP ON"
    output_off: Command = "OUTP OFF"
    get_regulation: Query | None = Field(None, description="Answers CC in the current limit.")
    clear_patterns: list[Command] = Field([])
    protection: Protection | None = None

    @field_validator("set_volts")
    @classmethod
    def _takes_volts(cls, command: str) -> str:
        if "{volts}" not in command:
            raise ValueError("this would set the same voltage every time. Put {volts} in it.")
        return command

    def reaches(self, channel: int) -> bool:
        """Returns whether commands can name this output, and so cannot go to another."""
        commands = [self.measure_volts, self.measure_amps, self.get_volts, self.set_volts]
        commands += [self.get_output, self.output_on, self.output_off]
        addressed = "{channel}" in (self.select or "") or all("{channel}" in c for c in commands)
        return channel <= self.channels and (addressed or self.channels == 1)


def load_profile(name: str) -> ScpiProfile:
    return read_shipped_or_file(_FOLDER, name, "SCPI profile").validate(ScpiProfile)


def profile_name_for(identity: str) -> str:
    for path in sorted(_FOLDER.glob("*.yaml")):
        pattern = load_profile(path.stem).identity
        if pattern and re.search(pattern, identity, re.IGNORECASE):
            return path.stem
    return _FALLBACK

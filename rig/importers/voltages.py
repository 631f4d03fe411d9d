"""The voltage for a current that has none of its own name."""

import re

from rig.models.run import Channel

_AT_THE_LOAD = "v?_?bus", "v?_?load", "v?_?(supply|in|input|out|output|batt?|battery)"
_NAMED_VOLTS = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)V(\d*)")


def rails_without_voltage(channels: list[Channel]) -> list[str]:
    rails = dict.fromkeys(it.rail for it in channels if it.rail and it.type == "current")
    return [
        rail for rail in rails if {it.type for it in channels if it.rail == rail} == {"current"}
    ]


def pair_bus_voltage(channels: dict[int, Channel]) -> None:
    """A current monitor such as an INA219 logs a `Current`, beside a bus and a shunt voltage."""
    is_only = sum(it.type == "current" for it in channels.values()) == 1
    for rail in rails_without_voltage(list(channels.values())):
        own = "" if is_only else re.escape(rail)
        fitting = (
            at
            for word in _AT_THE_LOAD
            for at, it in channels.items()
            if it.type == "voltage"
            and re.fullmatch(f"{own}[ _]*{word}|{word}[ _]*{own}", it.rail or "", re.IGNORECASE)
        )
        if (at := next(fitting, None)) is not None:
            channels[at] = channels[at].model_copy(update={"rail": rail})


def assumed_voltages(channels: list[Channel]) -> list[tuple[Channel, float]]:
    """Makes a steady voltage for each rail that lacks one and has a name like 3V3."""
    assumed = []
    for number, rail in enumerate(rails_without_voltage(channels)):
        if len(found := _NAMED_VOLTS.findall(rail)) == 1:
            whole, tenths = found[0]
            name, column = f"{rail} voltage, assumed", f"assumed{number}_V"
            channel = Channel(
                column=column, name=name, type="voltage", rail=rail, unit="V", dtype="<f8"
            )
            assumed.append((channel, float(whole if "." in whole else f"{whole}.{tenths}")))
    return assumed

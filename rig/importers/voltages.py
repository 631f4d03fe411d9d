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
    currents = [it.rail for it in channels.values() if it.type == "current"]
    if len(currents) != 1 or currents != rails_without_voltage(list(channels.values())):
        return
    for pattern in _AT_THE_LOAD:
        for at, channel in channels.items():
            if channel.type == "voltage" and re.fullmatch(pattern, channel.rail or "", re.I):
                channels[at] = channel.model_copy(update={"rail": currents[0]})
                return


def assumed_voltages(channels: list[Channel]) -> list[tuple[Channel, float]]:
    """A channel and its steady value for each such rail whose name, like 3V3, gives one."""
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

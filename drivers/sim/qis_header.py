"""The header and columns that QIS gives for a module's stream."""

import numpy as np

from drivers.sim.encoders import line_levels
from drivers.sim.module import SimulatedModule
from drivers.sim.profile import LINES
from drivers.sim.sampler import Rows


class StreamLayout:
    def __init__(self, module: SimulatedModule) -> None:
        self._module = module
        self._period_us = period_us = 4 << module.code
        # QIS does not ask an XLC for its mode.
        labels = ["5V", "12V"] if module.is_xlc else module.labels
        kinds = ("voltage", "mV", "device"), ("current", "uA", "device")
        channels = [(rail, *kind) for rail in labels for kind in kinds]
        channels += [(rail, "power", "uW", "calculated") for rail in labels]
        if module.is_xlc:
            body = (
                f"<devicePeriod>{period_us}us</devicePeriod><legacyVersion>4</legacyVersion>"
                f"<legacyFormat>15</legacyFormat><legacyAverage>{module.code}</legacyAverage>"
                f"<channels>{_channels([('Status', 'status', 'NA', 'device'), *channels], 0)}"
                "</channels>"
            )
        else:
            groups = [channels, [(name, "Digital", "(Digital)", "device") for name in LINES]]
            rates = "".join(
                f"<group><groupId>{number}</groupId><sampleRateBase>25000</sampleRateBase>"
                "<sampleRateExponent>1</sampleRateExponent>"
                f"<averagingRate>{module.code}</averagingRate></group>"
                for number in range(len(groups))
            )
            body = f"<mode>Multi Rate</mode><groups>{rates}</groups>" + "".join(
                f"<channels><groupId>{number}</groupId>{_channels(group, 1)}</channels>"
                for number, group in enumerate(groups)
            )
        self.header = (
            '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n<header><version>V3'
            f"</version><mainPeriod>{period_us}us</mainPeriod>{body}</header>"
        )

    def rows(self, first_index: int, samples: Rows) -> Rows:
        indices = first_index + np.arange(len(samples))
        values = samples[:, :-1]
        power = values[:, ::2] * values[:, 1::2] // 1000
        if self._module.is_xlc:  # it counts stripes, not time
            return np.column_stack([indices, np.zeros_like(indices), values, power])
        lines = line_levels(samples)
        return np.column_stack([indices * self._period_us, values, power, lines])


def _channels(channels: list[tuple[str, str, str, str]], first_position: int) -> str:
    return "".join(
        f"<channel><name>{name}</name><group>{group}</group><units>{unit}</units>"
        f"<channelDataSpecification><source>{source}</source></channelDataSpecification>"
        f"<dataPosition>{position}</dataPosition></channel>\r\n"
        for position, (name, group, unit, source) in enumerate(channels, first_position)
    )

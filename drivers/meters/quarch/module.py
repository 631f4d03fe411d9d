"""A streaming module as a `Meter`, whether reached over TCP or through QIS."""

import math
from collections import Counter
from collections.abc import Iterator

from drivers.meters.quarch.link import Layout, StreamingLink
from drivers.meters.quarch.supply import QuarchSupply
from rig.meters.streaming import StreamingMeter
from rig.models.finding import Finding
from rig.models.rails import LOW_RAILS
from rig.protocols import StreamInfo

_RANGE_A, _OLD_XLC_RANGE_A = 13, 7.5  # from the vendor's device files


class QuarchModule(QuarchSupply, StreamingMeter):
    def __init__(self, link: StreamingLink, averaging: int = 0) -> None:
        super().__init__(link)
        self._new_stream = link.new_stream
        self._averaging = averaging

    def start(self) -> StreamInfo:
        outputs = self.outputs()
        stream = self._new_stream()
        # Any of these may be refused. The stream's header shows what really applies.
        thousands = self._averaging // 1024
        self._try(f"rec:ave {f'{thousands}k' if thousands else self._averaging}")
        self._try("rec:trig:mode manual")
        for rail in outputs.set_v:
            for quantity in ("volt", "curr"):
                if (self._try(f"rec:{rail}:{quantity}:enable?") or "").upper() != "ON":
                    self._try(f"rec:{rail}:{quantity}:enable on")
        averaging_reply = self._try("rec:ave?")
        self._try("conf stream enable on")
        layout, command_ns = stream.open(outputs.mode if outputs.mode in LOW_RAILS else None)
        self._stream = stream
        if "voltage" in outputs.abilities:  # a PAM's range is its fixture's, as its header says
            top_a = _RANGE_A if "mode" in outputs.abilities else _OLD_XLC_RANGE_A
            for channel in (it for it in layout.channels if it.type == "current"):
                top = round(top_a / channel.scale)
                channel.full_scale = min(channel.full_scale or math.inf, top)
        return StreamInfo(
            period_s=layout.period_s,
            channels=layout.channels,
            start_command_ns=command_ns,
            settings={
                "averaging": _averaging(layout),
                "averaging_reply": averaging_reply,
                "outputs": outputs.model_dump(),
                **layout.settings,
            },
            findings=[*layout.findings, *self._start_findings(layout)],
        )

    def _start_findings(self, layout: Layout) -> Iterator[Finding]:
        if _averaging(layout) != self._averaging:
            yield Finding(
                "other_averaging",
                f"Averaging {self._averaging} was asked for, but the meter streams with "
                f"{_averaging(layout)}. Times follow the meter.",
            )
        if layout.averaging_code:
            yield Finding(
                "averaged",
                f"The meter averages over {layout.period_s * 1e6:g} µs, which blunts shorter "
                "peaks.",
            )
        counts = Counter(channel.rail for channel in layout.channels if channel.rail)
        if halves := [rail for rail, count in counts.items() if count == 1]:
            yield Finding(
                "rail_left_out",
                f"The meter streams only one channel of {' and '.join(halves)}. A rail that lacks "
                "its voltage or its current is left out of the power.",
            )
        if "low" in counts:
            yield Finding(
                "unnamed_rail",
                "The module would not say whether its low rail is 5V or 3V3, so it is `low` here.",
            )


def _averaging(layout: Layout) -> int:
    return 1 << layout.averaging_code if layout.averaging_code else 0

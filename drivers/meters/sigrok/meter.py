"""A sigrok device as a `Meter`: of rails through shunts, or of logic lines."""

from drivers.meters.sigrok.analog import AnalogDecoder
from drivers.meters.sigrok.logic import LogicDecoder
from drivers.meters.sigrok.program import Device
from drivers.meters.sigrok.stream import SigrokStream
from rig.errors import BadInput
from rig.meters.no_supply import NoSupply
from rig.meters.streaming import StreamingMeter
from rig.models.documents import nearest_hint
from rig.models.rails import RailConfig
from rig.models.run import MeterIdentity
from rig.protocols import StreamInfo


class SigrokMeter(NoSupply, StreamingMeter):
    """The meter takes `rails` or `lines`, as sigrok-cli cannot stream both kinds at once."""

    def __init__(
        self, device: Device, rails: dict[str, RailConfig], lines: dict[str, str] | None = None
    ) -> None:
        self._device, self._rails, self._lines = device, rails, lines
        self.url = device.url
        self._identity: MeterIdentity | None = None
        self._channels: list[str] = []
        self._stream: SigrokStream | None = None

    def close(self) -> None:
        if self._stream:
            self._stream.acquisition.close()

    def identity(self) -> MeterIdentity:
        if self._identity and self._stream and not self._stream.is_over:
            return self._identity  # only one program can hold the device
        model, self._channels = self._device.describe()
        probes = [p for rail in self._rails.values() for p in (rail.voltage, rail.current) if p]
        for name in [*(self._lines or {}).values(), *(probe.channel for probe in probes)]:
            if name not in self._channels:
                hint = nearest_hint(name, self._channels)
                raise BadInput(f"{self._device.url} has no channel {name!r}. {hint}")
        self._identity = MeterIdentity(
            url=self._device.url,
            model=model,
            simulated=self._device.is_demo,
            details={"program": self._device.version(), "channels": " ".join(self._channels)},
        )
        return self._identity

    def start(self) -> StreamInfo:
        self.identity()
        rate_hz = self._device.rate_hz()
        lines = self._lines
        decoder = LogicDecoder(lines, self._channels) if lines else AnalogDecoder(self._rails)
        self._stream = stream = SigrokStream(self._device, decoder, 1 / rate_hz)
        return StreamInfo(
            period_s=1 / rate_hz,
            channels=decoder.channels,
            start_command_ns=stream.open(),
            settings={"rate_hz": rate_hz, "inputs": decoder.inputs},
            findings=decoder.findings,
        )

"""A whole meter, made from a function that takes one reading of a rail."""

from collections.abc import Callable, Iterable

from rig.meters.no_supply import NoSupply
from rig.meters.polling import Poller
from rig.meters.streaming import StreamingMeter
from rig.models.run import MeterIdentity
from rig.protocols import StreamInfo


class PolledMeter(NoSupply, StreamingMeter):
    """`read` takes a rail's name and returns its volts and amps. The figures say `polled`."""

    def __init__(
        self,
        url: str,
        identity: Callable[[], MeterIdentity],
        rails: Iterable[str],
        read: Callable[[str], tuple[float, float]],
        rate_hz: float,
    ) -> None:
        self.url, self.identity = url, identity
        self._rails, self._read, self._rate_hz = list(rails), read, rate_hz

    def start(self) -> StreamInfo:
        self._stream = poller = Poller(self._rails, self._read_all, self._rate_hz)
        return poller.open({"rate_hz": self._rate_hz})

    def close(self) -> None:
        """Does nothing, as this meter holds nothing open."""

    def _read_all(self) -> tuple[list[float], None]:
        return [value for rail in self._rails for value in self._read(rail)], None

"""A whole meter, made from a function that takes one reading of a rail."""

from collections.abc import Callable, Iterable, Iterator

from rig.meters.no_supply import NoSupply
from rig.meters.polling import Poller
from rig.models.run import MeterIdentity
from rig.protocols import Block, StreamInfo


class PolledMeter(NoSupply):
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
        self._poller = self._new_poller()

    def start(self) -> StreamInfo:
        self._poller = self._new_poller()
        return self._poller.open({"rate_hz": self._rate_hz})

    def blocks(self) -> Iterator[Block]:
        return self._poller.blocks()

    def stop(self) -> None:
        self._poller.stop()

    def close(self) -> None:
        """It holds nothing open."""

    def _new_poller(self) -> Poller:
        def read_all() -> tuple[list[float], None]:
            return [value for rail in self._rails for value in self._read(rail)], None

        return Poller(self._rails, read_all, self._rate_hz)

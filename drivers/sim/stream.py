"""A Quarch module's side of a stream on TCP: its buffer, its pauses and its ending."""

import random
import time

from drivers.sim.encoders import FRAME_BYTES, PacketEncoder, WordEncoder
from drivers.sim.loop import Connection
from drivers.sim.options import Options
from drivers.sim.sampler import Fault, Sampler

_QUIET_LINE_S = 0.02
_ENDING_FAULTS = {"stop": 0, "overrun": 1, "overtemp": 2}


def framed(data: bytes, size: int = FRAME_BYTES + 1) -> bytes:
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    return b"".join(len(piece).to_bytes(2, "little") + piece for piece in pieces)


class ModuleStream:
    def __init__(
        self,
        client: Connection,
        sampler: Sampler,
        encoder: WordEncoder | PacketEncoder,
        options: Options,
    ) -> None:
        self.paused = False
        self.sampler = sampler
        self._client, self._encoder, self._options = client, encoder, options
        self._last_sent_s = self._last_pause_s = time.monotonic()
        self._ending: int | None = None
        self._silent = False

    def tick(self, now_s: float, fault: Fault) -> bool:
        """Returns False once the stream is over."""
        kind = self.sampler.tick(now_s, fault)
        for _, rows in self.sampler.due():
            self._encoder.add(rows)
        if self._encoder.waiting_bytes > self._options.buffer_bytes:
            self.end(1)
        if kind in _ENDING_FAULTS:
            self.end(_ENDING_FAULTS[kind])
        elif kind == "disconnect":
            self._client.close()
        elif kind == "garbage":
            self._client.send(framed(random.Random(1).randbytes(100) + b"\xa5"))
        self._silent |= kind == "silence"
        if not self._client.open:
            self.sampler.stop()
            return False
        if self.paused or self._silent or self._client.unsent:
            return True
        return not self._deliver(now_s)

    def end(self, status: int) -> None:
        self.sampler.stop()
        if self._ending is None:
            self._ending = status

    def send_data(self) -> None:
        for _, rows in self.sampler.due(everything=True):
            self._encoder.add(rows)
        self._send(self._encoder.payloads(whole_only=False))

    def _deliver(self, now_s: float) -> bool:
        """Sends what is waiting. Returns True once the ending is sent."""
        if self._ending is not None and self.sampler.drained:
            # In a frame of its own, as QIS drops data that shares one with an ending.
            self._send([*self._encoder.payloads(whole_only=False), bytes([self._ending])])
            return True
        status = None
        if now_s - self._last_pause_s >= self._options.pause_every_s:
            self._last_pause_s, self.paused, status = now_s, True, 7
            self.sampler.truth.note("pause", now_s)
        elif now_s - self._last_sent_s >= _QUIET_LINE_S:
            status = 3
        payloads = self._encoder.payloads(whole_only=status is None)
        if status is not None:
            payloads[-1:] = [b"".join(payloads[-1:]) + bytes([status])]
        self._send(payloads)
        return False

    def _send(self, payloads: list[bytes]) -> None:
        if payloads:
            self._client.send(b"".join(map(framed, payloads)))
            self._last_sent_s = time.monotonic()

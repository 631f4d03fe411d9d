"""Quarch's TCP framing: a little-endian u16 length, then that many bytes."""

FILLER = b"\xff\xff"
"""Forces a TCP ACK, which a module's small send buffer needs."""
RESUME = b"\xff\x01"
"""Ends a sync pause."""
PROMPT = b"\r\n>"

_TEXT_BYTES = bytes(range(0x20, 0x7F)) + b"\r\n\t"


class ProtocolError(Exception):
    """The bytes cannot be what a module sends."""


def frame(payload: bytes) -> bytes:
    return len(payload).to_bytes(2, "little") + payload


def is_text(payload: bytes) -> bool:
    """Tells replies from samples, whose status bytes and currents' high words are unprintable."""
    return not payload.translate(None, _TEXT_BYTES)


class FrameSplitter:
    def __init__(self) -> None:
        self._partial = b""

    def feed(self, received: bytes) -> list[bytes]:
        data = self._partial + received
        payloads = []
        at, size = 0, len(data)
        while at + 2 <= size:
            end = at + 2 + data[at] + (data[at + 1] << 8)
            if end > size:
                break
            payloads.append(data[at + 2 : end])
            at = end
        self._partial = data[at:]
        return payloads

"""The part of a `Meter` that only passes calls on to its current stream."""

from collections.abc import Iterator
from typing import Protocol

from rig.protocols import Block


class BlockSource(Protocol):
    def blocks(self) -> Iterator[Block]: ...

    def stop(self) -> None: ...


class StreamingMeter:
    """A subclass's `start` must set `_stream`."""

    _stream: BlockSource | None = None

    def blocks(self) -> Iterator[Block]:
        assert self._stream
        return self._stream.blocks()

    def stop(self) -> None:
        if self._stream:
            self._stream.stop()

"""TCP as a microcontroller sends it: in small segments, with few unacknowledged bytes."""

import fcntl
import socket
import sys
import termios
import time
from collections.abc import Callable

from drivers.sim.loop import Connection, Loop, Parser

_SEGMENT_BYTES = 1460
_RETRY_S = 0.0001


class SmallBufferConnection(Connection):
    """Linux lets one write overfill its own buffer, so SO_SNDBUF cannot stand for this."""

    def __init__(
        self,
        loop: Loop,
        client: socket.socket,
        serve: Callable[[Connection], Parser],
        size_bytes: int,
    ) -> None:
        self._loop, self._size_bytes, self._is_waiting = loop, size_bytes, False
        super().__init__(loop, client, serve)

    def _flush(self) -> None:
        try:
            while self.open and self.unsent and (room := self._room_bytes()) > 0:
                del self.unsent[: self._socket.send(self.unsent[: min(room, _SEGMENT_BYTES)])]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
        if self.open and self.unsent and not self._is_waiting:
            self._is_waiting = True
            self._loop.call_at(time.monotonic() + _RETRY_S, self._retry)

    def _retry(self) -> None:
        self._is_waiting = False
        self._flush()

    def _room_bytes(self) -> int:
        unacknowledged = fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4))
        return self._size_bytes - int.from_bytes(unacknowledged, sys.byteorder)

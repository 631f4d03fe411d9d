"""Reading a socket along with the time at which its bytes arrived."""

import contextlib
import socket
import struct
import time

_SO_TIMESTAMPNS = 35  # Python has no name for it
_TIMESPEC = struct.Struct("@ll")
_CLOCK_STEP_NS = 20_000


class StampedReader:
    """The kernel stamps packets by the wall clock, so a stamp counts only if that did not step."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._read_ns = self._wall_offset_ns = 0
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)

    def read(self, most_bytes: int) -> tuple[bytes, int]:
        """Returns the bytes, and a time on CLOCK_MONOTONIC by which they had all come."""
        data, notes, _, _ = self._socket.recvmsg(most_bytes, socket.CMSG_SPACE(_TIMESPEC.size))
        # In this order, a delay between the two calls can only make a stamp later.
        wall_ns, now_ns = time.time_ns(), time.monotonic_ns()
        before_ns, self._read_ns = self._read_ns, now_ns
        old_offset_ns, self._wall_offset_ns = self._wall_offset_ns, wall_ns - now_ns
        if abs(self._wall_offset_ns - old_offset_ns) < _CLOCK_STEP_NS:
            for _, kind, note in notes:
                if kind == _SO_TIMESTAMPNS and len(note) == _TIMESPEC.size:
                    seconds, nanoseconds = _TIMESPEC.unpack(note)
                    stamp_ns = seconds * 10**9 + nanoseconds - self._wall_offset_ns
                    if before_ns <= stamp_ns <= now_ns:
                        return data, stamp_ns
        return data, now_ns

"""The drive's data path: a fixed-newstyle NBD server."""

import errno
import itertools
import struct
import time
from collections.abc import Generator
from functools import partial

from drivers.sim.drive import SimulatedDrive
from drivers.sim.loop import Connection, Loop, Parser
from drivers.sim.truth import TruthLog

_EXPORT_NAME, _ABORT, _INFO, _GO = 1, 2, 6, 7
_ACK, _INFO_REPLY, _UNSUPPORTED = 1, 3, 2**31 + 1
_READ, _WRITE, _DISCONNECT, _FLUSH = range(4)
_EXPORT_FLAGS = 0x1 | 0x4 | 0x100  # has flags, takes flushes, allows many connections
_REQUEST = struct.Struct(">IHHQQI")
_REQUEST_MAGIC, _REPLY_MAGIC, _OPTION_REPLY_MAGIC = 0x25609513, 0x67446698, 0x3E889045565A9
_MAX_IO_BYTES, _PAGE_BYTES = 32 * 1024**2, 4096


class NbdServer:
    def __init__(self, loop: Loop, path: str, drive: SimulatedDrive, truth: TruthLog) -> None:
        self._loop = loop
        self._drive = drive
        self._truth = truth
        self._data = drive.data
        self._numbers = itertools.count()
        loop.listen_unix(path, lambda client: Connection(loop, client, self._serve))

    def _serve(self, connection: Connection) -> Parser:
        number, power_ups = next(self._numbers), self._drive.power_ups
        if not (yield from self._negotiate(connection)):
            return
        while True:
            magic, _, command, handle, offset, size = _REQUEST.unpack((yield _REQUEST.size))
            if magic != _REQUEST_MAGIC or command == _DISCONNECT or size > _MAX_IO_BYTES:
                return
            arrived_s = time.monotonic()
            payload = (yield size) if command == _WRITE else b""
            if self._drive.broken or not self._has_kept_power(power_ups):
                connection.send(_reply(handle, errno.EIO))
            elif command == _FLUSH:
                self._drive.buffer.flush()
                connection.send(_reply(handle, 0))
            elif command not in (_READ, _WRITE) or offset + size > len(self._data):
                connection.send(_reply(handle, errno.EINVAL))
            else:
                done_s = self._drive.submit(time.monotonic(), command == _WRITE, size)
                if payload:
                    self._drive.buffer.write(offset, payload)
                reply = _reply(handle, 0) + self._data[offset : offset + size - len(payload)]
                facts = {
                    "arrived_s": arrived_s,
                    "write": command == _WRITE,
                    "offset": offset,
                    "bytes": size,
                    "connection": number,
                    "head": payload[:8].hex(),
                    "zero_share": payload.count(0, 0, _PAGE_BYTES) / min(size or 1, _PAGE_BYTES),
                }
                complete = partial(self._complete, connection, power_ups, handle, reply, facts)
                self._loop.call_at(done_s, complete)

    def _has_kept_power(self, power_ups: int) -> bool:
        """Like an open device, a connection does not outlast the drive's power."""
        return self._drive.powered and self._drive.power_ups == power_ups

    def _complete(
        self,
        connection: Connection,
        power_ups: int,
        handle: int,
        reply: bytes,
        facts: dict[str, object],
    ) -> None:
        if not self._has_kept_power(power_ups):
            connection.send(_reply(handle, errno.EIO))
            return
        now_s = time.monotonic()
        connection.send(reply)
        self._truth.note("io", now_s, **facts)

    def _negotiate(self, connection: Connection) -> Generator[int, bytes, bool]:
        connection.send(b"NBDMAGICIHAVEOPT\0\3")
        no_zeroes = (yield 4)[3] & 2
        export = struct.pack(">QH", len(self._data), _EXPORT_FLAGS)
        while True:
            _, option, size = struct.unpack(">QII", (yield 16))
            if option == _ABORT or size > 65_536:
                return False
            yield size
            if option == _EXPORT_NAME:
                connection.send(export + bytes(0 if no_zeroes else 124))
                return True
            replies = [(_UNSUPPORTED, b"")]
            if option in (_INFO, _GO):
                replies = [(_INFO_REPLY, b"\0\0" + export), (_ACK, b"")]
            for kind, body in replies:
                connection.send(
                    struct.pack(">QIII", _OPTION_REPLY_MAGIC, option, kind, len(body)) + body
                )
            if option == _GO:
                return True


def _reply(handle: int, error: int) -> bytes:
    return struct.pack(">IIQ", _REPLY_MAGIC, error, handle)

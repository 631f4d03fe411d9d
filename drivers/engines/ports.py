"""Blocking reads and writes for our own I/O: direct on a file or a device, or NBD."""

from __future__ import annotations

import errno
import os
import socket
import struct

_EXPORT_NAME, _FLUSH = 1, 3
_REQUEST = struct.Struct(">IHHQQI")
_REQUEST_MAGIC = 0x25609513


def open_port(kind: str, path: str, writes: bool) -> FilePort | NbdPort:
    return NbdPort(path) if kind == "nbd" else FilePort(path, writes)


class FilePort:
    def __init__(self, path: str, writes: bool) -> None:
        self._descriptor = os.open(path, os.O_DIRECT | (os.O_RDWR if writes else os.O_RDONLY))

    def transfer(self, is_write: bool, offset: int, buffer: memoryview) -> None:
        move = os.pwritev if is_write else os.preadv
        if move(self._descriptor, [buffer], offset) != len(buffer):
            raise OSError(errno.EIO, "a transfer was cut short")

    def flush(self) -> None:
        os.fdatasync(self._descriptor)


class NbdPort:
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._reply = memoryview(bytearray(16))
        greeting = memoryview(bytearray(18))
        self._fill(greeting)
        if bytes(greeting[:16]) != b"NBDMAGICIHAVEOPT" or greeting[17] & 3 != 3:
            raise OSError(errno.EPROTO, "not a fixed-newstyle NBD server")
        self._socket.sendall(struct.pack(">I8sII", 3, b"IHAVEOPT", _EXPORT_NAME, 0))
        self._fill(greeting[:10])

    def transfer(self, is_write: bool, offset: int, buffer: memoryview) -> None:
        request = _REQUEST.pack(_REQUEST_MAGIC, 0, is_write, 0, offset, len(buffer))
        self._socket.sendall(request + buffer if is_write else request)
        self._await_reply()
        if not is_write:
            self._fill(buffer)

    def flush(self) -> None:
        self._socket.sendall(_REQUEST.pack(_REQUEST_MAGIC, 0, _FLUSH, 0, 0, 0))
        self._await_reply()

    def _await_reply(self) -> None:
        self._fill(self._reply)
        if error := int.from_bytes(self._reply[4:8], "big"):
            raise OSError(error, os.strerror(error))

    def _fill(self, buffer: memoryview) -> None:
        while buffer:
            if not (count := self._socket.recv_into(buffer)):
                raise OSError(errno.ECONNRESET, "the NBD server hung up")
            buffer = buffer[count:]

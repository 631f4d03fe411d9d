"""This computer's listening TCP sockets, and keeping a child's to the loopback interface."""

import contextlib
import ctypes
import ipaddress
import os
import socket
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from drivers.sock_diag import all_sockets

_PIDFD_GETFD = 438  # on every architecture
_SOCKET = struct.Struct("=xB2x2s2x16s16xI")  # state, port, address, interface
_LISTENING = 10


class TcpSocket(NamedTuple):
    port: int
    is_listening: bool
    is_local: bool  # only this computer can be at its other end


def tcp_sockets() -> Iterator[TcpSocket]:
    """/proc/net/tcp would not show which interface a socket is bound to."""
    loopback = socket.if_nametoindex("lo")
    for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
        for message in all_sockets(family):
            state, port, raw, interface = _SOCKET.unpack_from(message)
            address = ipaddress.ip_address(raw[:size])
            address = getattr(address, "ipv4_mapped", None) or address
            is_local = address.is_loopback or interface == loopback
            yield TcpSocket(int.from_bytes(port, "big"), state == _LISTENING, is_local)


def bind_listeners_to_loopback(pid: int) -> None:
    """Binds a child's present listeners. Raises OSError if Linux denies us its descriptors."""
    process = os.pidfd_open(pid)
    try:
        os.close(_borrow(process, 0))  # so that a refusal shows before it listens
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if str(link.readlink()).startswith("socket:"):
                    _bind_if_listening(process, int(link.name))
    finally:
        os.close(process)


def _bind_if_listening(process: int, number: int) -> None:
    with contextlib.suppress(OSError):  # it has just been closed; the caller checks the outcome
        descriptor = _borrow(process, number)
        try:
            with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as borrowed:
                if borrowed.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    borrowed.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        finally:
            os.close(descriptor)


def _borrow(process: int, number: int) -> int:
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_GETFD, process, number, 0)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor

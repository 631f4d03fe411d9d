"""Asking Linux about this computer's TCP sockets. See linux/sock_diag.h and linux/inet_diag.h."""

import socket
import struct
from collections.abc import Iterator

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _ONE, _DUMP = 4, 20, 1, 0x301
_EVERY_STATE, _ANY = 0xFFF, 0xFFFF_FFFF
_HEADER = struct.Struct("=IHH8x")  # length, type, flags
_QUERY = struct.Struct("=BB2xI36sIII")  # family, protocol, states, ends, interface, cookie


def all_sockets(family: int) -> Iterator[bytes]:
    """Yields an `inet_diag_msg` for each TCP socket."""
    return _answers(_DUMP, _QUERY.pack(family, socket.IPPROTO_TCP, _EVERY_STATE, b"", 0, 0, 0))


def one_socket(family: int, ends: bytes, interface: int) -> bytes | None:
    """Returns the `inet_diag_msg` of the socket with these ports and addresses."""
    query = _QUERY.pack(family, socket.IPPROTO_TCP, _ANY, ends, interface, _ANY, _ANY)
    return next(_answers(_ONE, query, socket.MSG_DONTWAIT), None)


def _answers(flags: int, query: bytes, receive_flags: int = 0) -> Iterator[bytes]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, flags) + query)
        while data := kernel.recv(1 << 16, receive_flags):
            while data:
                length, kind, _ = _HEADER.unpack_from(data)
                if kind != _SOCK_DIAG_BY_FAMILY:  # the end, or an error
                    return
                yield data[_HEADER.size : length]
                data = data[length:]

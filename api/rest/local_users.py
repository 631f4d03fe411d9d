"""Which user of this computer is at the other end of a loopback connection, and who may be."""

import contextlib
import os
import pwd
import socket
import struct

Address = tuple[str, int]

# From linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST = 4, 20, 1
_ANY = 0xFFFF_FFFF
_HEADER = struct.Struct("=IHH8x")  # length, type, flags
_ENDS = struct.Struct("!HH16s16s")  # the socket's port, its peer's, and their addresses
_QUERY = struct.Struct("=BB2xI36sIII")  # family, protocol, states, ends, interface, cookie
_ANSWER = struct.Struct("=4x4s56xII")  # ports, user, inode


def trusted_uids() -> set[int]:
    """This process's user, root, and whoever ran sudo to start it."""
    through_sudo = os.environ.get("SUDO_UID", "")
    return {os.geteuid(), 0, int(through_sudo) if through_sudo.isdecimal() else 0}


def user_name(uid: int) -> str:
    with contextlib.suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return f"user {uid}"


def socket_owner(address: Address, peer: Address) -> int | None:
    """The user who has the TCP socket at `address` open, as the kernel says. None if nobody has."""
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    hosts = (socket.inet_pton(family, host) for host in (address[0], peer[0]))
    ends = _ENDS.pack(address[1], peer[1], *hosts)
    loopback = socket.if_nametoindex("lo")
    query = _QUERY.pack(family, socket.IPPROTO_TCP, _ANY, ends, loopback, _ANY, _ANY)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, _REQUEST) + query)
        reply = kernel.recv(4096, socket.MSG_DONTWAIT)
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    ports, uid, inode = _ANSWER.unpack_from(reply, _HEADER.size)
    # A socket that has been closed has no inode, and may be listed as root's. For one that is gone
    # the kernel gives any listener on its port.
    return int(uid) if inode and ports == ends[:4] else None

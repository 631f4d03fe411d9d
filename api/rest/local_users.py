"""Finds the user at the other end of a loopback connection, and the users who are trusted."""

import contextlib
import os
import pwd
import socket
import struct

from drivers.sock_diag import one_socket

Address = tuple[str, int]

_ENDS = struct.Struct("!HH16s16s")  # the socket's port, its peer's, and their addresses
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
    if (answer := one_socket(family, ends, socket.if_nametoindex("lo"))) is None:
        return None
    ports, uid, inode = _ANSWER.unpack_from(answer)
    # A socket that has been closed has no inode, and may be listed as root's. For one that is gone
    # the kernel gives any listener on its port.
    return int(uid) if inode and ports == ends[:4] else None

"""Sends one NVMe admin command to a namespace, and prints its status and data as JSON.

It is a program of its own because a format can take hours, and must outlive whoever asked for it.
It also runs at the far end of ssh, on Python 3.8.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import struct
import sys

GET_LOG, IDENTIFY, FORMAT = 0x02, 0x06, 0x80

# From linux/nvme_ioctl.h and linux/fs.h.
_GET_NAMESPACE, _ADMIN_COMMAND, _REREAD_PARTITIONS = 0x4E40, 0xC0484E41, 0x125F
_WHOLE_DRIVE = 0xFFFFFFFF
_COMMAND = struct.Struct("=B3xI16xQ4xII20xI4x")  # opcode, namespace, data, its size, CDW10, timeout


def send(node: str, opcode: int, cdw10: int, data_bytes: int, timeout_ms: int) -> None:
    descriptor, data = os.open(node, os.O_RDONLY), ctypes.create_string_buffer(data_bytes)
    namespace = _WHOLE_DRIVE if opcode == GET_LOG else fcntl.ioctl(descriptor, _GET_NAMESPACE)
    address = ctypes.addressof(data) if data_bytes else 0
    command = _COMMAND.pack(opcode, namespace, address, data_bytes, cdw10, timeout_ms)
    status = fcntl.ioctl(descriptor, _ADMIN_COMMAND, bytearray(command))
    if opcode == FORMAT and not status:
        with contextlib.suppress(OSError):  # some kernels refuse while the drive is claimed
            fcntl.ioctl(descriptor, _REREAD_PARTITIONS)
    print(json.dumps({"status": status, "data": data.raw.hex()}))


if __name__ == "__main__":
    try:
        send(sys.argv[1], *(int(word, 0) for word in sys.argv[2:]))
    except OSError as error:
        sys.exit(error.strerror)

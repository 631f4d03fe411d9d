"""Finding modules on the network by broadcast. It runs only when a user asks for it."""

import socket
import struct
import time
from dataclasses import dataclass

import ifaddr

from drivers.meters.quarch.transport import DEFAULT_PORT
from rig.errors import InstrumentError

_QUESTION = b"Discovery: Who is out there?\0\n"
_PORT = 30_303
_IP_PKTINFO = 8  # Python names it only from 3.12
_RAW_BYTES = {0x02: 6, 0x05: 4}  # addresses, which may hold a line end themselves
_SERIAL, _TCP_PORT, _ENCLOSURE, _PRODUCT = 0x83, 0x85, 0x86, 0x89


@dataclass(frozen=True)
class Found:
    url: str
    name: str


def discover(wait_s: float = 2) -> list[Found]:
    found = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as asker:
        asker.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        _ask_on_every_card(asker)
        deadline = time.monotonic() + wait_s
        while (left_s := deadline - time.monotonic()) > 0:
            asker.settimeout(left_s)
            try:
                reply, (address, _) = asker.recvfrom(4096)
            except TimeoutError:
                break
            if module := parse_reply(reply, address):
                found[module.url] = module
    return list(found.values())


def _ask_on_every_card(asker: socket.socket) -> None:
    """Broadcasts from every address of every network card.

    A plain broadcast takes only the default route, and a module answers only its own subnet.
    """
    is_sent, cause = False, "no network card has an IPv4 address"
    for card in ifaddr.get_adapters():
        for address in (it.ip for it in card.ips if isinstance(it.ip, str)):
            source = struct.pack("=I4s4x", card.index or 0, socket.inet_aton(address))
            way_out = [(socket.IPPROTO_IP, _IP_PKTINFO, source)]
            try:
                asker.sendmsg([_QUESTION], way_out, 0, ("255.255.255.255", _PORT))
                is_sent = True
            except OSError as error:  # one card that is down must not hide the others
                cause = str(error.strerror)
    if not is_sent:
        raise InstrumentError(f"Cannot broadcast: {cause}. Check the network, or give the address.")


def parse_reply(reply: bytes, address: str) -> Found | None:
    """Returns None for other makers' devices, which answer the same broadcast."""
    rest = reply.split(b"\r\n", 2)[-1]  # after the host name and the MAC as text
    fields = {}
    while rest:
        end = rest.find(b"\r\n", 1 + _RAW_BYTES.get(rest[0], 0))
        field, rest = (rest, b"") if end < 0 else (rest[:end], rest[end + 2 :])
        fields[field[0]] = field[1:].decode("ascii", "replace").strip()
    if _SERIAL not in fields:
        return None
    port = fields.get(_TCP_PORT, "")
    suffix = f":{port}" if port.isdigit() and int(port) != DEFAULT_PORT else ""
    name = " ".join(filter(None, [fields.get(_ENCLOSURE, fields[_SERIAL]), fields.get(_PRODUCT)]))
    return Found(f"quarch+tcp://{address}{suffix}", name)

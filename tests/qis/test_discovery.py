"""Finding modules on several networks, which are addresses on the namespace's loopback."""

import contextlib
import ipaddress
import socket
import subprocess
import threading

import pytest

from drivers.meters.quarch.discovery import discover
from tests.support.isolated import extra_addresses

pytestmark = pytest.mark.qis


@contextlib.contextmanager
def module_at(address):
    """Like a module with no gateway, it can answer only an asker on its own subnet."""
    subnet = ipaddress.ip_network(f"{address}/24", strict=False)
    ears, mouth = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    ears.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    ears.bind(("", 30_303))
    mouth.bind((address, 0))

    def answer():
        while (heard := ears.recvfrom(100))[0]:
            if ipaddress.ip_address(heard[1][0]) in subnet:
                mouth.sendto(b"HD\r\n02-00-00-00-00-01\r\n\x831944-01-020\r\n", heard[1])

    (thread := threading.Thread(target=answer)).start()
    with ears, mouth:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # it wakes the reader, though it is not connected
                ears.shutdown(socket.SHUT_RD)
            thread.join()


@pytest.fixture(params=["with a default route", "with none"])
def routes(request):
    route = ["default", "dev", "lo", "src", "127.0.0.1"]
    if request.param == "with none":
        subprocess.run(["ip", "route", "delete", *route], check=True)
    yield
    subprocess.run(["ip", "route", "replace", *route], check=True)


def test_a_module_is_found_on_each_network(routes):
    with (
        extra_addresses("192.0.2.1/24", "198.51.100.1/24"),
        module_at("192.0.2.10"),
        module_at("198.51.100.10"),
    ):
        urls = sorted(module.url for module in discover(0.5))
    assert urls == ["quarch+tcp://192.0.2.10", "quarch+tcp://198.51.100.10"]

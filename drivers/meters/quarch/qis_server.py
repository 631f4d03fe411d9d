"""The vendor's QIS on this computer: starting it, and who else can reach it."""

import contextlib
import ipaddress
import platform
import shutil
import socket
import subprocess
import time
from importlib.util import find_spec
from pathlib import Path

from drivers.listeners import bind_listeners_to_loopback, tcp_sockets
from drivers.meters.quarch.qis_client import QisClient
from rig.errors import InstrumentError, Refused

_START_DEADLINE_S, _STOP_DEADLINE_S = 40, 15
_REST_PORT_OFFSET = 58  # 9780 beside 9722
_LOOK_EVERY_S = 0.005
_JAVA_OPTIONS = [
    "-Djava.awt.headless=true",
    "-Djava.net.preferIPv4Stack=true",
    "-Dio.netty.noUnsafe=true",
    "--enable-native-access=ALL-UNNAMED",
]


def running_version(host: str, port: int) -> str | None:
    with contextlib.closing(QisClient(host, port)) as client, contextlib.suppress(InstrumentError):
        return client.ask("$version")
    return None


def installed() -> tuple[Path, Path]:
    """Returns QIS's folder and its Java, without importing quarchpy, which takes 113 MB."""
    specs = [find_spec(name) for name in ("quarchpy", "quarchpy_binaries")]
    roots = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    if len(roots) < len(specs):
        raise Refused(
            "QIS is not installed. In powerrig's source folder run `pip install '.[qis]'`, or "
            "start Quarch's own QIS or Power Studio."
        )
    folder = roots[0] / "connection_specific/QPS/qis"
    java = next(roots[1].glob("dependencies/jre/*/bin/java"), None)
    if not (java and (folder / "qis.jar").exists()):
        raise Refused(
            f"This quarchpy has no QIS for {platform.machine()}. Start Quarch's own QIS instead."
        )
    return folder, java


def start(home: Path, port: int, open_to_network: bool = False) -> "subprocess.Popen[bytes]":
    """Starts QIS, which broadcasts on every network at once and outlives this process."""
    folder, java = installed()
    # From a copy, as it writes beside itself.
    shutil.copytree(folder, home / "program", dirs_exist_ok=True)
    ports = [f"-port={port}", f"-restport={port + _REST_PORT_OFFSET}"]
    log = home / "qis.log"
    with log.open("wb") as sink:
        process = subprocess.Popen(
            [java, *_JAVA_OPTIONS, f"-Duser.home={home}", "-jar", "qis.jar", *ports],
            cwd=home / "program",
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    deadline = time.monotonic() + _START_DEADLINE_S
    ours = {port, port + _REST_PORT_OFFSET}

    def check_alive() -> None:
        if process.poll() is not None or time.monotonic() > deadline:
            raise InstrumentError(
                f"QIS did not start. Check that ports {port} and {max(ours)} are free; see {log}."
            )

    try:
        while not ours <= _listening():
            check_alive()
            if not open_to_network:
                _bind_to_loopback(process)
            time.sleep(_LOOK_EVERY_S)
        if not open_to_network:
            _bind_to_loopback(process)
            # This also finds whoever connected in the moment before that.
            if any(it.port in ours and not it.is_local for it in tcp_sockets()):
                raise _exposure_refusal("its ports stayed open")
        while not running_version("127.0.0.1", port):
            check_alive()
            time.sleep(0.2)
    except BaseException:
        process.kill()
        process.wait()
        raise
    return process


def _bind_to_loopback(process: "subprocess.Popen[bytes]") -> None:
    """QIS has no setting for this, and a network namespace would cut it off from its modules."""
    try:
        bind_listeners_to_loopback(process.pid)
    except OSError as error:
        if process.poll() is None:
            raise _exposure_refusal(str(error.strerror)) from None


def _exposure_refusal(cause: str) -> Refused:
    return Refused(
        f"QIS cannot be kept from the network here ({cause}), and anyone who reaches it can set "
        "the drive's voltage. It was stopped. Follow hw/qis.md, and then run `rig qis start "
        "--open-to-network`."
    )


def _listening() -> set[int]:
    return {it.port for it in tcp_sockets() if it.is_listening}


def stop(port: int, force: bool) -> None:
    """Refuses while a module streams, as that is somebody's capture."""
    with contextlib.closing(QisClient("127.0.0.1", port)) as client:
        for module in client.modules():
            if client.ask(f"{module.device} stream?").startswith("Running") and not force:
                raise Refused(f"{module.device} is streaming. End that capture, or add --force.")
        with contextlib.suppress(InstrumentError):  # it may go before its reply does
            client.ask("$shutdown")
    deadline = time.monotonic() + _STOP_DEADLINE_S
    while running_version("127.0.0.1", port):
        if time.monotonic() > deadline:
            raise InstrumentError(f"QIS did not stop in {_STOP_DEADLINE_S} s. End its process.")
        time.sleep(0.2)


def exposure(host: str, port: int) -> str | None:
    """Returns a warning if other computers may reach this QIS."""
    try:
        is_local = ipaddress.ip_address(socket.gethostbyname(host)).is_loopback
    except OSError:
        return None
    ports = port, port + _REST_PORT_OFFSET
    if is_local and all(
        it.is_local for it in tcp_sockets() if it.is_listening and it.port in ports
    ):
        return None
    where = "listens on every interface" if is_local else f"is open to the network at {host}"
    return (
        f"QIS {where} and asks for no login, so anyone who reaches port {port} or "
        f"{port + _REST_PORT_OFFSET} can set the drive's voltage. Unless a firewall already shuts "
        "it in, follow hw/qis.md."
    )

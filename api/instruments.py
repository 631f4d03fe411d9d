"""From a bench file's URLs to drivers. Each driver's libraries load only if it is used."""

import contextlib
import socket
from pathlib import Path

from drivers.meters.blocks import BLOCK_S
from drivers.meters.transcript import NO_TRANSCRIPT, Transcript
from rig.models.bench import BenchConfig
from rig.models.meters import LogicConfig, MeterConfig
from rig.protocols import MeteredSupply

_WATCHED_BLOCK_S = 0.02  # shorter, so that a limit trips sooner


def open_meter(bench: BenchConfig, transcript: Transcript = NO_TRANSCRIPT) -> MeteredSupply:
    """Nothing is connected until first use."""
    meter = bench.meter
    assert meter
    block_s = _WATCHED_BLOCK_S if bench.limits else None
    if meter.scheme == "sigrok":
        from drivers.meters.sigrok.meter import SigrokMeter
        from drivers.meters.sigrok.program import Device

        device = Device(meter.url, meter.rate_hz, meter.options)
        return SigrokMeter(device, bench.rails)
    if meter.scheme == "visa":
        from drivers.meters.visa.protection import wanted_trips
        from drivers.meters.visa.supply import ScpiSupply

        channels = {name: rail.channel for name, rail in bench.rails.items() if rail.channel}
        return ScpiSupply(meter, channels, wanted_trips(bench), block_s or BLOCK_S, transcript)
    if meter.scheme == "quarch+serial":
        from drivers.meters.quarch.serial_port import PolledModule, SerialLink

        return PolledModule(SerialLink(meter.url, transcript), meter.rate_hz)
    from drivers.meters.quarch.module import QuarchModule
    from drivers.meters.quarch.qis import QisLink
    from drivers.meters.quarch.tcp import TcpLink

    link = QisLink if meter.scheme == "quarch+qis" else TcpLink
    return QuarchModule(
        link(meter.url, meter.read_interval_s, block_s, transcript), meter.averaging
    )


def open_logic(logic: LogicConfig) -> MeteredSupply:
    from drivers.meters.sigrok.meter import SigrokMeter
    from drivers.meters.sigrok.program import Device

    return SigrokMeter(Device(logic.url, logic.rate_hz, logic.options), {}, logic.lines)


def lock_name(meter: MeterConfig) -> str:
    """The same for two URLs of one instrument, as far as can be told without asking it."""
    if meter.scheme == "quarch+tcp":
        from drivers.meters.quarch import transport

        return _at(*transport.parse_url(meter.url))
    if meter.scheme == "quarch+qis":
        from drivers.meters.quarch import qis

        host, port, device = qis.parse_url(meter.url)
        return f"{_at(host, port)}/{device.upper().rpartition('::')[2]}"
    if meter.scheme == "quarch+serial":
        from drivers.meters.quarch.serial_port import port_path

        return f"The meter at {Path(port_path(meter.url)).resolve()}"
    if meter.scheme == "visa":
        from drivers.meters.visa.session import resource_name

        return f"The supply at {resource_name(meter.url)}"
    from drivers.meters.sigrok.program import driver_spec

    return f"The instrument {driver_spec(meter.url)}"


def cautions(meter: MeterConfig) -> list[str]:
    """What `rig doctor` should say about the way to this meter."""
    if meter.scheme != "quarch+qis":
        return []
    from drivers.meters.quarch import qis, qis_server

    return list(filter(None, [qis_server.exposure(*qis.parse_url(meter.url)[:2])]))


def _at(host: str, port: int) -> str:
    with contextlib.suppress(OSError):
        host = socket.gethostbyname(host)
    return f"The meter at {host}:{port}"

"""The three ways to reach a Quarch module: over TCP, through QIS, and on a serial port."""

import contextlib
import socket
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from drivers.meters.quarch import qis, qis_server, serial_port, transport
from drivers.meters.quarch.link import LinkSettings
from drivers.meters.quarch.module import QuarchModule
from drivers.meters.quarch.tcp import TcpLink
from rig.errors import BadInput
from rig.meters.kind import MeterKind
from rig.meters.transcript import Transcript
from rig.models.bench import BenchConfig
from rig.models.documents import nearest_hint
from rig.models.meters import Averaging, ReadInterval, SampleRate
from rig.models.rails import LOW_RAILS, RailConfig
from rig.protocols import MeteredSupply

_MODULE_MAX_V = {"12V": 14.4, "5V": 6.0, "3V3": 3.96}


class _PowerModule(MeterKind):
    can_cut_power = keeps_transcript = knows_its_rails = True

    def check_rails(self, rails: dict[str, RailConfig]) -> None:
        super().check_rails(rails)
        if set(LOW_RAILS) <= rails.keys():
            raise BadInput("rails: the module has one low rail. Name either 5V or 3V3.")
        for name, rail in rails.items():
            if name not in _MODULE_MAX_V:
                hint = nearest_hint(name, _MODULE_MAX_V)
                raise BadInput(f"rails: the module has no rail {name!r}. {hint}")
            if (rail.max_v or 0) > (most_v := _MODULE_MAX_V[name]):
                raise BadInput(f"rails.{name}: it gives at most {most_v} V. Lower `max`.")


class _Streaming(MeterKind):
    can_cut_power = keeps_transcript = knows_its_rails = True
    link_type: ClassVar[type[TcpLink | qis.QisLink]]

    averaging: Averaging = 0
    read_interval_s: ReadInterval | None = Field(None, alias="read_interval")

    def open(self, bench: BenchConfig, transcript: Transcript) -> MeteredSupply:
        settings = LinkSettings(self.url, self.read_interval_s, bool(bench.limits), transcript)
        return QuarchModule(self.link_type(settings), self.averaging)

    @property
    def expected_rate_hz(self) -> float:
        return super().expected_rate_hz / (self.averaging or 1)


class OverTcp(_Streaming, _PowerModule):
    url_form = transport.URL_FORM
    link_type = TcpLink

    @property
    def lock_name(self) -> str:
        return _meter_at(*transport.parse_url(self.url))


class ThroughQis(_Streaming):
    """QIS also reaches analysis modules, whose rails may have any name."""

    url_form = qis.URL_FORM
    link_type = qis.QisLink

    @property
    def lock_name(self) -> str:
        host, port, device = qis.parse_url(self.url)
        return f"{_meter_at(host, port)}/{device.upper().rpartition('::')[2]}"

    def cautions(self) -> list[str]:
        return list(filter(None, [qis_server.exposure(*qis.parse_url(self.url)[:2])]))


class OnSerialPort(_PowerModule):
    url_form = serial_port.URL_FORM

    rate_hz: SampleRate = Field(4, alias="rate")

    def open(self, bench: BenchConfig, transcript: Transcript) -> MeteredSupply:
        return serial_port.PolledModule(serial_port.SerialLink(self.url, transcript), self.rate_hz)

    @property
    def lock_name(self) -> str:
        return f"The meter at {Path(serial_port.port_path(self.url)).resolve()}"

    @property
    def expected_rate_hz(self) -> float:
        return self.rate_hz


def _meter_at(host: str, port: int) -> str:
    with contextlib.suppress(OSError):
        host = socket.gethostbyname(host)
    return f"The meter at {host}:{port}"

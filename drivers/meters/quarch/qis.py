"""A module reached through QIS: the only route to an XLC, a PAM or anything on USB."""

import re
import socket

from drivers.meters.quarch.link import LinkSettings, NoReply, split_url
from drivers.meters.quarch.qis_client import DEFAULT_PORT, QisClient
from drivers.meters.quarch.qis_stream import QisStream
from rig.errors import InstrumentError
from rig.meters.blocks import block_s

URL_FORM = "quarch+qis://HOST[:PORT]/DEVICE"

_READ_INTERVAL_S = 0.008  # QIS buffers, and one read holds 12 ms of its fastest rows
_DEVICE = r"(?:[A-Za-z]+::)?\w[\w.-]*"
# QIS's own errors. Most do not start with FAIL.
_UNLISTED = re.compile(r"No Target Device|Device .* Invalid or No Longer Valid")
_SILENT = re.compile(r"FAIL - Command timed out|Device Communication Fault")


def parse_url(url: str) -> tuple[str, int, str]:
    return split_url(url, URL_FORM, DEFAULT_PORT, _DEVICE)


class QisLink:
    def __init__(self, settings: LinkSettings) -> None:
        self.url = settings.url
        host, port, self._wanted = parse_url(self.url)
        self._device: str | None = None
        self._block_s = block_s(settings.is_watched)
        self._interval_s = settings.read_interval_s or min(_READ_INTERVAL_S, self._block_s / 4)
        # Two connections, so that a backlog of rows cannot hold up a command to cut the power.
        self._commands = QisClient(host, port, settings.transcript)
        self._rows = QisClient(host, port, settings.transcript, "rows")

    def ask(self, command: str) -> str:
        try:
            self._device = self._device or self._find_device()
            reply = self._commands.ask(f"{self._device} {command}")
        except InstrumentError as error:
            self._device = None
            raise InstrumentError(f"Cannot use the meter at {self.url}. {error}") from None
        if _UNLISTED.match(reply):
            self._device = None
            raise InstrumentError(
                f"The meter at {self.url} is gone: QIS answered `{command}` with {reply!r}. "
                "Check its cable and power."
            )
        if _SILENT.match(reply):
            raise NoReply(
                f"The meter at {self.url} did not answer `{command}` through QIS ({reply}). "
                "Check its cable and power, and restart it."
            )
        return reply

    def new_stream(self) -> QisStream:
        if self.ask("stream?").startswith("Running"):
            raise InstrumentError(
                f"The meter at {self.url} is already streaming through QIS. Stop that stream in "
                "the program that started it, or restart QIS with `rig qis stop --force`."
            )
        # Resampling would override the averaging. With power disabled, QIS has given no rows.
        for setting in ("resample off", "header v3", "power enable"):
            self.ask(f"stream mode {setting}")
        assert self._device
        self._rows.close()  # QIS may have been restarted since the last stream
        settings = {"qis_version": self._commands.ask("$version")}
        return QisStream(self, self._rows, self._device, self._interval_s, self._block_s, settings)

    def close(self) -> None:
        self._commands.close()
        self._rows.close()

    def _find_device(self) -> str:
        """Returns the id as QIS lists it, given all of it, its last part or an IP address."""
        wanted = self._wanted.upper()
        name = wanted.rpartition("::")[2]
        modules = self._commands.modules()
        for module in modules:
            device = module.device.upper()
            if wanted in (device, device.rpartition("::")[2]) or name == module.address:
                return module.device
        if _is_address(name) and (found := self._commands.look_at(name)):
            return found.device
        listed = ", ".join(module.device for module in modules) or "no module at all"
        raise InstrumentError(
            f"{self._commands.name} does not list {self._wanted}; it lists {listed}. Check the "
            "module's cable and power, and its name. For USB, install hw/99-powerrig.rules."
        )


def _is_address(text: str) -> bool:
    try:
        return bool(socket.inet_pton(socket.AF_INET, text))
    except OSError:
        return False

"""A module on the network, with no vendor software between."""

import threading

from drivers.meters.quarch.link import LinkSettings
from drivers.meters.quarch.stream import TcpStream
from drivers.meters.quarch.transport import TcpTransport
from rig.errors import InstrumentError


class TcpLink:
    def __init__(self, settings: LinkSettings) -> None:
        self.url, self._settings = settings.url, settings
        self._transport = TcpTransport(settings.url, settings.transcript)
        self._stream: TcpStream | None = None
        self._lock = threading.Lock()

    def ask(self, command: str) -> str:
        if self._stream and (reply := self._stream.ask(command)) is not None:
            return reply
        with self._lock:
            try:
                self._transport.connect()
                return self._transport.ask(command)
            except InstrumentError:
                self._transport.close()  # or a late reply would answer the next command
                raise

    def new_stream(self) -> TcpStream:
        settings = self._settings
        self._stream = TcpStream(self._transport, settings.read_interval_s, settings.is_watched)
        return self._stream

    def close(self) -> None:
        self._transport.close()

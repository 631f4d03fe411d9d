"""The `Host` that asks the simulator's process."""

import socket
from pathlib import Path
from typing import Any

from drivers.rpc import Call, Channel, Proxy
from rig.errors import InstrumentError

_ANSWER_S = 10


class SimulatedHost(Proxy):
    def __init__(self, socket_path: Path) -> None:
        self._socket_path = socket_path

    def _ask(self, call: Call) -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(_ANSWER_S)
                client.connect(str(self._socket_path))
                return Channel(client.fileno(), client.fileno()).ask(call, _ANSWER_S)
        except OSError:
            raise InstrumentError(
                f"The simulated drive at {self._socket_path} does not answer. "
                "Start `rig sim` and use the bench file that it writes."
            ) from None

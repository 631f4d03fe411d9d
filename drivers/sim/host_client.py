"""The `Host` that asks the simulator's process."""

import json
import os
import socket
from pathlib import Path
from typing import Any

from rig.errors import InstrumentError


def message(content: object) -> bytes:
    body = json.dumps(content).encode()
    return len(body).to_bytes(4, "big") + body


class SimulatedHost:
    def __init__(self, socket_path: Path) -> None:
        self._socket_path = socket_path

    def read_text(self, path: str, size_bytes: int = -1) -> str | None:
        text: str | None = self._call("read", path)
        return text

    def write_text(self, path: str, text: str) -> None:
        self._call("write", path, text)

    def resolve(self, path: str) -> str:
        return str(self._call("resolve", path))

    def list_folder(self, path: str) -> list[str]:
        return list(self._call("list", path))

    def python_command(self, module: str) -> list[str]:
        return [module]

    def start(self, command: list[str], folder: str | None, tethered: bool) -> str:
        return str(self._call("start", command))

    def exit_status(self, program: str) -> int | None:
        status: int | None = self._call("status", program)
        return status

    def finish(self, program: str) -> str:
        return str(self._call("finish", program))

    def keep_undo(self, steps: list[dict[str, Any]]) -> str:
        """Like this computer, it leaves what a crash changed to the next start."""
        return ""

    def drop_undo(self, name: str) -> None:
        """It kept none."""

    def _call(self, *request: object) -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(10)
                client.connect(str(self._socket_path))
                client.sendall(message(request))
                with client.makefile("rb") as reply:
                    answer = json.loads(reply.read(int.from_bytes(reply.read(4), "big")))
        except (OSError, ValueError):
            raise InstrumentError(
                f"The simulated drive at {self._socket_path} does not answer. "
                "Start `rig sim` and use the bench file that it writes."
            ) from None
        if "errno" in answer:
            raise OSError(answer["errno"], os.strerror(answer["errno"]))
        return answer["value"]

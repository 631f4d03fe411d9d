"""The simulated host: its sysfs and tools served over a socket."""

import errno
import itertools
import re
import time
import uuid
from typing import Any

from drivers.rpc import answer
from drivers.sim.drive import SimulatedDrive
from drivers.sim.kernel import Kernel
from drivers.sim.kernel_nvme import NvmeKernel
from drivers.sim.kernel_sata import SataKernel
from drivers.sim.loop import Connection, Loop, Parser
from drivers.sim.options import Options
from drivers.sim.truth import TruthLog


class HostServer:
    """It has the methods of a `Host`, which `SimulatedHost` calls."""

    def __init__(
        self, loop: Loop, path: str, drive: SimulatedDrive, options: Options, truth: TruthLog
    ) -> None:
        kind = SataKernel if drive.profile.interface == "sata" else NvmeKernel
        self._kernel: Kernel = kind(drive, options, truth)
        self._options = options
        self._boot_id = str(uuid.uuid4())
        self._programs: dict[str, tuple[float, int, str]] = {}
        self._numbers = itertools.count()
        loop.listen_unix(path, lambda client: Connection(loop, client, self._serve))

        def monitor() -> None:
            assert options.polled_every_s
            drive.command("a monitoring agent's")
            loop.call_at(time.monotonic() + options.polled_every_s, monitor)

        if options.polled_every_s:
            monitor()

    def _serve(self, connection: Connection) -> Parser:
        while True:
            line = yield b"\n"
            self._kernel.notice_power()
            connection.send(answer(line, lambda call: call.on(self)))

    def read_text(self, path: str, size_bytes: int = -1) -> str | None:
        files = self._kernel.files() | {"/proc/sys/kernel/random/boot_id": self._boot_id}
        return f"{files[path]}\n" if path in files else None

    def write_text(self, path: str, text: str) -> None:
        if _matches(self._options.refused_commands, f"write {path}"):
            raise OSError(errno.EPERM, "")
        self._kernel.write(path, text.strip())

    def resolve(self, path: str) -> str:
        return self._kernel.device if path == self._kernel.block else path

    def list_folder(self, path: str) -> list[str]:
        inside = (name for name in self._kernel.files() if name.startswith(f"{path}/"))
        return sorted({name[len(path) + 1 :].split("/")[0] for name in inside})

    def python_command(self, module: str) -> list[str]:
        return [module]

    def start(self, command: list[str], folder: str | None, tethered: bool) -> str:
        line = " ".join(command)
        if command[0] in self._options.missing_tools:
            raise OSError(errno.ENOENT, "")
        if _matches(self._options.refused_commands, line):
            outcome = 0.0, int(command[0] != "hdparm"), "SG_IO: bad/missing sense data\n"
        elif _matches(self._options.ignored_commands, line):
            outcome = 0.0, 0, '{"status": 0, "data": ""}' if "nvme_job" in command[0] else ""
        else:
            outcome = self._kernel.run(command)
        name = str(next(self._numbers))
        end_s = time.monotonic() + outcome[0] + self._options.tool_delay_s
        self._programs[name] = end_s, *outcome[1:]
        return name

    def exit_status(self, program: str) -> int | None:
        end_s, status, _ = self._programs[program]
        return status if time.monotonic() >= end_s else None

    def finish(self, program: str) -> str:
        return self._programs.pop(program)[2]

    def keep_undo(self, steps: list[dict[str, Any]]) -> str:
        """Like this computer, it leaves what a crash changed to the next start."""
        return ""

    def drop_undo(self, name: str) -> None:
        """It kept none."""


def _matches(pattern: str | None, text: str) -> bool:
    return bool(pattern and re.fullmatch(pattern, text))

"""Starting the simulator, and the bench file that reaches it."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from drivers.processes import close_worker, python_command
from drivers.rpc import Channel
from drivers.sim.options import Options, parse_fault
from drivers.sim.profile import load_profile
from rig.errors import InstrumentError

_START_DEADLINE_S = 30


class Simulator:
    def __init__(self, options: Options) -> None:
        self.profile = load_profile(options.profile)
        if options.fault:
            parse_fault(options.fault, options.meter)
        # A Unix socket's path holds only 107 bytes.
        parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < 70 else "/tmp"
        self._folder = Path(tempfile.mkdtemp(prefix="powerrig-sim-", dir=parent))
        self.process = subprocess.Popen(
            python_command("drivers.sim", options.model_dump_json(), str(self._folder)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            line = Channel.to(self.process).read_line(time.monotonic() + _START_DEADLINE_S)
            answer = json.loads(line)
        except OSError:
            answer = {"error": "no answer"}
        if error := answer.get("error"):
            self.close()
            raise InstrumentError(f"The simulator did not start: {error}. Check its options.")
        self.url: str = answer["url"]
        self.nbd_socket = self._folder / "nbd"
        self.host_socket = self._folder / "host"

    def bench_file(self) -> dict[str, Any]:
        rails: object = list(self.profile.rails)
        if self.url.startswith("visa"):
            rails = {rail: {"channel": number} for number, rail in enumerate(self.profile.rails, 1)}
        drive = {"nbd": str(self.nbd_socket), "sim_host": str(self.host_socket)}
        return {
            "version": 1,
            "name": "simulated bench",
            "meter": {"url": self.url},
            "rails": rails,
            "targets": {"drive": drive | {"power_loss": True}},
        }

    def close(self) -> None:
        close_worker(self.process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

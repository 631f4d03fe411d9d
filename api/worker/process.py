"""An `Instrument` whose connection lives in a worker process, where no query can stall it."""

import contextlib
import json
import os
import subprocess
import threading
from pathlib import Path
from typing import Any

from drivers.processes import close_worker, python_command, read_line
from rig.capture.recorder import CaptureOrder, CaptureStatus
from rig.errors import BadInput, CaptureKilled, InstrumentError, Refused
from rig.models.bench import BenchConfig
from rig.models.power import Pattern
from rig.models.run import MeterIdentity
from rig.protocols import Outputs, StreamInfo

_CALL_DEADLINE_S = 90
_ERRORS = {kind.__name__: kind for kind in (BadInput, Refused)}


class MeterProcess:
    def __init__(self, bench: BenchConfig, role: str, transcript: Path | None = None) -> None:
        self._role = role
        instruments = bench.model_dump_json(include={"meter", "logic", "rails", "limits"})
        self._arguments = role, instruments, str(transcript or "")
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self._process:
            close_worker(self._process)
        self._process = None

    def identity(self) -> MeterIdentity:
        return MeterIdentity.model_validate(self._call("identity"))

    def outputs(self) -> Outputs:
        return Outputs.model_validate(self._call("outputs"))

    def set_output(self, on: bool) -> None:
        self._call("set_output", on)

    def set_mode(self, mode: str) -> None:
        self._call("set_mode", mode)

    def set_voltage(self, rail: str, volts: float) -> None:
        self._call("set_voltage", rail, volts)

    def clear_patterns(self) -> None:
        self._call("clear_patterns")

    def start_pattern(self, pattern: Pattern) -> None:
        self._call("start_pattern", pattern.model_dump(mode="json"))

    def start_capture(self, order: CaptureOrder) -> StreamInfo:
        return StreamInfo.model_validate(self._call("start_capture", order.model_dump(mode="json")))

    def capture_status(self) -> CaptureStatus:
        return CaptureStatus.model_validate(self._call("capture_status"))

    def stop_capture(self) -> CaptureStatus:
        return CaptureStatus.model_validate(self._call("stop_capture"))

    def _call(self, *call: object) -> Any:
        with self._lock:
            process = self._running_process()
            assert process.stdin
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(json.dumps(call).encode() + b"\n")
                process.stdin.flush()
            line = read_line(process, _CALL_DEADLINE_S)
            if not line:
                self.close()
                raise CaptureKilled(
                    f"The {self._role} capture process died or hung. Check the system log, and "
                    "try again."
                )
        answer = json.loads(line)
        if "error" in answer:
            raise _ERRORS.get(answer["kind"], InstrumentError)(answer["error"])
        return answer["result"]

    def _running_process(self) -> "subprocess.Popen[bytes]":
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(
                python_command("api.worker.main", *self._arguments),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # Arrow's own allocator, and each thread's arena, hold on to what sealing has freed.
                env=os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"},
                start_new_session=True,  # Ctrl-C comes to us, and we stop things in order
            )
        return self._process

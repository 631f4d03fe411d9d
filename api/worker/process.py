"""An `Instrument` whose connection lives in a worker process, where no query can stall it."""

import inspect
import os
import subprocess
import threading
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import BaseModel

from drivers.processes import close_worker, python_command
from drivers.rpc import Call, Channel, Proxy
from rig.capture.recorder import Instrument
from rig.errors import CaptureKilled
from rig.models.bench import BenchConfig

_CALL_DEADLINE_S = 90

HINTS = {
    name: get_type_hints(method)
    for name, method in inspect.getmembers(Instrument, inspect.isfunction)
    if not name.startswith("_")
}
"""The types of each method's parameters and result, by which its models are rebuilt from JSON."""


def from_json(hint: Any, value: object) -> object:
    return hint.model_validate(value) if hasattr(hint, "model_validate") else value


def to_json(value: object) -> object:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value


class MeterProcess(Proxy):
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

    def _call(self, call: Call) -> object:
        hints = HINTS[call.method]
        given = dict(zip(hints, call.arguments, strict=False)) | call.options
        by_name = Call(call.method, (), {name: to_json(it) for name, it in given.items()})
        return from_json(hints["return"], super()._call(by_name))

    def _ask(self, call: Call) -> Any:
        with self._lock:
            self._start_if_ended()
            try:
                return self._channel.ask(call, _CALL_DEADLINE_S)
            except OSError:
                self.close()
                raise CaptureKilled(
                    f"The {self._role} capture process died or hung. Check the system log, and "
                    "try again."
                ) from None

    def _start_if_ended(self) -> None:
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
            self._channel = Channel.to(self._process)

"""The process that owns an instrument. One JSON call a line in, one answer a line out."""

import functools
import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from api.instruments import open_logic, open_meter
from drivers.meters.transcript import Transcript
from drivers.processes import tune_own_process
from rig.capture.recorder import CaptureOrder, CaptureStatus, Recorder
from rig.errors import describe
from rig.models.bench import BenchConfig
from rig.models.power import Pattern
from rig.models.run import LOGIC_SOURCE
from rig.protocols import MeteredSupply, StreamInfo

_RESTARTED = CaptureStatus(
    ended=True,
    killed=True,
    error="The capture process was killed. Check the system log, and run it again.",
)


class Worker:
    def __init__(self, bench: BenchConfig, role: str, transcript: Path | None) -> None:
        self._bench, self._role, self._transcript = bench, role, transcript
        self._recorder: Recorder | None = None
        self.calls: dict[str, Callable[..., BaseModel | None]] = {
            "identity": lambda: self._meter.identity(),
            "outputs": lambda: self._meter.outputs(),
            "set_output": lambda on: self._meter.set_output(on),
            "set_mode": lambda mode: self._meter.set_mode(mode),
            "set_voltage": lambda rail, volts: self._meter.set_voltage(rail, volts),
            "clear_patterns": lambda: self._meter.clear_patterns(),
            "start_pattern": lambda it: self._meter.start_pattern(Pattern.model_validate(it)),
            "start_capture": self.start_capture,
            "capture_status": lambda: self._recorder.status if self._recorder else _RESTARTED,
            "stop_capture": self.stop_capture,
        }

    @functools.cached_property
    def _meter(self) -> MeteredSupply:
        """Made within a call, so that a bad setting reaches the user as that call's error."""
        if self._role == LOGIC_SOURCE and self._bench.logic:
            return open_logic(self._bench.logic)
        transcript = Transcript(self._transcript)
        transcript.begin(self._bench.model_dump(mode="json", exclude_defaults=True))
        return open_meter(self._bench, transcript)

    def start_capture(self, order: dict[str, Any]) -> StreamInfo:
        self.stop_capture()
        self._recorder = Recorder(self._meter, CaptureOrder.model_validate(order))
        return self._recorder.info

    def stop_capture(self) -> CaptureStatus:
        recorder, self._recorder = self._recorder, None
        return recorder.stop() if recorder else _RESTARTED

    def close(self) -> None:
        self.stop_capture()
        if "_meter" in vars(self):
            self._meter.close()


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    tune_own_process()
    role, bench, transcript = sys.argv[1:]
    worker = Worker(
        BenchConfig.model_validate_json(bench), role, Path(transcript) if transcript else None
    )
    try:
        for line in sys.stdin:  # ends when the parent does
            name, *arguments = json.loads(line)
            answer: dict[str, object]
            try:
                result = worker.calls[name](*arguments)
                answer = {"result": result.model_dump(mode="json") if result else None}
            except Exception as error:
                answer = {"error": describe(error), "kind": type(error).__name__}
            print(json.dumps(answer), flush=True)
    except BrokenPipeError:
        pass
    finally:
        worker.close()


if __name__ == "__main__":
    main()

"""The process that owns a meter's connection. One JSON call a line in, one answer a line out."""

import json
import signal
import sys
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from drivers.quarch.module import QuarchModule
from rig.capture import CaptureOrder, CaptureStatus, Recorder
from rig.errors import describe
from rig.protocols import StreamInfo

_RESTARTED = CaptureStatus(
    ended=True, error="The capture process was killed. Check the system log, and run it again."
)


class Worker:
    def __init__(self, module: QuarchModule) -> None:
        self._module = module
        self._recorder: Recorder | None = None
        self.calls: dict[str, Callable[..., BaseModel | None]] = {
            "identity": module.identity,
            "outputs": module.outputs,
            "set_output": module.set_output,
            "set_mode": module.set_mode,
            "set_voltage": module.set_voltage,
            "start_capture": self.start_capture,
            "capture_status": lambda: self._recorder.status if self._recorder else _RESTARTED,
            "stop_capture": self.stop_capture,
        }

    def start_capture(self, order: dict[str, Any]) -> StreamInfo:
        self.stop_capture()
        self._recorder = Recorder(self._module, CaptureOrder.model_validate(order))
        return self._recorder.info

    def stop_capture(self) -> CaptureStatus:
        recorder, self._recorder = self._recorder, None
        return recorder.stop() if recorder else _RESTARTED


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    module = QuarchModule(**json.loads(sys.argv[1]))
    worker = Worker(module)
    try:
        for line in sys.stdin:  # ends when the parent does
            name, *arguments = json.loads(line)
            answer: dict[str, object]
            try:
                result = worker.calls[name](*arguments)
                answer = {"result": result.model_dump(mode="json") if result else None}
            except Exception as error:
                answer = {"error": describe(error)}
            print(json.dumps(answer), flush=True)
    except BrokenPipeError:
        pass
    finally:
        worker.stop_capture()
        module.close()


if __name__ == "__main__":
    main()

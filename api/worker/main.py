"""The process that owns an instrument. It answers calls of the methods of `Instrument`."""

import functools
import json
import signal
import sys
from pathlib import Path

from api.worker.process import HINTS, from_json, to_json
from drivers import rpc
from drivers.meters.sigrok.kind import open_logic
from drivers.processes import tune_own_process
from rig.capture.recorder import CaptureOrder, CaptureStatus, Recorder
from rig.errors import BadInput, InstrumentError, Refused, describe
from rig.meters.installed import MeterKinds
from rig.meters.kind import kind_of
from rig.meters.transcript import Transcript
from rig.models.bench import BenchConfig
from rig.models.documents import Document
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

    def perform(self, call: rpc.Call) -> object:
        """Runs a call on this worker if it has that method, and otherwise on the meter."""
        try:
            hints = HINTS[call.method]
            # By position, as a meter may have other names for its parameters.
            arguments = [from_json(hints[it], call.options[it]) for it in hints if it != "return"]
            target = self if hasattr(self, call.method) else self._meter
            return to_json(getattr(target, call.method)(*arguments))
        except Exception as error:
            # Any other kind would be taken for a fault of the drive or of this computer.
            kind = type(error) if type(error) in (BadInput, Refused) else InstrumentError
            raise kind(describe(error)) from None

    @functools.cached_property
    def _meter(self) -> MeteredSupply:
        """Opens the meter during the first call, so that a bad setting is that call's error."""
        if self._role == LOGIC_SOURCE and self._bench.logic:
            return open_logic(self._bench.logic)
        transcript = Transcript(self._transcript)
        transcript.begin(self._bench.model_dump(mode="json", exclude_defaults=True))
        return kind_of(self._bench).open(self._bench, transcript)

    def start_capture(self, order: CaptureOrder) -> StreamInfo:
        self.stop_capture()
        self._recorder = Recorder(self._meter, order)
        return self._recorder.info

    def capture_status(self) -> CaptureStatus:
        return self._recorder.status if self._recorder else _RESTARTED

    def hurry_capture(self) -> None:
        if self._recorder:
            self._recorder.hurry()

    def stop_capture(self) -> CaptureStatus:
        recorder, self._recorder = self._recorder, None
        return recorder.stop() if recorder else _RESTARTED

    def close(self) -> None:
        self.stop_capture()
        if "_meter" in vars(self):
            self._meter.close()


def main() -> None:
    replies = rpc.take_stdout()  # before any plug-in can print
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    tune_own_process()
    role, bench, transcript = sys.argv[1:]
    worker = Worker(
        MeterKinds().bench(Document("", json.loads(bench))),
        role,
        Path(transcript) if transcript else None,
    )
    try:
        rpc.serve(worker.perform, replies)  # ends when the parent does
    except BrokenPipeError:
        pass
    finally:
        worker.close()


if __name__ == "__main__":
    main()

"""The `IntegrityEngine`, which runs integrity_job on the drive's host."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, get_args

from drivers.engines import integrity_job
from drivers.host.computer import JOB_FILE, Computer, released
from drivers.host.machine import Machine
from rig.errors import WorkloadError
from rig.models.power_loss import Damage, ReadBack
from rig.protocols import Checkpoint, IoTarget, TaggedWrites, WriteRecord

_POLL_S, _OVERDUE_S, _SLOWEST_BYTES_PER_S = 0.005, 120, 1e6


class TaggedWriter:
    def __init__(self, computer: Computer) -> None:
        self._computer = computer

    @contextlib.contextmanager
    def writing(
        self, writes: TaggedWrites, target: IoTarget, checkpoint: Checkpoint
    ) -> Iterator["_Writing"]:
        machine, job = self._computer.machine, json.dumps(_job(writes, target))
        with self._computer.job_folder({JOB_FILE: job}, {}) as folder:
            program = machine.start(machine.python_command(integrity_job.__name__), folder, True)
            writing = _Writing(machine, folder, program)
            with released(writing.end):
                writing.await_file(integrity_job.WRITING, _deadline_s(writes), checkpoint)
                yield writing

    def read_back(
        self, writes: TaggedWrites, record: WriteRecord, target: IoTarget, checkpoint: Checkpoint
    ) -> ReadBack:
        job = _job(writes, target) | {"expected": record.expected}
        found = self._computer.run_job(
            integrity_job.__name__, job, _deadline_s(writes), checkpoint, "Reading back"
        )
        blocks = dict.fromkeys(get_args(Damage), 0) | found["blocks"]
        return ReadBack.model_validate(found | {"blocks": blocks})


@dataclass
class _Writing:
    machine: Machine
    folder: str
    program: str | None

    def distrust_flushes(self) -> None:
        path = f"{self.folder}/{integrity_job.DISTRUST_FLUSHES}"
        self.machine.create(path, "", replace=True)
        self._wait(lambda: self.machine.status(path) is None, _OVERDUE_S, lambda: None)

    def stop(self) -> WriteRecord:
        self.machine.create(f"{self.folder}/{integrity_job.STOP}", "", replace=True)
        self.await_file(name := integrity_job.RECORD, _OVERDUE_S, lambda: None)
        return WriteRecord(**json.loads(self.machine.read_folder(self.folder, name)[name]))

    def end(self) -> str:
        program, self.program = self.program, None
        return self.machine.finish(program) if program else ""

    def await_file(self, name: str, deadline_s: float, checkpoint: Checkpoint) -> None:
        self._wait(lambda: self.machine.status(f"{self.folder}/{name}"), deadline_s, checkpoint)

    def _wait(
        self, is_done: Callable[[], object], deadline_s: float, checkpoint: Checkpoint
    ) -> None:
        assert self.program
        end_s = time.monotonic() + deadline_s
        while True:
            has_ended = self.machine.exit_status(self.program) is not None
            if is_done():
                return
            if has_ended or time.monotonic() > end_s:
                cause = (self.end().splitlines() or ["it did not answer"])[-1]
                raise WorkloadError(f"Writing the test blocks failed ({cause}). Check the drive.")
            checkpoint()
            time.sleep(_POLL_S)


def _job(writes: TaggedWrites, target: IoTarget) -> dict[str, Any]:
    return asdict(writes) | {"kind": target.kind, "path": str(target.path.absolute())}


def _deadline_s(writes: TaggedWrites) -> float:
    return _OVERDUE_S + writes.span_bytes / _SLOWEST_BYTES_PER_S

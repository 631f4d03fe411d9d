"""Measuring a command on this computer. No route leads here."""

import shlex
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

from rig.errors import BadInput, RigError, describe
from rig.models.requests import RecordingRequest, SegmentRequest
from rig.models.run import Run
from sequences.bench.service import Service

_POLL_S, _GRACE_S = 0.05, 5
_START_AND_EXIT_S = 0.002


def check_command(command: list[str]) -> None:
    if not command:
        raise BadInput("Nothing follows `--`. Write it like `rig run --bench FILE -- sleep 5`.")
    if shutil.which(command[0]) is None:
        raise BadInput(f"{command[0]} is not a program. For shell syntax, use `sh -c '...'`.")


def measure_command(
    service: Service, command: list[str], meta: dict[str, str], interrupted: threading.Event
) -> Run:
    """Records power while a command runs. Its output goes to stderr, as stdout has figures."""
    words = shlex.join([Path(command[0]).name, *command[1:]])
    name = "".join(it if it.isprintable() else " " for it in words)[:200]
    run = service.recordings.start(RecordingRequest(name=name, meta=meta))
    while run.progress is None and not run.ended:
        time.sleep(_POLL_S)
        run = service.runs.get(run.id, first_segment=None)
    try:
        if not run.ended:
            _measure(service, run.id, command, interrupted)
    except (RigError, OSError) as error:
        if not service.runs.get(run.id, first_segment=None).ended:  # else keep its error
            service.recordings.fail(run.id, describe(error))
    return service.recordings.stop(run.id)


def _measure(
    service: Service, run_id: str, command: list[str], interrupted: threading.Event
) -> None:
    ended_ns: list[int] = []
    service.recordings.write_back(run_id)  # older writes are not the command's work
    start_ns = time.monotonic_ns()
    with subprocess.Popen(command, stdout=sys.stderr) as process:

        def wait() -> None:
            process.wait()
            ended_ns.append(time.monotonic_ns())

        (waiter := threading.Thread(target=wait)).start()
        while waiter.is_alive() and not interrupted.is_set():
            waiter.join(_POLL_S)
        for stop in (process.terminate, process.kill):
            stop()
            waiter.join(_GRACE_S)
    if interrupted.is_set():
        service.cancel(run_id)
        return
    wrote = service.recordings.write_back(run_id).wrote
    end_ns = time.monotonic_ns() if wrote else ended_ns[0]
    window = {"start_ns": start_ns, "end_ns": end_ns, "uncertainty": _START_AND_EXIT_S}
    service.recordings.add_segment(
        run_id, SegmentRequest.model_validate(window | {"name": "command"})
    )
    if status := process.returncode:
        how = f"with status {status}" if status > 0 else f"on signal {-status}"
        service.recordings.fail(
            run_id, f"The command ended {how}, so its figures may be of part of its work."
        )

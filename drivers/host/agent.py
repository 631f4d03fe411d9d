"""The far end of ssh: a `Machine` that answers JSON lines, and tidies up when they stop."""

from __future__ import annotations

import json
import signal
import sys
from typing import Any

from drivers.host.machine import Machine
from rig.errors import InstrumentError

READY = b"powerrig agent ready\n"
SILENCE_S = 15  # a pulled cable gives no end of input

_ENDINGS = signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGTERM


def _answer(machine: Machine, line: bytes) -> dict[str, Any]:
    name, arguments, options = json.loads(line)
    try:
        return {"value": getattr(machine, name)(*arguments, **options)}
    except OSError as error:
        return {"os_error": [error.errno, error.strerror, error.filename and str(error.filename)]}
    except InstrumentError as error:
        return {"error": str(error)}


def serve() -> None:
    machine, asked, answers = Machine(), sys.stdin.buffer, sys.stdout.buffer
    for number in _ENDINGS:
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        reply = b"\n" + READY  # a login script may have left half a line
        while True:
            signal.alarm(SILENCE_S)
            answers.write(reply)
            answers.flush()
            line = asked.readline()
            signal.alarm(0)
            if not line.endswith(b"\n"):
                return
            reply = json.dumps(_answer(machine, line)).encode() + b"\n"
    finally:
        for number in _ENDINGS:
            signal.signal(number, signal.SIG_IGN)
        machine.abandon()

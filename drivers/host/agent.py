"""The far end of ssh: a `Machine` that answers calls, and tidies up when they stop."""

import os
import signal
import sys

from drivers import rpc
from drivers.host.machine import Machine

READY = b"powerrig agent ready\n"
SILENCE_S = 15  # a pulled cable gives no end of input

_ENDINGS = signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGTERM


def serve() -> None:
    machine, replies = Machine(), rpc.take_stdout()
    for number in _ENDINGS:
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        os.write(replies, b"\n" + READY)  # a login script may have left half a line
        rpc.serve(lambda call: call.on(machine), replies, SILENCE_S)
    finally:
        for number in _ENDINGS:
            signal.signal(number, signal.SIG_IGN)
        machine.abandon()

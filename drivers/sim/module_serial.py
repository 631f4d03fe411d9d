"""A Quarch module's serial port, on a pseudo-terminal."""

import os
import selectors
import time
import tty

from drivers.sim.loop import Loop
from drivers.sim.module import SimulatedModule
from drivers.sim.options import Options
from drivers.sim.sampler import Fault

_FAULT_LASTS_S = 10  # of silence or garbage


class ModuleSerialPort:
    def __init__(self, loop: Loop, options: Options, module: SimulatedModule) -> None:
        self._loop, self._module = loop, module
        self._fault = Fault(options)
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.url = f"quarch+serial://{os.ttyname(self._theirs)}"
        self._received = b""
        self._first_reading_s: float | None = None
        self._active_fault: tuple[str | None, float] = None, 0
        loop.selector.register(self._ours, selectors.EVENT_READ, self._on_ready)

    def tick(self, now_s: float) -> float:
        return now_s

    def _on_ready(self, _: int) -> None:
        *lines, self._received = (self._received + os.read(self._ours, 4096)).split(b"\r\n")
        for line in lines:
            now_s = time.monotonic()
            if line.lower().startswith(b"meas"):
                self._first_reading_s = self._first_reading_s or now_s
                if kind := self._fault.strike(now_s - self._first_reading_s):
                    self._active_fault = kind, now_s + _FAULT_LASTS_S
            fault = self._active_fault[0] if now_s < self._active_fault[1] else None
            if fault == "disconnect":
                self._loop.selector.unregister(self._ours)
                os.close(self._ours)
                return
            reply = self._module.reply(line.decode("latin-1"), {})
            if fault == "garbage":
                os.write(self._ours, b"\xf8\x80\x00\xe6\x98" * 4)
            elif reply is not None and fault != "silence":
                os.write(self._ours, line + b"\r\n" + reply.encode() + b"\r\n>")

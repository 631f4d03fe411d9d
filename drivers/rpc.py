"""Calling methods in another process: one JSON line for each call, and one for its answer.

It also runs at the far end of ssh, on Python 3.8.
"""

from __future__ import annotations

import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rig import errors


class Call(NamedTuple):
    method: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def on(self, target: object) -> Any:
        return getattr(target, self.method)(*self.arguments, **self.options)


class Proxy:
    """Forwards unknown methods to another process, and raises the errors that they raise there."""

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return lambda *arguments, **options: self._call(Call(method, arguments, options))

    def _call(self, call: Call) -> Any:
        reply = self._ask(call)
        if "os_error" in reply:
            raise OSError(*reply["os_error"])
        if "error" in reply:
            raise getattr(errors, reply["kind"])(reply["error"])
        return reply["value"]

    def _ask(self, call: Call) -> Any:
        """Returns what `Channel.ask` does, or raises a RigError that says who was lost."""
        raise NotImplementedError


class Channel:
    """The caller's end. It raises OSError if the other end is gone, late or garbled."""

    def __init__(self, read_descriptor: int, write_descriptor: int) -> None:
        self._incoming, self._outgoing = read_descriptor, write_descriptor
        self._unread = bytearray()
        self._poller = select.poll()
        self._poller.register(read_descriptor, select.POLLIN)

    @classmethod
    def to(cls, process: subprocess.Popen[bytes]) -> Channel:
        assert process.stdin and process.stdout
        return cls(process.stdout.fileno(), process.stdin.fileno())

    def ask(self, call: Call, timeout_s: float) -> Any:
        self.send(call)
        try:
            return json.loads(self.read_line(time.monotonic() + timeout_s))
        except ValueError as error:
            raise ConnectionError from error

    def send(self, content: object) -> None:
        _write(self._outgoing, _line(content))

    def read_line(self, deadline_s: float) -> bytes:
        """Reads one line by `deadline_s`, which is a value of `time.monotonic`."""
        searched = 0
        while not (end := self._unread.find(b"\n", searched) + 1):
            searched = len(self._unread)
            ready = self._poller.poll(max(deadline_s - time.monotonic(), 0) * 1000)
            if not (ready and (data := os.read(self._incoming, 1 << 16))):
                raise ConnectionError
            self._unread += data
        line = bytes(self._unread[:end])
        del self._unread[:end]
        return line


def answer(line: bytes, perform: Callable[[Call], object]) -> bytes:
    """The reply to one call. It carries an OSError or a RigError, and any other error is raised."""
    try:
        return _line({"value": perform(Call(*json.loads(line)))})
    except errors.RigError as error:
        kind = next(it for it in type(error).__mro__ if it.__module__ == errors.__name__)
        return _line({"error": str(error), "kind": kind.__name__})
    except OSError as error:
        cause = error.strerror or (os.strerror(error.errno) if error.errno else str(error))
        return _line({"os_error": [error.errno, cause, error.filename and str(error.filename)]})


def take_stdout() -> int:
    """Returns a private descriptor of stdout. Whatever is printed from now on goes to stderr."""
    descriptor = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return descriptor


def serve(perform: Callable[[Call], object], replies: int, silence_s: int = 0) -> None:
    """Answers calls from stdin until it ends. SIGALRM fires after `silence_s` without one."""
    reply = b""
    while True:
        signal.alarm(silence_s)
        _write(replies, reply)
        line = sys.stdin.buffer.readline()
        signal.alarm(0)
        if not line.endswith(b"\n"):
            return
        reply = answer(line, perform)


def _write(descriptor: int, data: bytes) -> None:
    unsent = memoryview(data)
    while unsent:
        unsent = unsent[os.write(descriptor, unsent) :]


def _line(content: object) -> bytes:
    return json.dumps(content).encode() + b"\n"

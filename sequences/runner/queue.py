"""Runs in the order that they came, and the thread that executes them one at a time."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager

from rig.errors import Refused
from sequences.runner.execution import Execution

_MAX_QUEUED, _LOOK_EVERY_S = 100, 0.5

log = logging.getLogger(__name__)


class RunQueue:
    def __init__(
        self,
        handover: Callable[[Execution], AbstractContextManager[bool]],
        on_end: Callable[[Execution], None],
    ) -> None:
        """Each run becomes `current` within `handover`, once that yields True."""
        self.current: Execution | None = None
        self._handover, self._on_end = handover, on_end
        self._changed = threading.Condition()
        self._waiting: deque[Execution] = deque()
        self._closing = False
        self._runner = threading.Thread(target=self._execute_all, name="runner", daemon=True)
        self._runner.start()

    @property
    def is_working(self) -> bool:
        return self._runner.is_alive()

    @property
    def is_idle(self) -> bool:
        return not (self.current or self._waiting or self._closing)

    def state(self) -> tuple[Execution | None, list[Execution]]:
        """Returns the current run and the waiting ones, read at the same moment."""
        with self._changed:
            return self.current, list(self._waiting)

    def unended(self) -> list[Execution]:
        current, waiting = self.state()
        return [current, *waiting] if current else waiting

    def add(self, make: Callable[[], Execution]) -> None:
        """Queues the run that `make` returns. If the queue is full, `make` is not called."""
        with self._changed:
            if self._closing or len(self._waiting) >= _MAX_QUEUED:
                cause = "shutting down" if self._closing else f"full at {_MAX_QUEUED} queued runs"
                raise Refused(f"The service is {cause}. Try again later.")
            self._waiting.append(make())
            self._changed.notify_all()

    def withdraw(self, execution: Execution) -> bool:
        """Takes a run out of the queue. Returns False if it has already started."""
        with self._changed:
            if is_waiting := execution in self._waiting:
                self._waiting.remove(execution)
        return is_waiting

    def await_end(self, execution: Execution, deadline_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: execution not in self.unended(), deadline_s)

    def close(self) -> None:
        with self._changed:
            self._closing = True
            for execution in self.unended():
                execution.abort("interrupted", "The service was shut down before this run ended.")
            self._changed.notify_all()
        self._runner.join()

    def _execute_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                first = next(iter(self._waiting), None)
            if first is None:
                return
            with self._handover(first) as may_start, self._changed:
                if (may_start or self._closing) and self._waiting and self._waiting[0] is first:
                    self.current = self._waiting.popleft()
            if self.current is None:
                with self._changed:
                    self._changed.wait(_LOOK_EVERY_S)
                continue
            try:
                first.execute()
                self._on_end(first)
            except Exception:
                log.exception("A run's end could not be stored")
            with self._changed:
                self.current = None
                self._changed.notify_all()

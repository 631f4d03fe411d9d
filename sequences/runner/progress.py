"""How far a run has come, and how long it will still take."""

import contextlib
import math
import time

from rig.errors import StorageError
from rig.models.run import Progress, Run
from rig.storage.store import Store

_SAVE_EVERY_S = 0.25
_CALM_AFTER_S, _CALM_EVERY_S = 3, 0.5  # a long step should cost the host little


class ProgressLog:
    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run = store, run
        self.started_s = time.monotonic()
        self.begin_step(0, 1, run.name, math.inf, math.inf)

    def begin_step(
        self,
        number: int,
        steps: int,
        name: str,
        planned_s: float,
        later_s: float,
        slack_s: tuple[float, float] = (0, 0),
    ) -> None:
        """`slack_s` is how much longer this step, and then the later ones, may take."""
        self._step_slack_s, self._later_slack_s = slack_s
        self._step = Progress(step=number, steps=steps, name=name, elapsed_s=0, remaining_s=None)
        self._step_name, self._step_started_s = name, time.monotonic()
        self._step_planned_s, self._later_planned_s = planned_s, later_s
        self._next_save_s = 0.0

    def set_phase(self, phase: str | None, planned_s: float = 0) -> None:
        so_far_s = time.monotonic() - self._step_started_s
        self._step_planned_s = max(self._step_planned_s, so_far_s + planned_s)
        self._step.name = f"{self._step_name}: {phase}" if phase else self._step_name

    @property
    def is_resting(self) -> bool:
        """Says whether a long step is between two saves, when checkpoints can be skipped."""
        return self._step_started_s + _CALM_AFTER_S < time.monotonic() < self._next_save_s

    def save_if_due(self) -> None:
        if (now_s := time.monotonic()) < self._next_save_s:
            return
        so_far_s = now_s - self._step_started_s
        self._next_save_s = now_s + (_CALM_EVERY_S if so_far_s > _CALM_AFTER_S else _SAVE_EVERY_S)
        remaining_s = max(self._step_planned_s - so_far_s, 0) + self._later_planned_s
        self._step.elapsed_s = round(now_s - self.started_s, 2)
        self._step.remaining_s = round(remaining_s, 2) if math.isfinite(remaining_s) else None
        step_longest_s = self._step_planned_s + self._step_slack_s
        longest_s = max(step_longest_s - so_far_s, 0) + self._later_planned_s + self._later_slack_s
        self._step.longest_s = round(longest_s, 2) if math.isfinite(longest_s) else None
        self._step.is_late = so_far_s > 1.25 * step_longest_s + 1
        self._run.progress = self._step.model_copy()
        with contextlib.suppress(StorageError):  # on a full disk, the capture gives the cause
            self._store.catalog.save_progress(self._run)

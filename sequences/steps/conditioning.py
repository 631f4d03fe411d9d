"""What a run has made of the drive so far. Conditioning takes hours, so it is reused."""

from dataclasses import dataclass, replace

from rig.models.actions import Action, Erase, Trim, Workload
from rig.models.methods import Precondition


@dataclass(frozen=True)
class DriveCondition:
    """Nothing carries over from another run: a TRIM in between would leave no sign."""

    capacity_bytes: int
    prepared: Precondition | None = None
    blank_from_bytes: int | None = None  # None if all may hold data

    @property
    def label(self) -> str | None:
        if done := self.prepared:
            passes = f"{done.passes} {done.pattern} pass{'es' * (done.passes > 1)}"
            return passes + ", then rounds to steady state" * done.steady_state
        return "blank" if self.blank_from_bytes == 0 else None

    def meets(self, wanted: Precondition) -> bool:
        done = self.prepared
        return (
            done is not None
            and self._kind(done) == self._kind(wanted)
            and done.passes >= wanted.passes
            and done.steady_state >= wanted.steady_state
        )

    def has_data_for(self, workload: Workload) -> bool:
        used_bytes = workload.used_bytes(self.capacity_bytes)
        return self.blank_from_bytes is None or used_bytes <= self.blank_from_bytes

    def after(self, action: Action) -> "DriveCondition":
        if isinstance(action, Erase | Trim):
            return DriveCondition(self.capacity_bytes, None, 0)
        if isinstance(action, Precondition):
            return replace(self.after(action.workload()), prepared=action)
        if not isinstance(action, Workload):
            return replace(self, prepared=None) if action.writes else self
        blank_from_bytes, done = self.blank_from_bytes, self.prepared
        if blank_from_bytes is not None and action.is_one_pass and not action.read_percent:
            blank_from_bytes = max(blank_from_bytes, action.used_bytes(self.capacity_bytes))
        if done and action.writes:
            pattern, used_bytes, data = self._kind(done)
            is_alike = (action.pattern, action.compressible_percent) == (pattern, data)
            is_within = action.used_bytes(self.capacity_bytes) <= used_bytes
            done = done if is_alike and is_within else None
        return DriveCondition(self.capacity_bytes, done, blank_from_bytes)

    def _kind(self, action: Precondition) -> tuple[str, int, float]:
        return action.pattern, action.used_bytes(self.capacity_bytes), action.compressible_percent

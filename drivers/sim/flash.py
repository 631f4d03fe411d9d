"""What earlier writes do to the speed of later ones."""

from drivers.sim.profile import Profile
from drivers.sim.truth import TruthLog

_SMALL_BYTES = 64 * 1024
_HEALING = 0.2  # a large write undoes small writes of this share of its size


class Flash:
    def __init__(self, profile: Profile, truth: TruthLog) -> None:
        self._cache, self._steady, self._truth = profile.cache, profile.steady_state, truth
        self._cached_bytes = self._scattered_bytes = 0.0
        self._speed = 1.0

    def clear(self) -> None:
        self._cached_bytes = self._scattered_bytes = 0

    def rest(self, duration_s: float) -> None:
        if self._cache:
            drained_bytes = self._cache.drain_mb_per_s * 1e6 * duration_s
            self._cached_bytes = max(self._cached_bytes - drained_bytes, 0)

    def write(self, now_s: float, size_bytes: int) -> float:
        """Returns the write's speed, where 1 is that of a fresh drive."""
        speed = 1.0
        if cache := self._cache:
            if self._cached_bytes >= cache.size_bytes:
                speed *= cache.speed
            self._cached_bytes = min(self._cached_bytes + size_bytes, cache.size_bytes)
        if steady := self._steady:
            if self._scattered_bytes >= steady.after_bytes:
                speed *= steady.speed
            change = size_bytes if size_bytes < _SMALL_BYTES else -_HEALING * size_bytes
            most_bytes = 3 * steady.after_bytes
            self._scattered_bytes = min(max(self._scattered_bytes + change, 0), most_bytes)
        if speed != self._speed:
            self._speed = speed
            self._truth.note("write_speed", now_s, speed=speed)
        return speed

"""Detecting a log's lost chunks from the arrival times of the rest, as a supply may not say."""

import numpy as np

from drivers.meters.visa.log_stream import Readings
from rig.capture.clock import MAX_DRIFT
from rig.errors import InstrumentError

_PROMPT_SHARE = 0.25  # of a chunk's length
_LONGEST_GAP_S = 10


class ChunkOrder:
    """Each lost chunk makes all later ones come a whole chunk later than their count says."""

    def __init__(self, url: str, period_s: float, started_s: float) -> None:
        self._url, self._period_s = url, period_s
        self._count = 0
        self._first_sample_s = self._placed_s = self._empty_s = started_s
        self._longest_wait_s = 0.0
        self._held: list[Readings] = []

    def note_empty(self, asked_s: float) -> None:
        self._longest_wait_s = max(self._longest_wait_s, asked_s - self._empty_s)
        self._empty_s = asked_s

    def placed(self, chunk: Readings, came_s: float) -> Readings:
        """Returns the rows whose place in time is now sure. Lost rows are NaN."""
        if not len(chunk):
            return chunk
        held, chunk_s = sum(map(len, self._held)), len(chunk) * self._period_s
        first_sample_s = came_s - (self._count + held + len(chunk)) * self._period_s
        expected_s = self._first_sample_s + MAX_DRIFT * (came_s - self._placed_s)
        is_fresh = came_s - self._empty_s < _PROMPT_SHARE * chunk_s
        if not (self._count or held) and is_fresh and self._longest_wait_s < chunk_s / 2:
            expected_s = first_sample_s  # it may be slow to start, and we cannot have missed one
        late = (first_sample_s - expected_s) / chunk_s
        if late < 1 - 2 * _PROMPT_SHARE:
            rows = [*self._held, chunk]
            self._first_sample_s = min(expected_s, first_sample_s)
        elif is_fresh:
            # Which chunks it kept is unknown, so those that were held cannot be placed.
            rows = [self._gap(held + round(late) * len(chunk)), chunk]
        else:
            self._held.append(chunk)
            return chunk[:0]
        readings = np.concatenate(rows)
        self._count, self._placed_s, self._held = self._count + len(readings), came_s, []
        return readings

    def _gap(self, rows: int) -> Readings:
        if (length_s := rows * self._period_s) > _LONGEST_GAP_S:
            raise InstrumentError(
                f"The supply at {self._url} overwrote {length_s:.0f} s of its log before it was "
                "fetched. Lighten the host's load."
            )
        return np.full((rows, 2), np.nan, np.float32)

"""A recording under way, in which any code can be a segment."""

import contextlib
import resource
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rig.client.remote import RemoteBench
from rig.errors import Refused
from rig.models.documents import Document
from rig.models.requests import MarkRequest, SegmentRequest
from rig.models.run import Mark, Run, Segment

_CLOCK_QUESTIONS = 8


@dataclass
class Measured:
    """What `with recording.segment(...)` gives."""

    _segment: Segment | None = None

    @property
    def segment(self) -> Segment:
        if self._segment is None:
            raise Refused("The segment has its figures only after its `with` block.")
        return self._segment


class Recording:
    def __init__(self, client: RemoteBench, run_id: str) -> None:
        self._client, self.id = client, run_id
        self._result: Run | None = None

    @contextlib.contextmanager
    def segment(self, name: str, meta: Mapping[str, str] | None = None) -> Iterator[Measured]:
        """Measures the block until its writes reach the drive. An exception leaves no segment."""
        checked = _mark_request(name, meta)
        measured = Measured()
        start_offset_ns, start_doubt_ns = self._clock_offset()
        blocks_before, start_ns = _blocks_written(), time.monotonic_ns()
        yield measured
        end_ns = time.monotonic_ns()
        # Only after writes, as a flush wakes the drive and the next segment may be of its sleep.
        if _blocks_written() > blocks_before and self._client.recordings.write_back(self.id).wrote:
            end_ns = time.monotonic_ns()
        end_offset_ns, end_doubt_ns = self._clock_offset()
        request = SegmentRequest(
            name=name,
            meta=checked.meta,
            start_ns=start_ns + start_offset_ns,
            end_ns=max(end_ns + end_offset_ns, start_ns + start_offset_ns),
            uncertainty=max(start_doubt_ns, end_doubt_ns) / 1e9,
        )
        measured._segment = self._client.recordings.add_segment(self.id, request)

    def mark(self, name: str, meta: Mapping[str, str] | None = None) -> Mark:
        return self._client.recordings.mark(self.id, _mark_request(name, meta))

    def stop(self) -> Run:
        """Ends the recording if it still runs, and returns the run with its figures."""
        self._result = self._result or self._client.recordings.stop(self.id)
        return self._result

    def _clock_offset(self) -> tuple[int, int]:
        """Returns the service's clock minus ours, and its uncertainty, from the quickest query."""
        readings = []
        for _ in range(_CLOCK_QUESTIONS):
            asked_ns, theirs_ns = time.monotonic_ns(), self._client.recordings.clock_ns()
            half_ns = (time.monotonic_ns() - asked_ns) // 2 + 1
            readings.append((theirs_ns - asked_ns - half_ns, half_ns))
        return min(readings, key=lambda reading: reading[1])


def _mark_request(name: str, meta: Mapping[str, str] | None) -> MarkRequest:
    return Document("", {"name": name, "meta": meta or {}}).validate(MarkRequest)


def _blocks_written() -> int:
    """Counts blocks written by this process and its ended children, cached ones included."""
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return sum(resource.getrusage(who).ru_oublock for who in whose)

"""The names by which a run's segments are printed, and can be asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rig.models.run import Segment


def segment_labels(segments: Sequence[Segment]) -> list[str]:
    """Like `power-up #2`. Others of one name are told apart by their tag, or else counted."""
    names = [it.name + (f" #{it.repetition}" if it.repetition else "") for it in segments]
    tags, counts = [it.test.tag or it.test.sweep for it in segments], Counter(names)
    pairs = zip(names, tags, strict=True)
    names = [f"{name} ({tag})" if tag and counts[name] > 1 else name for name, tag in pairs]
    counts, seen, labels = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        labels.append(f"{name} #{seen[name]}" if counts[name] > 1 else name)
    return labels

"""Error bars and percentiles for segments stored without any. Nothing stored is rewritten."""

import contextlib
import functools
from collections.abc import Callable

from rig.analysis.distribution import distribution_of
from rig.analysis.error_sources import copy_error_bar, error_sources, meter_sources
from rig.errors import StorageError
from rig.models.run import Capture, Run
from rig.storage.trace.reader import Trace

_READ_SAMPLES = 20_000_000  # a longer run would take too long to open


def add_error_sources(run: Run, open_trace: Callable[[Capture], Trace] | None = None) -> None:
    """Without a readable trace, only the meter's part can be known."""
    lacking = [segment for segment in run.segments if segment.power.errors is None]
    captures = run.sources[0].captures if run.sources else []
    trace_of = open_trace and functools.cache(lambda at: open_trace(captures[at]))
    for segment in lacking if captures else ():
        power = segment.power
        at = max(sum(capture.start_s <= segment.start_s for capture in captures) - 1, 0)
        capture = captures[at]
        power.errors = meter_sources(run, power, capture.channels)
        spans_a_pause = any(segment.end_s > it.start_s for it in captures[at + 1 :])
        if trace_of and not spans_a_pause:
            with contextlib.suppress(StorageError):  # its stored figures still stand
                trace = trace_of(at)
                start, stop = (
                    trace.index_at(time_s - capture.start_s)
                    for time_s in (segment.start_s, segment.end_s)
                )
                doubt_s = segment.sync.uncertainty_s
                power.errors = error_sources(run, power, trace, (start, stop), doubt_s)
                rows, is_short = (
                    (trace.row_at(start), trace.row_at(stop)),
                    run.samples <= _READ_SAMPLES,
                )
                segment.distribution = distribution_of(power, [(trace, *rows)], is_short)
        if segment.idle and segment.idle.bound_w is not None:  # a zero alone made it too narrow
            copy_error_bar(segment)

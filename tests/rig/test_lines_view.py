"""Digital lines for drawing, against brute force."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rig.storage.windows import window_lines


@pytest.mark.parametrize(
    ("start", "stop", "points"), [(0, 60_000, 20), (12_340, 12_350, 99), (5, 40_001, 300)]
)
def test_no_pulse_is_lost_at_any_zoom(store, load, tmp_path, start, stop, points):
    indices = np.r_[0:20_000, 30_000:60_000]
    levels = (indices == 12_345) | (indices > 35_000)
    table = {"time_ms": indices, "power_w": indices * 0 + 1, "D0": levels}
    pq.write_table(pa.table(table), tmp_path / "t")
    (view,) = window_lines(store, load(tmp_path / "t"), start / 1e3, stop / 1e3, points)
    spans = np.searchsorted(indices, np.round(np.multiply([view.starts_s, view.ends_s], 1e3))).T
    assert view.high_share["D0"] == pytest.approx([levels[a:b].mean() for a, b in spans])
    assert (view.starts_s[0], view.ends_s[-1]) == pytest.approx((start / 1e3, stop / 1e3))
    assert len(spans) <= points

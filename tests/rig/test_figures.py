"""Figures and views against brute force."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from rig.analysis.power import power_figures, window_indices
from rig.analysis.view import trace_view
from rig.errors import BadInput
from rig.storage.trace.manifest import Manifest
from rig.storage.trace.reader import Trace
from rig.storage.trace.thinning import thin
from rig.storage.windows import window_figures
from tests.support.stored import SAMPLES, stored
from tests.support.traces import (
    CHANNELS,
    PEAK_SAMPLES,
    random_samples,
    tiny_manifest,
    true_watts,
    write_trace,
)

PERIOD_S = 4e-6


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9)


def make(folder, seed, count, gaps=(), manifest=None, finish=True):
    random = np.random.default_rng(seed)
    samples = random_samples(random, count)
    steps = np.ones(count, np.int64)
    for row, missing in gaps:
        steps[row % count] += missing
    indices = np.cumsum(steps) - 1
    writer = write_trace(folder, manifest or tiny_manifest(), indices, samples, random, finish)
    return Trace(folder), indices, samples, writer


def assert_brute_force(figures, indices, samples, start, stop, peak_samples=PEAK_SAMPLES):
    inside = (indices >= start) & (indices < stop)
    indices, samples = indices[inside], samples[inside]
    watts = true_watts(samples)
    assert figures.exact
    assert figures.samples == len(watts)
    assert figures.coverage == close(len(watts) / (stop - start))
    assert bool(figures.warnings) == (len(watts) < stop - start)
    if not len(watts):
        assert figures.mean_w is figures.energy_j is figures.peak_w["sample"] is None
        return
    assert figures.mean_w == close(watts.mean())
    assert figures.min_w == close(watts.min())
    assert figures.energy_j == close(watts.mean() * len(watts) * PERIOD_S)
    volts, amps = samples["12V_mV"] / 1e3, samples["12V_uA"] / 1e6
    rail = figures.rails["12V"]
    assert (rail.mean_w, rail.mean_v) == close(((volts * amps).mean(), volts.mean()))
    assert (rail.mean_a, rail.max_a, rail.min_v) == close((amps.mean(), amps.max(), volts.min()))
    for name, length in peak_samples.items():
        means = []
        if length and length <= len(watts):
            first_indices = indices[: len(watts) - length + 1]
            unbroken = indices[length - 1 :] - first_indices == length - 1
            means = sliding_window_view(watts, length).mean(axis=1)[unbroken]
        if len(means):
            assert figures.peak_w[name] == close(means.max())
            peak = figures.peaks[name]
            assert round(peak.start_s / PERIOD_S) == first_indices[unbroken][means.argmax()]
            assert peak.length_s == close(length * PERIOD_S)
        else:
            assert figures.peak_w[name] is None


def assert_view(view, indices, samples):
    edges = np.rint(np.array(view.edges_s) / PERIOD_S).astype(np.int64)
    assert (np.diff(edges) > 0).all()
    for point, watts in enumerate(
        np.split(true_watts(samples), np.searchsorted(indices, edges))[1:-1]
    ):
        assert view.samples[point] == len(watts)
        got = view.min_w[point], view.mean_w[point], view.max_w[point]
        assert got == (
            close((watts.min(), watts.mean(), watts.max())) if len(watts) else (None,) * 3
        )
    return edges


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    count=st.integers(1, 60) | st.integers(1000, 4000),
    gaps=st.lists(st.tuples(st.integers(0, 4000), st.integers(1, 400)), max_size=4),
    finish=st.booleans(),
    data=st.data(),
)
def test_any_window_equals_brute_force(tmp_path_factory, seed, count, gaps, finish, data):
    folder = tmp_path_factory.mktemp("trace") / "capture"
    trace, indices, samples, writer = make(folder, seed, count, gaps, finish=finish)
    end = int(indices[-1]) + 1
    random = np.random.default_rng(seed)
    windows = [
        (0, end),
        *(sorted(random.choice(end + 1, 2, replace=False).tolist()) for _ in range(6)),
    ]
    first = data.draw(st.integers(0, end - 1))
    for start, stop in [*windows, (first, data.draw(st.integers(first + 1, end + 20)))]:
        times_s = start * PERIOD_S, stop * PERIOD_S
        assert window_indices(trace, *times_s) == (start, stop)
        assert_brute_force(power_figures(trace, start, stop), indices, samples, start, stop)
        points = int(random.choice([1, 2, 9, 40, 300]))
        view = trace_view(trace, start, stop, points)
        edges = assert_view(view, indices, samples)
        assert (edges[0], edges[-1]) == (start, min(stop, end))
        assert len(view.mean_w) == min(points, min(stop, end) - start)
    if not finish:
        writer.close()


def test_of_equal_peaks_the_earliest_in_the_window_is_given(tmp_path):
    random = np.random.default_rng(0)
    samples = np.repeat(random_samples(random, 1), 2000)
    write_trace(tmp_path / "capture", tiny_manifest(), np.arange(2000), samples, random)
    trace = Trace(tmp_path / "capture")
    for start in (0, 5, 190, 1001):
        assert power_figures(trace, start, 1900).peaks["sample"].start_s == close(start * PERIOD_S)


def test_real_sizes_equal_brute_force(tmp_path):
    manifest = Manifest.plan(PERIOD_S, channels=CHANNELS, used_rails=["3V3", "12V"])
    lengths = {"sample": 1, "100us": 25, "1ms": 250, "100ms": 25_000, "1s": 250_000}
    assert manifest.peak_samples == lengths | {"10s": 2_500_000}
    trace, _, samples, _ = make(tmp_path / "capture", 1, 700_000, manifest=manifest)
    start, stop = 12_345, 654_321
    figures = power_figures(trace, start, stop)
    sums = np.concatenate([[0], np.cumsum(true_watts(samples[start:stop]), dtype=np.longdouble)])
    for name, length in lengths.items():
        assert figures.peak_w[name] == close(float((sums[length:] - sums[:-length]).max() / length))
    assert figures.peak_w["10s"] is None


def test_indices_past_32_bits(tmp_path):
    trace, indices, samples, _ = make(tmp_path / "capture", 2, 4000, [(1000, 2**32 - 2000)])
    assert indices[1000] < 2**32 < indices[-1]
    assert trace.gaps.ranges() == [(1000, 2**32 - 1000)]
    for start, stop in [(2**32 - 700, 2**32 + 1500), (2**32, 2**32 + 1), (0, 2**32 + 2000)]:
        assert window_indices(trace, start * PERIOD_S, stop * PERIOD_S) == (start, stop)
        assert_brute_force(power_figures(trace, start, stop), indices, samples, start, stop)
        assert_view(trace_view(trace, start, stop, 50), indices, samples)


def test_a_peak_window_shorter_than_the_period_is_null():
    lengths = Manifest.plan(1.024e-3, channels=CHANNELS, used_rails=[]).peak_samples
    assert lengths == {"sample": 1, "100us": None, "1ms": None, "100ms": 98, "1s": 977, "10s": 9766}


def test_negative_power_is_not_clamped(tmp_path):
    random = np.random.default_rng(0)
    samples = random_samples(random, 100)
    samples["3V3_uA"], samples["12V_uA"] = -10, -3
    write_trace(tmp_path / "capture", tiny_manifest(), np.arange(100), samples, random)
    figures = power_figures(Trace(tmp_path / "capture"), 0, 100)
    assert figures.peak_w["sample"] == close(true_watts(samples).max())
    assert figures.peak_w["sample"] < 0


def test_only_used_rails_count_and_calibration_applies(tmp_path):
    channels = [c.model_copy(update={"gain": 1.01, "offset": -0.001}) for c in CHANNELS]
    manifest = tiny_manifest(channels=channels, used_rails=["12V"])
    trace, _, samples, _ = make(tmp_path / "capture", 3, 500, manifest=manifest)
    volts, amps = samples["12V_mV"] * 1.01e-3 - 0.001, samples["12V_uA"] * 1.01e-6 - 0.001
    figures = power_figures(trace, 0, 500)
    assert figures.mean_w == close((volts * amps).mean())
    assert figures.rails["12V"].mean_a == close(amps.mean())
    assert not figures.rails["3V3"].used


def test_thinned_data_widens_to_whole_bins_and_keeps_the_peaks(tmp_path):
    folder = tmp_path / "capture"
    _, indices, samples, _ = make(folder, 4, 4000, manifest=tiny_manifest(keep="1ms"))
    thin(folder, [(0, 1200 * PERIOD_S), (2000 * PERIOD_S, 3100 * PERIOD_S)])
    assert len(list((folder / "samples").iterdir())) == 7
    thin(folder, [(0, 1000 * PERIOD_S), (2100 * PERIOD_S, 3050 * PERIOD_S)])
    assert len(list((folder / "samples").iterdir())) == 4
    assert_brute_force(power_figures(Trace(folder), 100, 3000), indices, samples, 100, 3000)

    thin(folder, [])
    trace = Trace(folder)
    assert_brute_force(power_figures(trace, 0, 4000), indices, samples, 0, 4000)
    figures = power_figures(trace, 100, 3000)
    assert not figures.exact
    assert "widened" in figures.warnings[0]
    stop = 3000 if any(a <= 3000 <= b for a, b in trace.kept_ranges()) else 3003  # an excerpt
    assert (figures.start_s, figures.end_s) == close((98 * PERIOD_S, stop * PERIOD_S))
    watts = true_watts(samples[98:stop])
    assert (figures.mean_w, figures.peak_w["sample"]) == close((watts.mean(), watts.max()))
    for points, expected in ((20, 20), (2000, 415)):
        view = trace_view(trace, 100, 3000, points)
        assert (view.exact, len(view.mean_w)) == (False, expected)
        assert_view(view, indices, samples)


def test_a_thinned_windows_peaks_lie_inside_it_and_say_what_they_may_miss(tmp_path):
    folder = tmp_path / "capture"
    _, _, samples, _ = make(folder, 6, 4000, manifest=tiny_manifest(keep="1ms"))
    thin(folder, [])
    trace, random, doubted = Trace(folder), np.random.default_rng(0), 0
    for start in (random.integers(0, 400, 60) * 7).tolist():
        stop = start + 7 * int(random.integers(1, 150))
        figures, watts = power_figures(trace, start, stop), true_watts(samples)
        ceilings = dict(re.findall(r"the (\w+) peak up to ([\d.]+) W", "".join(figures.warnings)))
        assert figures.exact == (not ceilings) == (not figures.warnings)
        doubted += len(ceilings)
        for name, length in PEAK_SAMPLES.items():
            if not length or length > stop - start:
                continue
            true_w = sliding_window_view(watts[start:stop], length).mean(axis=1).max()
            if name in ceilings:
                assert true_w <= float(ceilings[name]) * 1.001
            else:
                assert figures.peak_w[name] == close(true_w)
            if peak := figures.peaks[name]:
                first = round(peak.start_s / PERIOD_S)
                assert start <= first <= stop - length
                assert peak.mean_w == close(watts[first : first + length].mean())
    assert doubted


@pytest.mark.parametrize(
    ("start_s", "end_s", "field"),
    [(-1, 1, "start_s"), (5, 6, "start_s"), (1e-4, 1e-4, "end_s"), (0, float("nan"), "end_s")],
)
def test_impossible_windows_name_the_field(tmp_path, start_s, end_s, field):
    trace, *_ = make(tmp_path / "capture", 5, 100)
    with pytest.raises(BadInput) as raised:
        window_indices(trace, start_s, end_s)
    assert raised.value.field == field


def test_an_overloaded_window_keeps_the_rail_figures_that_its_segment_has(store):
    channels = [
        it.model_copy(update={"full_scale": 600_000}) if it.column == "12V_uA" else it
        for it in CHANNELS
    ]
    run = stored(store, channels=channels)
    power = window_figures(store, run, 0.004, 0.008)
    assert (power.mean_w, power.rails["12V"].mean_a) == (None, None)
    assert power.rails["3V3"].mean_a == close(SAMPLES["3V3_uA"][1000:2000].mean() / 1e6)
    assert power.rails == run.segments[0].power.rails

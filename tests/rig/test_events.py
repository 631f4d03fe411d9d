"""Events, excerpts and distributions, against a search of every sample."""

import numpy as np
import pytest

from rig.analysis.distribution import distribution_of
from rig.analysis.power import power_figures
from rig.errors import BadInput
from rig.storage.trace import events, signal
from rig.storage.trace.events import EventSearch, Tally
from rig.storage.trace.manifest import EXCERPT_ROWS, Manifest
from rig.storage.trace.reader import Trace
from rig.storage.trace.signal import Signal
from rig.storage.trace.thinning import MOST_EXCERPTS, thin
from tests.support.traces import (
    CHANNELS,
    random_samples,
    reference_signal,
    tiny_manifest,
    true_watts,
    write_trace,
)


def brute_force(indices, values, watts, level, length, first, stop):
    """Each event's first and last mean, its peak, and the sum of watts in all its samples."""
    found, last = [], None
    for row in range(first + length - 1, stop):
        mean = values[row - length + 1 : row + 1].mean()
        if mean > level and indices[row] - indices[row - length + 1] == length - 1:
            if last == row - 1 and indices[row] == indices[last] + 1:
                found[-1][1:3] = row + 1, max(found[-1][2], mean)
            else:
                found.append([row, row + 1, mean])
            last = row
    return [(*it, watts[it[0] - length + 1 : it[1]].sum()) for it in found]


def searched(trace, level, length, rows, offset=0, limit=10**6, channel=None):
    EventSearch(Signal(trace, channel), level, length, tally := Tally(offset, limit)).run(*rows)
    return tally


@pytest.mark.parametrize("seed", range(12))
def test_events_equal_a_search_of_every_sample(tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(events, "_PIECE_ROWS", 50)
    monkeypatch.setattr(events, "_PIECE_BINS", 5)
    monkeypatch.setattr(signal, "_LONGEST_READ_ROWS", 30)
    count = int(random.integers(600, 2600))
    samples, steps = random_samples(random, count), np.ones(count, int)
    samples["12V_uA"] //= 8
    # Bursts and gaps both favour the edges of chunks.
    places = np.concatenate([random.integers(1, count, 8), 512 + random.integers(-9, 3, 3)])
    for place in places:
        samples["12V_uA"][place : place + random.choice([1, 5, 200])] += 500_000
    steps[np.minimum(places[::2] + random.integers(0, 3, 6), count - 1)] += 4 * (seed % 3)
    indices, watts = np.cumsum(steps) - 1, true_watts(samples)
    writer = write_trace(tmp_path / "t", tiny_manifest(), indices, samples, random, seed % 2)
    trace = Trace(tmp_path / "t")
    for length in (1, 3, 7, 25, 50, 140):
        is_current = random.random() < 0.3
        channel = trace.manifest.channel("current", "12V") if is_current else None
        values = samples["12V_uA"] / 1e6 if is_current else watts
        level = np.quantile(values, random.uniform(0.3, 1)) * random.uniform(0.99, 1)
        rows = (0, count) if length % 2 else tuple(np.sort(random.integers(0, count, 2)).tolist())
        expected = brute_force(indices, values, watts, level, length, *rows)
        for offset, limit in ((0, 10**6), (2, 3)):
            tally = searched(trace, level, length, rows, offset, limit, channel)
            found = [(it.start, it.stop, it.peak, it.watts_sum) for it in tally.page]
            assert (tally.count, tally.is_exact) == (len(expected), True)
            np.testing.assert_allclose(found, expected[offset : offset + limit], 1e-9)
    if not seed % 2:
        writer.close()


def spiky(folder, keep, count, spikes, **changes):
    random = np.random.default_rng(1)
    samples = reference_signal(random, 0, count)
    for row, amps in spikes.items():
        samples["12V_uA"][row : row + 5] = amps * 1e6
    fields = {"channels": CHANNELS, "used_rails": ["3V3", "12V"], "chunk_samples": 4 * 65_536}
    manifest = Manifest.plan(4e-6, keep, **fields | changes)
    write_trace(folder, manifest, np.arange(count), samples, random)
    return true_watts(samples)


def test_rare_events_are_found_without_reading_the_other_samples(tmp_path):
    spiky(tmp_path / "t", "full", 1_000_000, {600_000: 2})
    for first_row in (0, 262_144):
        Trace(tmp_path / "t").samples.table.parquet(first_row).write_bytes(b"")
    (found,) = searched(Trace(tmp_path / "t"), 20, 1, (0, 1_000_000)).page
    assert (found.start, found.stop) == (600_000, 600_005)


def test_a_thinned_capture_keeps_its_highest_spikes_and_its_distribution(tmp_path):
    spikes = {row: 1 + row % 997 / 1000 for row in range(100, 3_000_000, 65_003)}
    watts = spiky(folder := tmp_path / "t", "125ms", 3_000_000, spikes)
    for spared_s in (4, 8, 99):  # as a run goes on
        thin(folder, [(spared_s, 99)])
    trace, highest = Trace(folder), sorted(spikes, key=spikes.get)[-MOST_EXCERPTS:]
    assert trace.samples.table.chunks(".parquet") == []
    assert sum(stop - first for first, stop in trace.kept_ranges()) <= MOST_EXCERPTS * EXCERPT_ROWS
    for row in highest:
        np.testing.assert_allclose(trace.watts(row - 50, row + 50), watts[row - 50 : row + 50])

    search = EventSearch(Signal(trace), 11, 1, tally := Tally(0, 100))
    search.run(0, trace.rows)
    assert (tally.count, tally.is_exact) == (len(spikes), False)
    whole = [it.start for it in tally.page if search.has_samples(it.start - 1, it.stop + 1)]
    assert whole == sorted(highest)
    assert [it.peak for it in tally.page] == pytest.approx(
        [watts[it : it + 5].max() for it in spikes]
    )
    with pytest.raises(BadInput, match="no such mean"):
        searched(trace, 9, 2, (0, trace.rows))

    found = distribution_of(power_figures(trace, 0, trace.rows), [(trace, 0, trace.rows)])
    assert_is_distribution_of(found, watts)


@pytest.mark.parametrize("level_w", [1, 5, 7.5, 11])
def test_kept_samples_never_split_an_event_of_a_thinned_capture(tmp_path, level_w):
    spikes = {row: 1 + row % 997 / 1000 for row in range(100, 1_500_000, 65_003)}
    above = spiky(folder := tmp_path / "t", "125ms", 1_500_000, spikes) > level_w
    thin(folder, [])
    found = searched(Trace(folder), level_w, 1, (0, len(above)))
    true_starts = np.flatnonzero(np.diff(above, prepend=False) & above)
    assert 1 <= found.count <= len(true_starts)
    if above.all():
        assert [(it.start, it.stop) for it in found.page] == [(0, len(above))]


def assert_is_distribution_of(found, watts):
    for name, percentile in found.percentiles.items():
        true_w = np.percentile(watts, float(name[1:]), method="inverted_cdf")
        assert percentile.within_w[0] - 1e-6 <= true_w <= percentile.within_w[1] + 1e-6
        assert percentile.watts == pytest.approx(true_w, rel=0.004, abs=1e-5)
    assert len(found.above) > 30
    for level_w, share in found.above:
        assert share == pytest.approx(np.mean(watts >= level_w), rel=0.002, abs=5e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_distribution_is_that_of_the_windows_samples(tmp_path, seed):
    random = np.random.default_rng(seed)
    samples = random_samples(random, 9000)
    samples["12V_uA"] -= 350_000 * (seed % 2)
    write_trace(tmp_path / "t", tiny_manifest(), np.arange(9000), samples, random)
    trace, (first, stop) = Trace(tmp_path / "t"), (seed * 333, 9000 - seed * 700)
    found = distribution_of(power_figures(trace, first, stop), [(trace, first, stop)])
    assert_is_distribution_of(found, true_watts(samples)[first:stop])


def test_what_bins_cannot_give_is_withheld(tmp_path):
    spiky(folder := tmp_path / "t", "125ms", 600_000, {})
    for path in folder.glob("histograms/*"):  # as an older release left it
        path.unlink()
    thin(folder, [])
    trace = Trace(folder)
    found = distribution_of(power_figures(trace, 0, trace.rows), [(trace, 0, trace.rows)])
    assert (set(found.percentiles.values()), found.above) == ({None}, [])

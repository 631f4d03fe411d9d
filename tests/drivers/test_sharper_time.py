"""Another computer's clock, and a window from the kernel's counters."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drivers.engines.counter_window import Change, sharper_edges
from drivers.engines.fio_window import ThreadTimeline
from drivers.host.clock import RemoteClock


@settings(max_examples=40)
@given(st.integers(0, 999), st.floats(-250, 250), st.integers(1, 200), st.floats(0, 1))
def test_the_stated_doubt_covers_a_drifting_clock_behind_a_lopsided_network(seed, ppm, count, when):
    dice, clock = random.Random(seed), RemoteClock()

    def theirs(ours_ns):
        return round(ours_ns * (1 + ppm * 1e-6)) + 10**15

    for asked_ns in range(0, count * 2 * 10**9, 2 * 10**9):
        read_ns = asked_ns + 50_000 + round(dice.expovariate(1 / 2e6))
        clock.note(asked_ns, theirs(read_ns), read_ns + dice.randrange(50_000, 90_000))
    true_ns = round(when * count * 2e9)
    ours_ns, doubt_s = clock.ours(theirs(true_ns))
    assert abs(ours_ns - true_ns) <= doubt_s * 1e9 + 1
    if count > 60:
        assert doubt_s < 0.002
        assert clock.fit().drift_ppm == pytest.approx(ppm, abs=30)


def test_a_clock_that_stood_still_widens_the_doubt():
    clock = RemoteClock()
    for second in range(20):
        clock.note(
            second * 10**9, second * 10**9 - (second > 10) * 5 * 10**8, second * 10**9 + 1000
        )
    assert clock.ours(10_200_000_000)[1] > 0.4


def counters(*rows):
    """From (ms, sectors), each polled 0.2 ms after the one before."""
    return [Change(round(ms * 1e6) - 100_000, round(ms * 1e6) + 100_000, n, True) for ms, n in rows]


@pytest.mark.parametrize(
    ("rows", "ramped", "edges"),
    [
        ([(0, 5), (100.6, 5), (101, 13), (1099.2, 85)], False, (100.6, 1099.2)),
        ([(0, 5), (100.6, 5), (1099.2, 85), (1120, 999)], False, (100.6, 1099.2)),  # udev's reads
        ([(0, 5), (20, 13), (99.4, 21), (100.2, 29), (1099.2, 101)], True, (99.4, 1099.2)),
        ([(0, 5), (100.6, 5), (1099.2, 93)], False, None),  # somebody else's I/O
        ([(0, 5), (50, 5), (1099.2, 85)], False, None),
        ([(0, 5)], False, None),
    ],
)
def test_counters_count_only_where_they_agree_with_fio(rows, ramped, edges):
    found = sharper_edges(counters(*rows), ThreadTimeline(100, 1100, 1.5, []), 80 * 512, ramped)
    assert found == (edges and pytest.approx((*edges, 0.1)))

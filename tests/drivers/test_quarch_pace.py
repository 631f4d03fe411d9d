"""Reading a stream seldom, without losing its samples or its time."""

import socket
import time

import numpy as np
import pytest

from drivers.meters.quarch.pace import ReadPace
from drivers.meters.quarch.stamps import StampedReader
from rig.protocols import ARRIVAL
from tests.support.meters import assert_nothing_lost, capture, connect_to


def intervals_ms(pace, lags_s):
    """After each of some blocks of 100 ms."""
    found = []
    for number, lag_s in enumerate(lags_s, 1):
        pace.note(np.array([(number * 25_000, (number / 10 + lag_s) * 1e9)], ARRIVAL), 4e-6)
        found.append(pace.interval_s * 1000)
    return found


def test_the_wait_grows_while_samples_are_on_time_and_ends_when_they_are_late():
    found = intervals_ms(ReadPace(None, False), [0] * 5 + [0.03, 0.02] + [0] * 310)
    assert found[:11] == [1, 2, 5, 10, 10, 0, 0, 1, 2, 5, 5]
    assert (found[300], found[-1]) == (5, 20)


def test_drift_is_not_lateness():
    assert min(intervals_ms(ReadPace(None, False), np.arange(3000) * 0.1 * 200e-6)[3:]) == 10


def test_a_watched_limit_caps_the_wait_and_a_setting_fixes_it():
    assert max(intervals_ms(ReadPace(None, True), [0] * 200)) == 5
    assert set(intervals_ms(ReadPace(0.003, False), [0, 0, 1, 1, 0])) == {3}


@pytest.mark.parametrize(
    ("send_buffer_bytes", "settings"), [(1460, {}), (4096, {"read_interval": "10ms"})]
)
def test_a_module_with_a_small_tcp_buffer_does_not_overrun(simulate, send_buffer_bytes, settings):
    """Acknowledged only at each read, either would have sent a third of this or less."""
    simulator = simulate(send_buffer_bytes=send_buffer_bytes, buffer_bytes=2**21)
    with connect_to(simulator, averaging=2, **settings) as module:
        module.start()
        samples, error = capture(module, 3)
    assert error == ""
    assert_nothing_lost(simulator, samples)


@pytest.fixture
def late_read():
    """Sends a byte and reads it 200 ms on. Returns when it was sent, came and was read."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as ours,
        server.accept()[0] as theirs,
    ):
        reader = StampedReader(ours)

        def late_read(meanwhile=lambda: None):
            sent_ns = time.monotonic_ns()
            theirs.send(b"x")
            time.sleep(0.2)
            meanwhile()
            read_ns = time.monotonic_ns()
            return sent_ns, reader.read(1)[1], read_ns

        late_read()
        yield late_read


def test_bytes_are_timed_by_their_arrival_and_not_by_the_read(late_read):
    tries = [late_read() for _ in range(3)]  # being preempted at the wrong moment spoils one
    assert all(sent_ns <= came_ns for sent_ns, came_ns, _ in tries)
    assert any(came_ns < read_ns - 1e8 for _, came_ns, read_ns in tries)


@pytest.mark.parametrize("step_ns", [50_000_000, -50_000_000])
def test_a_step_of_the_wall_clock_voids_the_stamp(late_read, monkeypatch, step_ns):
    true_ns = time.time_ns
    time.sleep(0.1)  # so that the wrong time would still lie after the last read
    _, came_ns, read_ns = late_read(
        lambda: monkeypatch.setattr(time, "time_ns", lambda: true_ns() + step_ns)
    )
    assert came_ns >= read_ns

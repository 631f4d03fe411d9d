"""The judge of a block after a power loss, and the record that it judges by."""

import itertools
import threading
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.engines import integrity_job
from drivers.engines.tagged_blocks import History, damage_in, tagged

KEY, OFFSET, SECTOR = 77, 8192, 512
BEFORE = bytes(range(256)) * 4
USUAL = History(flushed=2, acknowledged=4, issued=5)


def judged(block, history=USUAL):
    return damage_in(block, KEY, OFFSET, history, zlib.crc32(BEFORE))[0]


def made_of(*writes):
    return b"".join(
        tagged(KEY, OFFSET + SECTOR * at, SECTOR, number) for at, number in enumerate(writes)
    )


def test_every_mix_of_writes_against_what_the_drive_may_hold():
    """The block had the writes 0 to 4, or the first few of them."""
    for history in itertools.combinations_with_replacement(range(5), 3):
        flushed, acknowledged, issued = history
        sent = set(range(issued + 1))
        outdated = {it for it in sent if any(it < later <= flushed for later in sent)}
        current = {it for it in sent if not any(it < later <= acknowledged for later in sent)}
        for writes in itertools.product(range(5), repeat=3):
            held = set(writes)
            worst_first = {
                "corrupt": held - sent,
                "lost": held & outdated,
                "torn": len(held) > 1,
                "lost_from_cache": held - current,
            }
            expected = next((name for name, is_so in worst_first.items() if is_so), None)
            assert judged(made_of(*writes), History(*history)) == expected, (history, writes)


@given(st.integers(0, 2 * SECTOR - 1), st.integers(0, 7))
def test_any_flipped_bit_is_corrupt(byte, bit):
    block = bytearray(made_of(4, 4))
    assert judged(bytes(block)) is None
    block[byte] ^= 1 << bit
    assert judged(bytes(block)) == "corrupt"


@pytest.mark.parametrize(
    ("block", "damage"),
    [
        (tagged(KEY, 0, 1024, 4), "misplaced"),
        (made_of(4, 4)[SECTOR:] + made_of(4), "misplaced"),
        (tagged(KEY + 1, OFFSET, 1024, 4), "corrupt"),
        (bytes(1024), "corrupt"),
        (BEFORE, "lost"),
    ],
    ids=["another block's", "sectors swapped", "another test's", "zeros", "as before the test"],
)
def test_a_block_that_is_not_from_its_own_writes(block, damage):
    assert judged(block) == damage


def test_a_drive_cannot_compress_the_blocks():
    assert len(zlib.compress(tagged(KEY, 0, 65536, 1))) > 0.9 * 65536


class VolatileDrive:
    """It keeps only what had arrived when a flush did, and loses its power at the 300th write."""

    def __init__(self):
        self.cached, self.durable, self.writes, self.lock = {}, {}, 0, threading.Lock()

    def transfer(self, is_write, offset, buffer):
        with self.lock:
            self.writes += 1
            self._check_power()
            self.cached[offset] = bytes(buffer)

    def flush(self):
        with self.lock:
            self._check_power()
            self.durable |= self.cached
        threading.Event().wait(0.002)  # other threads' writes are acknowledged meanwhile

    def _check_power(self):
        if self.writes >= 300:
            raise OSError(5, "no power")


@pytest.mark.parametrize(("admits_cache", "is_lost"), [(True, False), (False, True)])
def test_a_flush_vouches_only_for_the_writes_before_it(monkeypatch, admits_cache, is_lost):
    drive = VolatileDrive()
    monkeypatch.setattr(integrity_job, "open_port", lambda *_, **__: drive)
    job = {"kind": "", "path": "", "key": KEY, "seed": 1, "queue_depth": 4, "flush_every": 70}
    job |= {"block_bytes": SECTOR, "span_bytes": 64 * SECTOR, "volatile_cache": admits_cache}
    writers = integrity_job.Writers(job)
    for thread in writers.threads:
        thread.start()
    for thread in writers.threads:
        thread.join()
    found = set()
    for block, history in writers.histories.items():
        held = drive.durable.get(block * SECTOR) or tagged(KEY, block * SECTOR, SECTOR, 0)
        found.add(damage_in(held, KEY, block * SECTOR, history, 0)[0])
    assert (writers.acknowledged, writers.error) == (299, "no power")
    assert any(history.flushed for history in writers.histories.values())
    assert found <= {None, "lost" if is_lost else "lost_from_cache"}
    assert ("lost" in found) or not is_lost

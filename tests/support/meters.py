"""Driving a meter in this process, and judging it by the simulator's truth."""

import contextlib
import threading

import numpy as np

from rig.errors import InstrumentError
from rig.meters.installed import MeterKinds
from rig.meters.transcript import NO_TRANSCRIPT
from rig.models.documents import Document
from tests.support.command import wait_for

KINDS = MeterKinds()
load_bench = KINDS.load_bench


def bench_from(file):
    return KINDS.bench(Document("", file))


def open_meter(file):
    bench = bench_from(file)
    return contextlib.closing(bench.meter.open(bench, NO_TRANSCRIPT))


def connect(url, rails=(), **settings):
    """`rails` as in a bench file."""
    file = {"meter": {"url": url, **settings}, "rails": rails or []}
    return open_meter(file)


def connect_to(simulator, **settings):
    return connect(simulator.url, simulator.bench_file()["rails"], **settings)


def capture_blocks(meter, seconds, meanwhile=lambda: None):
    """Returns the blocks, and the error that ended them if one did."""
    blocks, errors = [], []

    def drain():
        try:
            blocks.extend(meter.blocks())
        except InstrumentError as error:
            errors.append(str(error))

    thread = threading.Thread(target=drain)
    thread.start()
    try:
        meanwhile()
        thread.join(seconds)
    finally:
        meter.stop()
        thread.join()
    return blocks, "".join(errors)


def capture(meter, seconds, meanwhile=lambda: None):
    """Returns the samples, which must have no gap, and the error that ended them if one did."""
    blocks, error = capture_blocks(meter, seconds, meanwhile)
    assert blocks, error
    counts = np.cumsum([0] + [len(block.samples) for block in blocks])
    assert [block.first_index for block in blocks] == counts[:-1].tolist()
    return np.concatenate([block.samples for block in blocks]), error


def assert_nothing_lost(simulator, samples, tolerance=0):
    def last_stream():
        events = simulator.truth().events
        return len(events["stream_end"]) == len(events["stream_start"]) and events["stream_end"][-1]

    sent = wait_for(last_stream)
    assert len(samples) == sent["samples"]
    currents = [name for name in samples.dtype.names if name.endswith("uA")]
    total = sum(int(samples[name].sum(dtype=np.int64)) for name in currents)
    assert abs(total - sent["microamps_sum"]) <= tolerance * abs(total)

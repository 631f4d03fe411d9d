"""Traces made from known numbers."""

import itertools

import numpy as np

from drivers.meters.quarch.words import stripe_channels
from drivers.sim.reference import reference_rows
from rig.storage.trace.manifest import Manifest, sample_dtype
from rig.storage.trace.writer import TraceWriter

CHANNELS = stripe_channels("3V3")
PEAK_SAMPLES = {"sample": 1, "100us": 3, "1ms": 25, "100ms": 140, "1s": 900, "10s": None}


def tiny_manifest(**changes):
    """Sizes so small that a few thousand samples cross every kind of boundary."""
    fields = {
        "period_s": 4e-6,
        "channels": CHANNELS,
        "used_rails": ["3V3", "12V"],
        "peak_samples": PEAK_SAMPLES,
        "bin_samples": 7,
        "fan_out": 3,
        "levels": 4,
        "chunk_samples": 512,
        "group_samples": 128,
        "chunk_bins": 128,
        "group_bins": 32,
    }
    return Manifest(**fields | changes)


def random_samples(random, count):
    samples = np.empty(count, sample_dtype(CHANNELS))
    samples["3V3_mV"] = random.integers(3200, 3400, count)
    samples["3V3_uA"] = random.integers(-500, 40_000, count)
    samples["12V_mV"] = random.integers(11_900, 12_100, count)
    samples["12V_uA"] = random.integers(-2000, 700_000, count)
    return samples


def reference_signal(random, first, count):
    samples, rows = np.empty(count, sample_dtype(CHANNELS)), reference_rows(random, first, count)
    for channel, column in zip(CHANNELS, rows.T, strict=True):
        samples[channel.column] = column
    return samples


def true_watts(samples):
    low = samples["3V3_mV"].astype(np.int64) * samples["3V3_uA"]
    return (low + samples["12V_mV"].astype(np.int64) * samples["12V_uA"]) / 1e9


def write_trace(folder, manifest, indices, samples, random, close=True):
    """In blocks of random length."""
    writer = TraceWriter(folder, manifest)
    cuts = {0, len(samples), *np.flatnonzero(np.diff(indices) > 1) + 1}
    cuts = sorted(cuts | set(random.integers(0, len(samples), 12)))
    for start, stop in itertools.pairwise(cuts):
        writer.append(int(indices[start]), samples[start:stop])
    if close:
        writer.close()
    return writer

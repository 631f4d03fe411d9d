"""A stored run made from known samples."""

import numpy as np

from rig.analysis.segments import window_segment
from rig.exports.export import export_run
from rig.models.exports import ExportRequest
from rig.models.run import Capture, MeterIdentity, Run, Source
from rig.storage.trace.manifest import Manifest, capture_checksum
from rig.storage.trace.reader import Trace
from rig.storage.trace.thinning import thin
from tests.support.traces import CHANNELS, random_samples, true_watts, write_trace

HOSTILE = '=1+1,"<b>µ</b>";../x'
INDICES = np.r_[0:3000, 4100:6000]
SAMPLES = random_samples(np.random.default_rng(6), len(INDICES))
WATTS = true_watts(SAMPLES)


def stored(
    store, indices=INDICES, samples=SAMPLES, keep="full", starts_s=(0,), channels=CHANNELS, **fields
):
    """With a segment from 4 to 8 ms."""
    run = Run(**{"name": HOSTILE, "kind": "recording", "state": "finished"} | fields)
    meter = MeterIdentity(url="quarch+tcp://ppm-7.lab.example", serial="QTL1999-06-021")
    run.sources = [Source(name="meter", meter=meter)]
    manifest = Manifest.plan(4e-6, keep, channels=channels, used_rails=["3V3", "12V"])
    for number, start_s in enumerate(starts_s):
        folder = store.run_folder(run.id) / f"meter-{number}"
        write_trace(folder, manifest, indices, samples, np.random.default_rng(0))
        shape = {"period_s": 4e-6, "samples": len(samples), "keep": keep, "channels": channels}
        shape |= {"checksum": capture_checksum(folder), "gaps": Trace(folder).gaps.ranges()}
        run.sources[0].captures.append(Capture(folder=folder.name, start_s=start_s, **shape))
        run.segments = run.segments or [
            window_segment(run, store.trace(run), HOSTILE, (1000, 2000))
        ]
        thin(folder, [])
    run.period_s, run.samples = 4e-6, len(samples) * len(starts_s)
    store.catalog.save(run)
    return run


def export(store, run, **asked):
    note, chunks = export_run(store, run, ExportRequest.model_validate(asked))
    return note, b"".join(chunks)

"""Runs made from plain numbers."""

from rig.analysis.run_results import conclude
from rig.models.documents import Document
from rig.models.error_sources import Band, BandUse, ErrorSources, RailErrorSources
from rig.models.run import RailFigures, Run, Segment
from tests.support.language import LIBRARY


def segment(mean_w=4.0, iops=1000.0, speeds=None, watts=(), **fields):
    """Of 4 KiB writes, one interval a second."""
    speeds = speeds or [iops]
    iops = sum(speeds) / len(speeds)
    transfer = {"ios": 10**7, "iops": iops, "mb_per_s": iops * 0.004096, "latency_us": {"p99": 700}}
    series = {
        "interval_s": 1,
        "read_iops": [0] * len(speeds),
        "write_iops": speeds,
        "mean_w": watts,
    }
    engine = {"name": "fio", "version": "", "io_engine": ""}
    window = {"start_s": 0, "end_s": 1}
    power = {"samples": 1, "coverage": 1, "exact": True, "mean_w": mean_w, "min_w": 0}
    power |= {"energy_j": mean_w, "peak_w": {"sample": 9, "1s": None}, "peaks": {}, "rails": {}}
    content = {
        "name": "step",
        "kind": "workload",
        "test": {"kind": "workload"},
        "power": power | window,
        "io": transfer | {"read": None, "write": transfer, "series": series, "engine": engine},
        "efficiency": {"kiops_per_w": iops / 1000 / (mean_w or 1), "mb_per_s_per_w": 0},
        "sync": {"method": "", "uncertainty_s": 0},
    }
    return Segment.model_validate(content | window | fields)


def rated(made, meter="A", offset_w=0.0, gain=0.0, scatter_w=0.0):
    """Gives it a meter whose current alone is off, on one 1 V rail, so that its bar is a sum."""
    amps = made.power.mean_w
    volts = Band(top=None, name="any", source="a test")
    current = volts.model_copy(update={"offset": offset_w, "gain": gain})
    use = {0: BandUse(share=1, mean_a=amps)}
    made.power.rails = {"1V": RailFigures(mean_w=amps, mean_v=1, mean_a=amps, max_a=9, min_a=0)}
    made.power.errors = ErrorSources(
        meter=meter,
        rails={"1V": RailErrorSources(voltage=[volts], current=[current], use=use)},
        mean_scatter_w=scatter_w,
        sample_noise_w=0,
        around_edges_w=[],
    )
    return made


def concluded(written, *segments, **fields):
    """A finished run whose steps gave these segments in turn."""
    sequence = LIBRARY.build(Document("", written), {})
    for number, it in enumerate(segments):
        it.step = number if it.step is None else it.step
    run = Run.model_validate(
        {"name": "run", "kind": "sequence", "state": "finished", "sequence": sequence.document()}
        | {"segments": segments, "steps_done": sorted({it.step for it in segments})}
        | fields
    )
    conclude(run, sequence)
    return run

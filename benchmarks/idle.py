"""Idle levels, their shares of time and wake latency, against the simulator's truth."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from api.wiring import open_service
from benchmarks.accuracy import finished, measure
from drivers.sim.options import Options
from drivers.sim.process import Simulator
from drivers.sim.profile import load_profile
from rig.models.requests import ZeroRequest
from rig.models.run import Segment
from tests.support.meters import bench_from
from tests.support.truth import Truth

DEEPEST = {
    "client-sata": {"partial": "partial", "slumber": "slumber"},
    "client-m2-sata": {"slumber": "slumber", "devsleep": "devsleep"},
    "client-nvme": {"apst": "PS4", "apst-l1": "PS4 + L1", "apst-l1.2": "PS4 + L1.2"},
}


def calibrated_rails(profile: str) -> dict[str, object]:
    """As `rig zero --write` leaves them."""
    with (
        tempfile.TemporaryDirectory() as name,
        Simulator(Options(profile=profile, no_drive=True)) as sim,
    ):
        with open_service(Path(name), bench_from(sim.bench_file())) as service:
            zero = finished(service, service.recordings.start_zero(ZeroRequest())).segments[0].zero
        return {
            rail: {
                "calibration": {
                    "current_offset": f"{-zero[rail].offset_a}A",
                    "current_uncertainty": f"{zero[rail].uncertainty_a}A",
                    "current_noise": f"{zero[rail].noise_a}A",
                }
            }
            for rail in sim.profile.rails
        }


def report(segment: Segment, truth: Truth, exit_s: float) -> None:
    idle, wake = segment.idle, segment.idle.wake
    window_s = truth.host_s(segment.start_s), truth.host_s(segment.end_s)
    true = {watts: share for watts, share in truth.shares(*window_s).items() if share >= 0.015}
    nearest = [min(idle.levels, key=lambda it: abs(it.watts - watts)) for watts in true]
    level_errors = np.abs([it.watts for it in nearest] / np.array(list(true)) - 1)
    share_errors = np.abs([it.share for it in nearest] - np.array(list(true.values())))
    waking = "no wake figure, so raise --wakes"
    if wake and wake.latency_s is not None:
        waking = (
            f"wake {wake.latency_s * 1e3:.2f} ± {wake.latency_uncertainty_s * 1e3:.2f} ms, "
            f"truly {exit_s * 1e3:g} ({wake.latency_s / exit_s - 1:+.1%})"
        )
    print(
        f"  {idle.label}: {idle.text}, truly {truth.mean_w(*window_s) * 1e3:.5g} mW; "
        f"{len(idle.levels)} levels of {len(true)}, off by at most {level_errors.max():.2%} and "
        f"{share_errors.max() * 100:.2f} points; {waking}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--wakes", type=int, default=15)
    arguments = parser.parse_args()
    print("Simulated bench, after a zero measurement and 2 s of writes")
    writes = {"pattern": "random", "block_size": "128k", "read": "0%", "duration": "2s"}
    for profile, states in DEEPEST.items():
        exits_s = {state.name: state.exit_s for state in load_profile(profile).sleep}
        idle = {"duration": arguments.seconds, "wakes": arguments.wakes}
        steps = [{"workload": writes}, *({"idle": idle | {"condition": it}} for it in states)]
        run, truth = measure(
            {"steps": steps}, {"rails": calibrated_rails(profile)}, profile=profile
        )
        print(profile)
        for segment, state in zip(run.segments[1:], states.values(), strict=True):
            report(segment, truth, exits_s[state])


if __name__ == "__main__":
    main()

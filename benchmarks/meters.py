"""Each kind of meter against the simulator's truth: samples, edges, CPU, and a limit's delay.

Run through `python -m tests.support.isolated`, it measures the vendor's real QIS too.
"""

import argparse
import contextlib
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from api.wiring import open_service
from benchmarks.accuracy import edge_errors_ms
from benchmarks.peers import MODULE_PORT, THROUGH_QIS, running_qis
from benchmarks.processes import usage
from drivers.sim.options import Options
from drivers.sim.process import Simulator
from rig.errors import RigError
from rig.models.power import PowerChange
from sequences.bench.service import Service
from tests.support.command import command_line, descendants, wait_for
from tests.support.isolated import is_isolated
from tests.support.meters import bench_from
from tests.support.runs import ended, idle_step, io_step, start
from tests.support.truth import Truth

SIMULATED = ["hd", "hd-plus", "xlc", "pam", "n6705", "ngm", "serial", "dp800"]
REAL_QIS = "real-qis"

_OVER_S, _JITTER_S = 0.001, 0.002
_UNTIL_SENT_S = _OVER_S + _JITTER_S + 0.001  # and the simulator sends each millisecond


@contextlib.contextmanager
def bench(kind: str, **file: object) -> Iterator[tuple[Service, Path]]:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        log = Path(name) / "truth.jsonl"
        options = Options(truth_log=log, drift_ppm=100, jitter_s=_JITTER_S)
        update = {"port": MODULE_PORT} if kind == REAL_QIS else {"meter": kind}
        simulator = stack.enter_context(Simulator(options.model_copy(update=update)))
        if kind == REAL_QIS:
            stack.enter_context(running_qis(Path(name)))
            file["meter"] = {"url": THROUGH_QIS}
        config = bench_from(simulator.bench_file() | file)
        yield stack.enter_context(open_service(Path(name) / "data", config)), log


def report_accuracy(kind: str, jobs: int) -> None:
    with bench(kind) as (service, log):
        run = start(
            service, idle_step(settle="3s"), *[io_step(duration="500ms", engine="fio")] * jobs
        )
        (worker,) = (p for p in descendants(os.getpid()) if "api.worker.main" in command_line(p))
        cpu_before_s, started_s = usage(worker)[0], time.monotonic()
        while not service.runs.get(run.id, first_segment=None).ended:
            time.sleep(0.5)
        cpu = (usage(worker)[0] - cpu_before_s) / (time.monotonic() - started_s)
        run = service.runs.get(run.id)
        truth = Truth(log)
    assert run.capture, run.error
    if run.error or run.capture.polled:
        print(f"{kind}: {run.error or 'polled'}, {cpu:.3f} CPU-s/s")
        return
    errors_ms, stated_ms, power_errors = edge_errors_ms(run.segments[1:], truth)
    print(
        f"{kind}: {run.samples:,} samples of {truth.events['stream_end'][0]['samples']:,}; edge "
        f"error p95 {np.percentile(errors_ms, 95):.1f} ms, stated {np.median(stated_ms):.1f} ms, "
        f"covering {np.less_equal(errors_ms, stated_ms).sum()} of {len(errors_ms)}; mean power "
        f"off by at most {max(power_errors):.2%}; {cpu:.3f} CPU-s/s"
    )


@contextlib.contextmanager
def querying(service: Service) -> Iterator[None]:
    """Asks the service for the newest run's figures, again and again."""
    done = threading.Event()

    def ask() -> None:
        while not done.wait(0.001):
            with contextlib.suppress(RigError):
                for run in service.runs.newest(1):
                    service.runs.stats(run.id, None, None)

    (thread := threading.Thread(target=ask)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def trip_times_s(truth: Truth, asked_s: float) -> tuple[float, float | None]:
    """From the breach to the cut, and to it from the first pause that could have carried it."""
    started_s = truth.column("stream_start", "at_s").max(initial=asked_s)  # a poll has no stream
    over = (it for it in truth.events["power"] if it["watts"] > 1 and it["at_s"] > started_s)
    breach_s, cut_s = next(over)["at_s"], truth.events["state"][-1]["at_s"]
    pauses_s = truth.column("pause", "at_s")
    if not len(pauses_s):
        return cut_s - breach_s, None
    could_s = pauses_s[pauses_s > breach_s + _UNTIL_SENT_S].min(initial=np.inf)
    return cut_s - breach_s, cut_s - min(could_s, pauses_s[pauses_s < cut_s].max())


def report_trip_delay(kind: str, trips: int) -> None:
    times_s = []
    with bench(kind, limits={"power": "1W", "over": _OVER_S}) as (service, log), querying(service):
        for trip in range(trips):
            service.change_power(PowerChange(on=True))
            # A drive that is starting up is over the limit too.
            wait_for(lambda: 0 < Truth(log).events["power"][-1]["watts"] < 1)
            settle_s = 1 + 0.5 * trip / trips  # so that the load starts at every phase of a poll
            steps = idle_step(settle=settle_s), io_step(duration="20s", engine="builtin")
            asked_s = time.monotonic()
            assert "were cut" in (ended(service, start(service, *steps)).error or "")
            times_s.append(trip_times_s(Truth(log), asked_s))
    for name, found_s in zip(("the breach", "the pause"), zip(*times_s, strict=True), strict=True):
        if None not in found_s:
            median, worst = np.percentile(found_s, [50, 100]) * 1000
            print(f"{kind}: a cut comes {median:.0f} ms after {name} (worst {worst:.0f} ms)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10)
    parser.add_argument("--trips", type=int, default=6)
    parser.add_argument("--meters", nargs="+", default=SIMULATED + [REAL_QIS] * is_isolated())
    arguments = parser.parse_args()
    if REAL_QIS in arguments.meters and not is_isolated():
        parser.error("QIS broadcasts. Run this through `python -m tests.support.isolated`.")
    print("Simulated bench, 100 ppm drift, 0-2 ms delivery jitter")
    for kind in arguments.meters:
        if arguments.jobs:
            report_accuracy(kind, arguments.jobs)
        report_trip_delay(kind, arguments.trips)


if __name__ == "__main__":
    main()

"""What the parts around a measurement cost: steps, plans, marks, searches and charts."""

import argparse
import time

from benchmarks.processes import report_times, scratch_rig
from rig.models.run import Run
from rig.storage.store import Store
from tests.support.command import Rig

_RUNS, _PAGE, _MARKS, _STEP_S = 10_000, 100, 1500, 0.02
_READ = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": _STEP_S}


def report_steps(rig: Rig) -> None:
    for engine in ("fio", "builtin"):
        file = rig.write("steps.yaml", {"steps": [{"workload": _READ | {"engine": engine}}] * 21})
        first, *_, last = rig.json("run", file, "--data", ".")["segments"]
        overhead_s = (last["start_s"] - first["start_s"]) / 20 - _STEP_S
        print(f"  from one {engine} step to the next: {overhead_s:.2f} s")


def report_plans(rig: Rig) -> None:
    step = {"workload": _READ}
    plans = {
        "1 step": [step],
        "2,000 steps, as repeats": [step | {"repeat": 1000}] * 2,
        "2,000 steps, written out": [step] * 2000,
    }
    http = rig.serve("--data", "served")
    for name, steps in plans.items():
        file = rig.write("plan.yaml", {"steps": steps})
        report_times(f"--dry-run of {name}", rig, [("run", file, "--dry-run", "--data", ".")] * 3)
    path = f"/runs/{http.post('/recordings').json()['id']}"

    def mark(number: int) -> None:
        http.post(f"{path}/marks", json={"name": f"mark {number}"}).raise_for_status()

    time.sleep(10)  # a mark also fits the clock, which has few points at first
    report_times("the first 100 marks", mark, zip(range(100)))
    for number in range(100, _MARKS - 100):
        mark(number)
    report_times(f"the last 100 of {_MARKS:,}", mark, zip(range(_MARKS - 100, _MARKS)))
    http.post(f"{path}/cancel")


def report_listing(rig: Rig) -> None:
    report_times("rig --help", rig, [("--help",)] * 20)
    demo = rig.json("run", "demo", "--set", "duration=200ms", "--data", ".")
    catalog = Store(rig.folder).catalog
    copied = {key: value for key, value in demo.items() if key not in ("id", "segments")}
    for number in range(_RUNS - 1):
        catalog.save(Run.model_validate(copied | {"name": f"run {number}"}))
    http = rig.serve("--data", ".")

    def page(offset: int, search: str) -> None:
        asked = {"limit": _PAGE, "offset": offset, "search": search}
        assert http.get("/runs", params=asked).raise_for_status().json()

    report_times(f"{_PAGE} of {_RUNS:,} runs", page, [(at, "") for at in range(0, _RUNS, _PAGE)])
    report_times("a search of them all", page, [(0, f"run {it}") for it in range(9900, 9940)])


def report_charts(rig: Rig, steps: int) -> None:
    varied = ({"block_size": 4096 * (1 + at), "read": f"{100 - at % 100}%"} for at in range(steps))
    loads = [_READ | {"engine": "builtin"} | it for it in varied]
    file = rig.write("many.yaml", {"steps": [{"workload": it} for it in loads]})
    ids = [rig.json("run", file, "--data", ".", "--meta", f"build={it}")["id"] for it in "ab"]
    started_s = time.perf_counter()
    index = rig.json("report", *ids, "--by", "build", "-o", "report", "--data", ".")
    took_s, count = time.perf_counter() - started_s, len(index["charts"])
    print(f"  {count} charts of {steps} steps: {took_s:.0f} s, or {took_s / count:.2f} s each")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charted-steps", type=int, default=20)
    steps = parser.parse_args().charted_steps
    print("Overheads")
    for report in (report_steps, report_plans, report_listing, lambda it: report_charts(it, steps)):
        with scratch_rig() as rig:
            report(rig)


if __name__ == "__main__":
    main()

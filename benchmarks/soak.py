"""Minutes at 250 kHz while fio runs, through the real command: samples lost, memory and CPU."""

import argparse
import json

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.processes import reference_module, scratch_rig, sent, watch
from tests.support.command import command_line, descendants, wait_for


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=2)
    seconds = parser.parse_args().minutes * 60
    job = {"pattern": "random", "block_size": "4k", "read": "70%", "rate": "500 IOPS"}
    step = {"workload": job | {"engine": "fio", "duration": seconds + 2}}
    with scratch_rig() as rig:
        with reference_module(rig.folder / "truth") as module:
            rig.write("bench.yaml", module.bench_file())
            rig.write("soak.yaml", {"check_wiring": False, "steps": [step]})
            command = rig.start(
                "run", "soak.yaml", "--bench", "bench.yaml", "--data", ".", "--json"
            )
            wait_for(
                lambda: any("job.fio" in command_line(pid) for pid in descendants(command.pid))
            )
            (worker,) = (
                p for p in descendants(command.pid) if "api.worker.main" in command_line(p)
            )
            used = watch(seconds, [worker], [command.pid], [worker, command.pid])
            run = json.loads(command.communicate()[0])
        for name, (cpu, mb) in zip(("Capture process", "rig run", "Both"), used, strict=True):
            peaks_mb = " ".join(f"{max(mb[at : at + 60]):.0f}" for at in range(0, seconds, 60))
            print(f"{name}: {cpu:.3f} CPU-s/s; most MB in each minute: {peaks_mb}")
        truth = sent(rig.folder / "truth")
        tables = (pq.read_table(path) for path in rig.folder.glob("runs/*/*/samples/*.parquet"))
        stored = sum(pc.sum(t[column]).as_py() for t in tables for column in ("3V3_uA", "12V_uA"))
        print(
            f"{run['state']} (simulated): {run['samples']:,} of {truth['samples']:,} samples "
            f"stored, and their currents' sum is off by {stored - truth['microamps_sum']} µA"
        )


if __name__ == "__main__":
    main()

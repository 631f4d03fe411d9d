"""One SIGKILL at a seeded moment of a run, and all that must hold after it."""

import contextlib
import os
import random
import signal
import time

from drivers.sim.options import Options
from drivers.sim.process import Simulator
from rig.storage.store import Store
from tests.support.command import Rig, command_line, descendants, wait_for
from tests.support.runs import idle_step, io_step
from tests.support.truth import Truth

VICTIMS = "cli", "service", "capture"
# Each step changes a setting of the drive, and the last outlasts every kill.
STEPS = [
    idle_step(condition="active"),
    io_step(condition="slumber", duration="400ms"),
    io_step(condition="partial", duration="60s"),
]
LATEST_S = 3.5


def kill_once(folder, seed):
    """Returns the seconds of samples that were lost, and the segments that were kept."""
    victim, delay_s = VICTIMS[seed % 3], random.Random(seed).uniform(0, LATEST_S)
    store, sequence = Store(folder / "data"), {"steps": STEPS, "check_wiring": False}
    with (
        Simulator(Options(truth_log=folder / "truth")) as simulator,
        contextlib.closing(Rig(folder)) as rig,
    ):
        place = "--data", "data", "--bench", rig.write("b.yaml", simulator.bench_file())
        if victim == "service":
            process = (http := rig.serve(*place)).process
            http.post("/runs", json={"sequence": sequence}).raise_for_status()
        else:
            process = rig.start("run", rig.write("s.yaml", sequence), *place)
        (run_id,) = wait_for(store.catalog.ids)
        if victim == "capture":  # before that, its process is simply started again
            wait_for(lambda: store.catalog.get(run_id).capture)
        time.sleep(delay_s)
        before = store.catalog.get(run_id)
        family = wait_for(lambda: _family(process.pid))
        (worker,) = (pid for pid, line in family.items() if "api.worker.main" in line)
        os.kill(worker if victim == "capture" else process.pid, signal.SIGKILL)
        killed_s = time.monotonic()
        process.wait(60)
        wait_for(lambda: not any(map(command_line, family)))
        assert not _users_of(simulator.nbd_socket.parent.name, simulator.process.pid)

        run = rig.json("show", run_id, "--data", "data")
        assert run["state"] == "interrupted", run["error"]
        kept = [segment["id"] for segment in run["segments"]]
        assert kept[: len(before.segments)] == [segment.id for segment in before.segments]
        assert rig.json("verify", "--dry-run", "--data", "data")["damage"] == []
        rig("power", *place)
        truth = Truth(folder / "truth")
    assert truth.link_policies[-1:] in ([], ["max_performance"])
    if run["samples"]:
        assert store.trace(store.catalog.get(run_id)).watts(0, run["samples"]).mean() > 0.04
    streamed_s = killed_s - truth.host_s(0) if truth.events["stream_start"] else 0
    return max(streamed_s - run["samples"] * 4e-6, 0), len(kept)


def _family(pid):
    with contextlib.suppress(OSError):  # one may end as they are listed
        return {child: command_line(child) for child in descendants(pid)}


def _users_of(socket_folder, simulator_pid):
    pids = (int(name) for name in os.listdir("/proc") if name.isdecimal())  # noqa: PTH208
    return [it for it in pids if it != simulator_pid and socket_folder in command_line(it)]

"""Capturing the reference signal with powerrig and with the vendor's QIS and quarchpy, in turn.

Run it through `python -m tests.support.isolated`, as QIS broadcasts.
"""

import argparse
import contextlib
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.processes import family, reference_module, scratch_rig, sent, watch
from drivers.meters.quarch import qis_server
from drivers.meters.quarch.qis_client import QisClient
from tests.support.command import Rig, wait_for
from tests.support.isolated import is_isolated

MODULE_PORT, QIS_PORT = 9760, 9722
DIRECT, THROUGH_QIS = "quarch+tcp://127.0.0.1", "quarch+qis://127.0.0.1/TCP::127.0.0.1"
WARM_UP_S = 11  # for Java's compiler

QUARCHPY = """
import sys, time
from quarchpy.device import get_quarch_device, quarchPPM
module = quarchPPM(get_quarch_device(sys.argv[1], ConType="QIS"))
module.send_command("rec:ave 0")
module.start_stream("trace.csv")
time.sleep(float(sys.argv[2]))
module.stop_stream()
"""


@contextlib.contextmanager
def running_qis(folder: Path) -> Iterator[tuple[int, str]]:
    """Its process, and its name for the module."""
    qis = qis_server.start(folder / "qis", QIS_PORT)
    try:
        with contextlib.closing(QisClient("127.0.0.1", QIS_PORT)) as client:
            yield qis.pid, client.look_at("127.0.0.1").device
    finally:
        qis.kill()
        qis.wait()


def report(rig: Rig, name: str, used: list[tuple[float, list[float]]], rows: int) -> float:
    """Returns the CPU of the first group of processes."""
    files = [*rig.folder.glob("runs/*/*/*/*"), *rig.folder.glob("trace.csv")]
    print(
        f"  {name}: {' + '.join(f'{cpu:.3f}' for cpu, _ in used)} CPU-s/s, "
        f"{' + '.join(f'{max(mb):.0f}' for _, mb in used)} MB, "
        f"{sum(path.stat().st_size for path in files) / rows:.2f} B a sample, "
        f"{rows:,} of {sent(rig.folder / 'truth')['samples']:,} samples"
    )
    return used[0][0]


def ours(name: str, kind: str, url: str, seconds: int, **bench: object) -> float:
    with contextlib.ExitStack() as stack:
        rig = stack.enter_context(scratch_rig())
        stack.enter_context(reference_module(rig.folder / "truth", meter=kind, port=MODULE_PORT))
        qis = [[stack.enter_context(running_qis(rig.folder))[0]]] if url == THROUGH_QIS else []
        file = rig.write("bench.yaml", {"meter": {"url": url}} | bench)
        command = rig.start("record", "--bench", file, "--data", ".", "--json")
        wait_for(lambda: any(rig.folder.glob("runs/*/*/samples")))
        time.sleep(WARM_UP_S)
        used = watch(seconds, family(command.pid), *qis)
        command.send_signal(signal.SIGINT)
        run = json.loads(command.communicate()[0])
        assert run["state"] == "finished", run["error"]
        return report(rig, name, used, run["samples"])


def vendors(kind: str, seconds: int) -> tuple[float, float]:
    """The CPU of quarchpy, and of QIS."""
    with (
        scratch_rig() as rig,
        reference_module(rig.folder / "truth", meter=kind, port=MODULE_PORT),
        running_qis(rig.folder) as (qis, device),
    ):
        command = [sys.executable, "-c", QUARCHPY, device, str(WARM_UP_S + seconds + 2)]
        home = {"HOME": str(rig.folder)}  # it logs there
        with subprocess.Popen(command, cwd=rig.folder, env=home, stdout=subprocess.DEVNULL) as peer:
            wait_for((rig.folder / "trace.csv").exists)
            time.sleep(WARM_UP_S)
            used = watch(seconds, family(peer.pid), [qis])
        with (rig.folder / "trace.csv").open("rb") as file:
            rows = sum(1 for _ in file) - 1
        return report(rig, "quarchpy + QIS", used, rows), used[1][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=25)
    parser.add_argument("--meters", nargs="+", default=["hd", "hd-plus"])
    asked = parser.parse_args()
    if not is_isolated():
        parser.error("QIS broadcasts. Run this through `python -m tests.support.isolated`.")
    for kind in asked.meters:
        print(f"A simulated {kind} module")
        quarchpy, qis = vendors(kind, asked.seconds)
        direct = ours("powerrig", kind, DIRECT, asked.seconds)
        limits = {"power": "25W"}
        watching = ours("powerrig, watching a limit", kind, DIRECT, asked.seconds, limits=limits)
        through = ours("powerrig + QIS", kind, THROUGH_QIS, asked.seconds)
        print(
            f"  powerrig takes 1/{(quarchpy + qis) / direct:.1f} of the CPU of quarchpy + QIS, "
            f"1/{(quarchpy + qis) / watching:.1f} while watching a limit, "
            f"and through QIS 1/{quarchpy / through:.1f} of quarchpy's"
        )


if __name__ == "__main__":
    main()

"""The page in Chromium: how soon a zoom is redrawn, and what five open pages cost a capture."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.processes import usage
from benchmarks.store import RATE_HZ, stored_run
from drivers.sim.options import Options
from drivers.sim.process import Simulator
from rig.storage.store import Store
from tests.support.browser import chromium, drawn
from tests.support.command import Rig, wait_for
from tests.support.truth import Truth

# From a turn of the wheel to the frame that shows the new points.
ZOOM = """async ([canvas, share, deltaY]) => {
  const box = canvas.getBoundingClientRect(), startMs = performance.now();
  const at = {clientX: box.left + 72 + share * (box.width - 86), clientY: box.top + 99};
  canvas.dispatchEvent(new WheelEvent("wheel", {deltaY, ...at}));
  await new Promise(done => new MutationObserver(() => canvas.ariaBusy || done())
    .observe(canvas, {attributeFilter: ["aria-busy"]}));
  await new Promise(requestAnimationFrame);
  return performance.now() - startMs;
}"""


def zoom(folder: Path, seconds: int) -> None:
    run = stored_run(Store(folder / "data"), "full", seconds)
    with contextlib.closing(Rig(folder)) as rig, chromium() as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.goto(f"{rig.serve('--data', 'data').url}/#/runs/{run.id}")
        canvas, random, times_ms = drawn(page).element_handle(), np.random.default_rng(0), []
        steps = round(np.log(seconds * RATE_HZ / 10) / np.log(4))
        for delta in ([-300] * steps + [300] * steps) * 6:
            times_ms.append(page.evaluate(ZOOM, [canvas, random.random(), delta]))
    median, p95, worst = np.percentile(times_ms, [50, 95, 100])
    print(
        f"{len(times_ms)} zooms between {seconds} s and ten samples: median {median:.0f} ms, "
        f"p95 {p95:.0f} ms, worst {worst:.0f} ms"
    )


def watch(folder: Path, seconds: int) -> None:
    with (
        Simulator(Options(truth_log=folder / "truth")) as simulator,
        contextlib.closing(Rig(folder)) as rig,
        chromium() as browser,
    ):
        http = rig.serve("--bench", rig.write("b.yaml", simulator.bench_file()), "--data", "data")
        path = f"/runs/{http.post('/recordings').json()['id']}"
        wait_for(lambda: http.get(path).json()["samples"])
        for view in ("/bench", "/bench", "/bench", path, path):
            browser.new_context().new_page().goto(f"{http.url}/#{view}")
        before_s, _ = usage(http.process.pid)
        time.sleep(seconds)
        cpu_s = usage(http.process.pid)[0] - before_s
        run = http.post(f"{path}/stop").json()
        sent = Truth(folder / "truth").events["stream_end"][-1]["samples"]
    print(
        f"Five pages for {seconds} s: {run['samples']:,} of {sent:,} samples stored, "
        f"{run['state']} with warnings {run['warnings']}; the service took "
        f"{cpu_s / seconds:.2f} CPU-s/s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace-seconds", type=int, default=600)
    parser.add_argument("--watch-seconds", type=int, default=30)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        zoom(Path(name), asked.trace_seconds)
        watch(Path(name), asked.watch_seconds)


if __name__ == "__main__":
    main()

"""Seeded measurements of the simulated drive, in simulated time, each with what really happened.

The drive, its rails and the meter's errors are the simulator's own. The trace, its segment and
the figures are the product's own. Only the wire between them and the waiting are left out.
"""

import contextlib
import heapq
import math
import random
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from drivers.engines.figures import Direction, Latencies, io_figures, series_points
from drivers.meters.quarch.words import stripe_channels
from drivers.sim.drive import SimulatedDrive
from drivers.sim.options import Options
from drivers.sim.outputs import MAX_READ, Outputs
from drivers.sim.profile import load_profile
from rig.analysis.idle import IdleObservations, add_idle_figures
from rig.analysis.profile import PowerProfile
from rig.analysis.resistor import add_load_figures
from rig.analysis.segments import build_segment, whole_segment
from rig.analysis.wake import Wake
from rig.meters.accuracy import knowledge_of
from rig.meters.bands import with_accuracy
from rig.models.actions import Idle
from rig.models.bench import BenchConfig
from rig.models.requests import CalibrationRequest
from rig.models.run import EngineInfo, MeterIdentity, Run, Source, Sync
from rig.models.test_id import TestId
from rig.storage.trace.manifest import Manifest, sample_dtype
from rig.storage.trace.reader import Trace
from rig.storage.trace.writer import TraceWriter

LENGTHS_S = {"steady": 5, "bursty": 3, "periodic": 3, "sleeping": 12}
AVERAGING = 32
PERIOD_S = AVERAGING * 4e-6
EDGE_DOUBT_S = 0.002
LEAD_S, WAKE_GAP_S = 0.3, 0.3
LEADS_OHM = 0.02

_CHANNELS = [it for it in stripe_channels("5V") if it.rail == "5V"]
_PROFILE = load_profile("client-sata")
_FINE = {"voltage": "0.000001%", "current": "0.000001%"}


class _PowerLog:
    def __init__(self):
        self.times_s, self.watts, self.states = [], [], []

    def note(self, event, at_s, **facts):
        if event == "power":
            self.times_s.append(at_s)
            self.watts.append(facts["watts"])
        elif event == "state":
            self.states.append((at_s, facts["state"]))

    def joules(self, edges_s):
        times_s = np.append(self.times_s, max(edges_s[-1], self.times_s[-1]))
        running = np.concatenate([[0], np.cumsum(np.diff(times_s) * self.watts)])
        return np.diff(np.interp(edges_s, times_s, running))


@dataclass
class Activity:
    """What one drive did. Its window truly runs from `start_s` for `length_s`."""

    load: str
    seed: int
    drive: SimulatedDrive
    log: _PowerLog
    start_s: float
    length_s: float
    period_s: float  # of a periodic load
    ios: list = field(default_factory=list)  # when each was issued, and its latency
    wakes: list = field(default_factory=list)
    awake_latencies_s: list = field(default_factory=list)
    end_s: float = 0

    @property
    def sample_edges_s(self):
        count = round((self.end_s - self.start_s + LEAD_S) / PERIOD_S)
        return self.start_s - LEAD_S + PERIOD_S * np.arange(count + 1)

    def truth(self):
        """Figures of this window, from the simulator's log and none of the product's code."""
        end_s = self.start_s + self.length_s
        joules = self.log.joules([self.start_s, end_s])[0]
        found = {"mean_power": joules / self.length_s, "energy": joules}
        if self.load != "sleeping":
            return found | {"iops": len(self.ios) / self.length_s}
        changes = zip(self.log.states, self.log.states[1:], strict=False)
        woken = [at_s for (_, was), (at_s, now) in changes if was != now == "awake"]
        asleep = np.array([at_s for at_s, state in self.log.states if state == "slumber"])
        spans = [(at_s, asleep[asleep > at_s][0]) for at_s, _ in self.wakes]
        slumber = _PROFILE.sleep[-1]
        extra_j = [self.log.joules(it)[0] - slumber.watts * (it[1] - it[0]) for it in spans]
        return found | {
            "wakeups": 60 * sum(self.start_s < it < end_s for it in woken) / self.length_s,
            "floor_power": slumber.watts,
            "wake_latency": slumber.exit_s,
            "wake_energy": float(np.median(extra_j)),
        }

    def true_peak_w(self, segment, name):
        """By brute force, over the samples that the segment has."""
        first = round(segment.start_s / PERIOD_S)
        edges_s = self.sample_edges_s[first : first + segment.power.samples + 1]
        sums = np.concatenate([[0], np.cumsum(self.log.joules(edges_s))]) / PERIOD_S
        length = round(segment.power.peaks[name].length_s / PERIOD_S)
        return float((sums[length:] - sums[:-length]).max() / length)


def activity(load, seed, power_factor=1.0, length_s=None, wakes=7, period_s=0.13):
    """Steady is one read after another from a host whose speed wanders. Bursty is the same in
    random bursts, and periodic in regular ones. Sleeping is slumber, with wake-ups at random."""
    dice, log = random.Random(f"{load} {seed}"), _PowerLog()
    drive = SimulatedDrive(_scaled(power_factor), log, seed)
    drive.allow({"slumber"} if load == "sleeping" else set())
    length_s = length_s or LENGTHS_S[load]
    made = Activity(load, seed, drive, log, math.ceil(time.monotonic()) + 3.0, length_s, period_s)
    made.end_s = made.start_s + length_s + 0.05
    if load == "sleeping":
        _sleep(made, dice, wakes)
    else:
        _read(made, dice, _bursts(load, dice, length_s, period_s))
    drive.advance(made.end_s + PERIOD_S)
    return made


def _scaled(factor):
    read = _PROFILE.read
    watts = {key: getattr(read, key) * factor for key in ("active_w", "channel_w", "spike_w")}
    changed = {"idle_w": _PROFILE.idle_w * factor, "read": read.model_copy(update=watts)}
    return _PROFILE.model_copy(update=changed | {"capacity_bytes": 4096})


def _bursts(load, dice, length_s, period_s):
    if load == "steady":
        return [(0, length_s)]
    bursts, at_s = [], -2 - dice.random()
    while at_s < length_s:
        busy_s = dice.expovariate(1 / 0.03) if load == "bursty" else 0.25 * period_s
        bursts.append((at_s, at_s + busy_s))
        at_s += busy_s + dice.expovariate(1 / 0.09) if load == "bursty" else period_s
    return [(max(start_s, 0), min(end_s, length_s)) for start_s, end_s in bursts if end_s > 0]


def _read(made, dice, bursts):
    slowness, now_s = dice.gauss(0, 1), 0
    for from_s, to_s in bursts:
        now_s = max(now_s, made.start_s + from_s)
        while now_s < made.start_s + to_s:
            slowness = 0.98 * slowness + 0.199 * dice.gauss(0, 1)  # over about 50 I/Os
            done_s = made.drive.submit(now_s, False, 65_536) + _host_delay_s(dice)
            made.ios.append((now_s, done_s - now_s))
            now_s = done_s + 1e-4 * math.exp(0.3 * slowness)


def _host_delay_s(dice):
    return dice.lognormvariate(math.log(5e-5), 0.7)


def _sleep(made, dice, wakes):
    events, at_s = [], made.start_s - 2
    while (at_s := at_s + dice.expovariate(0.8)) < made.end_s - 0.05:
        events.append((at_s, False))
    events += [
        (made.end_s + WAKE_GAP_S * (it + 1 + dice.random() / 10), True) for it in range(wakes)
    ]
    made.end_s += WAKE_GAP_S * (wakes + 2)
    ticks = ((it, None) for it in np.arange(made.start_s - 2.5, made.end_s, 0.004).tolist())
    for now_s, is_timed in heapq.merge(events, ticks, key=lambda it: it[0]):
        made.drive.advance(now_s)
        if is_timed is not None:
            latency_s = made.drive.submit(now_s, False, 4096) - now_s + _host_delay_s(dice)
            made.wakes += [(now_s, latency_s)] if is_timed else []
    awake = SimulatedDrive(_scaled(1), _PowerLog(), made.seed + 10**9)
    for now_s in (made.start_s + it for it in range(wakes)):
        latency_s = awake.submit(now_s, False, 4096) - now_s
        made.awake_latencies_s.append(latency_s + _host_delay_s(dice))


class Meter:
    """An HD with errors drawn by `seed`. With none it is all but exact, and is rated so."""

    def __init__(self, seed=None):
        self.seed, self.rail = seed, {}
        self.identity = MeterIdentity(url="", serial=f"1944-00-{seed}", simulated=True)

    def calibrate(self, ohms, multimeter=False, true_ohms=None):
        """The resistor and the multimeter are off too, within 0.1% and 0.05%."""
        dice = random.Random(f"resistor {self.seed}")
        true_ohms = true_ohms or ohms * (1 + dice.uniform(-0.001, 0.001))
        asked = {"load": {"5V": ohms}, "tolerance": "0.1%"}
        if multimeter:
            volts = 5 * true_ohms / (true_ohms + LEADS_OHM) * (1 + dice.uniform(-0.0005, 0.0005))
            asked |= {"volts": {"5V": volts}, "volts_tolerance": "0.05%"}
        drive = SimulatedDrive(_scaled(1), _PowerLog())
        edges_s = time.monotonic() + PERIOD_S * np.arange(8000)
        with self._capture(drive, edges_s, self.seed, {"5V": true_ohms}) as (run, trace, _):
            segment = whole_segment(run, trace)
            add_load_figures(segment, trace, CalibrationRequest.model_validate(asked))
        if found := segment.calibration.get("5V"):
            self.rail = {"calibration": {"loads": [found.entry]}}
        return segment

    def read(self, amps, volts=5):
        """Returns a segment of a steady load, and its true power."""
        ohms, drive = volts / amps, SimulatedDrive(_scaled(1), _PowerLog())
        edges_s = time.monotonic() + PERIOD_S * np.arange(2000)
        with self._capture(drive, edges_s, self.seed, {"5V": ohms}, volts) as (run, trace, _):
            return whole_segment(run, trace), ohms * (volts / (ohms + LEADS_OHM)) ** 2

    def measure(self, made):
        """Returns a run of one segment, whose edges are off by up to their stated uncertainty."""
        dice = random.Random(f"edges {made.load} {made.seed}")
        edges_s = [it + LEAD_S + dice.uniform(-1, 1) * EDGE_DOUBT_S for it in (0, made.length_s)]
        with self._capture(made.drive, made.sample_edges_s, made.seed) as (run, trace, profile):
            segment = build_segment(
                run,
                trace,
                tuple(map(trace.index_at, edges_s)),
                Sync(method="seeded", uncertainty_s=EDGE_DOUBT_S),
                _io(made) if made.ios else None,
                name=made.load,
                kind="workload" if made.ios else "idle",
                test=TestId(kind=made.load),
            )
            if made.wakes:
                profile.catch_up(trace)
                add_idle_figures(segment, _observed(made, segment, profile))
        run.segments, run.state = [segment], "finished"
        return run

    @contextlib.contextmanager
    def _capture(self, drive, edges_s, noise_seed, load_ohm=None, volts=5):
        options = Options(error_seed=self.seed, zero_offset_a=0, load_ohm=load_ohm or {})
        outputs = Outputs(drive, options, {"5V": volts * 1000}, noise_seed)
        bench = {
            "simulator": {},
            "rails": {"5V": self.rail},
            "accuracy": None if self.seed else _FINE,
        }
        known = knowledge_of(self.identity, BenchConfig.model_validate(bench))
        manifest = Manifest.plan(
            PERIOD_S, channels=with_accuracy(_CHANNELS, known), used_rails=["5V"]
        )
        run = Run(
            name="trial", kind="sequence", sources=[Source(name="meter", meter=self.identity)]
        )
        with tempfile.TemporaryDirectory() as name:
            writer = TraceWriter(folder := Path(name, "capture"), manifest)
            profile = PowerProfile(Trace(folder), 1)
            for first in range(0, len(edges_s) - 1, MAX_READ):
                rows = outputs.read(edges_s[first : first + MAX_READ + 1], ["5V"], AVERAGING)
                samples = np.empty(len(rows), sample_dtype(_CHANNELS))
                samples["5V_mV"], samples["5V_uA"] = np.maximum(rows, 0).T
                writer.append(first, samples)
            writer.close()
            yield run, Trace(folder), profile


def _io(made):
    issued_s, latencies_s = np.array(made.ios).T
    points = series_points(made.length_s)
    counts, _ = np.histogram(issued_s - made.start_s, points, (0, made.length_s))
    nanoseconds = (latencies_s * 1e9).astype(int)
    step = 2 ** (np.log2(nanoseconds).astype(int) - 6)  # fio's bins
    binned = Counter((nanoseconds // step * step + step // 2).tolist())
    reads = Direction(
        counts.tolist(), Latencies(binned, nanoseconds.sum(), nanoseconds.max()), 65_536
    )
    engine = EngineInfo(name="builtin", version="", io_engine="")
    io = io_figures(reads, Direction([0] * points, Latencies(), 0), made.length_s, engine)
    io.edge_uncertainty_s = 0.0005
    return io


def _observed(made, segment, profile):
    origin_s = made.start_s - LEAD_S
    return IdleObservations(
        idle=Idle(condition="slumber", duration=made.length_s, wakes=len(made.wakes)),
        allows_devsleep=False,
        profile=profile,
        watts=profile.between(segment.start_s, segment.end_s),
        settled=True,
        waited_s=0,
        fall_asleep_s=None,
        references_w={"active": _PROFILE.idle_w},
        foreign_commands=0,
        wakes=[Wake(at_s - origin_s, latency_s, EDGE_DOUBT_S) for at_s, latency_s in made.wakes],
        wake_gap_s=0.9 * WAKE_GAP_S,
        awake_latencies_s=made.awake_latencies_s,
    )

"""Checking a bench from end to end. It changes no output and writes to no drive."""

import time
from collections.abc import Callable, Iterator
from typing import Literal

from rig.analysis.checks import check_floor, check_rails
from rig.analysis.segments import whole_segment
from rig.capture.recorder import CaptureOrder, Instrument
from rig.errors import InstrumentError, RigError, describe
from rig.models.bench import Check, Diagnosis, Reading
from rig.models.run import MeterIdentity, Run
from rig.protocols import StreamInfo
from rig.storage.store import Store
from rig.storage.trace.reader import Trace
from rig.tool_versions import dotted, shortcoming, version_in
from sequences.bench.drive_setup import survey
from sequences.bench.hardware import Hardware
from sequences.bench.power import PowerControl

_CAPTURE_S = 1.0
_OVERDUE_S = 20
_HOUR_S = 3600
_NO_LOAD_W = 0.002
_LOOSE_CLOCK_S = 0.05

Remarks = Iterator[tuple[Literal["ok", "warning", "fault"], str]]  # a verdict and its detail


class Doctor:
    def __init__(self, store: Store, bench: Hardware, power: PowerControl) -> None:
        self._store, self._bench, self._power = store, bench, power
        self._diagnosis = Diagnosis(ok=True, simulated=bench.is_simulated, checks=[])
        self._meter: MeterIdentity | None = None
        self._on: bool | None = None

    def diagnose(self) -> Diagnosis:
        self._check("data", self._data)
        self._check("engine", self._engine)
        self._check("network", lambda: (("warning", text) for text in self._bench.cautions()))
        self._check("meter", self._identity)
        if self._meter:
            self._check("outputs", self._outputs)
            self._check("capture", self._capture)
        if self._bench.logic:
            self._check("logic", self._logic)
        self._check("target", self._targets)
        return self._diagnosis

    def _check(self, name: str, examine: Callable[[], Remarks]) -> None:
        checks = self._diagnosis.checks
        try:
            for verdict, detail in examine():
                checks.append(Check(name=name, verdict=verdict, detail=detail))
        except (RigError, OSError) as error:
            checks.append(Check(name=name, verdict="fault", detail=describe(error)))
        self._diagnosis.ok = all(check.verdict != "fault" for check in checks)

    def _data(self) -> Remarks:
        folder = self._store.folder
        self._bench.check_space(_CAPTURE_S, "full", folder)
        try:
            self._bench.check_space(_HOUR_S, "full", folder)
            yield "ok", f"{folder} has room for an hour of samples or more."
        except RigError as error:
            yield "warning", f"An hour of samples will not fit. {error}"

    def _engine(self) -> Remarks:
        system = self._bench.host_system()
        if (host := self._bench.config.host) and system.clock:
            doubt_ms = system.clock.uncertainty_s * 1e3
            yield "ok", f"{host.url} runs {system.os}. Its clock is known to {doubt_ms:.2f} ms."
        if system.fio:
            yield from _tools({"fio": version_in(system.fio)})
        else:
            cause = "There is no fio, and the built-in engine is too slow for NVMe."
            yield "warning", f"{cause} Install fio."

    def _identity(self) -> Remarks:
        self._meter = meter = self._bench.instrument.identity()
        self._diagnosis.simulated |= meter.simulated
        serial = f", serial {meter.serial}," if meter.serial else ""
        yield "ok", f"{meter.model}{serial} at {meter.url}."

    def _outputs(self) -> Remarks:
        state = self._power.state(self._diagnosis.simulated)
        self._on = state.on
        if not state.abilities:
            yield "ok", "This meter has none: the drive's power comes from elsewhere."
            return
        if self._bench.config.rails:
            self._power.check_safe_to_power_up()
        else:
            cause = "All rails count, and none can be switched on."
            yield "warning", f"{cause} Add `rails` to a bench file."
        levels = ", ".join(
            f"{name} at {rail.set_v:g} V" for name, rail in state.rails.items() if rail.set_v
        )
        if state.on:
            yield "ok", f"On, with {levels}." if levels else "On."
        elif state.on is False:
            yield "warning", "Off. When the wiring is checked, run `rig power on`."
        else:
            yield (
                "warning",
                "Not known to be all on. Look at the instrument, or run `rig power on`.",
            )
        if not self._bench.config.limits:
            cause = "Nothing cuts them if the drive draws too much."
            yield "warning", f"{cause} Add `limits` to the bench file."

    def _capture(self) -> Remarks:
        assert self._meter
        config = self._bench.config
        with self._store.scratch() as scratch:
            order = CaptureOrder(
                folder=scratch / "capture",
                duration_s=_CAPTURE_S,
                rails=config.rails,
                limits=config.limits,
            )
            info, warnings, trace = _capture(self._bench.instrument, order)
            segment = whole_segment(Run(name="doctor", kind="recording"), trace)
            samples = trace.samples.read(0, trace.rows)
            uncertainty_s = trace.clock().locate(info.start_command_ns)[1]
        self._diagnosis.reading = Reading(
            meter=self._meter,
            period_s=info.period_s,
            samples=len(samples),
            raw_sums={c.column: float(samples[c.column].sum(dtype="f8")) for c in info.channels},
        )
        power = segment.power
        rate = f"{power.samples:,} samples at {1 / info.period_s:,.6g} Hz"
        yield "ok", f"{rate}, placed in time to ±{uncertainty_s * 1e3:.1f} ms."
        if uncertainty_s > _LOOSE_CLOCK_S and not info.polled:
            yield "warning", f"So measure each step for {100 * uncertainty_s:.0f} s or more."
        for warning in (*warnings, *segment.warnings):
            yield "warning", warning
        if self._on is False:
            return
        problems = list(check_rails(segment, config))
        for problem in problems:
            yield "fault", problem.text
        for name, rail in power.rails.items():
            if rail.used and not problems:
                yield (
                    "ok",
                    f"{name}: {rail.mean_v:.3f} V, {rail.mean_a:.4f} A, {rail.mean_w:.3f} W.",
                )
        for problem in check_floor(segment, info.channels):
            yield "warning", problem.text
        if (power.mean_w or 0) < _NO_LOAD_W:
            fix = "Check that the drive's power comes through this meter."
            yield "warning", f"Next to nothing is drawn. {fix}"

    def _logic(self) -> Remarks:
        assert self._bench.logic
        identity = self._bench.logic.identity()
        self._diagnosis.simulated |= identity.simulated
        with self._store.scratch() as scratch:
            order = CaptureOrder(folder=scratch / "capture", duration_s=_CAPTURE_S)
            info, warnings, trace = _capture(self._bench.logic, order)
            segment = whole_segment(Run(name="doctor", kind="recording"), trace)
        lines = ", ".join(
            f"{n} {line.high_share:.0%} high" for n, line in segment.power.lines.items()
        )
        yield "ok", f"{identity.model} at {1 / info.period_s:,.6g} Hz: {lines}."
        for warning in warnings:
            yield "warning", warning

    def _targets(self) -> Remarks:
        if not self._bench.drives:
            yield (
                "warning",
                "There is none, so this bench can only record. Add one under `targets`.",
            )
        for name, drive in self._bench.drives.items():
            target = drive.io_target(writes=False)
            survey(drive)
            what = drive.identity().model or target.path
            yield "ok", f"{name}: {what}, {target.capacity_bytes / 1e9:.3g} GB."
            for finding in drive.findings(self._store.folder):
                yield "warning", finding.text
            if drive.control:
                yield from _tools(drive.control.tool_versions())


def _tools(versions: dict[str, tuple[int, int] | None]) -> Remarks:
    for program, version in versions.items():
        if problem := shortcoming(program, version):
            yield "warning", problem
        elif version:
            yield "ok", f"{program} {dotted(version)}."


def _capture(instrument: Instrument, order: CaptureOrder) -> tuple[StreamInfo, list[str], Trace]:
    info = instrument.start_capture(order)
    deadline = time.monotonic() + _CAPTURE_S + _OVERDUE_S
    while not instrument.capture_status().ended and time.monotonic() < deadline:
        time.sleep(0.05)
    status = instrument.stop_capture()
    if status.error or not (status.full_length and status.samples):
        raise InstrumentError(
            status.error or f"Only {status.samples:,} samples came. Check its link and its range."
        )
    return info, [it.text for it in (*info.findings, *status.findings)], Trace(order.folder)

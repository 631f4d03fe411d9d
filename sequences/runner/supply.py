"""A run's changes to the outputs, and putting the voltages back."""

import contextlib
import time
from collections.abc import Iterator

from rig.errors import Refused, RigError
from rig.models.power import Pattern, PowerChange
from rig.models.power_loss import Dip
from rig.protocols import Drive, IoTarget
from sequences.bench.station import Station
from sequences.runner.execution import Execution

_OFF_NOMINAL = 0.01
_LAST_WAIT_S = 2


class SupplyControl:
    def __init__(self, execution: Execution, station: Station, drive: Drive | None) -> None:
        self._execution, self._power, self._drive = execution, station.power, drive
        self._changed_voltages = station.changed_voltages
        # Asked now, as some meters take no command while they stream.
        self._found_v, self._nominal_v = self._power.set_v(), self._power.nominal_v()
        self._set_v: dict[str, float] = {}
        self.is_off = self._is_cut = self._is_exposed = False
        self._dip: Pattern | None = None

    @property
    def absent_ns(self) -> int:
        return self._drive.absent_ns if self._drive else 0

    def begin(self, sets_volts: bool) -> None:
        """Notes the voltages once the capture runs. A resumed run goes back to its first ones."""
        run, set_v = self._execution.run, self._found_v
        if sets_volts:
            self._found_v = run.sources[0].captures[0].settings.setdefault("found_v", set_v)
            self._execution.save()
        if left := {rail: it for rail, it in self._found_v.items() if set_v.get(rail, it) != it}:
            self._power.change(PowerChange(volts=left))
        for rail, nominal_v in self._nominal_v.items():
            if abs((found_v := self._found_v[rail]) / nominal_v - 1) > _OFF_NOMINAL:
                run.add_finding("supply_state", f"The {rail} rail was found set to {found_v:g} V.")

    @property
    def settings(self) -> dict[str, str]:
        return {f"supply_{rail}": f"{volts:g} V" for rail, volts in self._set_v.items()}

    def nominal_v(self) -> dict[str, float]:
        return self._power.nominal_v()

    def change(self, change: PowerChange, announcement: str | None = None) -> tuple[int, int]:
        execution = self._execution
        if change.ends_on:
            execution.captures.check_not_tripped()
        if announcement:
            execution.log(announcement)
        self._set_v |= change.volts
        asked_ns, done_ns = self._change(change), time.monotonic_ns()
        self.is_off = change.on is False or (self.is_off and not change.ends_on)
        if change.ends_on:
            self._look_at_drive()
        return asked_ns or done_ns, done_ns

    @contextlib.contextmanager
    def exposed(self, dip: Dip | None, rail: str | None) -> Iterator[IoTarget]:
        assert self._drive
        self._dip = self._power.prepare_power_loss(dip, rail)
        what = f"Dipping the power by {dip.depth_percent:g}%" if dip else "Cutting the power"
        self._execution.log(f"{what} while {self._drive.identity().serial} writes.")
        self._is_exposed = True
        with self._drive.exposed() as target:
            yield target

    def cut(self) -> None:
        self._check_exposed()
        self.is_off = self._is_cut = True
        self._power.cut_under_load()

    def dip(self) -> None:
        self._check_exposed()
        assert self._dip
        self._power.dip_under_load(self._dip)

    def drop_drive(self) -> None:
        assert self._drive
        self._drive.drop()

    def end_cut(self) -> int:
        self._is_cut = False
        self._execution.captures.check()  # or nothing would watch the limits
        asked_ns, self.is_off = self._power.end_cut(), False
        return asked_ns

    def await_drive(self, deadline_s: float) -> int:
        assert self._drive
        self._execution.captures.check_not_tripped()
        self._drive.attach(deadline_s)
        back_ns, self._is_exposed = time.monotonic_ns(), False
        self._look_at_drive()
        return back_ns

    def restore(self) -> None:
        """A cut that an error left open is ended, unless a limit tripped or the meter was lost."""
        with contextlib.suppress(RigError):
            if self._is_cut:
                self.drop_drive()
                self.end_cut()
            if self._is_exposed and not self.is_off:
                self.await_drive(_LAST_WAIT_S)
        if self.is_off:
            self._execution.run.add_finding(
                "supply_state", "A step switched the outputs off, and they are still off."
            )
        if self._set_v:
            self._change(PowerChange(volts=self._to_put_back_v))
            self._changed_voltages.forget()

    def _check_exposed(self) -> None:
        if not self._is_exposed:
            raise Refused("Power is taken away under load only from a drive that is exposed.")

    def _look_at_drive(self) -> None:
        if drive := self._drive:
            if drive.control:
                drive.io_target(writes=False)  # check again, as device names can change
                drive.control.survey()
            # Its link may have come back slower.
            self._execution.run.add_findings(drive.findings(self._execution.store.folder))

    @property
    def _to_put_back_v(self) -> dict[str, float]:
        return {rail: self._found_v[rail] for rail in self._set_v}

    def _change(self, change: PowerChange) -> int | None:
        if not change.volts:
            return self._power.change(change)
        meter = self._execution.run.sources[0].meter
        assert meter
        with self._changed_voltages.changing(meter, self._to_put_back_v, change.volts):
            return self._power.change(change)

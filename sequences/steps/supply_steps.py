"""A sequence's changes to the outputs, and putting the voltages back."""

import time
from collections.abc import Iterator

from rig.errors import Refused
from rig.models.methods import SupplyChange
from rig.models.power import PowerChange
from rig.models.run import Segment, Sync
from rig.models.sequence import Step
from rig.protocols import Drive
from sequences.bench.power import PowerControl
from sequences.bench.station import Station
from sequences.runner.execution import Execution
from sequences.runner.measuring import measure
from sequences.steps.drive_steps import greet

_SETTLE_S = 0.1
_OFF_NOMINAL = 0.01
_BY_COMMANDS = Sync(method="the supply's commands", uncertainty_s=0.05)


def power_change(supply: SupplyChange, power: PowerControl) -> PowerChange:
    fields = {name: getattr(supply, name) for name in PowerChange.model_fields}
    if supply.margin_percent is not None:
        share = 1 + supply.margin_percent / 100
        fields["volts"] = {rail: round(v * share, 3) for rail, v in power.nominal_v().items()}
        if not fields["volts"]:
            raise Refused("This bench can set no voltage. Check its meter, and its `rails`.")
    return PowerChange().model_copy(update=fields)


class SupplySteps:
    def __init__(self, execution: Execution, station: Station, drive: Drive | None) -> None:
        self._execution, self._power, self._drive = execution, station.power, drive
        self._changed_voltages = station.changed_voltages
        # Asked now, as some meters take no command while they stream.
        self._found_v, self._nominal_v = self._power.set_v(), self._power.nominal_v()
        self._set_v: dict[str, float] = {}
        self.is_off = False

    def begin(self, sets_volts: bool) -> None:
        """Once the capture runs. A resumed run starts from the voltages that it first found."""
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

    def run(self, step: Step, supply: SupplyChange) -> Iterator[Segment]:
        execution, change = self._execution, power_change(supply, self._power)
        if change.ends_on:
            execution.captures.check_not_tripped()
        execution.log(f"Changing the {step.action.title}.")
        self._set_v |= change.volts
        self._change(change.model_copy(update={"pattern": None}))
        self.is_off = change.on is False or (self.is_off and not change.ends_on)
        if self._drive and change.ends_on:
            greet(execution, self._drive)
        time.sleep(_SETTLE_S)
        if change.pattern:
            execution.expect_edge(0)
            start_ns = time.monotonic_ns()
            self._power.change(PowerChange(pattern=change.pattern))
            yield measure(execution, step, (start_ns, time.monotonic_ns()), _BY_COMMANDS)

    def restore(self) -> None:
        if self.is_off:
            self._execution.run.add_finding(
                "supply_state", "A step switched the outputs off, and they are still off."
            )
        if self._set_v:
            self._change(PowerChange(volts=self._to_put_back_v))
            self._changed_voltages.forget()

    @property
    def _to_put_back_v(self) -> dict[str, float]:
        return {rail: self._found_v[rail] for rail in self._set_v}

    def _change(self, change: PowerChange) -> None:
        if not change.volts:
            self._power.change(change)
            return
        meter = self._execution.run.sources[0].meter
        assert meter
        with self._changed_voltages.changing(meter, self._to_put_back_v, change.volts):
            self._power.change(change)

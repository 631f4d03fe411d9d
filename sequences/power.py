"""The only code that changes the outputs, and the rules that it keeps."""

from rig.errors import BadInput, InstrumentError, Refused
from rig.models.bench import NOMINAL_VOLTS, BenchConfig, PowerChange, PowerState, RailState
from rig.protocols import Outputs, Supply


class PowerControl:
    def __init__(self, config: BenchConfig, supply: Supply) -> None:
        self._config = config
        self._supply = supply
        self._low_rail = next((rail for rail in config.rails if rail != "12V"), None)
        self._last_set_v: dict[str, float] = {}  # for a supply that will not say

    def state(self, simulated: bool) -> PowerState:
        outputs = self._supply.outputs()
        rails = {}
        for rail, set_v in outputs.set_v.items():
            min_v, max_v = self._config.range_v(rail)
            used = not self._config.rails or rail in self._config.rails
            rails[rail] = RailState(used=used, set_v=set_v, min_v=min_v, max_v=max_v)
        return PowerState(simulated=simulated, on=outputs.on, mode=outputs.mode, rails=rails)

    def check_ready(self, needs_power: bool) -> None:
        """Before a run, which never changes the outputs itself."""
        outputs = self._supply.outputs()
        self._check_mode(outputs.mode)
        if needs_power and outputs.on is False:
            raise Refused(
                "The outputs are off, and a run leaves them as they are. Run `rig power on`."
            )

    def change(self, change: PowerChange, in_use: str | None) -> None:
        """`in_use` says why the drive must keep its power, if it must."""
        outputs = self._supply.outputs()
        self._check(change, outputs, in_use)
        if change.on is False:
            self._switch(on=False)
        if change.mode and change.mode != outputs.mode:
            self._supply.set_mode(change.mode)
            self._last_set_v.clear()
        for rail, volts in change.volts.items():
            self._set_voltage(rail, volts)
        if change.on and not outputs.on:
            self._make_setpoints_safe()
            self._switch(on=True)

    def _check(self, change: PowerChange, outputs: Outputs, in_use: str | None) -> None:
        """All of it first, so that a refused request changes nothing."""
        if change.on is False and outputs.on is not False and in_use:
            raise Refused(f"Power stays on, as {in_use}.", "on")
        if not (change.on or change.mode or change.volts):
            return
        if not self._config.rails:
            raise Refused(
                "The bench does not say which rails the drive takes, so no voltage is known to be "
                "safe. Add `rails` to the bench file."
            )
        mode = change.mode or outputs.mode
        if mode != outputs.mode:
            if mode != self._low_rail:
                raise BadInput(
                    f"The bench file's `rails` do not have {mode}. Fix one of them.", "mode"
                )
            if outputs.on is not False and change.on is not False:
                raise Refused(
                    "The mode changes only with the outputs off. Turn them off first.", "mode"
                )
        if mode is None:
            raise Refused("The meter will not say its output mode. Check it, and set it by hand.")
        self._check_mode(mode)
        for rail, volts in change.volts.items():
            if rail not in ("12V", mode):
                raise BadInput(
                    f"There is no {rail} rail in {mode} mode. Name 12V or {mode}.", f"volts.{rail}"
                )
            self._check_range(rail, volts)
        if change.on and not outputs.on:
            for name, set_v in outputs.set_v.items():
                if name in ("12V", mode) and name not in change.volts:
                    self._check_setpoint(name, set_v)

    def _check_mode(self, mode: str | None) -> None:
        if self._low_rail and mode and mode != self._low_rail:
            raise Refused(
                f"The module is in {mode} mode, but the bench file says that the drive takes "
                f"{self._low_rail}. With the outputs off, run `rig power --mode {self._low_rail}`."
            )

    def _check_range(self, rail: str, volts: float) -> None:
        low_v, high_v = self._config.range_v(rail)
        if not low_v <= volts <= high_v:
            raise BadInput(
                f"{volts:g} V is outside the {rail} rail's range of {low_v:g} to {high_v:g} V. "
                f"Set it inside (`rig power --set {rail}=...`), or widen the bench file's range.",
                f"volts.{rail}",
            )

    def _check_setpoint(self, rail: str, set_v: float | None) -> float:
        volts = self._last_set_v.get(rail, NOMINAL_VOLTS[rail]) if set_v is None else set_v
        try:
            self._check_range(rail, volts)
        except BadInput as error:
            raise Refused(f"The outputs stay off: {error}", "on") from None
        return volts

    def _make_setpoints_safe(self) -> None:
        """Another program may have left any voltage. One that cannot be read is overwritten."""
        for rail, set_v in self._supply.outputs().set_v.items():
            volts = self._check_setpoint(rail, set_v)
            if set_v is None:
                self._set_voltage(rail, volts)

    def _set_voltage(self, rail: str, volts: float) -> None:
        self._supply.set_voltage(rail, volts)
        self._last_set_v[rail] = volts

    def _switch(self, on: bool) -> None:
        self._supply.set_output(on)
        if self._supply.outputs().on == (not on):
            raise InstrumentError(
                f"The meter took the command, but its outputs are still {'off' if on else 'on'}. "
                "Check its fixture, and look for a short."
            )

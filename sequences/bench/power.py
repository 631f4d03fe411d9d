"""The rules for changing the outputs. Apart from a limit's trip, nothing else changes them."""

import time
from collections.abc import Collection

from rig.errors import BadInput, InstrumentError, Refused, Unsupported
from rig.models.bench import BenchConfig
from rig.models.power import Ability, Pattern, PowerChange, PowerState, RailState
from rig.models.power_loss import Dip
from rig.models.rails import LOW_RAILS
from rig.protocols import Drive, Outputs, Supply
from rig.storage import audit

_SETPOINT_TOLERANCE_V = 0.02
_PATTERN_MARGIN_S, _DIP_DELAY_S = 0.05, 0.001
_LACKING = {
    "switch": "cannot switch the power",
    "mode": "has no output mode",
    "voltage": "cannot set a voltage",
    "pattern": "has no voltage patterns",
}


def check_marked(config: BenchConfig) -> None:
    """The outputs feed every target, so each must be marked."""
    for name, target in config.targets.items():
        if not target.power_loss:
            raise Refused(
                f"This takes the power away while the drive writes, which can ruin it. If it may "
                f"be lost, give the target {name} `power_loss: true` in the bench file."
            )


class PowerControl:
    def __init__(self, config: BenchConfig, supply: Supply, drives: Collection[Drive]) -> None:
        self._config = config
        self._drives = drives
        self._supply = supply
        self._low_rails = [rail for rail in config.rails if rail in LOW_RAILS]
        self._last_set_v: dict[str, float] = {}  # for a supply that does not report its setpoints
        self.changes = 0

    def state(self, simulated: bool) -> PowerState:
        outputs = self._supply.outputs()
        rails = {}
        for rail, set_v in outputs.set_v.items():
            min_v, max_v = self._range_v(rail)
            used = not self._config.rails or rail in self._config.rails
            rails[rail] = RailState(used=used, set_v=set_v, min_v=min_v, max_v=max_v)
        return PowerState(
            simulated=simulated,
            on=outputs.on,
            mode=outputs.mode,
            rails=rails,
            abilities=outputs.abilities,
            warnings=self._live_dangers(outputs),
        )

    def check_ready(self, needs_power: bool) -> None:
        """Refuses a run if the outputs are off or unsafe. A run never switches them on."""
        outputs = self._supply.outputs()
        self._check_mode(outputs.mode)
        if dangers := self._live_dangers(outputs):
            raise Refused(dangers[0])
        if needs_power and outputs.on is False:
            raise Refused(
                "The outputs are off, and a run leaves them as they are.", remedy="switch_on"
            )

    def check_safe_to_power_up(self) -> None:
        self._check(PowerChange(on=True), self._supply.outputs().model_copy(update={"on": False}))

    def in_use(self) -> str | None:
        """Returns the reason why the drive must keep its power, or None."""
        return next(filter(None, (drive.in_use() for drive in self._drives)), None)

    def set_v(self) -> dict[str, float]:
        """Returns each setpoint. An unreadable one is the last value set, or else nominal."""
        return {
            rail: volts or self._last_set_v.get(rail) or self._config.nominal_v(rail) or 0
            for rail, volts in self._supply.outputs().set_v.items()
        }

    def nominal_v(self) -> dict[str, float]:
        """Returns the nominal voltage of each rail that the drive uses and that can be set."""
        rails = (rail for rail in self._supply.outputs().set_v if rail in self._config.rails)
        return {rail: volts for rail in rails if (volts := self._config.nominal_v(rail))}

    def check_ahead(self, change: PowerChange) -> None:
        self._check(change, self._supply.outputs())
        if change.cuts and (in_use := self.in_use()):
            raise Refused(f"Power stays on, as {in_use}.")

    def change(self, change: PowerChange) -> int | None:
        """Makes the change. Returns the CLOCK_MONOTONIC time of any request for power-up."""
        outputs, asked_ns = self._supply.outputs(), None
        cuts_a_live_drive = change.cuts and outputs.on is not False
        if cuts_a_live_drive and (in_use := self.in_use()):
            raise Refused(f"Power stays on, as {in_use}.", "on")
        self._check(change, outputs)
        powers_up = change.ends_on and (change.cuts or not outputs.on)
        if change.cycle_s:
            self._supply.clear_patterns()  # a refusal now still leaves the drive its power
        if cuts_a_live_drive:
            for drive in self._drives:
                drive.detach()
        if change.cuts:
            self._switch(on=False)
        on_again_s = time.monotonic() + (change.cycle_s or 0)
        if change.mode and change.mode != outputs.mode:
            audit.note(f"Setting the output mode to {change.mode}.")
            self._supply.set_mode(change.mode)
            self._last_set_v.clear()
        if powers_up or change.volts or change.pattern:
            # A power-up or a trigger starts a stored pattern, and its offsets follow the level.
            self._supply.clear_patterns()
        for rail, volts in change.volts.items():
            self._set_voltage(rail, volts)
        if powers_up or change.pattern:
            self._make_setpoints_safe()
        if powers_up:
            time.sleep(max(on_again_s - time.monotonic(), 0))
            asked_ns = time.monotonic_ns()
            self._switch(on=True)
        if change.ends_on:
            for drive in self._drives:
                drive.attach()
        if change.pattern:
            self._run_pattern(change.pattern)
        return asked_ns

    def check_power_loss(self, dip: Dip | None, rail: str | None) -> None:
        """Raises unless the drives may lose their power while they write, and get it back."""
        check_marked(self._config)
        if dip and "pattern" not in self._supply.outputs().abilities:
            raise Unsupported(f"This instrument {_LACKING['pattern']}, so it cannot dip.")
        self.check_ahead(PowerChange(cycle=1))
        self.check_safe_to_power_up()
        if rail:
            self._check_rail(rail, self.nominal_v(), "rail")

    def prepare_power_loss(self, dip: Dip | None, rail: str | None) -> Pattern | None:
        """Call it before the drive is claimed. Returns the dip's pattern.

        A dip may go below a rail's `min`, and it never goes above the rail's setpoint.
        """
        self.check_power_loss(dip, rail)
        self._supply.clear_patterns()
        self._make_setpoints_safe()
        if dip is None:
            return None
        set_v, end_s = self.set_v(), _DIP_DELAY_S + dip.length_s
        rails = {
            name: [
                {"at": _DIP_DELAY_S, "offset": -set_v[name] * dip.depth_percent / 100},
                {"at": end_s, "offset": 0},
            ]
            for name in ([rail] if rail else self.nominal_v())
        }
        return Pattern.model_validate({"rails": rails})

    def cut_under_load(self) -> None:
        self._switch(on=False)

    def end_cut(self) -> int:
        """Switches on, without waiting for the drive. Returns when that was asked for."""
        self.check_safe_to_power_up()
        self._supply.clear_patterns()
        self._make_setpoints_safe()
        asked_ns = time.monotonic_ns()
        self._switch(on=True)
        return asked_ns

    def dip_under_load(self, prepared: Pattern) -> None:
        self._run_pattern(prepared)

    def _check(self, change: PowerChange, outputs: Outputs) -> None:
        """Checks the whole change before any of it is made, so a refusal changes nothing."""
        asked: dict[Ability, object] = {
            "switch": change.cuts or change.ends_on,
            "mode": change.mode,
            "voltage": change.volts,
            "pattern": change.pattern,
        }
        for ability, wanted in asked.items():
            if wanted and ability not in outputs.abilities:
                raise Refused(f"This instrument {_LACKING[ability]}. Leave that out.")
        if "voltage" not in outputs.abilities or not (
            change.ends_on or change.mode or change.volts or change.pattern
        ):
            return
        if not self._config.rails:
            raise Refused(
                "The bench does not say which rails the drive takes, so no voltage is known to be "
                "safe. Add `rails` to the bench file."
            )
        levels_v = dict(outputs.set_v)
        if "mode" in outputs.abilities:
            mode = self._checked_mode(change, outputs)
            if mode != outputs.mode:
                levels_v = {"12V": levels_v["12V"], mode: None}
        for rail, volts in change.volts.items():
            self._check_rail(rail, levels_v, f"volts.{rail}")
            self._check_range(rail, volts)
        levels_v |= change.volts
        if change.pattern or change.ends_on:
            safe_v = {rail: self._safe_level(rail, volts) for rail, volts in levels_v.items()}
            if change.pattern:
                self._check_pattern(change.pattern, safe_v, change.ends_on or outputs.on)

    def _live_dangers(self, outputs: Outputs) -> list[str]:
        """Describes any unsafe mode or voltage that another program has left switched on."""
        if outputs.on is False or not self._config.rails:
            return []
        dangers = []
        try:
            self._check_mode(outputs.mode)
        except Refused as refusal:
            dangers.append(str(refusal))
        for rail, set_v in outputs.set_v.items():
            low_v, high_v = self._range_v(rail)
            if rail in self._config.rails and set_v is not None and not low_v <= set_v <= high_v:
                dangers.append(
                    f"{rail} is set to {set_v:g} V, outside {low_v:g} to {high_v:g} V, and may be "
                    f"live. Check its wiring, and correct it with `rig power --set {rail}=...`."
                )
        return dangers

    def _checked_mode(self, change: PowerChange, outputs: Outputs) -> str:
        mode = change.mode or outputs.mode
        if mode is None:
            raise Refused("The meter will not say its output mode. Check it, and set it by hand.")
        if mode != outputs.mode:
            if mode not in (self._low_rails or ["3V3"]):
                raise BadInput(
                    f"The bench file's `rails` do not have {mode}. Fix one of them.", "mode"
                )
            if outputs.on is not False and not change.cuts:
                raise Refused(
                    "The mode changes only with the outputs off. Turn them off first.", "mode"
                )
        self._check_mode(mode)
        if mode == "5V" and not self._low_rails and change.ends_on:
            raise Refused(
                "The module would put 5 V on its low rail, which the bench file does not name. "
                "Add 5V to `rails` if the drive takes it. If not, use `rig power on --mode 3V3`.",
                "on",
            )
        return mode

    def _check_mode(self, mode: str | None) -> None:
        if mode and len(self._low_rails) > 1:
            raise Refused("The module has one low rail. In `rails`, name either 5V or 3V3.")
        if mode and self._low_rails and mode not in self._low_rails:
            (wanted,) = self._low_rails
            raise Refused(
                f"The module is in {mode} mode, but the bench file says that the drive takes "
                f"{wanted}. With the outputs off, run `rig power --mode {wanted}`."
            )

    def _check_pattern(self, pattern: Pattern, levels_v: dict[str, float], on: bool | None) -> None:
        if on is False:
            raise Refused("A pattern needs the outputs on. Switch them on first.", "pattern")
        for rail, points in pattern.rails.items():
            self._check_rail(rail, levels_v, f"pattern.rails.{rail}")
            low_v, high_v = self._range_v(rail)
            for number, point in enumerate(points):
                if not low_v <= (volts := round(levels_v[rail] + point.offset_v, 6)) <= high_v:
                    raise BadInput(
                        f"The pattern's offset of {point.offset_v:+g} V would take {rail} to "
                        f"{volts:g} V, outside {low_v:g} to {high_v:g} V. Make it smaller, or "
                        "widen the bench file's range.",
                        f"pattern.rails.{rail}[{number}].offset",
                    )

    @staticmethod
    def _check_rail(rail: str, rails: Collection[str], field: str) -> None:
        if rail not in rails:
            raise BadInput(f"There is no {rail} rail to set. Name {' or '.join(rails)}.", field)

    def _check_range(self, rail: str, volts: float) -> None:
        low_v, high_v = self._range_v(rail)
        if not low_v <= volts <= high_v:
            raise BadInput(
                f"{volts:g} V is outside the {rail} rail's range of {low_v:g} to {high_v:g} V. "
                "Choose one inside it, or widen the bench file's range.",
                f"volts.{rail}",
            )

    def _range_v(self, rail: str) -> tuple[float, float]:
        allowed_v = self._config.range_v(rail)
        assert allowed_v, "a bench file gives every rail that can be set a nominal voltage"
        return allowed_v

    def _safe_level(self, rail: str, set_v: float | None) -> float:
        volts = set_v
        if volts is None:
            volts = self._last_set_v.get(rail, self._config.nominal_v(rail) or 0)
        try:
            self._check_range(rail, volts)
        except BadInput as error:
            fix = f"`rig power --set {rail}=...` sets it."
            raise Refused(f"A setpoint is unsafe: {error} {fix}", "on") from None
        return volts

    def _make_setpoints_safe(self) -> None:
        """Checks each setpoint, as another program may have left any. Unreadable ones are set."""
        for rail, set_v in self._supply.outputs().set_v.items():
            volts = self._safe_level(rail, set_v)
            if set_v is None:
                self._set_voltage(rail, volts)

    def _set_voltage(self, rail: str, volts: float) -> None:
        audit.note(f"Setting {rail} to {volts:g} V.")
        self._supply.set_voltage(rail, volts)
        self._last_set_v[rail] = volts
        self.changes += 1
        read_back_v = self._supply.outputs().set_v.get(rail)
        if read_back_v is not None and abs(read_back_v - volts) > _SETPOINT_TOLERANCE_V:
            raise InstrumentError(
                f"{rail} was set to {volts:g} V but reads back as {read_back_v:g} V. Check the "
                "instrument's own voltage limit."
            )

    def _switch(self, on: bool) -> None:
        audit.note(f"Switching the outputs {'on' if on else 'off'}.")
        self._supply.set_output(on)
        self.changes += 1
        if self._supply.outputs().on == (not on):
            raise InstrumentError(
                f"The meter took the command, but its outputs are still {'off' if on else 'on'}. "
                "Check its fixture, and look for a short."
            )

    def _run_pattern(self, pattern: Pattern) -> None:
        audit.note(f"Running a voltage pattern: {pattern.model_dump_json()[:2000]}")
        try:
            self._supply.start_pattern(pattern)
            time.sleep(pattern.duration_s + _PATTERN_MARGIN_S)  # the reply may come before the end
        finally:
            self._supply.clear_patterns()

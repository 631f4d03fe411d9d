"""A SCPI supply as a `Meter` and a `Supply`."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from drivers.meters.visa.elog import Elog
from drivers.meters.visa.fastlog import FastLog
from drivers.meters.visa.log_stream import LogSettings, LogStream
from drivers.meters.visa.profile import ScpiProfile, load_profile, profile_name_for
from drivers.meters.visa.protection import MARGIN, OutputProtection, Trip
from drivers.meters.visa.session import Session
from rig.errors import BadInput, InstrumentError, Refused
from rig.meters.polling import Poller
from rig.meters.streaming import StreamingMeter
from rig.models.finding import Finding
from rig.models.power import Pattern
from rig.models.run import SIMULATOR_LABEL, MeterIdentity
from rig.protocols import Outputs, StreamInfo

_STATES = {"1": True, "ON": True, "0": False, "OFF": False}
_SELECT_FIX = (
    "Check each rail's `channel`; for a supply with one output set `profile: generic-single`"
)


class ScpiSupply(StreamingMeter):
    """The driver touches only the outputs that `settings` names, and never resets the supply."""

    def __init__(
        self, session: Session, profile: str | None, settings: LogSettings, trips: dict[str, Trip]
    ) -> None:
        self._session, self._settings, self._trips = session, settings, trips
        self._channels = settings.channels
        self._profile_name = profile
        self._loaded_profile = load_profile(profile) if profile else None

    def close(self) -> None:
        self._session.close()

    def identity(self) -> MeterIdentity:
        reply = self._session.query("*IDN?")
        if not reply.isprintable() or "," not in reply:
            raise self._session.garbled("*IDN?", f"{reply[:40]!r}, not a maker and a model")
        maker, model, serial, firmware, *_ = [part.strip() for part in reply.split(",")] + [""] * 2
        self._profile_name = self._profile_name or profile_name_for(reply)
        return MeterIdentity(
            url=self._session.url,
            model=f"{maker} {model}",
            serial=serial or None,
            simulated=SIMULATOR_LABEL in reply,
            details={"firmware": firmware, "profile": self._profile_name},
        )

    def outputs(self) -> Outputs:
        profile, states = self._profile, set()
        set_v: dict[str, float | None] = {}
        for rail in self._channels:
            with self._selected(rail):
                set_v[rail] = self._session.number(self._filled(profile.get_volts, rail))
                query = self._filled(profile.get_output, rail)
                if (state := self._session.query(query).upper().lstrip("+")) not in _STATES:
                    raise self._session.garbled(query, f"{state[:40]!r}, not ON or OFF")
                states.add(_STATES[state])
        on = states.pop() if len(states) == 1 else None
        return Outputs(on=on, mode=None, set_v=set_v, abilities=["switch", "voltage"])

    def set_output(self, on: bool) -> None:
        """Switches the rails in order. One that will not go off does not keep the rest on."""
        errors = []
        if on:
            self._arm_protection()
        else:
            with contextlib.suppress(InstrumentError):  # a sequencer would switch them on again
                self.clear_patterns()
        for rail in self._channels:
            try:
                self._order(self._profile.output_on if on else self._profile.output_off, rail)
            except InstrumentError as error:
                if on:
                    raise
                errors.append(error)
        if errors:
            raise errors[0]
        if self.outputs().on is not on:
            raise InstrumentError(
                f"The supply at {self._session.url} took the command, but not every output went "
                f"{'on' if on else 'off'}. Check its panel for a tripped protection."
            )

    def set_voltage(self, rail: str, volts: float) -> None:
        self._order(self._profile.set_volts.replace("{volts}", f"{volts:.4f}"), rail)

    def clear_patterns(self) -> None:
        for rail in self._channels:
            for command in self._profile.clear_patterns:
                self._order(command, rail)

    def set_mode(self, mode: str) -> None:
        raise Refused("A SCPI supply has no output mode. Set a rail's voltage instead.")

    def start_pattern(self, pattern: Pattern) -> None:
        raise Refused("Voltage patterns need a Quarch power module.")

    def start(self) -> StreamInfo:
        profile, outputs, protection = self._profile, self.outputs(), self._arm_protection()
        settings: dict[str, Any] = {"profile": self._profile_name}
        settings |= {"outputs": outputs.model_dump(), "protection": protection}
        limits_a = {rail: self._current_limit_a(rail) for rail in self._channels}
        stream: Poller | LogStream
        if profile.stream == "polled":
            if self._settings.range_a:
                raise BadInput("A polled supply has no `current_range`. Remove it.")
            rate_hz = self._settings.rate_hz or profile.rate_hz
            stream = Poller(list(self._channels), self._measure, rate_hz)
        else:
            log = (Elog if profile.stream == "elog" else FastLog)(self._session, self._settings)
            stream = LogStream(self._session.url, log, self._settings)
            settings["stream"] = profile.stream
        self._stream = stream
        info = stream.open(settings)
        for rail, armed in settings["protection"].items():
            if armed and armed["amps"] < self._trips[rail].amps / MARGIN:
                text = (
                    f"The supply's protection on {rail} is at {armed['amps']:g} A, under the "
                    "bench's own limit, and may cut the drive's power first. If you did not "
                    "mean that, raise it on the supply."
                )
                info.findings.append(Finding("low_protection", text))
        for channel in info.channels:
            if channel.type == "current":
                channel.supply_limit = limits_a.get(channel.rail or "")
        return info

    @property
    def _profile(self) -> ScpiProfile:
        profile = self._loaded_profile or load_profile(self.identity().details["profile"])
        self._loaded_profile = profile
        for rail, channel in self._channels.items():
            if not profile.reaches(channel):
                raise BadInput(
                    f"The profile {self._profile_name} cannot reach output {channel}, for {rail}. "
                    "Check the rail's `channel` against the profile's `channels`. With several, "
                    "`select` or else every command needs {channel} in it."
                )
        return profile

    def _arm_protection(self) -> dict[str, object]:
        armed: dict[str, object] = {}
        for rail, trip in self._trips.items():
            with self._protection(rail) as protection:
                armed[rail] = protection and protection.arm(trip)
        return armed

    def _current_limit_a(self, rail: str) -> float | None:
        with self._protection(rail) as protection:
            return protection.current_limit_a() if protection else None

    @contextlib.contextmanager
    def _protection(self, rail: str) -> Iterator[OutputProtection | None]:
        commands, filled = self._profile.protection, partial(self._filled, rail=rail)
        with self._selected(rail):
            yield OutputProtection(self._session, commands, filled) if commands else None

    def _measure(self) -> tuple[list[float], Finding | None]:
        profile, values, finding = self._profile, [], None
        for rail in self._channels:
            with self._selected(rail, checked=False):
                for query in (profile.measure_volts, profile.measure_amps):
                    values.append(self._session.number(self._filled(query, rail)))
                regulation = profile.get_regulation
                if regulation and self._session.query(self._filled(regulation, rail)) == "CC":
                    finding = Finding(
                        "current_limit",
                        f"The supply was in its current limit on {rail}, so it held the drive's "
                        "power down. Raise that limit on the supply.",
                    )
        return values, finding

    def _order(self, command: str, rail: str) -> None:
        with self._selected(rail):
            self._session.order(self._filled(command, rail))

    @contextlib.contextmanager
    def _selected(self, rail: str, checked: bool = True) -> Iterator[None]:
        """If a failed selection went unnoticed, the next command would reach another output."""
        with self._session.lock:
            if (select := self._profile.select) and checked:
                self._session.order(self._filled(select, rail), _SELECT_FIX)
            elif select:
                self._session.write(self._filled(select, rail))
            yield

    def _filled(self, command: str, rail: str) -> str:
        return command.replace("{channel}", str(self._channels[rail]))

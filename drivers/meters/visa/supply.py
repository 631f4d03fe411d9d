"""A SCPI supply as a `Meter` and a `Supply`."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from drivers.meters.visa.elog import Elog
from drivers.meters.visa.fastlog import FastLog
from drivers.meters.visa.log_stream import LogStream
from drivers.meters.visa.profile import ScpiProfile, load_profile, profile_name_for
from drivers.meters.visa.protection import MARGIN, OutputProtection, Trip
from drivers.meters.visa.session import Session
from rig.errors import BadInput, InstrumentError, Refused
from rig.meters.blocks import BLOCK_S
from rig.meters.polling import Poller
from rig.meters.transcript import NO_TRANSCRIPT, Transcript
from rig.models.finding import Finding
from rig.models.power import Pattern
from rig.models.run import SIMULATOR_LABEL, MeterIdentity
from rig.protocols import Block, Outputs, StreamInfo

if TYPE_CHECKING:
    from drivers.meters.visa.kind import VisaSupply

_STATES = {"1": True, "ON": True, "0": False, "OFF": False}
_SELECT_FIX = (
    "Check each rail's `channel`; for a supply with one output set `profile: generic-single`"
)


class ScpiSupply:
    """It touches only the outputs that `channels` names, by rail, and never resets the supply."""

    def __init__(
        self,
        config: "VisaSupply",
        channels: dict[str, int],
        trips: dict[str, Trip],
        block_s: float = BLOCK_S,
        transcript: Transcript = NO_TRANSCRIPT,
    ) -> None:
        self._config = config
        self._channels = channels
        self._trips = trips
        self._block_s = block_s
        self._session = Session(config.url, transcript)
        self._profile_name = config.profile
        self._loaded = load_profile(config.profile) if config.profile else None
        self._stream: Poller | LogStream | None = None

    def close(self) -> None:
        self._session.close()

    def identity(self) -> MeterIdentity:
        reply = self._session.query("*IDN?")
        if not reply.isprintable() or "," not in reply:
            raise self._session.garbled("*IDN?", f"{reply[:40]!r}, not a maker and a model")
        maker, model, serial, firmware, *_ = [part.strip() for part in reply.split(",")] + [""] * 2
        self._profile_name = self._profile_name or profile_name_for(reply)
        return MeterIdentity(
            url=self._config.url,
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
        """In the order of the rails. One output that will not go off must not keep the rest on."""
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
                f"The supply at {self._config.url} took the command, but not every output went "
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
        config, profile = self._config, self._profile
        settings: dict[str, Any] = {"profile": self._profile_name}
        settings |= {"outputs": self.outputs().model_dump(), "protection": self._arm_protection()}
        limits_a = {rail: self._current_limit_a(rail) for rail in self._channels}
        if profile.stream == "polled":
            if config.current_range_a:
                raise BadInput("A polled supply has no `current_range`. Remove it.")
            rate_hz = config.rate_hz or profile.rate_hz
            self._stream = Poller(list(self._channels), self._measure, rate_hz)
        else:
            log = (Elog if profile.stream == "elog" else FastLog)(
                self._session, self._channels, config
            )
            self._stream = LogStream(self._session.url, log, self._block_s)
        info = self._stream.open(settings)
        for rail, armed in settings["protection"].items():
            if armed and armed["amps"] < self._trips[rail].amps / MARGIN:
                info.findings.append(
                    Finding(
                        "low_protection",
                        f"The supply's protection on {rail} is at {armed['amps']:g} A, under the "
                        "bench's own limit, and may cut the drive's power first. If you did not "
                        "mean that, raise it on the supply.",
                    )
                )
        for channel in info.channels:
            if channel.type == "current":
                channel.supply_limit = limits_a.get(channel.rail or "")
        return info

    def blocks(self) -> Iterator[Block]:
        assert self._stream
        return self._stream.blocks()

    def stop(self) -> None:
        if self._stream:
            self._stream.stop()

    @property
    def _profile(self) -> ScpiProfile:
        self._loaded = self._loaded or load_profile(self.identity().details["profile"])
        for rail, channel in self._channels.items():
            if not self._loaded.reaches(channel):
                raise BadInput(
                    f"The profile {self._profile_name} cannot reach output {channel}, for {rail}. "
                    "Check the rail's `channel` against the profile's `channels`. With several, "
                    "`select` or else every command needs {channel} in it."
                )
        return self._loaded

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

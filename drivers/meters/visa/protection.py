"""A supply's own over-current protection, which is far faster than a bench's limits."""

from collections.abc import Callable
from typing import NamedTuple

from drivers.meters.visa.profile import Protection, Setting
from drivers.meters.visa.session import Session
from rig.errors import InstrumentError
from rig.models.bench import BenchConfig

MARGIN = 1.5
DELAY_S, LONGEST_DELAY_S = 0.1, 0.25  # an N6705 takes no longer one

_ROUNDING = 0.002  # amps or seconds


class Trip(NamedTuple):
    amps: float
    delay_s: float


def wanted_trips(bench: BenchConfig) -> dict[str, Trip]:
    """Returns a trip level for each rail that the bench's limits bound."""
    if (limits := bench.limits) is None:
        return {}
    trips, delay_s = {}, min(max(DELAY_S, limits.over_s), LONGEST_DELAY_S)
    for rail in bench.rails:
        volts = bench.nominal_v(rail)
        bounds_a = [limits.current_a.get(rail), volts and limits.power_w and limits.power_w / volts]
        if bound_a := min(filter(None, bounds_a), default=None):
            trips[rail] = Trip(round(MARGIN * bound_a, 3), delay_s)
    return trips


class OutputProtection:
    """The protection of the selected output. `filled` puts the output's number into a command."""

    def __init__(
        self, session: Session, commands: Protection, filled: Callable[[str], str]
    ) -> None:
        self._session, self._commands, self._filled = session, commands, filled

    def current_limit_a(self) -> float | None:
        """Returns the supply's current limit, if its protection shares that level."""
        return self._read(self._level) or None if self._commands.level_limits_current else None

    def arm(self, trip: Trip) -> dict[str, float | None]:
        """Returns what was read back. Nothing that is in force is raised or lengthened."""
        commands, was_on = self._commands, self._is_on()
        delays_s = [self._set(it, trip.delay_s, may_rise=not was_on) for it in commands.delays]
        amps = self._set(self._level, trip.amps, may_rise=False)
        if not was_on:
            for command in commands.switch_on:
                self._session.order(self._filled(command))
        if not self._is_on():
            raise self._not_taken(commands.is_on, "that it is off")
        return {"amps": amps, "delay_s": max(delays_s, default=None)}

    @property
    def _level(self) -> Setting:
        *special, usual = self._commands.level
        return next(
            (s for s in special if self._session.query_if_known(self._filled(s.get))), usual
        )

    def _is_on(self) -> bool:
        return self._session.query(self._filled(self._commands.is_on)).lstrip("+") in ("1", "ON")

    def _read(self, setting: Setting) -> float:
        return self._session.number(self._filled(setting.get))

    def _set(self, setting: Setting, wanted: float, may_rise: bool) -> float:
        if (found := self._read(setting)) <= wanted + _ROUNDING and not may_rise:
            return found
        self._session.order(self._filled(setting.set).replace("{value}", f"{wanted:g}"))
        if abs((found := self._read(setting)) - wanted) > _ROUNDING:
            raise self._not_taken(setting.get, f"{found:g}, not {wanted:g}")
        return found

    def _not_taken(self, query: str, answer: str) -> InstrumentError:
        return InstrumentError(
            f"The supply at {self._session.url} did not take its over-current protection: "
            f"`{self._filled(query)}` answers {answer}. Set it on the panel, or check the profile."
        )

"""The over-current protection of the simulated supplies. It starts off, at its highest level."""

from collections.abc import Callable

_LEVEL, _STATE, _DELAY = range(3)
_DEFAULTS = {  # each meter's settings: the level, the state and the delay, in that order
    "dp800": {"CURR:PROT": "3.3", "CURR:PROT:STAT": "OFF"},
    "n6705": {
        "CURR": "5",
        "CURR:PROT:STAT": "0",
        "CURR:PROT:DEL": "0",
        "CURR:PROT:DEL:STAR": "SCH",
    },
    "ngm": {"CURR": "6", "FUSE": "0", "FUSE:DEL": "0", "FUSE:DEL:INIT": "0.01"},
}


class Protection:
    def __init__(self, meter: str) -> None:
        self._meter, self._defaults = meter, _DEFAULTS.get(meter, {})
        self._changed: dict[tuple[str, str], str] = {}
        self._over_since_s: dict[str, float] = {}

    def commands(
        self, output: Callable[[str | None], str]
    ) -> dict[str, Callable[..., str | bytes | None]]:
        """`output` gives the rail for a command's channel number, or for None."""

        def read(name: str, number: str | None) -> str:
            return self._changed.get((name, output(number)), self._defaults[name])

        def write(name: str, value: str, number: str | None) -> None:
            is_flag = (self._meter, value) == ("n6705", "ON")
            self._changed[name, output(number)] = "1" if is_flag else value

        if not (names := "|".join(self._defaults)):
            return {}
        return {rf"({names})\?(?: \(@(\d)\))?": read, rf"({names}) ([\w.]+)(?:,\(@(\d)\))?": write}

    def level_a(self, rail: str) -> float:
        return float(self._setting(_LEVEL, rail))

    def is_on(self, rail: str) -> bool:
        return self._setting(_STATE, rail) in ("1", "ON")

    def trips(self, rail: str, amps: float, now_s: float) -> bool:
        if amps <= self.level_a(rail):
            self._over_since_s.pop(rail, None)
            return False
        over_s = now_s - self._over_since_s.setdefault(rail, now_s)
        return over_s >= float(self._setting(_DELAY, rail))

    def _setting(self, which: int, rail: str) -> str:
        names = list(self._defaults)[which : which + 1]
        return self._changed.get((names[0], rail), self._defaults[names[0]]) if names else "0"

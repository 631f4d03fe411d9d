"""The `Supply` half of an instrument that only measures."""

from rig.errors import Refused
from rig.models.power import Pattern
from rig.protocols import Outputs


class NoSupply:
    url: str

    def outputs(self) -> Outputs:
        return Outputs(on=None, mode=None, set_v={}, abilities=[])

    def set_output(self, on: bool) -> None:
        raise self._refusal()

    def set_mode(self, mode: str) -> None:
        raise self._refusal()

    def set_voltage(self, rail: str, volts: float) -> None:
        raise self._refusal()

    def start_pattern(self, pattern: Pattern) -> None:
        raise self._refusal()

    def clear_patterns(self) -> None:
        """Does nothing, as this instrument has no patterns."""

    def _refusal(self) -> Refused:
        return Refused(f"{self.url} only measures. Change the power at its source.")

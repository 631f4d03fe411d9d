"""An instrument that sigrok-cli reads: a meter across shunts, or a logic analyser."""

from pydantic import Field

from drivers.meters.sigrok.meter import SigrokMeter
from drivers.meters.sigrok.program import URL_FORM, Device, driver_spec
from rig.meters.kind import MeterKind
from rig.meters.transcript import Transcript
from rig.models.bench import BenchConfig
from rig.models.meters import LogicConfig, SampleRate, SigrokOptions
from rig.protocols import MeteredSupply


class SigrokDevice(MeterKind):
    url_form = URL_FORM
    rail_keys = "current", "voltage"

    rate_hz: SampleRate | None = Field(None, alias="rate")
    options: SigrokOptions = Field({}, description="Settings of the sigrok driver.")

    def open(self, bench: BenchConfig, transcript: Transcript) -> MeteredSupply:
        return SigrokMeter(Device(self.url, self.rate_hz, self.options), bench.rails)

    @property
    def lock_name(self) -> str:
        return f"The instrument {driver_spec(self.url)}"

    @property
    def expected_rate_hz(self) -> float:
        return self.rate_hz or super().expected_rate_hz


def open_logic(logic: LogicConfig) -> MeteredSupply:
    return SigrokMeter(Device(logic.url, logic.rate_hz, logic.options), {}, logic.lines)

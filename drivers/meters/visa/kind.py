"""A SCPI supply, reached through VISA."""

from pydantic import Field

from drivers.meters.visa.log_stream import LogSettings
from drivers.meters.visa.protection import wanted_trips
from drivers.meters.visa.session import Session, resource_name
from drivers.meters.visa.supply import ScpiSupply
from rig.meters.blocks import block_s
from rig.meters.kind import MeterKind
from rig.meters.transcript import Transcript
from rig.models.bench import BenchConfig
from rig.models.fields import Amps
from rig.models.meters import SampleRate
from rig.protocols import MeteredSupply


class VisaSupply(MeterKind):
    url_form = "visa://RESOURCE"
    rail_keys = ("channel",)
    can_cut_power = keeps_transcript = True

    rate_hz: SampleRate | None = Field(None, alias="rate")
    profile: str | None = Field(None, description="A SCPI profile's name, or a YAML file.")
    current_range_a: Amps | None = Field(None, alias="current_range", gt=0)

    def open(self, bench: BenchConfig, transcript: Transcript) -> MeteredSupply:
        channels = {name: rail.channel for name, rail in bench.rails.items() if rail.channel}
        gathering_s = block_s(bool(bench.limits))
        settings = LogSettings(channels, self.rate_hz, self.current_range_a, gathering_s)
        session = Session(self.url, transcript)
        return ScpiSupply(session, self.profile, settings, wanted_trips(bench))

    @property
    def lock_name(self) -> str:
        return f"The supply at {resource_name(self.url)}"

    @property
    def expected_rate_hz(self) -> float:
        return self.rate_hz or super().expected_rate_hz

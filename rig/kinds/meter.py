"""All that a meter's plug-in needs. docs/extending.md shows how to write one."""

from pydantic import Field

from rig.errors import BadInput, InstrumentError
from rig.meters.blocks import reading_blocks
from rig.meters.channels import rail_channel
from rig.meters.kind import MeterKind
from rig.meters.no_supply import NoSupply
from rig.meters.polled_meter import PolledMeter
from rig.meters.transcript import Transcript
from rig.models.bench import BenchConfig
from rig.models.fields import Amps, Hertz, Ohms, Seconds
from rig.models.finding import Finding
from rig.models.run import MeterIdentity
from rig.protocols import Block, MeteredSupply, Outputs, StreamInfo

__all__ = [
    "Amps", "BadInput", "BenchConfig", "Block", "Field", "Finding", "Hertz", "InstrumentError",
    "MeterIdentity", "MeterKind", "MeteredSupply", "NoSupply", "Ohms", "Outputs", "PolledMeter",
    "Seconds", "StreamInfo", "Transcript", "rail_channel", "reading_blocks",
]  # fmt: skip

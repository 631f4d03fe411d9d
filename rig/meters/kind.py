"""A kind of meter: its keys in a bench file, its rules for rails, and how it is opened."""

import abc
from typing import ClassVar

from pydantic import ConfigDict

from rig.errors import BadInput
from rig.meters.transcript import Transcript
from rig.models.bench import BenchConfig
from rig.models.documents import nearest_hint
from rig.models.meters import MeterConfig
from rig.models.rails import NOMINAL_VOLTS, RailConfig
from rig.protocols import MeteredSupply

_RAIL_KEYS = "channel", "current", "voltage"


class MeterKind(MeterConfig, abc.ABC):
    """A subclass's fields are the keys under `meter`, and its entry point is the URL's scheme."""

    model_config = ConfigDict(extra="forbid")

    url_form: ClassVar[str]  # for messages, like `visa://RESOURCE`
    rail_keys: ClassVar[tuple[str, ...]] = ()  # keys that a rail may have; the first is required
    knows_its_rails: ClassVar[bool] = False  # if so, a bench file need not name them
    can_cut_power: ClassVar[bool] = False  # without it, a bench's `limits` are refused
    keeps_transcript: ClassVar[bool] = False

    @abc.abstractmethod
    def open(self, bench: BenchConfig, transcript: Transcript) -> MeteredSupply:
        """Returns the driver, in the meter's own process. It must not connect until first use."""

    @property
    def lock_name(self) -> str:
        """Names the lock that keeps two processes off one meter, whichever URL they use."""
        return f"The meter at {self.url}"

    @property
    def expected_rate_hz(self) -> float:
        """Returns a sample rate, used only to estimate the disk space that a run needs."""
        return 250_000

    def cautions(self) -> list[str]:
        """Returns warnings about the connection to this meter, for `rig doctor`."""
        return []

    def check_rails(self, rails: dict[str, RailConfig]) -> None:
        """Raises BadInput if the meter cannot be wired like this."""
        meter, needed = f"this {self.scheme} meter", next(iter(self.rail_keys), None)
        if needed and not rails:
            raise BadInput(
                f"{meter} needs a bench file whose `rails` each give a `{needed}`. Start from an "
                "example in hw/."
            )
        if not (rails or self.knows_its_rails):
            raise BadInput(f"{meter} needs a bench file that names its `rails`, like [12V, 3V3].")
        for name, rail in rails.items():
            for key in _RAIL_KEYS:
                if getattr(rail, key) and key not in self.rail_keys:
                    raise BadInput(f"rails.{name}: {meter} has no `{key}`. Remove it.")
            if needed and not getattr(rail, needed):
                raise BadInput(f"rails.{name}: {meter} needs `{needed}` here. Add it.")
            if needed and rail.nominal(name) is None and not rail.voltage:
                hint = nearest_hint(name, NOMINAL_VOLTS)
                raise BadInput(f"rails.{name}: give its `nominal` voltage, or rename it. {hint}")
        outputs = [rail.channel for rail in rails.values() if rail.channel]
        if len(set(outputs)) < len(outputs):
            raise BadInput("rails: two rails have the same `channel`. Give each its own.")


def kind_of(bench: BenchConfig) -> MeterKind:
    """The meter of a bench that `MeterKinds` has read."""
    assert isinstance(bench.meter, MeterKind)
    return bench.meter

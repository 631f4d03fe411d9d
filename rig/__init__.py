"""What a measurement is. The names in `__all__` are powerrig's public Python API."""

from typing import TYPE_CHECKING

from rig.errors import RigError

if TYPE_CHECKING:
    from rig.models.run import PowerFigures, Run, Segment

__all__ = ["PowerFigures", "RigError", "Run", "Segment"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `rig --help` and the workers start without Pydantic.
    if name in __all__:
        from rig.models import run

        return getattr(run, name)
    raise AttributeError(f"module 'rig' has no attribute {name!r}")

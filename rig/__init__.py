"""What a measurement is. The names in `__all__` are powerrig's public Python API."""

import importlib
from typing import TYPE_CHECKING

from rig.errors import BadInput, NotFound, Refused, RigError

if TYPE_CHECKING:
    from rig.client.assertions import assert_passes
    from rig.client.baselines import compare, diff, load_run
    from rig.client.connection import Connection, connect
    from rig.client.recording import Recording
    from rig.junit import junit_xml
    from rig.models.diff import Diff
    from rig.models.outcomes import LimitCheck, Result
    from rig.models.requests import Plan
    from rig.models.run import PowerFigures, Run, Segment

__all__ = [
    "BadInput", "Connection", "Diff", "LimitCheck", "NotFound", "Plan", "PowerFigures", "Recording",
    "Refused", "Result", "RigError", "Run", "Segment", "assert_passes", "compare", "connect",
    "diff", "junit_xml", "load_run",
]  # fmt: skip

_HOMES = (
    "models.run", "models.outcomes", "models.requests", "models.diff", "junit",
    "client.baselines", "client.connection", "client.assertions",
)  # fmt: skip


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `rig --help` and the workers start without Pydantic.
    for home in _HOMES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"rig.{home}"), name, None):
            return found
    raise AttributeError(f"module 'rig' has no attribute {name!r}")

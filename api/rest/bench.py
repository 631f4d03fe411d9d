"""Routes for the bench itself."""

import time
from typing import Annotated

from api.rest.common import Live, examples, new_router
from rig.models.bench import BenchState, Diagnosis, TargetReport
from rig.models.power import PowerChange, PowerState
from rig.models.requests import Clock
from rig.models.run import RunSummary
from rig.models.views import LiveReading

router = new_router("bench")

_DIP = [{"at": "1ms", "offset": "-250mV", "ramp": True}, {"at": "10ms", "offset": 0}]


@router.get("/bench")
def get_bench(service: Live) -> BenchState:
    """Get the state of the meter, its outputs, the targets and the queue."""
    return service.state()


@router.get("/bench/queue")
def get_queue(service: Live) -> list[RunSummary]:
    """List the run in progress, then those that wait. This does not contact the meter."""
    return service.queue()


@router.get("/bench/live")
def get_live(service: Live) -> LiveReading:
    """Read volts, amps and watts. Between runs, the meter streams while this is polled."""
    return service.live.reading()


@router.get("/bench/power")
def get_power(service: Live) -> PowerState:
    """Get the state of the outputs, and each rail's allowed range."""
    return service.change_power(PowerChange())


@router.post("/bench/power")
def change_power(
    service: Live,
    change: Annotated[
        PowerChange,
        examples(
            off={"on": False},
            cycle={"cycle": "2s"},
            margin={"volts": {"5V": "4.75V"}},
            pattern={"pattern": {"rails": {"5V": _DIP}, "repeats": 3}},
        ),
    ],
) -> PowerState:
    """Change the outputs. Refused while a sequence runs, or outside a rail's range."""
    return service.change_power(change)


@router.get("/bench/targets")
def get_targets(service: Live) -> list[TargetReport]:
    """Ask each drive for its features and SMART. That wakes it, so it is refused during a run."""
    return service.targets()


@router.post("/bench/checks")
def check_bench(service: Live) -> Diagnosis:
    """Check the bench from end to end with a short capture. This changes no output."""
    return service.diagnose()


@router.get("/clock")
async def get_clock() -> Clock:
    """Read the service's CLOCK_MONOTONIC, which a caller uses to time its segments."""
    return Clock(monotonic_ns=time.monotonic_ns())

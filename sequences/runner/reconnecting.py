"""Waiting for a meter that was lost in the middle of a sequence."""

import time

from rig.errors import Cancelled, InstrumentError, RigError
from rig.units import rough_duration
from sequences.bench.power import PowerControl
from sequences.runner.execution import Execution

_RETRY_S = 2
_NOTICING_S = 10
_BACKING_OFF = 8  # a meter that is too hot answers at once, but needs time


def meter_fault(execution: Execution, error: Exception) -> str | None:
    """Returns the meter's fault if one stopped the samples. A tripped limit does not count."""
    if isinstance(error, Cancelled):
        return None
    failed_ns, deadline_s = time.monotonic_ns(), time.monotonic() + _NOTICING_S
    try:
        # A meter that is unplugged takes the drive's power with it, and the I/O may fail first.
        while not (status := execution.captures.status()).tripped:
            execution.captures.check()
            if status.heard_until_ns > failed_ns or time.monotonic() > deadline_s:
                break
            time.sleep(0.05)
    except RigError as fault:
        return str(fault)
    return None


def await_meter(
    execution: Execution, power: PowerControl, cause: str, limit_s: float, earlier_losses: int
) -> None:
    """Waits until the same meter answers again. It switches nothing on."""
    known, deadline_s = execution.run.sources[0].meter, time.monotonic() + limit_s
    assert known
    pause_s = min(_RETRY_S * _BACKING_OFF**earlier_losses, limit_s)
    while True:
        again_s, pause_s = time.monotonic() + pause_s, _RETRY_S
        while time.monotonic() < again_s:
            execution.raise_if_aborted()
            time.sleep(0.05)
        try:
            found = execution.bench.instrument.identity()
            power.check_ready(needs_power=True)
            break
        except InstrumentError as error:
            if time.monotonic() > deadline_s:
                waited = rough_duration(limit_s)
                raise InstrumentError(f"{cause} It was not back within {waited}: {error}") from None
        except RigError as refusal:
            raise InstrumentError(
                f"{cause} It is back, but the run cannot go on. {refusal}"
            ) from None
    if (found.model, found.serial) != (known.model, known.serial):
        raise InstrumentError(f"{cause} Another meter answers now: {found.model} {found.serial}.")

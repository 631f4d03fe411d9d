"""An engine's window, moved from the clock of the drive's host to ours."""

from dataclasses import replace

from drivers.host.computer import Computer
from rig.protocols import IoResult


def on_our_clock(result: IoResult, computer: Computer) -> IoResult:
    if computer.clock is None:
        return result
    (start_ns, end_ns), doubt_s = computer.our_times([result.start_ns, result.end_ns])
    return replace(
        result,
        start_ns=start_ns,
        end_ns=end_ns,
        uncertainty_s=result.uncertainty_s + doubt_s,
        method=f"{result.method}, on the ssh host's clock",
    )

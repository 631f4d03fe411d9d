"""What the simulator pretends to be: which drive and host, and the module's clock and faults."""

import re
from pathlib import Path

from rig.errors import BadInput
from rig.models.base import Model
from rig.models.bench import SimulatedHostKind
from rig.models.meters import SimulatedMeter

_STREAMING = "disconnect", "silence", "garbage", "skip", "backlog", "drive-error"
_POLLED = "disconnect", "silence", "garbage"
_FAULTS = {
    **dict.fromkeys(["hd", "hd-plus", "xlc", "pam"], ("overrun", "overtemp", "stop", *_STREAMING)),
    **dict.fromkeys(["scpi", "dp800"], (*_POLLED, "overload")),
    "serial": _POLLED,
    "n6705": (*_STREAMING, "overload"),
    "ngm": ("overrun", *_STREAMING, "overload"),
}


def parse_fault(text: str, meter: str) -> tuple[str, float]:
    match = re.fullmatch(rf"({'|'.join(_FAULTS[meter])})@(\d+(?:\.\d+)?)s?", text)
    if not match:
        raise BadInput(
            f"{text!r} is not a fault of the {meter} meter. Write KIND@SECONDS, with one of: "
            f"{', '.join(_FAULTS[meter])}."
        )
    return match[1], float(match[2])


class Options(Model):
    profile: str = "client-sata"
    meter: SimulatedMeter = "hd"
    host: SimulatedHostKind = "laptop"
    polled_every_s: float | None = None
    stand_in: bool = True  # puts an XLC or a PAM behind a stand-in for QIS
    discoverable: bool = False
    port: int = 0
    truth_log: Path | None = None
    drift_ppm: float = 30
    jitter_s: float = 0.0005
    fault: str | None = None  # KIND@SECONDS: it happens once, that long after a stream starts
    zero_offset_a: float = 15e-6
    no_drive: bool = False
    load_ohm: dict[str, float] = {}  # resistors in place of the drive
    error_seed: int | None = None  # with none, the meter has no gain or offset errors
    reference_signal: bool = False  # streamed in place of the drive's power, for benchmarks
    buffer_bytes: int = 4 * 1024**2
    # Behaviour that is unknown on real instruments, so that tests can vary it.
    start_delay_s: float = 0.0001
    fixed_delay_s: float = 0
    pause_every_s: float = 0.05
    send_buffer_bytes: int | None = None
    data_in_pause: bool = False
    split_replies: bool = False
    firmware: str | None = None
    current_limited: bool = False
    queues_chunks: bool = False  # else an NGM holds one, and overwrites it with no flag
    ends_blocks: bool = True
    unsized_blocks: bool = False
    endless_errors: bool = False
    refused_commands: str | None = None  # patterns, matched against the long form or a tool's line
    ignored_commands: str | None = None
    missing_tools: list[str] = []
    tool_delay_s: float = 0

    def refuses(self, command: str) -> bool:
        return bool(self.refused_commands and re.search(self.refused_commands, command))

    def ignores(self, command: str) -> bool:
        return bool(self.ignored_commands and re.search(self.ignored_commands, command))

"""The simulated kernel's view of any drive, including its removal and return."""

import abc
import errno
import time

from drivers.sim.drive import SimulatedDrive
from drivers.sim.options import Options
from drivers.sim.truth import TruthLog

Outcome = tuple[float, int, str]
"""A tool's seconds, exit status and output."""

_SCHEDULERS = "mq-deadline", "none"
_VERSIONS = {
    "nvme": "nvme version 2.3 (git 2.3)",
    "hdparm": "hdparm v9.65",
    "smartctl": "smartctl 7.3 2022-02-28 r5338",
    "blkdiscard": "blkdiscard from util-linux 2.38.1",
}
_TRIM_S, _ERASE_S = 0.1, 0.5


class Kernel(abc.ABC):
    device: str
    remove_file: str
    rescan_file: str

    def __init__(self, drive: SimulatedDrive, options: Options, truth: TruthLog) -> None:
        self.drive, self.is_laptop, self._truth = drive, options.host == "laptop", truth
        self.name = self.device.rsplit("/", 1)[1]
        self.block = f"/sys/block/{self.name}"
        self._scheduler = _SCHEDULERS[0]
        self._attached, self._power_ups = True, 0

    def notice_power(self) -> None:
        """As with hot-plugging, a drive that has started again turns up by itself."""
        if self.drive.power_ups > self._power_ups and self._is_ready:
            self._power_ups, self._attached = self.drive.power_ups, True
            self._scheduler = _SCHEDULERS[0]
            self.started()

    def files(self) -> dict[str, object]:
        if not self._attached:
            return {}
        loss = self.drive.profile.power_loss
        admits_cache = loss.cache_bytes and loss.fault != "hides_cache"
        return self.own_files() | {
            f"{self.block}/queue/write_cache": "write back" if admits_cache else "write through",
            f"{self.block}/size": self.drive.profile.capacity_bytes // 512,
            f"{self.block}/queue/discard_max_bytes": 2**31,
            f"{self.block}/queue/scheduler": bracketed(_SCHEDULERS, self._scheduler),
        }

    def write(self, path: str, text: str) -> None:
        self._truth.note("setting", time.monotonic(), name=path.rsplit("/", 1)[1], value=text)
        if path == self.rescan_file:
            self._attached |= self._is_ready
        elif path == self.remove_file:
            self._attached = False
            self.drive.buffer.shut_down()
        elif path not in self.files():
            raise OSError(errno.ENOENT, "")
        elif path.endswith("/scheduler"):
            self._scheduler = among(_SCHEDULERS, text)
        else:
            self.set(path.rsplit("/", 1)[1], text)

    def run(self, command: list[str]) -> Outcome:
        if command[1] in ("--version", "-V"):
            return 0, 0, _VERSIONS[command[0]]
        is_named = {f"/dev/{self.name}", f"/dev/{self.name.removesuffix('n1')}"} & {*command}
        if not (is_named and self._attached and self.drive.powered):
            return 0, 1, "No such device\n"
        self.drive.command(" ".join(command))
        return self.clear(_TRIM_S) if command[0] == "blkdiscard" else self.run_own(command)

    def clear(self, duration_s: float = _ERASE_S) -> Outcome:
        self.drive.clear()
        self.drive.work(time.monotonic(), duration_s, self.drive.profile.write.active_w)
        return duration_s, 0, ""

    @abc.abstractmethod
    def own_files(self) -> dict[str, object]: ...

    @abc.abstractmethod
    def set(self, name: str, text: str) -> None: ...

    @abc.abstractmethod
    def run_own(self, command: list[str]) -> Outcome: ...

    @abc.abstractmethod
    def started(self) -> None:
        """Lets a subclass reset its state when the drive is back after a power cut."""

    @property
    def _is_ready(self) -> bool:
        return self.drive.powered and time.monotonic() >= self.drive.ready_at_s


def bracketed(choices: tuple[str, ...], chosen: str) -> str:
    return " ".join(f"[{choice}]" if choice == chosen else choice for choice in choices)


def among(choices: tuple[str, ...], text: str) -> str:
    if text not in choices:
        raise OSError(errno.EINVAL, "")
    return text

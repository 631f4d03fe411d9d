"""sigrok-cli as a child process: questions about a device, and one continuous acquisition."""

import contextlib
import os
import re
import select
import shutil
import subprocess
import time
from collections import deque

from rig.errors import BadInput, InstrumentError

URL_FORM = "sigrok://DRIVER[:conn=...]"

_ASK_DEADLINE_S = 15  # it may have to load firmware first
_USUAL_RATES_HZ = [1000, 20_000, 500]  # an fx2lafw starts at the second, an ACME ends at the third
_EXIT_S = 3
_POLL_S = 0.002
_CHATTER = re.compile(r"cli: Received|sr: session: |Press any key|g_atomic_ref_count")


def driver_spec(url: str) -> str:
    spec = url.partition("://")[2]
    if not re.fullmatch(r"[a-z0-9][\w-]*(:\w+=[\w./-]+)*", spec, re.ASCII):
        raise BadInput(f"{url!r} names no sigrok driver. Write {URL_FORM}.")
    return spec


class Device:
    def __init__(self, url: str, rate_hz: float | None, options: dict[str, str]) -> None:
        self.url = url
        self._spec, self._options = driver_spec(url), options
        if rate_hz and rate_hz % 1:
            raise BadInput(f"sigrok takes a whole number of hertz, not {rate_hz:g}. Change `rate`.")
        self._rates_hz = [int(rate_hz)] if rate_hz else _USUAL_RATES_HZ
        self._settings: list[str] = []

    @property
    def is_demo(self) -> bool:
        return self._spec.partition(":")[0] == "demo"

    def describe(self) -> tuple[str, list[str]]:
        """Returns the device's name, and its channels in the order of their bits."""
        output = self._ask("--show")
        found = re.findall(r"^\S+ - (.*) with \d+ channels?: (.*)$", output, re.MULTILINE)
        if len(found) != 1:
            raise self.error(
                "--show", output, "Check its cable and, if there are several, add :conn=BUS.ADDRESS"
            )
        return found[0][0], found[0][1].split()

    def version(self) -> str:
        return self._ask("--version").partition("\n")[0]

    def rate_hz(self) -> int:
        """Settles the rate for `acquire`, and returns it as the device really takes it."""
        for rate_hz in self._rates_hz:
            settings = self._options | {"samplerate": str(rate_hz)}
            self._settings = ["-c", ":".join(f"{key}={value}" for key, value in settings.items())]
            output = self._ask(*self._settings, "--get", "samplerate")
            if re.fullmatch(r"[1-9]\d*", output.strip()):
                return int(output)
        raise self.error("--get samplerate", output, "Choose a `rate` and `options` that it has")

    def acquire(self, channels: list[str], output_format: str) -> "Acquisition":
        arguments = [*self._settings, "-C", ",".join(channels), "--continuous", "-O", output_format]
        return Acquisition(self._command("-l", "3", *arguments))

    def error(self, option: str, said: str, fix: str = "") -> InstrumentError:
        lines = [line for line in said.splitlines() if line.strip() and not _CHATTER.match(line)]
        return InstrumentError(
            f"The instrument at {self.url} failed `sigrok-cli {option}`: "
            f"{' '.join(lines[:3]).rstrip('.')[:200] or 'it gave no reason'}. "
            f"{fix or 'Check its cable, and that no other program holds it'}."
        )

    def _ask(self, *arguments: str) -> str:
        try:
            result = subprocess.run(
                self._command(*arguments),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=_environment(),
                timeout=_ASK_DEADLINE_S,
            )
        except subprocess.TimeoutExpired:
            raise self.error(arguments[-1], f"no answer in {_ASK_DEADLINE_S} s") from None
        lines = result.stdout.decode(errors="replace").splitlines()
        return "\n".join(line for line in lines if not _CHATTER.match(line))

    def _command(self, *arguments: str) -> list[str]:
        program = shutil.which(os.environ.get("RIG_SIGROK_CLI") or "sigrok-cli")
        if program is None:
            raise InstrumentError(
                f"{self.url} needs sigrok-cli, which was not found. Install it, or set "
                "RIG_SIGROK_CLI to its path."
            )
        return [program, "-d", self._spec, *arguments]


def _environment() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C"}  # or it may print decimal commas


class Acquisition:
    """A running sigrok-cli. A byte on its stdin, or our exit, ends it. Its status means nothing."""

    def __init__(self, command: list[str]) -> None:
        self.not_before_ns = self.received_ns = time.monotonic_ns()
        self.unit_bytes: int | None = None  # of a logic sample
        self.ended = False
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=_environment(),
            bufsize=0,
        )
        assert self._process.stdout and self._process.stderr
        self._data, self._log = self._process.stdout.fileno(), self._process.stderr.fileno()
        self._open = [self._data, self._log]
        self._last_log_lines: deque[str] = deque(maxlen=3)
        self._partial_line = b""
        self._started = False

    @property
    def last_log(self) -> str:
        return "\n".join(self._last_log_lines)

    def read(self, wait_s: float) -> bytes:
        """Returns the output that has come, which may be empty."""
        looked_ns = time.monotonic_ns()
        ready = select.select(self._open, [], [], wait_s if self._started else _POLL_S)[0]
        if not ready and not self._started:
            # It logs before it starts to sample, so no sample is older than a look at an empty log.
            self.not_before_ns = looked_ns
        data = b""
        for descriptor in ready:
            if not (chunk := os.read(descriptor, 1 << 20)):
                self._open.remove(descriptor)
            elif descriptor == self._log:
                self._take_log(chunk)
            else:
                data, self.received_ns, self._started = chunk, time.monotonic_ns(), True
        self.ended = not self._open
        return data

    def ask_to_stop(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(b"\n")

    def close(self) -> None:
        with self._process as process:
            try:
                process.wait(_EXIT_S if self.ended else 0)
            except subprocess.TimeoutExpired:
                process.kill()

    def _take_log(self, chunk: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        self._started |= b"session: Starting" in b"".join([*lines, self._partial_line])
        for line in (line.decode(errors="replace") for line in lines):
            if size := re.search(r"unitsize = (\d+)", line):
                self.unit_bytes = int(size[1])
            if not _CHATTER.match(line):
                self._last_log_lines.append(line)

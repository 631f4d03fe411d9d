"""A Linux hwmon power sensor, such as an INA226 or an INA3221 board, as a meter."""

from pathlib import Path

from rig.kinds.meter import (
    BenchConfig,
    Field,
    Hertz,
    InstrumentError,
    MeterIdentity,
    MeterKind,
    PolledMeter,
    Transcript,
)

ALL_SENSORS = Path("/sys/class/hwmon")


class HwmonMeter(MeterKind):
    """A rail's `channel` N is the sensor's bus voltage `inN_input` and current `currN_input`."""

    url_form = "hwmon://CHIP or hwmon:///sys/class/hwmon/hwmonN"
    rail_keys = ("channel",)

    rate_hz: Hertz = Field(50, alias="rate", ge=1, le=1000)

    def open(self, bench: BenchConfig, transcript: Transcript) -> PolledMeter:
        folder = self._folder()

        def identity() -> MeterIdentity:
            # Only the kernel's own files have a sensor behind them.
            is_real = folder.resolve().is_relative_to("/sys")
            return MeterIdentity(url=self.url, model=_text(folder / "name"), simulated=not is_real)

        def volts_and_amps(rail: str) -> tuple[float, float]:
            channel = bench.rails[rail].channel
            millivolts = _number(folder / f"in{channel}_input")
            milliamps = _number(folder / f"curr{channel}_input")
            return millivolts / 1000, milliamps / 1000

        return PolledMeter(self.url, identity, bench.rails, volts_and_amps, self.rate_hz)

    @property
    def lock_name(self) -> str:
        return f"The sensor at {self._folder().resolve()}"

    @property
    def expected_rate_hz(self) -> float:
        return self.rate_hz

    def _folder(self) -> Path:
        """A chip's name is safer than its folder, whose number can change at a reboot."""
        if self.address.startswith("/"):
            return Path(self.address)
        found = [it.parent for it in ALL_SENSORS.glob("*/name") if _text(it) == self.address]
        if len(found) != 1:
            raise InstrumentError(
                f"{len(found)} sensors in {ALL_SENSORS} are called {self.address!r}. Load its "
                "driver or, if there are several, give the folder of one."
            )
        return found[0]


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError as error:
        raise InstrumentError(
            f"Cannot read {path}: {error.strerror}. Check the board's wiring, and each rail's "
            "`channel`."
        ) from None


def _number(path: Path) -> int:
    text = _text(path)
    if not text.removeprefix("-").isdecimal():
        raise InstrumentError(f"{path} holds {text[:20]!r}, not a number. Check the meter's URL.")
    return int(text)

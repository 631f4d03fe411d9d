"""A record of the voltages that a run has changed, so that they are put back after a crash."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from rig.capture.recorder import Instrument
from rig.models.base import Model
from rig.models.power import PowerChange
from rig.models.run import MeterIdentity
from rig.protocols import Outputs
from rig.storage.whole_files import write_whole
from sequences.bench.power import PowerControl

_SAME_WITHIN_V = 0.005

log = logging.getLogger(__name__)


class _Record(Model):
    meter: tuple[str | None, str | None]
    mode: str | None
    found_v: dict[str, float]
    left_v: dict[str, list[float]]  # two for a rail that was in the middle of a change


class ChangedVoltages:
    """Keeps a copy of the record at each of `paths`. Use it only while holding the meter's lock."""

    def __init__(self, paths: list[Path], meter: Instrument, power: PowerControl) -> None:
        self._paths, self._meter, self._power = paths, meter, power

    @contextlib.contextmanager
    def changing(
        self, identity: MeterIdentity, found_v: dict[str, float], volts: dict[str, float]
    ) -> Iterator[None]:
        """Wraps a change to `volts`. After a crash, the rails go back to `found_v`."""
        self._write(identity, found_v, volts)
        yield
        self._write(identity, found_v, {})

    def forget(self) -> None:
        for path in self._paths:
            if _is_ours(path):
                path.unlink()

    def restore(self) -> None:
        """Sets voltages and nothing else, so outputs that are off stay off."""
        if (record := self._read()) is None:
            return
        found = ", ".join(f"{rail} to {volts:g} V" for rail, volts in record.found_v.items())
        if reason := _difference(record, self._meter.identity(), self._meter.outputs()):
            log.warning("A crashed run left a voltage changed. As %s, it is not put back.", reason)
        else:
            self._power.change(PowerChange(volts=record.found_v))
            log.warning("The supply was left changed by a crash. Restored %s.", found)
        self.forget()

    def _write(
        self, identity: MeterIdentity, found_v: dict[str, float], next_v: dict[str, float]
    ) -> None:
        outputs = self._meter.outputs()
        left_v = {rail: [] if it is None else [it] for rail, it in outputs.set_v.items()}
        for rail, volts in next_v.items():
            left_v.setdefault(rail, []).append(volts)
        meter = identity.model, identity.serial
        record = _Record(meter=meter, mode=outputs.mode, found_v=found_v, left_v=left_v)
        for path in self._paths:
            write_whole(path, record.model_dump_json().encode())

    def _read(self) -> _Record | None:
        for path in filter(_is_ours, self._paths):
            try:
                return _Record.model_validate_json(path.read_bytes())
            except ValidationError:
                log.warning("%s is damaged. Check the voltages with `rig power`.", path)
                path.unlink()
        return None


def _is_ours(path: Path) -> bool:
    """Anyone can write to the lock folder, so only this user's record may set a voltage."""
    try:
        return path.lstat().st_uid == os.geteuid()
    except FileNotFoundError:
        return False


def _difference(record: _Record, identity: MeterIdentity, outputs: Outputs) -> str | None:
    """Returns how the supply differs from the state that the run left it in, or None."""
    if (identity.model, identity.serial) != record.meter:
        return "another meter answers now"
    if outputs.mode != record.mode:
        return "the meter's mode has changed since"
    for rail, left_v in record.left_v.items():
        if (set_v := outputs.set_v.get(rail)) is None:
            if left_v or rail in record.found_v:
                return f"the meter will not say how {rail} is set"
        elif all(abs(set_v - volts) > _SAME_WITHIN_V for volts in left_v):
            return f"{rail} has been set to {set_v:g} V since"
    return None

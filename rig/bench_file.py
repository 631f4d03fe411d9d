"""Writing bench files, with their comments kept."""

import io
import json
import math
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from rig.errors import BadInput
from rig.meters.accuracy import RailZero
from rig.meters.installed import MeterKinds
from rig.models.accuracy import LoadCalibration
from rig.models.rails import rail_name
from rig.text import open_text

_SAME_LOAD = 1.25


def new_bench_text(url: str, channels: dict[str, int | None], target: dict[str, str] | None) -> str:
    """`channels` has each rail with its SCPI output, if any. JSON's quoting is YAML's too."""
    rails = "".join(
        f"  {json.dumps(name)}: {{{f'channel: {number}' if number else ''}}}\n"
        for name, number in channels.items()
    )
    example = {"file": "/mnt/dut/powerrig.bin", "size": "8GiB"}
    off = "" if target else "# "
    return (
        f"version: 1\nmeter:\n  url: {json.dumps(url)}\n"
        f"# Each rail may be set to its nominal voltage ±10%, unless it has `min` and `max`.\n"
        f"rails:\n{rails}"
        "# Cuts the outputs during a capture. Take the figure from the drive's data sheet.\n"
        "# limits: {power: 15W}\n"
        "# Where I/O goes: a test file on the drive's mounted filesystem.\n"
        f"{off}targets:\n{off}  drive: {json.dumps(target or example, ensure_ascii=False)}\n"
    )


def store_zeros(path: Path, zeros: dict[str, RailZero]) -> None:
    def change(rail: str, calibration: Any) -> None:
        zero = zeros[rail]
        calibration["current_offset"] = f"{-zero.offset_a * 1e6:.1f}uA"
        calibration["current_uncertainty"] = f"{math.ceil(zero.uncertainty_a * 1e7) / 10}uA"
        calibration["current_noise"] = f"{zero.noise_a * 1e6:.1f}uA"

    _change_calibrations(path, zeros, zeros, change)


def store_loads(path: Path, loads: dict[str, LoadCalibration], used_rails: list[str]) -> None:
    """Each takes the place of any that the same meter had near the same load."""

    def change(rail: str, calibration: Any) -> None:
        new, kept = loads[rail], []
        for written in calibration.get("loads") or []:
            old = LoadCalibration.model_validate(written)
            ratio = old.resistor_ohm / new.resistor_ohm
            if old.meter != new.meter or not 1 / _SAME_LOAD < ratio < _SAME_LOAD:
                kept.append(written)
        calibration["loads"] = [*kept, new.model_dump(mode="json", exclude_none=True)]

    _change_calibrations(path, loads, used_rails, change)


def _change_calibrations(
    path: Path,
    changed: Iterable[str],
    used_rails: Iterable[str],
    change: Callable[[str, Any], None],
) -> None:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    with open_text(path, str(path)) as file:
        content = yaml.load(file.read().replace("\xa0", " "))
    rails: Any = content.get("rails") or list(used_rails)
    if isinstance(rails, list):
        content["rails"] = rails = CommentedMap(dict.fromkeys(rails))
    for key in list(rails):
        if rail_name(key) in changed:
            # Copies, as a YAML alias may share these with another rail.
            rails[key] = rail = (rails[key] or CommentedMap()).copy()
            rail["calibration"] = calibration = (rail.get("calibration") or CommentedMap()).copy()
            change(rail_name(key), calibration)
    text = io.StringIO()
    yaml.dump(content, text)
    path = path.resolve()
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.write_text(text.getvalue(), encoding="utf-8")
        shutil.copymode(path, partial)
        MeterKinds().load_bench(partial)
        partial.replace(path)
    except BadInput:
        raise BadInput(f"{path} cannot be rewritten safely. Enter the result by hand.") from None
    finally:
        partial.unlink(missing_ok=True)

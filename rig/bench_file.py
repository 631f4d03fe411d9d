"""Writing bench files, with their comments kept."""

import io
import json
import math
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from rig.analysis.bound import RailZero
from rig.errors import BadInput
from rig.meters.installed import MeterKinds
from rig.models.rails import rail_name
from rig.text import open_text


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
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    with open_text(path, str(path)) as file:
        content = yaml.load(file.read().replace("\xa0", " "))
    rails: Any = content.get("rails") or list(zeros)
    if isinstance(rails, list):
        content["rails"] = rails = CommentedMap(dict.fromkeys(rails))
    for key in list(rails):
        if zero := zeros.get(rail_name(key)):
            # Copies, as a YAML alias may share these with another rail.
            rails[key] = rail = (rails[key] or CommentedMap()).copy()
            rail["calibration"] = calibration = (rail.get("calibration") or CommentedMap()).copy()
            calibration["current_offset"] = f"{-zero.offset_a * 1e6:.1f}uA"
            calibration["current_uncertainty"] = f"{math.ceil(zero.uncertainty_a * 1e7) / 10}uA"
            calibration["current_noise"] = f"{zero.noise_a * 1e6:.1f}uA"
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
        raise BadInput(f"{path} cannot be rewritten safely. Enter the offsets by hand.") from None
    finally:
        partial.unlink(missing_ok=True)

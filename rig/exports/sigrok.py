"""A sigrok session file, for sigrok-cli and PulseView."""

import json
import zipfile
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rig.errors import BadInput
from rig.exports.formats import SIGROK_EXTRAS
from rig.exports.selection import Selection
from rig.exports.streams import Sink
from rig.protocols import Floats

_CHUNK_ROWS = 1 << 18
_UNITS = {"v": "V", "a": "A", "w": "W"}


def sigrok_notes(selection: Selection) -> list[str]:
    """Returns notes on the export. Raises if a .sr file cannot hold the selection."""
    rate_hz = 1 / _period_s(selection)
    if len(selection.parts) > 1:
        raise BadInput("A .sr file has one clock, and this run was resumed. Export a range of it.")
    if rate_hz < 1 - 1e-9:
        raise BadInput(
            "sigrok takes no rate below 1 Hz. Choose finer bins or another format.", "bin"
        )
    notes = ["sigrok calls every channel volts; the true unit is in each name. A gap is NaN."]
    if (error := abs(round(rate_hz) / rate_hz - 1)) > 1e-6:
        notes.append(f"sigrok takes whole hertz, so it shows times {error:.3%} off.")
    if selection.parts[0].trace.manifest.channel("time"):
        notes.append("sigrok has one rate, so this trace's uneven times are evened out.")
    return notes


def sigrok_chunks(selection: Selection) -> Iterator[bytes]:
    sink, period_s = Sink(), _period_s(selection)
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as session:
        for number, columns in enumerate(_even_chunks(selection), 1):
            lines = [name for name in columns if name.endswith("_digital")]
            analog = [name for name in columns if name not in lines]
            if number == 1:
                session.writestr("version", "2")
                session.writestr("metadata", _metadata(selection, lines, analog))
                extras = {"period_s": period_s, "simulated": selection.run.simulated}
                session.writestr(SIGROK_EXTRAS, json.dumps(extras))
            if lines:
                bits = np.column_stack([columns[name] > 0 for name in lines])
                packed = np.packbits(bits, axis=1, bitorder="little")
                session.writestr(f"logic-1-{number}", packed.tobytes())
            for channel, name in enumerate(analog, len(lines) + 1):
                values = columns[name].astype("<f4")
                session.writestr(f"analog-1-{channel}-{number}", values.tobytes())
            yield sink.take()
    yield sink.take()


def _period_s(selection: Selection) -> float:
    return selection.bin_s or selection.parts[0].capture.period_s


def _metadata(selection: Selection, lines: list[str], analog: list[str]) -> str:
    """sigrok needs the keys in this order."""
    keys = {"capturefile": "logic-1", "total probes": len(lines)} if lines else {}
    keys |= {"samplerate": f"{round(1 / _period_s(selection))} Hz", "total analog": len(analog)}
    keys |= {f"probe{at}": name.removesuffix("_digital") for at, name in enumerate(lines, 1)}
    for at, name in enumerate(analog, len(lines) + 1):
        stem, _, unit = name.rpartition("_")
        name = f"{stem} ({_UNITS[unit]})" if unit in _UNITS else name
        keys[f"analog{at}"] = f"simulated {name}" if selection.run.simulated else name
    keys |= {"unitsize": (len(lines) + 7) // 8} if lines else {}
    device = "".join(f"{key}={value}\n".replace("\\", "\\\\") for key, value in keys.items())
    return f"[global]\nsigrok version=0.5.2\n\n[device 1]\n{device}"


def _even_chunks(selection: Selection) -> Iterator[dict[str, Floats]]:
    """Yields chunks of equal length, with one value for each sample period."""
    chunk: dict[str, Floats] = {}
    first = end = 0
    for slots, batch in _slotted(selection):
        names = [name for name in batch.schema.names if name not in ("time_s", "samples")]
        values = {name: batch[name].cast(pa.float64()).to_numpy(False) for name in names}
        chunk = chunk or {name: np.full(_CHUNK_ROWS, np.nan) for name in names}
        while len(slots):
            count = int(np.searchsorted(slots, first + _CHUNK_ROWS))
            for name in names:
                chunk[name][slots[:count] - first] = values[name][:count]
                values[name] = values[name][count:]
            end, slots = int(slots[-1]) + 1, slots[count:]
            if len(slots):
                yield chunk
                chunk = {name: np.full(_CHUNK_ROWS, np.nan) for name in names}
                first += _CHUNK_ROWS
    yield {name: values[: end - first] for name, values in chunk.items()}


def _slotted(selection: Selection) -> Iterator[tuple[np.ndarray, pa.RecordBatch]]:
    last_s, last_slot = None, -1
    for batch in selection.batches():
        if not len(times_s := batch["time_s"].to_numpy()):
            yield np.empty(0, np.int64), batch
            continue
        steps_s = np.diff(times_s, prepend=times_s[0] if last_s is None else last_s)
        taken = np.maximum(np.round(steps_s / _period_s(selection)), 1).astype(np.int64)
        slots = last_slot + np.cumsum(taken)
        last_s, last_slot = times_s[-1], slots[-1]
        yield slots, batch

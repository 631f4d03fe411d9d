"""`-O analog`, the only analog output of sigrok-cli that streams with nothing lost."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from rig.errors import BadInput
from rig.meters.channels import parse_unit, rail_channel
from rig.models.finding import Finding
from rig.models.rails import CurrentProbe, RailConfig, VoltageProbe
from rig.models.run import Channel
from rig.protocols import Records
from rig.storage.trace.manifest import sample_dtype

_COARSE_SHARE = 0.01
_LABELS = pa.dictionary(pa.int32(), pa.string())


class AnalogDecoder:
    """Lines read `A1: 3.0902 V DC`. Channels come in runs, and each line has its own prefix."""

    output_format = "analog"

    def __init__(self, rails: dict[str, RailConfig]) -> None:
        self.channels: list[Channel] = []
        self.findings: list[Finding] = []
        self._probes: list[tuple[Channel, VoltageProbe]] = []
        self._assumed_v: dict[str, float] = {}
        for name, rail in rails.items():
            assert rail.current
            if rail.voltage:
                self._add(rail_channel(name, "voltage", "<f4", rail.voltage.scale), rail.voltage)
            else:
                self._assume_voltage(name, rail.nominal(name) or 0)
            scale = rail.current.scale / (rail.current.shunt_ohm or 1)
            self._add(rail_channel(name, "current", "<f4", scale), rail.current)
        self.inputs = list(dict.fromkeys(probe.channel for _, probe in self._probes))
        self._waiting = {name: np.empty(0, np.float32) for name in self.inputs}
        self._seen = dict.fromkeys(self.inputs, 0)
        self._steps: dict[str, float] = {}
        self._text = bytearray()

    def add(self, data: bytes, unit_bytes: int | None) -> int:
        """Stores the data, and returns the most samples that have come on any one channel."""
        start = self._text.rfind(b"\n") + 1
        self._text += data
        end = self._text.rfind(b"\n") + 1
        for name in self.inputs:
            label = f"{name}: ".encode()
            if self._text.startswith(label, start, end):
                self._seen[name] += 1
            self._seen[name] += self._text.count(b"\n" + label, start, end)
        return max(self._seen.values())

    def take(self) -> Records:
        end = self._text.rfind(b"\n") + 1
        text = bytes(self._text[:end])
        del self._text[:end]
        # Any time that passes between frames shows as a slip of the clock.
        if text := text.replace(b"FRAME-BEGIN\n", b"").replace(b"FRAME-END\n", b""):
            self._parse(text)
        count = min(map(len, self._waiting.values()))
        samples = np.empty(count, sample_dtype(self.channels))
        for column, volts in self._assumed_v.items():
            samples[column] = volts
        for channel, probe in self._probes:
            samples[channel.column] = self._waiting[probe.channel][:count]
        self._waiting = {name: values[count:] for name, values in self._waiting.items()}
        return samples

    def resolution_finding(self, samples: Records) -> Finding | None:
        """sigrok-cli rounds what it prints, which can turn a small current into zero."""
        for channel, probe in self._probes:
            if channel.type == "current" and len(samples):
                step = self._steps[probe.channel]
                if step > _COARSE_SHARE * np.abs(samples[channel.column]).mean():
                    return Finding(
                        "coarse_readings",
                        f"sigrok-cli prints the {channel.name} in steps of "
                        f"{step * channel.scale * 1e3:.3g} mA, over 1% of what it read at times, "
                        "so low power is unsure. Use a larger shunt.",
                    )
        return None

    def _add(self, channel: Channel, probe: VoltageProbe) -> None:
        self.channels.append(channel.model_copy(update={"full_scale": probe.range}))
        self._probes.append((channel, probe))

    def _assume_voltage(self, rail: str, volts: float) -> None:
        channel = rail_channel(rail, "voltage", "<f4")
        self.channels.append(channel.model_copy(update={"name": f"{rail} voltage, assumed"}))
        self._assumed_v[channel.column] = volts
        text = (
            f"The {rail} rail's voltage is not measured but taken as {volts:g} V, so its power is "
            "off by as much as its voltage is. Give the rail a `voltage` channel."
        )
        self.findings.append(Finding("assumed_voltage", text))

    def _parse(self, text: bytes) -> None:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.replace(b" DC\n", b"\n")),
            pyarrow.csv.ReadOptions(column_names=["label", "value", "unit"], use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
            pyarrow.csv.ConvertOptions(
                column_types={"label": _LABELS, "value": pa.float64(), "unit": _LABELS},
                null_values=[],
            ),
        ).unify_dictionaries()
        labels, units = (table[name].combine_chunks() for name in ("label", "unit"))
        unit_names, unit_numbers = units.dictionary.to_pylist(), units.indices.to_numpy()
        kinds = [parse_unit(unit) or ("other", 1.0) for unit in unit_names]
        values = table["value"].to_numpy() * np.array([scale for _, scale in kinds])[unit_numbers]
        for number, label in enumerate(labels.dictionary.to_pylist()):
            if (name := label.removesuffix(":")) not in self._waiting:
                raise ValueError(f"a line for {label!r}")
            mine: NDArray[np.bool_] = pc.equal(labels.indices, number).to_numpy(False)
            for unit in np.flatnonzero(np.bincount(unit_numbers[mine])):
                self._check_quantity(name, kinds[unit][0], unit_names[unit])
            self._waiting[name] = np.concatenate([self._waiting[name], values[mine]], dtype="<f4")
            line = re.search(rf"^{re.escape(name)}: [^.\s]+\.?(\d*) (\S+)".encode(), text, re.M)
            assert line
            prefix = parse_unit(line[2].decode()) or ("", 1.0)
            self._steps[name] = 10.0 ** -len(line[1]) * prefix[1]

    def _check_quantity(self, name: str, quantity: str, unit: str) -> None:
        for channel, probe in self._probes:
            reads_amps = isinstance(probe, CurrentProbe) and not probe.shunt_ohm
            if probe.channel == name and quantity != ("current" if reads_amps else "voltage"):
                raise BadInput(
                    f"Channel {name} reads {unit}, which does not give {channel.rail} what it "
                    "needs. A current read in volts needs a `shunt`; one in amps has none."
                )

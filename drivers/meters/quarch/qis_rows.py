"""QIS's stream header, and the rows of text that it describes."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from drivers.meters.quarch.frames import ProtocolError
from drivers.meters.quarch.link import Layout, true_rail
from rig.meters.channels import line_channel, parse_unit, rail_channel
from rig.models.finding import Finding
from rig.models.run import Channel
from rig.protocols import Records
from rig.storage.trace.manifest import sample_dtype
from rig.units import SECONDS_PER_UNIT

_XLC_VERSION = "4"


@dataclass(frozen=True)
class _Group:
    """Channels that share a rate. Their cells are empty in rows where they have no sample."""

    period_s: float
    averaging_code: int
    channels: dict[int, Channel]  # by column


class RowDecoder:
    def __init__(self, header: str, low_rail: str | None) -> None:
        try:
            root = ElementTree.fromstring(header)
            period = re.fullmatch(r"(\d+) ?([num]?s)", root.findtext("mainPeriod", "").lower())
            if not period:
                raise ValueError
            row_period_s = float(f"{int(period[1]) * SECONDS_PER_UNIT[period[2]]:.12g}")
            groups, self._width = _groups(root, row_period_s, low_rail)
            # Power sets the pace. A PAM's digital lines may be faster or slower.
            base = min(filter(_has_current, groups), key=lambda group: group.period_s)
            tick_s = 1e-9 if period[2] == "ns" else 1e-6
            self.is_xlc = root.findtext("legacyVersion") == _XLC_VERSION
            self._ticks = 1 if self.is_xlc else round(base.period_s / tick_s)
            self._channels = {at: c for group in groups for at, c in group.channels.items()}
            names = {channel.name for channel in self._channels.values()}
            if not self._ticks or len(names) < len(self._channels):
                raise ValueError
        except (ElementTree.ParseError, ValueError, KeyError):
            raise ProtocolError(
                f"no usable header with a current in it ({header[:60]!r})"
            ) from None
        self._base_columns = list(base.channels)
        self._held = dict.fromkeys(self._channels, 0)
        self._next_index = 0
        findings = [
            Finding(
                "coarse_readings",
                f"{', '.join(c.name for c in group.channels.values())}: sampled every "
                f"{group.period_s * 1e6:g} µs, but stored at the power's {base.period_s * 1e6:g} "
                "µs.",
            )
            for group in groups
            if group.channels and group.period_s != base.period_s
        ]
        channels = list(self._channels.values())
        self.layout = Layout(base.period_s, channels, base.averaging_code, findings=findings)

    def decode(self, text: bytes) -> tuple[NDArray[np.int64], Records, NDArray[np.int64]]:
        """Returns the samples' indices, the samples, and for each k their count in k rows."""
        table = self._parse(text)
        pace = table[str(self._base_columns[0])]
        has_sample = _is_filled(pace)
        rows = has_sample if pace.null_count else slice(None)
        samples = np.empty(len(pace) - pace.null_count, sample_dtype(self.layout.channels))
        for at, channel in self._channels.items():
            cells = table[str(at)]
            if at in self._base_columns and cells.null_count != pace.null_count:
                raise ProtocolError("a row with an empty cell")
            values = cells.to_numpy()
            if cells.null_count:  # each holds its last value
                filled = _is_filled(cells)
                values = np.append(self._held[at], values[filled])[np.cumsum(filled)]
            self._held[at] = int(values[-1])
            samples[channel.column] = (values != 0 if channel.type == "digital" else values)[rows]
        indices = table["0"].to_numpy()[rows] // self._ticks
        if self.is_xlc:  # it counts stripes, perhaps in 32 bits that wrap
            indices = self._next_index + (indices - self._next_index).astype(np.int32).astype(int)
        if (np.diff(indices, prepend=self._next_index - 1) < 1).any():
            raise ProtocolError("rows whose times go backwards")
        self._next_index = int(indices[-1]) + 1 if len(indices) else self._next_index
        return indices, samples, np.concatenate([[0], np.cumsum(has_sample)])

    def _parse(self, text: bytes) -> "pa.Table":
        types = {"0": pa.int64()} | {str(at): pa.int32() for at in self._channels}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(self._width))), use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=[""]
                ),
            )
        except pa.ArrowInvalid as error:
            raise ProtocolError(f"rows that do not fit its header ({str(error)[:100]!r})") from None
        if table["0"].null_count:
            raise ProtocolError("a row with no time")
        return table


def _is_filled(cells: "pa.ChunkedArray") -> NDArray[np.bool_]:
    return ~np.isnan(cells.to_numpy()) if cells.null_count else np.ones(len(cells), bool)


def _groups(
    root: ElementTree.Element, row_period_s: float, low_rail: str | None
) -> tuple[list[_Group], int]:
    """Returns the groups and the number of columns. `dataPosition` restarts in each group."""
    rates = {group.findtext("groupId"): group for group in root.findall("groups/group")}
    is_unsigned = root.find("legacyVersion") is not None
    groups, column = [], 1
    for element in root.findall("channels"):
        period_s, code = row_period_s, int(root.findtext("legacyAverage", "0"))
        if (rate := rates.get(element.findtext("groupId"))) is not None:
            base, exponent, code = (
                int(rate.findtext(name, ""))
                for name in ("sampleRateBase", "sampleRateExponent", "averagingRate")
            )
            period_s = max(2**code / (base * 10**exponent), row_period_s)
        entries = sorted(
            element.findall("channel"), key=lambda e: int(e.findtext("dataPosition", ""))
        )
        found = enumerate((_channel(entry, low_rail, is_unsigned) for entry in entries), column)
        groups.append(_Group(period_s, code, {at: channel for at, channel in found if channel}))
        column += len(entries)
    return groups, column


def _channel(entry: ElementTree.Element, low_rail: str | None, is_unsigned: bool) -> Channel | None:
    """Returns None for a column that QIS derives, as we compute power from calibrated values."""
    name, kind = entry.findtext("name", ""), entry.findtext("group", "").lower()
    if kind == "digital":
        return line_channel(name)
    unit = parse_unit(entry.findtext("units", ""))
    source = entry.findtext("channelDataSpecification/source", "device")
    if not unit or kind not in ("voltage", "current") or source != "device":
        return None
    # An XLC's low rail is labelled 5V even when its mode is unknown.
    rail = true_rail(name, low_rail or ("low" if is_unsigned else None))
    channel = rail_channel(rail, unit[0], "<i4", unit[1], clips_at_zero=is_unsigned)
    channel.full_scale = float(entry.findtext("maxTValue") or 0) or None
    return channel


def _has_current(group: _Group) -> bool:
    return any(channel.type == "current" for channel in group.channels.values())

"""Supplies with a log of their own: a Keysight N6705 and an R&S NGM. Both start misconfigured."""

import math
import time

import numpy as np
from numpy.typing import NDArray

from drivers.sim.sampler import Sampler
from drivers.sim.scpi import NUMBER, Commands, Rejected, ScpiSupply

Records = NDArray[np.float32]

_LIST = r"\(@([\d,]+)\)"
_ELOG_STEP_S, _ELOG_BUFFER_S = 20.48e-6, 20
_FASTLOG_CHUNK_S, _FASTLOG_CHUNKS, _FASTLOG_SETTLE_S = 0.25, 8, 0.15
_CLIPS_AT = 1.13  # times the range
_DATA_READY, _DATA_SKIPPED = 1 << 12, 1 << 11


class LoggingSupply(ScpiSupply):
    sampler: Sampler | None = None

    def range_commands(self, header: str, offered: dict[str, tuple[float, ...]]) -> Commands:
        """Autorange starts on, and at its worst: it stays in the narrowest range."""
        self._offered, self._ranges = offered, {kind: min(it) for kind, it in offered.items()}
        self._is_auto = dict.fromkeys(offered, True)
        header, outputs = f"{header}:(VOLT|CURR):RANG", r"(?:[ ,]\(@\d\))?"
        return {
            rf"{header}:AUTO OFF{outputs}": lambda kind: self._is_auto.update({kind: False}),
            rf"{header}:AUTO\?{outputs}": lambda kind: str(int(self._is_auto[kind])),
            rf"{header} ([\w.]+){outputs}": self._set_range,
            rf"{header}\?{outputs}": lambda kind: f"{self._ranges[kind]:+.3E}",
        }

    def _set_range(self, kind: str, wanted: str) -> None:
        least = max(self._offered[kind]) if wanted == "MAX" else float(wanted)
        if not (fitting := [top for top in self._offered[kind] if top >= least]):
            raise Rejected('-222,"Data out of range"')
        if not self._is_auto[kind]:
            self._ranges[kind] = min(fitting)

    def start_log(self, rails: list[str], period_s: float) -> None:
        self._logged_rails = rails
        self.sampler = Sampler(self.outputs, rails, period_s, False, self.options, self.truth)

    def stop_log(self) -> None:
        if self.sampler:
            self.sampler.stop()
        self.sampler = None

    def tick(self, now_s: float) -> float:
        super().tick(now_s)
        if not self.sampler:
            return now_s
        kind = self.sampler.tick(now_s, self.fault)
        self.pending_fault = kind or self.pending_fault
        for _, rows in self.sampler.due():
            records = (rows[:, :-1] / np.resize([1e3, 1e6], rows.shape[1] - 1)).astype(np.float32)
            tops = np.resize([self._ranges["VOLT"], self._ranges["CURR"]], records.shape[1])
            tops = _CLIPS_AT * tops
            limits_a = list(map(self.protection.level_a, self._logged_rails))
            tops[1::2] = np.minimum(tops[1::2], limits_a)
            np.minimum(records, tops.astype(np.float32), out=records)
            if self.pending_fault == "overload":
                records[:5, 1], self.pending_fault = 9.9e37, None
            self.store(records)
        return self.sampler.sampled_until_s

    def store(self, records: Records) -> None:
        """Adds records to the log. Each has volts and amps for each rail in turn."""
        raise NotImplementedError


class N6705(LoggingSupply):
    def output_commands(self) -> Commands:
        self._settings = {"FORM": "ASC", "FORM:BORD": "NORM", "CURR:MINM": "ON", "VOLT": "OFF"}
        self._period_s = 0.1
        self._logs: dict[str, Records] = {}
        rail = self.rail
        return {
            rf"MEAS:(VOLT|CURR)\? {_LIST}": lambda kind, n: self.measure(kind, rail(n)),
            rf"VOLT\? {_LIST}": lambda n: self.level(rail(n)),
            rf"VOLT {NUMBER},{_LIST}": lambda volts, n: self.set_level(volts, rail(n)),
            rf"OUTP\? {_LIST}": lambda n: str(int(self.outputs.on[rail(n)])),
            rf"OUTP (ON|OFF),{_LIST}": lambda state, n: self.outputs.switch(state == "ON", rail(n)),
            r"(?:ABOR:TRAN |VOLT:MODE FIX,|TRIG:ELOG:SOUR IMM,)\(@.*": lambda: None,
            **self.range_commands("SENS:ELOG", {"VOLT": (5.5, 51), "CURR": (0.1, 3.06)}),
            r"(FORM|FORM:BORD) (\w+)": self._settings.__setitem__,
            r"SENS:ELOG:FUNC:([\w:]+) (ON|OFF),\(@.*": self._settings.__setitem__,
            rf"SENS:ELOG:PER {NUMBER},\(@.*": self._set_period,
            r"SENS:ELOG:PER\? \(@.*": lambda: f"{self._period_s:+.8E}",
            rf"INIT:ELOG {_LIST}": self._begin,
            r"ABOR:ELOG \(@.*": self.stop_log,
            rf"FETC:ELOG\? (\d+),{_LIST}": self._fetch,
        }

    def store(self, records: Records) -> None:
        kept = round(_ELOG_BUFFER_S / self._period_s)  # older records are silently overwritten
        for at, number in enumerate(self._logs):
            pairs = records[:, 2 * at : 2 * at + 2]
            self._logs[number] = np.concatenate([self._logs[number], pairs])[-kept:]

    def _set_period(self, period_s: str) -> None:
        self._period_s = round(float(period_s) / _ELOG_STEP_S) * _ELOG_STEP_S

    def _begin(self, numbers: str) -> None:
        self._logs = {number: np.empty((0, 2), np.float32) for number in numbers.split(",")}
        self.start_log(list(map(self.rail, self._logs)), self._period_s)

    def _fetch(self, most: str, number: str) -> bytes | str:
        if not self.sampler or number not in self._logs:
            raise Rejected('+303,"There is not a valid acquisition to fetch from"')
        pairs, self._logs[number] = np.split(self._logs[number], [int(most)])
        settings = self._settings
        columns = [1, 1, 1] if settings["CURR:MINM"] == "ON" else [1]
        if settings["VOLT"] == "ON":
            columns.append(0)
        values = pairs[:, columns].ravel()
        if settings["FORM"] != "REAL":
            return ",".join(f"{value:+.6E}" for value in values)
        dtype = "<f4" if settings["FORM:BORD"] == "SWAP" else ">f4"
        return self.block(values.astype(dtype).tobytes())


class Ngm(LoggingSupply):
    def output_commands(self) -> Commands:
        self._settings = {"SRAT": "S100", "TARG": "USB"}
        self._enabled = {"OPER": 0, "QUES": 0}
        self._events = {"OPER": 0, "QUES": 0}
        self._filling: list[Records] = []
        self._chunks: list[Records] = []
        self._stopped_s = -math.inf
        register = r"STAT:(OPER|QUES):INST:ISUM\d"
        return super().output_commands() | {
            r"INST OUT(\d)": self.select,
            r"ARB:STAT 0|STAT:\w+:INST:ISUM\d:ENAB \d+": lambda: None,
            rf"{register}:PTR (\d+)": lambda name, bits: self._enabled.update({name: int(bits)}),
            rf"{register}:EVEN\?": self._read_events,
            **self.range_commands("SENS", {"VOLT": (6, 20), "CURR": (0.01, 0.1, 1, 10)}),
            r"FLOG:(TARG|SRAT) (\w+)": self._configure,
            r"FLOG:SRAT\?": lambda: self._settings["SRAT"],
            r"FLOG:STAT ([01])": self._switch_log,
            r"FLOG:DATA\?": self._data,
        }

    def clear_status(self) -> None:
        super().clear_status()
        self._events = dict.fromkeys(self._events, 0)

    def store(self, records: Records) -> None:
        self._filling.append(records)
        rows = round(self._rate_hz * _FASTLOG_CHUNK_S)
        while sum(map(len, self._filling)) >= rows:
            chunk, *self._filling = np.split(np.concatenate(self._filling), [rows])
            self._chunks = [*self._chunks, chunk] if self.options.queues_chunks else [chunk]
            if len(self._chunks) > _FASTLOG_CHUNKS or self.pending_fault == "overrun":
                self._chunks, self.pending_fault = [chunk], None
                self._events["QUES"] |= _DATA_SKIPPED & self._enabled["QUES"]
            self._announce()

    def _announce(self) -> None:
        is_ready = bool(self._chunks) and self._settings["TARG"] == "SCPI"
        self._events["OPER"] = _DATA_READY & self._enabled["OPER"] if is_ready else 0

    @property
    def _rate_hz(self) -> int:
        return int(self._settings["SRAT"][1:].replace("K", "000"))

    def _read_events(self, name: str) -> str:
        bits, self._events[name] = self._events[name], 0
        return str(bits)

    def _configure(self, setting: str, value: str) -> None:
        if self.sampler or time.monotonic() < self._stopped_s + _FASTLOG_SETTLE_S:
            raise Rejected('-221,"Settings conflict"')
        self._settings[setting] = value

    def _switch_log(self, state: str) -> None:
        self.stop_log()
        self._filling, self._chunks, self._stopped_s = [], [], time.monotonic()
        if state == "1":
            self.start_log([self.selected], 1 / self._rate_hz)

    def _data(self) -> bytes:
        data = self._chunks.pop(0).astype("<f4").tobytes() if self._chunks else b""
        self._announce()
        return self.block(data)

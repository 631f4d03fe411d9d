"""One stream through QIS, from `rec stream` until its backlog is empty."""

import contextlib
import math
import re
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from drivers.meters.quarch.frames import ProtocolError
from drivers.meters.quarch.link import STREAM_FAULTS, Layout, Link
from drivers.meters.quarch.qis_client import QisClient
from drivers.meters.quarch.qis_rows import RowDecoder
from rig.errors import InstrumentError
from rig.meters.blocks import SILENCE_DEADLINE_S, unbroken_blocks
from rig.models.finding import Finding
from rig.protocols import ARRIVAL, Block
from rig.storage.trace.manifest import sample_dtype

_END = b"eof"  # fewer rows were ready than a read can hold
_START_DEADLINE_S = 12  # a slow stream fills its first frame slowly
_STALE_STATE_S = 1
_FRAME_STRIPES = 128
_BACKLOG_S = 0.1
_STALE_READS = 4000  # enough to empty a full buffer


class QisStream:
    """One thread iterates `blocks`. Others may call `stop`."""

    def __init__(
        self,
        link: Link,
        client: QisClient,
        device: str,
        read_interval_s: float,
        block_s: float,
        settings: dict[str, Any],
    ) -> None:
        self._link, self._client, self._device = link, client, device
        self._read_interval_s = read_interval_s
        self._block_ns = round(block_s * 1e9)
        self._settings = settings | {"read_interval_s": read_interval_s}
        self._reads: list[tuple[bytes, int, int]] = []  # rows, their number, and when they came
        self._caught_up = True
        self._stop_asked = False
        self._stopped_at_s: float | None = None
        self._decoder: RowDecoder | None = None
        self._next_index = 0
        self._rows_read = self._rows_when_caught_up = 0
        self._late_rows: tuple[int, int] | None = None  # from the first backlog to the last

    def open(self, low_rail: str | None) -> tuple[Layout, int]:
        self._discard_old_rows()
        command_ns = time.monotonic_ns()
        if not (reply := self._link.ask("rec stream")).startswith("OK"):
            raise self._error(f"refused `rec stream` ({reply[:80]!r}). Check its fixture and mode")
        try:
            # Until rows come, the header and the state may still be the last stream's.
            while not self._read():
                waited_s = (time.monotonic_ns() - command_ns) / 1e9
                state = self._ask("stream?") if waited_s > _STALE_STATE_S else "Running"
                if not state.startswith("Running") or waited_s > _START_DEADLINE_S:
                    self._raise_fault(state)
                    raise self._error("sent no rows after `rec stream`. Restart it, and QIS")
                time.sleep(self._read_interval_s)
            self._decoder = RowDecoder(self._ask("stream text header"), low_rail)
        except (InstrumentError, ProtocolError) as error:
            self._abandon()
            raise self._garbled(error) from None
        return replace(self._decoder.layout, settings=self._settings), command_ns

    def blocks(self) -> Iterator[Block]:
        try:
            try:
                state = yield from self._read_to_end()
            except InstrumentError:
                yield from self._decode()
                raise
            yield from self._decode()
            self._raise_fault(state)
        except (InstrumentError, ProtocolError) as error:
            self._abandon()
            raise self._garbled(error) from None
        if (left := re.search(r"Buffered: (\d+)", state)) and int(left[1]):
            text = f"QIS counted {left[1]} last rows that it did not hand over."
            yield self._finding_block("gaps", text)
        if self._late_rows and self._decoder and self._decoder.is_xlc:
            from_s, to_s = (rows * self._decoder.layout.period_s for rows in self._late_rows)
            yield self._finding_block(
                "backlog",
                f"QIS had a backlog at times between {from_s:.1f} and {to_s:.1f} s. With an XLC it "
                "then gives a few samples the values of later ones, so distrust a lone spike "
                "there.",
            )

    def stop(self) -> None:
        self._stop_asked = True

    def _read_to_end(self) -> Generator[Block, None, str]:
        """Yields blocks until no row is left, and returns the stream's last state."""
        assert self._decoder
        silence_s = SILENCE_DEADLINE_S + _FRAME_STRIPES * self._decoder.layout.period_s
        heard_s, block_end_ns = time.monotonic(), time.monotonic_ns() + self._block_ns
        while True:
            if self._stop_asked and not self._stopped_at_s:
                self._link.ask("rec stop")
                self._stopped_at_s = heard_s = time.monotonic()
            elif self._stopped_at_s and time.monotonic() > self._stopped_at_s + silence_s:
                if self._ask("stream?").startswith("Running"):
                    raise self._error("went on streaming after `rec stop`. Restart it, and QIS")
                self._stopped_at_s = math.inf  # only the backlog is left
            if self._caught_up:
                time.sleep(self._read_interval_s)
            if self._read():
                heard_s = time.monotonic()
            elif not (state := self._ask("stream?")).startswith("Running"):
                if not self._read():  # rows can be held back until the stream has stopped
                    return self._ask("stream?") if state.startswith("Stopped: User") else state
            elif time.monotonic() - heard_s > silence_s:
                raise self._error(
                    f"gave `stream text all` no rows for {silence_s:.0f} s. Check its cable and "
                    "power, and restart QIS"
                )
            if self._client.received_ns >= block_end_ns:
                block_end_ns = self._client.received_ns + self._block_ns
                yield from self._decode()

    def _read(self) -> bool:
        """Fetches the waiting rows, and returns whether there were any."""
        reply = self._ask_bytes("stream text all").strip(b"\r\n")
        self._caught_up = reply.endswith(_END) or reply.startswith(b"Header Not Available")
        if reply[:1].isdigit() or reply[:1] == b"-":
            rows = reply.removesuffix(_END)
            if not rows.endswith(b"\r\n") or rows.endswith(b"\n\r\n"):
                rows = rows.rstrip(b"\r\n") + b"\r\n"
            # Far quicker than `rows.count`, on 15 MB a second.
            count = int(np.count_nonzero(np.frombuffer(rows, np.uint8) == ord("\n")))
            self._reads.append((rows, count, self._client.received_ns))
            self._note_backlog(count)
            return True
        if not self._caught_up:
            raise self._error(
                f"is lost: QIS answered `stream text all` with {reply.strip()[:80]!r}. Check its "
                "cable and power, and restart QIS"
            )
        return False

    def _note_backlog(self, rows: int) -> None:
        self._rows_read += rows
        waiting = self._rows_read - self._rows_when_caught_up
        period_s = self._decoder.layout.period_s if self._decoder else 0
        if waiting > _FRAME_STRIPES and waiting * period_s > _BACKLOG_S:
            first = self._late_rows[0] if self._late_rows else self._rows_when_caught_up
            self._late_rows = first, self._rows_read
        if self._caught_up:
            self._rows_when_caught_up = self._rows_read

    def _decode(self) -> Iterator[Block]:
        assert self._decoder
        reads, self._reads = self._reads, []
        if not reads:
            return
        texts, row_counts, times_ns = zip(*reads, strict=True)
        indices, samples, samples_in = self._decoder.decode(b"".join(texts))
        if not len(indices):
            return
        arrivals = [
            (int(indices[count - 1]) + 1, arrived_ns)
            for count, arrived_ns in zip(samples_in[np.cumsum(row_counts)], times_ns, strict=True)
            if count
        ]
        yield from unbroken_blocks(indices, samples, arrivals)
        self._next_index, expected = int(indices[-1]) + 1, self._next_index + len(indices)
        if self._next_index > expected:
            text = "QIS skipped rows, which are gaps. Does another program read them?"
            yield self._finding_block("gaps", text)

    def _finding_block(self, code: str, text: str) -> Block:
        assert self._decoder
        nothing = np.empty(0, sample_dtype(self._decoder.layout.channels))
        return Block(self._next_index, nothing, np.empty(0, ARRIVAL), finding=Finding(code, text))

    def _discard_old_rows(self) -> None:
        for _ in range(_STALE_READS):
            if not self._ask_bytes("stream text all").lstrip()[:1].isdigit():
                break

    def _raise_fault(self, state: str) -> None:
        reason = state.partition("\n")[0].removeprefix("Stopped:").strip()
        if reason not in ("User", "Running", ""):
            other = f"QIS says {reason[:80]!r}. Check its cable and power, and restart QIS"
            raise self._error(f"ended the stream: {STREAM_FAULTS.get(reason.lower(), other)}")

    def _abandon(self) -> None:
        """Stops the stream, as QIS would otherwise keep buffering and refuse the next capture."""
        with contextlib.suppress(InstrumentError):
            self._link.ask("rec stop")

    def _ask(self, command: str) -> str:
        return self._ask_bytes(command).decode("ascii", "replace").strip()

    def _ask_bytes(self, command: str) -> bytes:
        try:
            return self._client.ask_bytes(f"{self._device} {command}")
        except InstrumentError as error:
            raise InstrumentError(f"Lost the meter at {self._link.url}. {error}") from None

    def _garbled(self, error: InstrumentError | ProtocolError) -> InstrumentError:
        if isinstance(error, InstrumentError):
            return error
        return self._error(f"is garbled: for `stream text`, QIS gave {error}. Restart both")

    def _error(self, what: str) -> InstrumentError:
        return InstrumentError(f"The meter at {self._link.url} {what}.")

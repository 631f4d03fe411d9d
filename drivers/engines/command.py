"""A bench file's command, with I/O figures from the kernel's counters for the drive."""

import inspect
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from drivers.engines import command_job
from drivers.engines.figures import Direction, Latencies, io_figures, series_points
from drivers.host.computer import JOB_FILE, RESULT_FILE, Computer, run_program
from rig.errors import WorkloadError
from rig.models.commands import CommandConfig
from rig.models.run import EngineInfo, IoFigures
from rig.protocols import Checkpoint, CommandRun, Drive, Floats

_LOOK_EVERY_S = 0.04
_START_AND_EXIT_S = 0.002
_SECTOR_BYTES = 512
_COLUMNS = [0, 2, 3, 4, 6, 7]  # of a `stat` file: I/Os, sectors and ms, for reads and for writes
_LEAST_MS = 50  # the kernel gives whole ms, so a smaller sum is too coarse for a mean
_SHOWN_LINES, _SHOWN_CHARACTERS = 5, 500


class CommandEngine:
    def __init__(
        self,
        computer: Computer,
        commands: Mapping[str, CommandConfig],
        drives: Mapping[str, Drive],
        counters: Callable[[str], str | None],
    ) -> None:
        """`counters` gives the path of the kernel's `stat` file for a target, by its name."""
        self.commands = commands
        self._computer, self._drives, self._counters = computer, drives, counters

    def run(
        self, name: str, target: str | None, checkpoint: Checkpoint, starting: Callable[[], None]
    ) -> CommandRun:
        machine = self._computer.machine
        self._write_back(target, checkpoint)  # older writes are not the command's work
        path = self._counters(target) if target else None
        log = _CounterLog(lambda: machine.read_text(path) if path else None)

        def watch() -> None:
            checkpoint()
            log.read_if_due()

        starting()
        log.read()
        (start_ns, end_ns), doubt_s = self._computer.our_times(self._execute(name, watch))
        if self._write_back(target, watch):
            end_ns = time.monotonic_ns()
        log.read()
        io = log.figures(start_ns, end_ns, machine.facts()["kernel"])
        return CommandRun((start_ns, end_ns), doubt_s + _START_AND_EXIT_S, io, bool(log.rows))

    def _execute(self, name: str, checkpoint: Checkpoint) -> list[int]:
        """Runs the command, and returns its start and end by its host's clock."""
        machine, command = self._computer.machine, self.commands[name]
        job = {"words": command.words, "folder": command.folder and str(command.folder)}
        files = {JOB_FILE: json.dumps(job), "job.py": inspect.getsource(command_job)}
        with self._computer.job_folder(files, {}) as folder:
            program = [machine.python_command(command_job.__name__)[0], "job.py"]
            status, output = run_program(machine, program, command.timeout_s, checkpoint, folder)
            if status is None:
                raise WorkloadError(
                    f"The command {name!r} was stopped after {command.timeout_s:g} s. Raise its "
                    "`timeout` in the bench file."
                )
            if status:
                raise WorkloadError(f"The command {name!r} could not be run. {_end_of(output)}")
            result = json.loads(machine.read_folder(folder, RESULT_FILE)[RESULT_FILE])
        if status := result["status"]:
            how = f"with status {status}" if status > 0 else f"on signal {-status}"
            printed = _end_of(result["output"]) or "nothing"
            raise WorkloadError(f"The command {name!r} ended {how}. It last printed: {printed}")
        return list(result["window_ns"])

    def _write_back(self, target: str | None, checkpoint: Checkpoint) -> bool:
        """Returns whether cached writes may have reached the drive."""
        if target is None:  # with no target, any filesystem may be on the drive
            run_program(self._computer.machine, ["sync"], 3600, checkpoint)
            return True
        # In a thread, as the counters must be read and a cancel heard while it lasts.
        pool = ThreadPoolExecutor(1)
        flushing = pool.submit(self._drives[target].write_back)
        pool.shutdown(wait=False)
        while wait([flushing], _LOOK_EVERY_S).not_done:
            checkpoint()
        return flushing.result()


class _CounterLog:
    def __init__(self, read_text: Callable[[], str | None]) -> None:
        self._read_text = read_text
        self.rows: list[list[int]] = []  # the time in ns, and then `_COLUMNS`

    def read(self) -> None:
        if text := self._read_text():
            fields = text.split()
            self.rows.append([time.monotonic_ns(), *(int(fields[at]) for at in _COLUMNS)])
        elif self.rows:
            raise WorkloadError("The drive vanished while the command ran. Check its link.")

    def read_if_due(self) -> None:
        if self.rows:
            # A long command's series has long intervals, so it needs fewer readings.
            every_ns = max(_LOOK_EVERY_S * 1e9, (self.rows[-1][0] - self.rows[0][0]) / 20_000)
            if time.monotonic_ns() - self.rows[-1][0] >= every_ns:
                self.read()

    def figures(self, start_ns: int, end_ns: int, kernel: str) -> IoFigures | None:
        """Returns None if no data was moved."""
        if not self.rows:
            return None
        rows, window_s = np.array(self.rows) - self.rows[0], (end_ns - start_ns) / 1e9
        if not rows[-1, [2, 5]].any():
            return None
        if not rows[-1, 5]:  # the kernel counts a cache flush, like our own, as an empty write
            rows[:, 4:] = 0
        times_s = (rows[:, 0] + self.rows[0][0] - start_ns) / 1e9
        edges_s = np.linspace(0, window_s, series_points(window_s) + 1)
        read, write = (_direction(times_s, rows[:, at : at + 3], edges_s) for at in (1, 4))
        engine = EngineInfo(
            name="command", version=f"on Linux {kernel}", io_engine="block counters"
        )
        io = io_figures(read, write, window_s, engine)
        read_ms, write_ms = (
            int(np.sum(np.diff(rows[:, at]) % 2**32)) for at in (3, 6)
        )  # the counters wrap at 32 bits
        for transfer, ms in ((io.read, read_ms), (io.write, write_ms), (io, read_ms + write_ms)):
            if transfer and ms >= _LEAST_MS:
                transfer.latency_us = {"mean": ms * 1000 / transfer.ios}
        return io


def _direction(times_s: Floats, counts: Floats, edges_s: Floats) -> Direction:
    ios, sectors, _ = map(int, counts[-1])
    so_far = np.interp(edges_s, times_s, counts[:, 0])
    so_far[[0, -1]] = 0, ios  # the first and last readings lie just outside the window
    return Direction(np.diff(so_far).tolist(), Latencies(), sectors * _SECTOR_BYTES / max(ios, 1))


def _end_of(output: str) -> str:
    lines = " / ".join(output.strip().splitlines()[-_SHOWN_LINES:])[-_SHOWN_CHARACTERS:]
    return "".join(it if it.isprintable() else " " for it in lines)

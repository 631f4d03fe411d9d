"""Progress on stderr: a bar on a terminal, and a line for each step elsewhere."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from rig.models.run import Run
from rig.service import Bench
from rig.text import printable

_LINE_EVERY_S = 10
_POLL_S = 0.2
_NEAR_END_S, _MID_RUN_POLLS = 5, 5  # poll less often in the middle of a run
_AGAIN_AFTER_S = 1  # a closing terminal can signal twice


def progress_bar() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        disable=not sys.stderr.isatty(),
    )


@contextlib.contextmanager
def share_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that shows the share done: as a bar, or as lines off a terminal."""
    said_s = time.monotonic()
    with progress_bar() as bar:
        task = bar.add_task(printable(title), total=1, note="")

        def advance(share: float) -> None:
            nonlocal said_s
            bar.update(task, completed=share, note=f"{share:.0%}")
            if bar.disable and time.monotonic() > said_s + _LINE_EVERY_S:
                said_s = time.monotonic()
                print(f"{printable(title)}: {share:.0%}", file=sys.stderr, flush=True)

        yield advance


def follow(service: Bench, run: Run, interrupted: threading.Event, open_ended: bool = False) -> Run:
    """Shows progress until the run ends. Ctrl-C cancels it, or stops an open-ended recording."""
    stopping, stopped_s, title = False, 0.0, None
    ask_at_s = time.monotonic() + _NEAR_END_S
    with progress_bar() as bar:
        task = bar.add_task(run.state, total=None, note="")
        while not run.ended:
            if interrupted.is_set() and stopping and time.monotonic() > stopped_s + _AGAIN_AFTER_S:
                service.cancel(run.id, teardown=False)
            elif interrupted.is_set() and not stopping:
                stopping, stopped_s = True, time.monotonic()
                bar.update(task, description="stopping", note="")
                if open_ended and run.state == "running":
                    service.recordings.stop(run.id)
                else:
                    service.cancel(run.id)
                if (run.sequence or {}).get("teardown"):
                    print(
                        "Running the teardown. Ctrl-C again stops it.", file=sys.stderr, flush=True
                    )
            if stopping:
                interrupted.clear()
            if run.state == "queued" and time.monotonic() > ask_at_s:
                ask_at_s = time.monotonic() + _LINE_EVERY_S
                if (trip := service.state().trip) and trip != title:
                    title = trip
                    print(
                        printable(f"It waits, as a limit tripped. {trip}"),
                        file=sys.stderr,
                        flush=True,
                    )
            if (progress := run.progress) and not stopping:
                previous, title = title, f"{progress.step + 1}/{progress.steps} {progress.name}"
                elapsed_s, left_s = progress.elapsed_s, progress.remaining_s
                left = progress.text if left_s is not None else ""
                if bar.disable and title != previous:
                    print(f"{title} ({left})" if left else title, file=sys.stderr, flush=True)
                bar.update(
                    task,
                    description=title,
                    completed=elapsed_s,
                    total=None if left_s is None else elapsed_s + left_s,
                    note=left or f"{elapsed_s:.0f} s, Ctrl-C ends it",
                )
            for _ in range(_MID_RUN_POLLS if _is_mid_run(run) and not stopping else 1):
                if not interrupted.is_set():
                    time.sleep(_POLL_S)
            run = service.runs.get(run.id, first_segment=None)
    return service.runs.get(run.id)


def _is_mid_run(run: Run) -> bool:
    times_s = (run.progress.elapsed_s, run.progress.remaining_s) if run.progress else (0, 0)
    return all(time_s is None or time_s > _NEAR_END_S for time_s in times_s)

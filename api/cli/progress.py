"""Progress on stderr: a bar on a terminal, and a line for each step elsewhere."""

import sys
import threading
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from rig.client import Client
from rig.models.run import Run
from sequences.service import Service

_POLL_S = 0.2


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


def follow(
    service: Service | Client, run: Run, interrupted: threading.Event, open_ended: bool = False
) -> Run:
    """Until the run ends. Ctrl-C finishes an open-ended recording, and cancels anything else."""
    stopping, title = False, None
    with progress_bar() as bar:
        task = bar.add_task(run.state, total=None, note="")
        while not run.ended:
            if interrupted.is_set() and not stopping:
                stopping = True
                bar.update(task, description="stopping", note="")
                (service.stop if open_ended and run.state == "running" else service.cancel)(run.id)
            if (progress := run.progress) and not stopping:
                previous, title = title, f"{progress.step + 1}/{progress.steps} {progress.name}"
                if bar.disable and title != previous:
                    print(title, file=sys.stderr, flush=True)
                elapsed_s, left_s = progress.elapsed_s, progress.remaining_s
                bar.update(
                    task,
                    description=title,
                    completed=elapsed_s,
                    total=None if left_s is None else elapsed_s + left_s,
                    note=f"{elapsed_s:.0f} s, Ctrl-C ends it"
                    if left_s is None
                    else f"{left_s:.0f} s left",
                )
            time.sleep(_POLL_S)
            run = service.run(run.id, first_segment=None)
    return service.run(run.id)

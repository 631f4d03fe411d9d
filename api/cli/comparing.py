"""`rig diff`."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.context import Backend, Data, Json, Url
from rig.text import check_readable

if TYPE_CHECKING:
    from rig.models.diff import Diff
    from rig.models.run import Run

_SIDE = "A run or its saved JSON. Join repeats with commas."


def diff(
    context: typer.Context,
    first: Annotated[str, typer.Argument(metavar="FIRST", help=_SIDE)],
    second: Annotated[str, typer.Argument(metavar="SECOND", help=_SIDE)],
    figures: Annotated[
        bool, typer.Option("--figures", help="List every figure, and not only the main ones.")
    ] = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Say whether the second run really differs from the first."""
    from api.cli import display
    from rig.analysis.diff import diff_runs

    backend = Backend.of(context, data, url)
    sides = (
        [run_or_file(backend, name.strip()) for name in names if name.strip()]
        for side in (first, second)
        for names in [[side] if Path(side).is_file() else side.split(",")]
    )
    display.show(diff_runs(*sides), as_json, lambda found: _print_diff(found, figures))


def run_or_file(backend: Backend, name: str) -> Run:
    from rig.client.baselines import load_run

    if Path(name).suffix or Path(name).is_file():
        check_readable(Path(name), name)
        return load_run(name)
    with backend.runs() as stored:
        return stored.get(name)


def _print_diff(found: Diff, every_figure: bool) -> None:
    from api.cli.terminal import label, say, table
    from rig.figures.table import FIGURES

    for side, ids in (("first", found.first), ("second", found.second)):
        say(f"{side}: {', '.join(run_id[:8] for run_id in ids)}")
    label(found.simulated)
    shown = (it for it in found.rows if every_figure or FIGURES[it.figure].shown_in != "details")
    for _, group in itertools.groupby(shown, lambda row: row.pair):
        rows = list(group)
        cells = (
            [
                row.figure + (" !" if row.doubts else ""),
                *(row.first.text, row.second.text, row.percent_text or row.text, row.verdict),
            ]
            for row in rows
        )
        counts = rows[0].repeats
        repeats = f" ({counts[0]} and {counts[1]} repeats)" if max(counts) > 1 else ""
        print()
        say(rows[0].segment + repeats)
        table(["figure", "first", "second", "difference", "verdict"], cells)
        if doubts := dict.fromkeys(code for row in rows for code in row.doubts):
            say(f"! in doubt: {', '.join(doubts)}. `rig show` says why.")
    print()
    if found.unpaired:
        say(f"Only one side has: {'; '.join(found.unpaired)}.")
    for note in found.notes:
        say(note)

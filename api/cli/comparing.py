"""`rig diff`."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.context import Backend, Data, Json, Url

if TYPE_CHECKING:
    from rig.models.diff import Diff
    from rig.models.run import Run

_SIDE = "A run, a baseline, or the file of one. Join repeats with commas."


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
        [run for it in run_names(side) for run in _runs(backend, it)] for side in (first, second)
    )
    display.show(diff_runs(*sides), as_json, lambda found: _print_diff(found, figures))


def run_names(text: str) -> list[str]:
    names = [text] if Path(text).is_file() else [it.strip() for it in text.split(",")]
    return list(filter(None, names)) or [text]


def _runs(backend: Backend, name: str) -> list[Run]:
    from rig.client.baselines import is_file, saved_runs

    if is_file(name):
        return saved_runs(name)
    with backend.runs() as stored:
        is_baseline = any(it.name == name for it in stored.baselines())
        return stored.baseline(name).runs if is_baseline else [stored.get(name)]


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

"""Lines and tables. Users' text goes in as `Text`, so that it is never taken for markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rig.text import printable

_SIMULATED = "SIMULATED: no physical drive was measured"


def say(text: str) -> None:
    if text:
        print(printable(text))


def label(simulated: bool) -> None:
    if simulated:
        Console().print(Text(_SIMULATED, style="bold yellow"))


def page_width() -> int:
    return max(Console().width, 80) if sys.stdout.isatty() else 100


def table(headings: Sequence[str], rows: Iterable[list[str]], text_columns: int = 1) -> None:
    # A figure is never cut to fit: names wrap first, and then the terminal wraps the lines.
    width = page_width()
    padding = (0, int(width >= 100), 0, 0)
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=padding, show_edge=False)
    for at, heading in enumerate(headings):
        is_text = at < text_columns
        grid.add_column(
            heading, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold"
        )
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=width).print(grid, crop=False)

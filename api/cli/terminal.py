"""Lines and tables. Users' text goes in as `Text`, so that it is never taken for markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_SIMULATED = "SIMULATED: no physical drive was measured"


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:g} µs"
    return f"{seconds * 1e3:g} ms" if seconds < 1 else f"{seconds:g} s"


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def say(text: str) -> None:
    if text:
        print(printable(text))


def label(simulated: bool) -> None:
    if simulated:
        Console().print(Text(_SIMULATED, style="bold yellow"))


def table(headings: Sequence[str], rows: Iterable[list[str]], text_columns: int = 1) -> None:
    # A figure is never cut to fit: names wrap first, and then the terminal wraps the lines.
    width = max(Console().width, 80) if sys.stdout.isatty() else 200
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

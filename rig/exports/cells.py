"""Keeping users' text as text, in spreadsheets, Markdown and file names."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

Cell = str | float | bool | None


def inert(text: str) -> str:
    """Puts a quote before text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]", text) else text


def csv_text(rows: Iterable[Sequence[Cell]], delimiter: str = ",") -> str:
    def spelt(cell: Cell) -> str:
        if isinstance(cell, str):
            return inert(cell)
        return (
            "" if cell is None else str(cell).lower() if isinstance(cell, bool) else f"{cell:.12g}"
        )

    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows(map(spelt, row) for row in rows)
    return text.getvalue()


def markdown_text(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|~$#!]|:(?=//)|(?<=www)\.)", r"\\\1", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def slug(text: str, longest: int = 80) -> str:
    plain = unicodedata.normalize("NFKD", text.replace("µ", "u")).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))[:longest].strip("-")

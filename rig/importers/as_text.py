"""Files that are read by first writing them out as a plain table."""

import csv
import gzip
import json
import re
import zlib
from pathlib import Path

from rig.errors import BadInput
from rig.exports.formats import JSON_TRACE_LINE
from rig.importers.expansion import check_expansion
from rig.importers.sheets import workbook_sheets
from rig.models.finding import Finding
from rig.storage.store import check_room
from rig.text import Upload, open_text

PTDAEMON_ROW = re.compile(
    r'"?Time"?([,;\t|]) *"?([^,;\t|"]+)"?\1 *"?Watts"?\1 *"?([^"]*?)"?\1'
    r'(?:.*\1 *"?Mark"?\1 *"?([^,;\t|"\n]*))?',
    re.IGNORECASE,
)

PTDAEMON_COLUMNS = ["time", "power W", "annotation"]  # on AC, volts x amps is not power

_COPY_BYTES = 1 << 24


def gunzipped(file: Upload, target: Path) -> Upload:
    try:
        with gzip.open(file.path) as packed, target.open("wb") as plain:
            while data := packed.read(_COPY_BYTES):
                check_expansion(file.label, file.path.stat().st_size, plain.tell() + len(data))
                check_room(target.parent, len(data), file.label)
                plain.write(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{file.label} is damaged or cut short ({error}). Copy it again.") from None
    return Upload(target, file.label)


def from_workbook(file: Upload, target: Path) -> tuple[Upload, list[Finding]]:
    """The sheet named Trace, as `rig export` writes it, else the first that has anything."""
    names = [name for name, rows in workbook_sheets(file) if any(map(any, rows))]
    chosen = "Trace" if "Trace" in names else next(iter(names), "")
    with target.open("w", encoding="utf-8", newline="") as table:
        for name, rows in workbook_sheets(file):
            csv.writer(table).writerows(rows if name == chosen else [])
    others = ", ".join(name for name in names if name not in (chosen, "Segments", "Figures"))
    finding = Finding(
        "rows_left_out",
        f"Only the sheet {chosen} is read. Save each other one as its own file: {others}.",
    )
    return Upload(target, file.label), [finding] if others else []


def from_json_export(file: Upload, target: Path) -> Upload:
    """`rig export` gives each row a line, so none of it needs to be held."""
    with open_text(file.path, file.label) as text, target.open("w", encoding="utf-8") as table:
        opening = next((line for line in text if line.startswith(JSON_TRACE_LINE)), "")
        try:
            columns = json.loads("{" + opening + "]}}")["trace"]["columns"]
        except (ValueError, KeyError):
            raise BadInput(
                f"{file.label} is JSON, and not a trace as `rig export` writes it. If it is fio's "
                "result, give it with --fio beside a trace."
            ) from None
        csv.writer(table, lineterminator="\n").writerow(columns)
        table.writelines(line.strip("[],}\n").replace("null", "") + "\n" for line in text)
    return Upload(target, file.label)


def from_ptdaemon(file: Upload, target: Path) -> tuple[Upload, list[Finding]]:
    """Line for line and with no header, so that errors name the right line."""
    others, mark = 0, ""
    with open_text(file.path, file.label) as log, target.open("w", encoding="utf-8") as table:
        rows = csv.writer(table, lineterminator="\n")
        for line in log:
            if found := PTDAEMON_ROW.match(line):
                watts = "" if found[3].startswith("-") else found[3]  # -1 or -2: no reading
                label = (found[4] or mark).strip() if line.endswith("\n") else mark
                rows.writerow([found[2], watts, label if label != mark else ""])
                mark = label
            else:
                others += bool(line.strip(",; \n"))
                rows.writerow([])
    findings = (
        [
            Finding(
                "rows_left_out",
                f"{others} lines of {file.label} hold no reading, and are left out.",
            )
        ]
        if others
        else []
    )
    return Upload(target, file.label), findings

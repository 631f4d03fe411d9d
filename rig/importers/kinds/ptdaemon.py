"""The log of SPEC's PTDaemon."""

import re
from collections.abc import Iterator

from rig.kinds.importer import CaptureFile, Finding, Row, TableImporter

_READING = re.compile(
    r'"?Time"?([,;\t|]) *"?([^,;\t|"]+)"?\1 *"?Watts"?\1 *"?([^"]*?)"?\1'
    r'(?:.*\1 *"?Mark"?\1 *"?([^,;\t|"\n]*))?',
    re.IGNORECASE,
)


class PtDaemon(TableImporter):
    month_first = True
    row_name = "line"

    def recognises(self, file: CaptureFile) -> bool:
        return any(map(_READING.match, file.first_text.splitlines()))

    def read(self, file: CaptureFile) -> Iterator[Row | Finding]:
        yield ["time", "power W", "annotation"]  # on AC, volts x amps is not power
        others, mark = 0, ""
        with file.open_text() as log:
            for line in log:
                if found := _READING.match(line):
                    watts = "" if found[3].startswith("-") else found[3]  # -1 or -2: no reading
                    label = (found[4] or mark).strip() if line.endswith("\n") else mark
                    yield [found[2], watts, label if label != mark else ""]
                    mark = label
                else:
                    others += bool(line.strip(",; \n"))
                    yield []  # so that errors name the right line
        if others:
            text = f"{others} lines of {file.label} hold no reading, and are left out."
            yield Finding("rows_left_out", text)


KIND = PtDaemon()

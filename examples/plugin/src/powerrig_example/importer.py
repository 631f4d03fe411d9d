"""The log of an Arduino that prints a sensor's readings as `name:value` pairs.

That is the form which the Arduino IDE's serial plotter reads. A line looks like this:

    ms:1250,bus_V:5.02,current_mA:124.5
"""

from collections.abc import Iterator

from rig.kinds.importer import BadInput, CaptureFile, Row, TableImporter

HEADINGS = {"ms": "time ms", "bus_V": "voltage V", "current_mA": "current mA"}


class ArduinoLog(TableImporter):
    def recognises(self, file: CaptureFile) -> bool:
        return any(_readings(line) for line in file.first_text.splitlines()[:20])

    def read(self, file: CaptureFile) -> Iterator[Row]:
        yield list(HEADINGS.values())
        has_begun = False
        with file.open_text() as log:
            for number, line in enumerate(log, 1):
                if readings := _readings(line):
                    has_begun = True
                    yield readings
                elif has_begun and line.strip():  # before the first, a sketch may print a greeting
                    raise BadInput(f"{file.label}, line {number} holds no readings. Remove it.")


def _readings(line: str) -> list[str] | None:
    pairs = (pair.partition(":") for pair in line.split(","))
    values = {name.strip(): value.strip() for name, _, value in pairs}
    return [values[name] for name in HEADINGS] if values.keys() >= HEADINGS.keys() else None


KIND = ArduinoLog()

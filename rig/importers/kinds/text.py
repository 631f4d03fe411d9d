"""A table as plain text, which is what a file is taken for if no other importer claims it."""

from pathlib import Path

from rig.errors import BadInput
from rig.importers.columns import Meanings
from rig.importers.packed import zip_members
from rig.importers.text_source import TextSource
from rig.kinds.importer import CaptureFile, Importer


class Text(Importer):
    is_last_resort = True

    def recognises(self, file: CaptureFile) -> bool:
        return True

    def open(self, files: list[CaptureFile], meanings: Meanings, scratch: Path) -> TextSource:
        if packed := next(filter(zip_members, files), None):
            raise BadInput(f"{packed.label} is a zip of other files. Unpack it, and import those.")
        return TextSource(files, meanings)


KIND = Text()

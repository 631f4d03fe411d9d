"""Finding installed fonts for the characters that a theme's font lacks."""

import contextlib
import functools
import logging

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

FALLBACK_FONT = "DejaVu Sans"

logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


def families_for(font: str, text: str) -> tuple[str, ...]:
    """Returns the font, and then those that have the rest of the text."""
    found = (_family_with(font, character) for character in sorted(set(text)))
    return tuple(dict.fromkeys([font, FALLBACK_FONT, *filter(None, found)]))


def font_warnings(font: str, text: str) -> list[str]:
    lacking = [it for it in sorted(set(text)) if it.isprintable() and not _family_with(font, it)]
    found = []
    if font not in font_manager.get_font_names():
        found.append(f"The font {font} is not installed, so PNGs are in {FALLBACK_FONT}.")
    if lacking:
        found.append(
            f"No installed font has {''.join(lacking[:10])}, so PNGs show boxes there. Install "
            "one, such as fonts-noto-cjk, where the report is made."
        )
    return found


@functools.cache
def _family_with(font: str, character: str) -> str | None:
    for family in (font, FALLBACK_FONT):
        if font_manager.get_font(font_manager.findfont(family)).get_char_index(ord(character)):
            return family
    for path, face in _installed():
        if character.isprintable() and face.get_char_index(ord(character)):
            font_manager.fontManager.addfont(path)
            return face.family_name
    return None


@functools.cache
def _installed() -> list[tuple[str, FT2Font]]:
    """Looks at the disk, as matplotlib's own list misses fonts that were installed after it."""
    faces = []
    for path in font_manager.findSystemFonts():
        with contextlib.suppress(OSError, RuntimeError):
            if (face := FT2Font(path)).scalable:
                faces.append((path, face))
    plain = ("Regular", "Book")
    return sorted(
        faces, key=lambda it: (it[1].style_name not in plain, "Serif" in it[1].family_name, it[0])
    )

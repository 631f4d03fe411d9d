"""A chart as PNG and SVG."""

import io
import logging
import threading
import warnings
from typing import Any, Literal

import matplotlib
from matplotlib import font_manager

from rig.models.reports import Theme
from rig.reports.canvas import Canvas
from rig.reports.chart import Chart
from rig.reports.drawing import draw

_FALLBACK_FONT = "DejaVu Sans"
_SETTINGS_LOCK = threading.Lock()  # matplotlib's settings are global

logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


def pictures(chart: Chart, theme: Theme, *formats: Literal["png", "svg"]) -> list[bytes]:
    """Returns the chart in each format. The same chart always gives the same bytes."""
    files = {name: io.BytesIO() for name in formats}
    with _SETTINGS_LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # `font_warnings` says it once
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_settings(theme))
        canvas = Canvas(chart, theme)
        draw(chart, canvas)
        figure = canvas.finish()
        said = " ".join([chart.subtitle + ".", chart.banner, *chart.notes])
        about = {"Title": chart.title, "Description": said}
        options: dict[str, dict[str, Any]] = {
            "png": {"metadata": about, "pil_kwargs": {"compress_level": 3}},
            "svg": {"metadata": about | {"Date": None, "Creator": None}},
        }
        for name, file in files.items():
            figure.savefig(file, format=name, **options[name])
    return [file.getvalue() for file in files.values()]


def font_warnings(theme: Theme, text: str) -> list[str]:
    installed = theme.font in font_manager.get_font_names()
    fonts = [
        font_manager.get_font(font_manager.findfont(name)) for name in (theme.font, _FALLBACK_FONT)
    ]
    lacking = [it for it in sorted(set(text)) if not any(f.get_char_index(ord(it)) for f in fonts)]
    found = []
    if not installed:
        found.append(f"The font {theme.font} is not installed, so PNGs are in {_FALLBACK_FONT}.")
    if lacking:
        found.append(
            f"The font has no {''.join(lacking[:10])}, so PNGs show boxes there. Name another "
            "`font` in the theme."
        )
    return found


def _settings(theme: Theme) -> dict[Any, Any]:
    colours = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    return dict.fromkeys(colours, theme.text) | {
        "font.family": [*dict.fromkeys([theme.font, _FALLBACK_FONT]), "sans-serif"],
        "font.size": theme.font_size,
        "xtick.labelsize": theme.font_size * 0.9,
        "ytick.labelsize": theme.font_size * 0.9,
        "axes.facecolor": theme.background,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": theme.grid,
        "grid.linewidth": 0.6,
        "text.parse_math": False,  # a name may hold dollar signs
        "svg.fonttype": "none",  # text stays text, for a site's CSS and for screen readers
        "svg.hashsalt": "powerrig",
    }

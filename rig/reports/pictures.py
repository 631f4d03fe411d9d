"""A chart as PNG and SVG."""

import io
import threading
import warnings
from typing import Any, Literal

import matplotlib

from rig.models.reports import Theme
from rig.reports.canvas import Canvas, type_size
from rig.reports.chart import Chart
from rig.reports.drawing import draw
from rig.reports.fonts import families_for

_SETTINGS_LOCK = threading.Lock()  # matplotlib's settings are global


def pictures(chart: Chart, theme: Theme, *formats: Literal["png", "svg"]) -> list[bytes]:
    """Returns the chart in each format. The same chart always gives the same bytes."""
    files = {name: io.BytesIO() for name in formats}
    with _SETTINGS_LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # `font_warnings` says it once
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_settings(chart, theme))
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


def _settings(chart: Chart, theme: Theme) -> dict[Any, Any]:
    colours = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    size, families = (
        type_size(chart, theme),
        families_for(theme.font, chart.all_text + (theme.credit or "")),
    )
    return dict.fromkeys(colours, theme.text) | {
        "font.family": [*families, "sans-serif"],
        "font.size": size,
        "xtick.labelsize": size * 0.9,
        "ytick.labelsize": size * 0.9,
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

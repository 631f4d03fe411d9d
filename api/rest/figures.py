"""The table of figures, which the page draws its columns from."""

from api.rest.common import new_router
from rig.figures.figure import Better, Section, ShownIn
from rig.figures.table import FIGURES
from rig.models.base import Model

router = new_router("figures")


class FigureRow(Model):
    key: str
    title: str
    unit: str
    better: Better
    section: Section
    shown_in: ShownIn


@router.get("/figures")
def list_figures() -> list[FigureRow]:
    """List every figure that a segment can have. Limits and `figures` use these keys."""
    return [FigureRow.model_validate(it, from_attributes=True) for it in FIGURES.values()]

"""Routes on what drives are called."""

from typing import Annotated

from fastapi import Path

from api.rest.common import Live, examples, new_router
from rig.models.labels import DriveChange, DriveLabel

router = new_router("drives")

DriveKey = Annotated[str, Path(description="Its id or name, or the id of one of its runs.")]
Change = Annotated[
    DriveChange,
    examples(
        label={"name": "Acme A1", "capacity": "3.84TB", "rated_power": "14W", "tags": ["U.2"]}
    ),
]


@router.get("/drives")
def list_drives(service: Live) -> list[DriveLabel]:
    """Every drive that was measured or entered."""
    return service.runs.drives()


@router.post("/drives", status_code=201)
def add_drive(service: Live, change: Change) -> DriveLabel:
    """A new drive, for runs that cannot tell which one they measured."""
    return service.runs.change_drive(None, change)


@router.get("/drives/{drive:path}")
def get_drive(service: Live, drive: DriveKey) -> DriveLabel:
    """One drive."""
    return service.runs.drive(drive)


@router.patch("/drives/{drive:path}")
def change_drive(service: Live, drive: DriveKey, change: Change) -> DriveLabel:
    """Change its label, or move runs to it."""
    return service.runs.change_drive(drive or "-", change)

"""Routes that list drives and change their labels."""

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
    """List every drive that was measured or entered."""
    return service.runs.drives()


@router.post("/drives", status_code=201)
def add_drive(service: Live, change: Change) -> DriveLabel:
    """Add a drive, for runs that did not identify the drive they measured."""
    return service.runs.change_drive(None, change)


@router.get("/drives/{drive:path}")
def get_drive(service: Live, drive: DriveKey) -> DriveLabel:
    """Get one drive's label and runs."""
    return service.runs.drive(drive)


@router.patch("/drives/{drive:path}")
def change_drive(service: Live, drive: DriveKey, change: Change) -> DriveLabel:
    """Change a drive's label, or move runs to that drive."""
    return service.runs.change_drive(drive or "-", change)

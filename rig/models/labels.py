"""What drives and runs are called."""

from pydantic import Field

from rig.models.base import Model
from rig.models.fields import Capacity, InputModel, Name, Watts
from rig.models.run import new_id


class DriveLabel(Model):
    id: str = Field(default_factory=new_id)
    name: str
    capacity_bytes: int | None = None
    rated_power_w: float | None = None
    tags: list[str] = []
    former_names: list[str] = Field([], description="Entered figures find it by these too.")
    runs: list[str] = Field([], description="Their ids, newest first.")


class DriveChange(InputModel):
    """Keys left out stay as they are, and null clears one."""

    name: Name | None = None
    capacity_bytes: Capacity | None = Field(None, alias="capacity")
    rated_power_w: Watts | None = Field(None, alias="rated_power", gt=0)
    tags: list[Name] | None = Field(None, max_length=50)
    add_runs: list[str] = Field([], description="They move here from any other drive.")


class RunChange(InputModel):
    """Keys left out stay as they are."""

    name: Name | None = None
    tags: list[Name] | None = Field(None, max_length=50)

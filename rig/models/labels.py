"""What drives and runs are called, and finding runs by that."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field

from rig.errors import BadInput
from rig.models.base import Model
from rig.models.fields import Capacity, InputModel, Name, Watts
from rig.models.meta import MOST_KEYS, MetaKey, MetaValue
from rig.models.run import new_id

_MOST_TAGS = 50


class DriveLabel(Model):
    id: str = Field(default_factory=new_id)
    name: str
    capacity_bytes: int | None = None
    rated_power_w: float | None = None
    tags: list[str] = []
    former_names: list[str] = Field([], description="Entered figures find it by these too.")
    runs: list[str] = Field([], description="Their ids, newest first.")


class ArchivedLabel(DriveLabel):
    is_by_hand: bool = Field(False, description="The run's serial number is not this drive's.")


class TagChange(InputModel):
    tags: list[Name] | None = Field(None, max_length=_MOST_TAGS, description="Replaces them all.")
    add_tags: list[Name] = []
    remove_tags: list[Name] = []

    def changed_tags(self, tags: list[str]) -> list[str]:
        tags = [*(tags if self.tags is None else self.tags), *self.add_tags]
        tags = [it for it in dict.fromkeys(tags) if it not in self.remove_tags]
        if len(tags) > _MOST_TAGS:
            raise BadInput(f"That makes over {_MOST_TAGS} tags. Remove some.", "add_tags")
        return tags


class DriveChange(TagChange):
    """Keys left out stay as they are, and null clears one."""

    name: Name | None = None
    capacity_bytes: Capacity | None = Field(None, alias="capacity")
    rated_power_w: Watts | None = Field(None, alias="rated_power", gt=0)
    add_runs: list[str] = Field([], description="They move here from any other drive.")


class RunChange(TagChange):
    """Keys left out stay as they are."""

    name: Name | None = None
    meta: dict[MetaKey, MetaValue | None] = Field({}, description="Null removes a key.")

    def changed_meta(self, meta: dict[str, str]) -> dict[str, str]:
        changed = {key: value for key, value in {**meta, **self.meta}.items() if value}
        if len(changed) > MOST_KEYS:
            raise BadInput(f"That makes over {MOST_KEYS} keys of meta. Remove some.", "meta")
        return changed


class RunFilter(NamedTuple):
    search: str = ""  # words, each of which may be a part of anything that describes the run
    meta: Mapping[str, str] = {}
    firmware: str | None = None
    zone: str | None = None  # of the dates in `search`; by default this computer's
    resumable: bool = False


ANY_RUN = RunFilter()

"""What verifying, pruning and the audit log report."""

from datetime import datetime

from pydantic import Field

from rig.models.base import Model


class Damage(Model):
    run_id: str | None
    detail: str = Field(description="What is wrong, and what was or can be done.")
    repaired: bool = False


class Verification(Model):
    ok: bool = Field(description="Whether all is sound now.")
    runs: int
    damage: list[Damage]


class Pruning(Model):
    run_id: str
    name: str
    freed_bytes: int
    skipped: str | None = Field(None, description="Why it was left as it is.")


class AuditEntry(Model):
    at: datetime
    who: str = Field(description="A token's name, or a local user.")
    text: str
    run_id: str | None = None


class ServiceHealth(Model):
    ok: bool
    problems: list[str]

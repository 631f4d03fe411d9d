"""A drive's claims as a table for people."""

from collections.abc import Iterable

from rig.models.outcomes import LimitCheck

CLAIM_COLUMNS = ["where", "claim", "declared", "measured", "outcome"]


def claim_row(check: LimitCheck) -> list[str]:
    return [
        check.name,
        check.claim or "",
        check.declared or "-",
        check.measured or "-",
        check.outcome,
    ]


def claim_notes(checks: Iterable[LimitCheck]) -> list[str]:
    """Says why, for each claim that was made and did not simply pass."""
    doubtful = (it for it in checks if it.outcome not in ("pass", "not declared"))
    return [f"{it.name}, {it.claim}: {it.detail}" for it in doubtful]

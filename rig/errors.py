"""Errors that a user can act on. Each message is one line with the cause and the fix."""

from __future__ import annotations  # it also runs at the far end of ssh, on Python 3.8

import errno

REMEDIES = {
    "switch_on": "Switch them on with `rig power on` and the same --bench or --url, or with "
    "POST /bench/power.",
    "enter_figures": "Read it with `rig enter`.",
    "import_trace": "If it is a trace, use `rig import`.",
    "list_runs": "`rig runs` lists them.",
    "show_run": "See it with `rig show`.",
}
"""Fixes that the page has its own controls for, in the terminal's words."""


class RigError(Exception):
    """Base of every expected error. `field` is the path of the input at fault, if there is one.

    With a `remedy`, the message is only the cause, and each interface adds its own words.
    """

    def __init__(self, message: str, field: str | None = None, remedy: str | None = None) -> None:
        super().__init__(f"{message} {REMEDIES[remedy]}" if remedy else message)
        self.cause, self.field, self.remedy = message, field, remedy


class BadInput(RigError, ValueError):
    """A file, option or request is wrong."""


class NotFound(RigError):
    """No run has that id."""


class Refused(RigError):
    """The request is well formed, but unsafe or impossible as things stand."""


class Unsupported(Refused):
    """The drive or its platform lacks what a step asks for. The run says so, and goes on."""


class InstrumentError(RigError):
    """An instrument or drive is unreachable, silent or talking nonsense."""


class CaptureKilled(InstrumentError):
    """The process that was capturing died."""


class NotBack(InstrumentError):
    """The drive has power, but its host has not found it again."""


class LimitTripped(RigError):
    """The drive went over one of the bench's limits."""


class WorkloadError(RigError):
    """The I/O failed or was cut short, so it has no result."""


class DriveError(WorkloadError):
    """The drive itself answered with an I/O error."""


class StorageError(RigError):
    """Stored data cannot be written or read."""


class Cancelled(RigError):
    """Work stopped because it was asked to."""


def describe(error: BaseException) -> str:
    """Returns one line for a run's `error` field or a terminal."""
    if isinstance(error, RigError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        if error.errno == errno.ENOSPC:
            return f"{where}The disk is full. Make room: `rig prune` and `rig delete` remove runs."
        return f"{where}{error.strerror}. Check the path, its permissions and the free space."
    return f"Unexpected {type(error).__name__}: {error}. Please report this."

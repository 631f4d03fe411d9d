"""Errors that a user can act on. Each message is one line with the cause and the fix."""

from __future__ import annotations  # it also runs at the far end of ssh, on Python 3.8

import errno


class RigError(Exception):
    """Base of every expected error. `field` is the path of the input at fault, if there is one."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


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

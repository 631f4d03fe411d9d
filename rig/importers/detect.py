"""Choosing the importer for a file."""

import contextlib
import errno
import logging
from collections.abc import Iterator

from rig.errors import BadInput, Cancelled, StorageError
from rig.kinds.importer import CaptureFile, Importer
from rig.plugins import Kinds, Plugin
from rig.text import one_line

log = logging.getLogger(__name__)


def choose_importer(kinds: Kinds[Importer], files: list[CaptureFile]) -> Plugin:
    """Other packages' importers win over ours, and then the first by name. Plain text is last."""
    working = [plugin for plugin in kinds.plugins() if not plugin.error]
    working.sort(key=lambda it: (kinds[it.name].is_last_resort, _is_ours(it), it.name))
    chosen = set()
    for file in files:
        first, *others = [it for it in working if _recognises(it, kinds[it.name], file)]
        for other in (it for it in others if not _is_ours(it)):
            log.warning(
                "%s also claims %s, but %r reads it.", _title(other), file.label, first.name
            )
        chosen.add(first)
    if len(chosen) > 1:
        raise BadInput("These files are not the parts of one capture. Import each by itself.")
    return chosen.pop()


@contextlib.contextmanager
def naming_in_errors(plugin: Plugin, file: CaptureFile) -> Iterator[None]:
    """Turns whatever another package's importer raises into a BadInput that names it."""
    try:
        yield
    except (Cancelled, StorageError):
        raise
    except (Exception, SystemExit) as error:
        if _is_ours(plugin) or getattr(error, "errno", None) == errno.ENOSPC:
            raise
        cause, field = f"{type(error).__name__}: {error}", None
        if isinstance(error, BadInput):
            cause, field = str(error), error.field
        message = f"{_title(plugin)} failed on {file.label}: {one_line(cause, 500)}"
        raise BadInput(message, field) from error


def _recognises(plugin: Plugin, kind: Importer, file: CaptureFile) -> bool:
    try:
        with naming_in_errors(plugin, file):
            return bool(kind.recognises(file))
    except BadInput as error:
        if _is_ours(plugin):
            raise
        log.warning("%s. The other importers are tried.", str(error).rstrip("."))
        return False


def _is_ours(plugin: Plugin) -> bool:
    return plugin.package == "powerrig"


def _title(plugin: Plugin) -> str:
    return f"The importer {plugin.name!r} of {plugin.package}"

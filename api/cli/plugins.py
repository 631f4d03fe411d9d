"""The list of what is plugged in."""

import dataclasses
import json
from typing import Any

from api.cli.context import Json


def plugins(as_json: Json = False) -> None:
    """List the kinds of meter, step and importer, and name any broken plug-in."""
    from api.cli.terminal import say, table
    from rig.kinds.importer import Importer
    from rig.kinds.step import StepKind
    from rig.meters.installed import MeterKinds
    from rig.plugins import Kinds

    groups: list[Kinds[Any]] = [
        MeterKinds(),
        Kinds("steps", StepKind),
        Kinds("importers", Importer),
    ]
    found = [plugin for kinds in groups for plugin in kinds.plugins()]
    if as_json:
        print(json.dumps([dataclasses.asdict(plugin) for plugin in found], indent=2))
        return
    rows = ([it.group, it.name, it.package, "BROKEN" if it.error else "ok"] for it in found)
    table(["group", "name", "package", "state"], rows, text_columns=4)
    for plugin in (it for it in found if it.error):
        say(f"{plugin.name} of {plugin.package}: {plugin.error}")

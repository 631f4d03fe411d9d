"""The `rig` command: its table of commands, and how errors leave it."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from api.cli import (
    browse,
    checks,
    importing,
    measure,
    power,
    publishing,
    qis,
    sequence,
    serving,
    setup,
    simulator,
    upkeep,
)
from api.cli.context import Backend, Data, Url
from drivers.processes import tune_own_process
from rig.errors import RigError, StorageError, describe

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": sequence.demo,
    "run": sequence.run,
    "resume": sequence.resume,
    "check": sequence.check,
    "suites": sequence.suites,
    "schema": sequence.schema,
    "record": measure.record,
    "import": importing.import_capture,
    "analyse": importing.analyse,
    "enter": importing.enter,
    "export": publishing.export,
    "report": publishing.report,
    "drives": publishing.drives,
    "runs": browse.runs,
    "show": browse.show,
    "label": browse.label,
    "delete": browse.delete,
    "stats": browse.stats,
    "cancel": browse.cancel,
    "mark": browse.mark,
    "verify": upkeep.verify,
    "prune": upkeep.prune,
    "backup": upkeep.backup,
    "audit": upkeep.audit,
    "serve": serving.serve,
    "setup": setup.setup,
    "doctor": checks.doctor,
    "drive": checks.drive,
    "zero": checks.zero,
    "power": power.power,
    "qis": qis.qis,
    "sim": simulator.sim,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)


@app.callback(invoke_without_command=True)
def rig(
    context: typer.Context,
    data: Data = None,
    url: Url = None,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Measure a drive's power per workload. Start with `rig demo`."""
    context.obj = Backend(data, url)
    if show_version:
        from importlib.metadata import version

        print(f"powerrig {version('powerrig')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    """Exit status: 0 done, 1 the run failed or broke a limit, 2 bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII terminal must not cost the table
    tune_own_process()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle ones spin, in our workers too
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:
        usage: Any = error
        command = usage.ctx.command_path if getattr(usage, "ctx", None) else "rig"
        message, status = f"{usage.format_message().rstrip('.')}. See `{command} --help`.", 2
    except (RigError, OSError) as error:
        message, status = describe(error), 1 if isinstance(error, StorageError) else 2
    print("rig:", " ".join(message.split()), file=sys.stderr)
    sys.exit(status)


if __name__ == "__main__":
    main()

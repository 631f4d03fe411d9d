"""The `rig` command: its table of commands, and how errors leave it."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from api.cli import (
    browse,
    calibrating,
    checks,
    comparing,
    explaining,
    importing,
    judging,
    measure,
    plugins,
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

_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Measure": {
        "demo": sequence.demo,
        "run": sequence.run,
        "resume": sequence.resume,
        "record": measure.record,
        "mark": browse.mark,
        "cancel": browse.cancel,
        "suites": sequence.suites,
        "schema": sequence.schema,
    },
    "Look at results": {
        "runs": browse.runs,
        "show": browse.show,
        "stats": browse.stats,
        "events": explaining.events,
        "explain": explaining.explain,
        "diff": comparing.diff,
        "baseline": judging.baseline,
        "check": sequence.check,
        "label": browse.label,
    },
    "Bring data in": {
        "import": importing.import_capture,
        "analyse": importing.analyse,
        "enter": importing.enter,
    },
    "Publish": {
        "report": publishing.report,
        "export": publishing.export,
        "table": publishing.table,
        "drives": publishing.drives,
    },
    "Set up and run a bench": {
        "setup": setup.setup,
        "doctor": checks.doctor,
        "drive": checks.drive,
        "zero": calibrating.zero,
        "calibrate": calibrating.calibrate,
        "power": power.power,
        "serve": serving.serve,
        "qis": qis.qis,
        "sim": simulator.sim,
        "plugins": plugins.plugins,
    },
    "Look after the data": {
        "verify": upkeep.verify,
        "backup": upkeep.backup,
        "prune": upkeep.prune,
        "delete": browse.delete,
        "audit": upkeep.audit,
    },
}


class _CommandsByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for task, commands in _COMMANDS.items():
            with formatter.section(task):
                # The limit is high, so that a long line wraps and is never cut.
                formatter.write_dl(
                    [(it.ljust(9), self.commands[it].get_short_help_str(200)) for it in commands]
                )


app = typer.Typer(
    cls=_CommandsByTask, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for commands in _COMMANDS.values():
    for name, command in commands.items():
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
        sys.stdout.reconfigure(errors="replace")  # an ASCII terminal still gets the table
    tune_own_process()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads use CPU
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

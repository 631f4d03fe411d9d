"""Commands that give data out: exports, reports, and the drives' labels in them."""

import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from api.cli.context import (
    Backend,
    Data,
    Firmware,
    Json,
    MetaFilter,
    RunId,
    Search,
    Tags,
    Untags,
    Url,
    key_values,
    tag_changes,
    validated_options,
)
from rig.errors import BadInput, NotFound

Redact = Annotated[bool, typer.Option("--redact", help="Leave out serial numbers and host names.")]


def export(
    context: typer.Context,
    run_id: RunId,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="PATH", help="A file, a folder, or - for stdout."),
    ],
    file_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="F",
            help="csv, parquet, json, xlsx, sr or archive. Default: by PATH.",
        ),
    ] = None,
    segment: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Default: the start.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Default: the end.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Every sample.")] = False,
    bin_width: Annotated[
        str | None,
        typer.Option("--bin", metavar="TIME", help="Mean, min and max of each, like 125ms."),
    ] = None,
    dialect: Annotated[
        str, typer.Option(help="comma, or semicolon with decimal commas.")
    ] = "comma",
    source: Annotated[str, typer.Option(help="meter, or logic for a logic analyser.")] = "meter",
    redact: Redact = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Write a run's trace, or all of the run, to a file."""
    import json

    from rig.exports.formats import FILE_TYPES
    from rig.models.exports import ExportRequest
    from rig.text import printable

    by_suffix = {kind.suffix: name for name, kind in FILE_TYPES.items()}
    request = validated_options(
        ExportRequest,
        format=file_format or by_suffix.get(output.suffix.lower(), "csv"),
        segment=segment,
        start_s=start,
        end_s=end,
        raw=raw,
        bin=bin_width,
        dialect=dialect,
        source=source,
        redact=redact,
    )
    if str(output) == "-" and as_json:
        raise BadInput("With -o - the export takes stdout. Leave out --json.")
    with Backend.of(context, data, url).runs() as stored:
        note, chunks = stored.export(run_id, request)
        path = output / Path(note.file_name).name if output.is_dir() else output
        write_output(chunks, path)
    for line in note.notes:
        print(printable(line), file=sys.stderr)
    if as_json:
        print(json.dumps({"path": str(path), **note.model_dump(exclude={"file_name"})}, indent=2))
    elif str(path) != "-":
        print(printable(f"Wrote {path}"))


def table(
    context: typer.Context,
    run_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: all that match.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")
    ] = Path("-"),
    file_format: Annotated[
        str | None,
        typer.Option("--format", metavar="F", help="csv, parquet or json. Default: by FILE."),
    ] = None,
    meta: MetaFilter = None,
    firmware: Firmware = None,
    search: Search = "",
    redact: Redact = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Write one row for each segment of many runs, with its figures and metadata."""
    from rig.models.exports import TableRequest

    request = validated_options(
        TableRequest,
        format=file_format or output.suffix.lower().lstrip(".") or ("json" if as_json else "csv"),
        run=run_ids or [],
        meta=meta or [],
        firmware=firmware,
        search=search,
        redact=redact,
    )
    with Backend.of(context, data, url).runs() as stored:
        write_output(stored.table(request), output)


def write_output(chunks: Iterable[bytes], path: Path) -> None:
    """Writes to `path`, or to stdout for `-`. A file appears whole or not at all."""
    if str(path) == "-":
        sys.stdout.buffer.writelines(chunks)
        return
    if path.is_block_device():
        raise BadInput(f"{path} is a drive. Name a file with -o.")
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            stream.writelines(chunks)
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise BadInput(f"There is no folder {path.parent}. Make it, or choose another with -o.")
    partial = path.with_name(f".rig-export-{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def report(
    context: typer.Context,
    sources: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Runs, a saved report.yaml, or both.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Made if need be.")],
    title: Annotated[str | None, typer.Option(help="Of the report.")] = None,
    highlight: Annotated[
        str | None, typer.Option(metavar="DRIVE", help="Its name or run. Default: the first run's.")
    ] = None,
    prefer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[TEST=]RUN", help="Which of a drive's runs counts. Default: the newest."
        ),
    ] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help="Only tests with these, like '4k read'."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            metavar="M", help="Only speed, power, efficiency, peak, latency, energy, idle or heat."
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", help="Give a drive a bar for each `firmware`, or value of a meta key."
        ),
    ] = None,
    trend: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", help="Chart each drive's runs over `date`, `firmware` or a meta key."
        ),
    ] = None,
    day: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A laptop's day: its length, wakeups and copied."),
    ] = None,
    theme: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Colours, font and size.")
    ] = None,
    redact: Redact = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Make a review's charts and tables from runs on one drive or many."""
    from api.cli import display, terminal
    from api.cli.progress import share_bar
    from api.cli.terminal import label, say
    from rig.models.documents import Document, names_a_file, read_document
    from rig.models.reports import ReportSpec, Theme
    from rig.reports.folder import CLAIMS_FILE, check_destination, deliver

    files = [Path(it) for it in sources if names_a_file(it)]
    if len(files) > 1:
        raise BadInput("A report comes from one saved file. Leave out the others.")
    saved = read_document(files[0]) if files else Document("", {})
    given: dict[str, Any] = {"title": title, "highlight": highlight, "prefer": prefer}
    given |= {"tests": test, "metrics": metric, "redact": redact, "by": by, "trend": trend}
    given["day"] = key_values("--day", "wakeups=5000", day)
    given["theme"] = read_document(theme).validate(Theme) if theme else None
    if runs := [it for it in sources if not names_a_file(it)]:
        listed = saved.content.get("runs")
        given |= {"runs": runs + (listed if isinstance(listed, list) else [])}
    changes = {key: value for key, value in given.items() if value}
    spec = saved.validate(
        ReportSpec, dict(saved.content) | changes | ({"axes": {}} if runs else {})
    )
    check_destination(output)
    with (
        Backend.of(context, data, url).runs() as stored,
        tempfile.TemporaryDirectory() as scratch,
        share_bar("charts") as advance,
    ):
        index = stored.report(spec, Path(scratch) / "report", advance)
        deliver(Path(scratch) / "report", output, files[0] if files and not changes else None)
    if as_json:
        display.print_json(index)
        return
    of = f" of {', '.join(index.drives)}" if len(index.drives) < 4 else ""
    say(f"Wrote {len(index.charts)} charts{of}. Open {output}/report.html")
    if CLAIMS_FILE in index.files:
        say(f"The sheet for the drive's vendor is {output}/{CLAIMS_FILE}")
    label(index.simulated)
    if index.summary:
        terminal.table(index.summary[0], index.summary[1:], len(index.summary[0]))
    for warning in index.warnings:
        say(f"warning: {warning}")


def drives(
    context: typer.Context,
    drive: Annotated[
        str | None, typer.Argument(metavar="[DRIVE]", help="Its name or id, or one of its runs.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What reports call it.")] = None,
    capacity: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Like 3.84TB, or ''.")
    ] = None,
    rated_power: Annotated[str | None, typer.Option(metavar="W", help="Like 14W, or ''.")] = None,
    tag: Tags = None,
    untag: Untags = None,
    add_run: Annotated[
        list[str] | None,
        typer.Option(metavar="RUN", help="Move it to this drive, which may be new."),
    ] = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List the drives that were measured, or change what reports call one."""
    from api.cli import display
    from rig.models.labels import DriveChange

    typed = {"name": name, "capacity": capacity, "rated_power": rated_power, "add_runs": add_run}
    given: dict[str, Any] = {
        key: value or None for key, value in typed.items() if value is not None
    }
    given |= tag_changes(tag, untag)
    if given and not drive:
        raise BadInput("Name the drive to change. `rig drives` lists them.")
    change = validated_options(DriveChange, **given)
    with Backend.of(context, data, url).runs() as stored:
        if not drive:
            listed = stored.drives()
            display.show(listed, as_json, display.print_labels)
            return
        try:
            found = stored.drive(drive)
        except NotFound:
            if not add_run:
                raise
            found = stored.change_drive(
                None, validated_options(DriveChange, **{"name": drive} | given)
            )
        else:
            found = stored.change_drive(found.id, change) if given else found
    display.show(found, as_json, lambda one: display.print_labels([one]))

"""Commands that take in what was made elsewhere."""

from pathlib import Path
from typing import Annotated

import typer

from api.cli.context import Backend, Data, Json, Meta, RunId, Url
from api.cli.measure import report
from rig.text import Upload

Windows = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=START:END", help="A segment, in seconds from the first sample."),
]
Fio = Annotated[
    Path | None,
    typer.Option(metavar="RESULT.json", help="A past fio run, whose jobs become segments."),
]
Start = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Of the first sample, like 2025-03-31T14:05:09.25+02:00."),
]
Offset = Annotated[
    str | None, typer.Option(metavar="SECONDS", help="From the first sample to fio's first I/O.")
]
Uncertainty = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Of --start or --offset. Default: from their digits."),
]
RunName = Annotated[str | None, typer.Option(help="For the run. Default: the file's.")]


def import_capture(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="A capture, all the parts of one, or an archive."),
    ],
    window: Windows = None,
    volts: Annotated[str | None, typer.Option(metavar="V", help="For current alone.")] = None,
    hold: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="The longest that a row holds. A longer pause is a gap."),
    ] = None,
    period: Annotated[
        str | None, typer.Option(metavar="TIME", help="Like 4us, if the file's times will not do.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=UNIT", help="Like gpu=W, 1=ms, '2=12V mA' or avg=ignore."),
    ] = None,
    fio: Fio = None,
    start: Start = None,
    offset: Offset = None,
    uncertainty: Uncertainty = None,
    name: RunName = None,
    meta: Meta = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Store and analyse a capture made elsewhere."""
    from api.cli.progress import share_bar

    typed = {"window": window, "volts": volts, "period": period, "column": column, "name": name}
    typed |= {"hold": hold, "start": start, "offset": offset, "uncertainty": uncertainty}
    typed["meta"] = meta
    uploads = [Upload(path, str(path)) for path in files]
    with Backend.of(context, data, url).runs() as stored, share_bar(files[0].name) as advance:
        imported = stored.import_files(
            uploads, Upload(fio, str(fio)) if fio else None, typed, advance
        )
    report(imported, as_json, judge=False)


def analyse(
    context: typer.Context,
    run_id: RunId,
    window: Windows = None,
    fio: Fio = None,
    start: Start = None,
    offset: Offset = None,
    uncertainty: Uncertainty = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Give a stored run new windows, or join a fio result to it."""
    typed = {"window": window, "start": start, "offset": offset, "uncertainty": uncertainty}
    with Backend.of(context, data, url).runs() as stored:
        run = stored.analyse(run_id, Upload(fio, str(fio)) if fio else None, typed)
    report(run, as_json, judge=False)


def enter(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="CSV or XLSX: drive, test, value, unit, date.")
    ],
    name: RunName = None,
    meta: Meta = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Store figures from a spreadsheet, for reports to compare with."""
    from rig.models.meta import meta_from

    with Backend.of(context, data, url).runs() as stored:
        run = stored.enter(Upload(file, str(file)), name, meta_from(meta))
    report(run, as_json)

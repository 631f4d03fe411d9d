"""Options that commands share, and where a command's work is done."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.errors import BadInput

if TYPE_CHECKING:
    from rig.client.remote import RemoteBench
    from rig.models.bench import BenchConfig
    from rig.models.documents import ModelT
    from rig.service import Bench, Runs
    from sequences.bench.service import Service

Data = Annotated[
    Path | None,
    typer.Option("--data", metavar="DIR", help="Where runs are kept; else $RIG_DATA, else yours."),
]
Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="Work through this `rig serve`; else $RIG_URL."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
BenchFile = Annotated[
    Path | None, typer.Option("--bench", metavar="FILE", help="Default: the simulated bench.")
]
MeterUrl = Annotated[
    str | None,
    typer.Option("--meter", metavar="URL", help="Like quarch+tcp://HOST. See docs/instruments.md."),
]
Meta = Annotated[
    list[str] | None,
    typer.Option(
        "--meta", metavar="KEY=VALUE", help="Metadata, like build=1.10. Give it again for more."
    ),
]
MetaFilter = Annotated[
    list[str] | None, typer.Option("--meta", metavar="KEY=VALUE", help="Only with exactly this.")
]
Firmware = Annotated[str | None, typer.Option(metavar="VERSION", help="Only with exactly this.")]
Search = Annotated[
    str, typer.Option(metavar="WORDS", help="In its name, tags, metadata, state, date or drive.")
]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Add a tag; '' removes them all.")]
Untags = Annotated[list[str] | None, typer.Option("--untag", metavar="TAG", help="Remove a tag.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.")]


@dataclass(frozen=True)
class Backend:
    """A data directory, or a running service."""

    data: Path | None
    url: str | None

    @classmethod
    def of(cls, context: typer.Context, data: Path | None, url: str | None = None) -> Backend:
        """Reads options from before or after the command's name. They override the environment."""
        before: Backend = context.obj
        data, url = data or before.data, url or before.url
        if data and url:
            raise BadInput("With --url the service keeps the data. Leave out --data or --url.")
        if not data:
            url = url or os.environ.get("RIG_URL") or None
            data = Path(os.environ["RIG_DATA"]) if os.environ.get("RIG_DATA") else None
        return cls(data, url)

    @contextlib.contextmanager
    def runs(self) -> Iterator[Runs]:
        if self.url:
            with self.client() as client:
                yield client.runs
            return
        from sequences.runs import open_runs

        with open_runs(self.data) as runs:
            yield runs

    def service(self, bench: BenchConfig | None) -> contextlib.AbstractContextManager[Bench]:
        if not self.url:
            return self.local_service(bench)
        if bench:
            raise BadInput(
                f"The service at {self.url} has its own bench. Leave out --bench and --meter, "
                "or --url and RIG_URL."
            )
        return self.client()

    def local_service(
        self, bench: BenchConfig | None, transcript: Path | None = None
    ) -> contextlib.AbstractContextManager[Service]:
        from api.wiring import SIMULATED_BENCH, open_service

        return open_service(self.data, bench or SIMULATED_BENCH, transcript)

    def client(self) -> contextlib.AbstractContextManager[RemoteBench]:
        from rig.client.remote import RemoteBench

        if not self.url:
            raise BadInput("This acts on a running service. Give its address with --url.")
        return contextlib.closing(RemoteBench(self.url))


def read_bench(path: Path | None) -> BenchConfig | None:
    from rig.meters.installed import MeterKinds

    return MeterKinds().load_bench(path) if path else None


def bench_or_meter(path: Path | None, meter_url: str | None) -> BenchConfig | None:
    from rig.meters.installed import MeterKinds
    from rig.models.documents import Document

    if meter_url is None:
        return read_bench(path)
    if path:
        raise BadInput("A bench file names its own meter. Leave out --meter or --bench.")
    return MeterKinds().bench(Document("", {"meter": {"url": meter_url}}))


def validated_options(model: type[ModelT], **options: object) -> ModelT:
    """Builds `model` from command-line options. An error names the option at fault."""
    from rig.models.documents import Document

    try:
        return Document("", options).validate(model)
    except BadInput as error:
        if not error.field:
            raise
        flags = {"duration": "seconds", "start_s": "start", "end_s": "end"}
        option = flags.get(error.field, error.field).replace("_", "-")
        raise BadInput(f"--{option}{str(error).removeprefix(error.field)}") from None


def tag_changes(added: list[str] | None, removed: list[str] | None) -> dict[str, list[str]]:
    changes = {"add_tags": list(filter(None, added or [])), "remove_tags": removed or []}
    cleared: dict[str, list[str]] = {"tags": []} if "" in (added or []) else {}
    return {key: tags for key, tags in changes.items() if tags} | cleared


def key_values(option: str, example: str, pairs: list[str] | None) -> dict[str, str]:
    values = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise BadInput(f"{option} {pair} has no `=`. Write it like {option} {example}.")
        if key in values:
            raise BadInput(f"{option} names {key} twice. Give it once.")
        values[key] = value
    return values


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM and a lost terminal set the event, so that work can end in order."""
    asked = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: asked.set()) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

"""A running service, over HTTP."""

import contextlib
import functools
import json
import os
import ssl
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, TypeVar, cast
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter

from rig.errors import BadInput, InstrumentError, NotFound, Refused, RigError, StorageError
from rig.models.bench import BenchState, Diagnosis, TargetReport
from rig.models.documents import Document
from rig.models.exports import ExportNote, ExportRequest
from rig.models.labels import DriveChange, DriveLabel, RunChange
from rig.models.power import PowerChange, PowerState
from rig.models.reports import ReportIndex, ReportSpec
from rig.models.requests import (
    Clock,
    Plan,
    RecordingRequest,
    SegmentRequest,
    StoredReplay,
    Suite,
    WriteBack,
    ZeroRequest,
)
from rig.models.run import Mark, PowerFigures, Run, RunSummary, Segment, TraceView, new_id
from rig.models.sequence import Sequence
from rig.models.upkeep import AuditEntry, Pruning, Verification
from rig.text import Upload, check_readable, one_line
from rig.tls import client_context, is_loopback

HTTP_STATUS: dict[type[RigError], int] = {
    BadInput: 422,
    NotFound: 404,
    Refused: 409,
    InstrumentError: 503,
}

NOTE_HEADER = "Powerrig-Export"

Progress = Callable[[float], None]
ResultT = TypeVar("ResultT")

_LONG_WAIT_S = 3600
_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


class Client:
    def __init__(self, url: str, token: str | None = None, pin: str | None = None) -> None:
        self._url = url
        token = token or os.environ.get("RIG_TOKEN") or os.environ.get("RIG_READ_TOKEN")
        if token and not (token.isascii() and token.isprintable() and token == token.strip()):
            raise BadInput("The token has spaces or odd characters. Check RIG_TOKEN.")
        try:
            base = httpx.URL(f"{url.rstrip('/')}/api/v1")
        except httpx.InvalidURL:
            raise BadInput(f"{url!r} is not a URL. Write it like http://127.0.0.1:8250.") from None
        if base.scheme == "http" and pin:
            raise BadInput(f"{url} has no certificate to pin. Write https://, or give no pin.")
        if base.scheme == "http" and token and not _may_go_in_clear(base.host):
            raise Refused(
                f"The token would cross the network to {url} unencrypted, so it was not sent. "
                "Write https:// or, if the way there is private, set RIG_ALLOW_HTTP=1."
            )
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(180, connect=5),
            verify=base.scheme == "https" and client_context(pin or os.environ.get("RIG_PIN")),
            trust_env=False,  # a proxy cannot reach a service on loopback
        )

    def close(self) -> None:
        self._http.close()

    def bench_state(self) -> BenchState:
        return self._call(BenchState, "GET", "/bench")

    def change_power(self, change: PowerChange) -> PowerState:
        return self._call(PowerState, "POST", "/bench/power", change)

    def targets(self) -> list[TargetReport]:
        return self._call(list[TargetReport], "GET", "/bench/targets")

    def diagnose(self) -> Diagnosis:
        return self._call(Diagnosis, "POST", "/bench/checks")

    def plan(self, sequence: Sequence) -> Plan:
        return self._call(Plan, "POST", "/plans", {"sequence": sequence.document()})

    def start_sequence(self, sequence: Sequence) -> Run:
        return self._start("/runs", {"sequence": sequence.document()})

    def plan_resume(self, run_id: str) -> Plan:
        return self._call(Plan, "GET", _run_path(run_id, "resume"))

    def resume(self, run_id: str) -> Run:
        return self._start(_run_path(run_id, "resume"))

    def suites(self) -> list[Suite]:
        return self._call(list[Suite], "GET", "/suites")

    def suite(self, name: str) -> Document:
        return Document(f"suite {name}", self._call(dict, "GET", f"/suites/{quote(name, safe='')}"))

    def add_replay(self, path: Path, label: str) -> StoredReplay:
        file, query = Upload(path, label), {"name": label[-200:]}
        return self._upload(StoredReplay, "/replays", [("file", file)], query)

    def clock_ns(self) -> int:
        return self._call(Clock, "GET", "/clock").monotonic_ns

    def add_segment(self, run_id: str, request: SegmentRequest) -> Segment:
        return self._call(Segment, "POST", _run_path(run_id, "segments"), request)

    def write_back(self, run_id: str) -> WriteBack:
        return self._call(WriteBack, "POST", _run_path(run_id, "write-back"), timeout=_LONG_WAIT_S)

    def start_recording(self, request: RecordingRequest) -> Run:
        return self._start("/recordings", request)

    def start_zero(self, request: ZeroRequest) -> Run:
        return self._start("/zeros", request)

    def import_files(
        self, files: list[Upload], fio: Upload | None, typed: dict[str, Any], on_progress: Progress
    ) -> Run:
        parts = [("file", file) for file in files] + ([("fio", fio)] if fio else [])
        return self._upload(Run, "/imports", parts, typed, on_progress)

    def analyse(self, run_id: str, fio: Upload | None, typed: dict[str, Any]) -> Run:
        parts = [("fio", fio)] if fio else []
        return self._upload(Run, _run_path(run_id, "analyses"), parts, typed)

    def enter(self, file: Upload, name: str | None) -> Run:
        return self._upload(Run, "/entered", [("file", file)], {"name": name})

    def export(self, run_id: str, request: ExportRequest) -> tuple[ExportNote, Iterator[bytes]]:
        query = request.model_dump(mode="json", exclude_defaults=True)
        path = _run_path(run_id, "export")
        response = self._send("GET", path, params=query, stream=True, timeout=_LONG_WAIT_S)
        return ExportNote.model_validate_json(response.headers[NOTE_HEADER]), self._bytes(response)

    def report(self, spec: ReportSpec, folder: Path, on_progress: Progress) -> ReportIndex:
        from rig.reports.folder import unpack

        response = self._send("POST", "/reports", spec, stream=True, timeout=_LONG_WAIT_S)
        folder.mkdir()
        with (folder / "report.zip").open("wb") as file:
            file.writelines(self._bytes(response))
        return unpack(folder / "report.zip", folder)

    def drives(self) -> list[DriveLabel]:
        return self._call(list[DriveLabel], "GET", "/drives")

    def drive(self, key: str) -> DriveLabel:
        return self._call(DriveLabel, "GET", _drive_path(key))

    def change_drive(self, key: str | None, change: DriveChange) -> DriveLabel:
        body = change.model_dump(mode="json", exclude_unset=True)
        method, path = ("PATCH", _drive_path(key)) if key else ("POST", "/drives")
        return self._call(DriveLabel, method, path, body)

    def change_run(self, run_id: str, change: RunChange) -> Run:
        return self._call(Run, "PATCH", _run_path(run_id), change)

    def delete_run(self, run_id: str) -> None:
        self._send("DELETE", _run_path(run_id))

    def runs(self, limit: int, offset: int = 0, search: str = "") -> list[RunSummary]:
        query = {"limit": limit, "offset": offset, "search": search}
        return self._call(list[RunSummary], "GET", "/runs", params=query)

    def run(self, run_id: str, first_segment: int | None = 0) -> Run:
        query = {"segments": first_segment is not None}
        run = self._call(Run, "GET", _run_path(run_id), params=query)
        run.segments = run.segments[first_segment:]
        return run

    def stats(self, run_id: str, start_s: float | None, end_s: float | None) -> PowerFigures:
        query = _window(start_s, end_s)
        return self._call(PowerFigures, "GET", _run_path(run_id, "stats"), params=query)

    def view(
        self, run_id: str, start_s: float | None, end_s: float | None, points: int
    ) -> TraceView:
        query = _window(start_s, end_s) | {"points": points}
        return self._call(TraceView, "GET", _run_path(run_id, "view"), params=query)

    def arrow_stream(self, run_id: str, start_s: float | None, end_s: float | None) -> bytes:
        query = _window(start_s, end_s)
        return self._send("GET", _run_path(run_id, "samples"), params=query).content

    def cancel(self, run_id: str, teardown: bool = True) -> Run:
        return self._call(Run, "POST", _run_path(run_id, "cancel"), params={"teardown": teardown})

    def stop(self, run_id: str) -> Run:
        return self._call(Run, "POST", _run_path(run_id, "stop"))

    def mark(self, run_id: str, name: str) -> Mark:
        return self._call(Mark, "POST", _run_path(run_id, "marks"), {"name": name})

    def verify(self, run_ids: list[str], repair: bool, on_progress: Progress) -> Verification:
        query, wait_s = {"run": run_ids, "repair": repair}, _LONG_WAIT_S * 24
        return self._call(Verification, "POST", "/verifications", params=query, timeout=wait_s)

    def prune(self, run_id: str, dry_run: bool) -> Pruning:
        path, query = _run_path(run_id, "prune"), {"dry_run": dry_run}
        return self._call(Pruning, "POST", path, params=query, timeout=_LONG_WAIT_S)

    def audit(self, limit: int) -> list[AuditEntry]:
        return self._call(list[AuditEntry], "GET", "/audit", params={"limit": limit})

    def _start(self, path: str, body: object = None) -> Run:
        return self._call(Run, "POST", path, body, headers={"Idempotency-Key": new_id()})

    def _upload(
        self,
        result: type[ResultT],
        path: str,
        parts: list[tuple[str, Upload]],
        query: dict[str, Any],
        on_progress: Progress = lambda _: None,
    ) -> ResultT:
        for _, file in parts:
            check_readable(file.path, file.label)
        sent_bytes, total_bytes = 0, sum(file.path.stat().st_size for _, file in parts)

        def read(file: IO[bytes], size: int) -> bytes:
            nonlocal sent_bytes
            on_progress(sent_bytes / max(total_bytes, 1))
            sent_bytes += len(data := file.read(size))
            return data

        with contextlib.ExitStack() as stack:
            files = []
            for field, file in parts:
                reader = functools.partial(read, stack.enter_context(file.path.open("rb")))
                files.append((field, (one_line(file.path.name), SimpleNamespace(read=reader))))
            query = {key: value for key, value in query.items() if value}
            return self._call(result, "POST", path, files=files, params=query, timeout=_LONG_WAIT_S)

    def _call(
        self, result: type[ResultT], method: str, path: str, body: object = None, **options: Any
    ) -> ResultT:
        try:
            content = self._send(method, path, body, **options).json()
        except (json.JSONDecodeError, UnicodeError) as error:
            raise self._unreachable(error) from None
        return cast(ResultT, _adapter(result).validate_python(content))

    def _send(
        self, method: str, path: str, body: object = None, stream: bool = False, **options: Any
    ) -> httpx.Response:
        """If the answer to a request with an Idempotency-Key is lost, it safely asks again."""
        body = body.model_dump(mode="json") if isinstance(body, BaseModel) else body
        try:
            request = self._http.build_request(method, path, json=body, **options)
            try:
                response = self._http.send(request, stream=stream)
            except (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError):
                if "Idempotency-Key" not in request.headers:
                    raise
                response = self._http.send(request)
            problem = None if response.is_success else _problem(response)
        except (httpx.HTTPError, ValueError) as error:
            raise self._unreachable(error) from None
        if problem:
            raise problem
        return response

    def _bytes(self, response: httpx.Response) -> Iterator[bytes]:
        try:
            yield from response.iter_bytes()
        except httpx.HTTPError as error:
            raise StorageError(
                f"{self._url} broke off ({error}). Its own output says why."
            ) from None
        finally:
            response.close()

    def _unreachable(self, error: Exception) -> RigError:
        if any(isinstance(it, ssl.SSLCertVerificationError) for it in _causes(error)):
            return Refused(
                f"The certificate of {self._url} is not trusted ({error}). Set RIG_PIN to the pin "
                "that `rig serve` prints as it starts, or RIG_CA_FILE to its certificate."
            )
        fix = "Start `rig serve`, or check --url and RIG_URL."
        hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)
        if hung_up and self._http.base_url.scheme == "http":
            fix += " A service that listens beyond loopback takes https://."
        return InstrumentError(f"No powerrig service answers at {self._url} ({error}). {fix}")


def _may_go_in_clear(host: str) -> bool:
    return is_loopback(host) or os.environ.get("RIG_ALLOW_HTTP") == "1"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _problem(response: httpx.Response) -> RigError:
    body = json.loads(response.read())
    problem = body if isinstance(body, dict) else {}
    kinds = {status: kind for kind, status in HTTP_STATUS.items()}
    kinds |= {401: Refused, 403: Refused, 413: BadInput, 429: Refused, 500: StorageError}
    message = str(problem.get("detail", f"{response.url} answered {response.status_code}."))
    return kinds.get(response.status_code, RigError)(message, problem.get("field"))


def _drive_path(key: str) -> str:
    return f"/drives/{quote(key, safe='').replace('.', '%2E') or '-'}"


def _run_path(run_id: str, *more: str) -> str:
    return "/".join(["/runs", quote(run_id, safe="") or "-", *more])


def _window(start_s: float | None, end_s: float | None) -> dict[str, float]:
    return {key: it for key, it in (("start_s", start_s), ("end_s", end_s)) if it is not None}

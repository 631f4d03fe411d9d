"""A running service, over HTTP."""

import contextlib
import json
import os
import ssl
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import httpx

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

_LONG_WAIT_S = 3600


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
        return BenchState.model_validate(self._call("GET", "/bench"))

    def change_power(self, change: PowerChange) -> PowerState:
        body = change.model_dump(mode="json")
        return PowerState.model_validate(self._call("POST", "/bench/power", json=body))

    def targets(self) -> list[TargetReport]:
        return [TargetReport.model_validate(it) for it in self._call("GET", "/bench/targets")]

    def diagnose(self) -> Diagnosis:
        return Diagnosis.model_validate(self._call("POST", "/bench/checks"))

    def plan(self, sequence: Sequence) -> Plan:
        body = {"sequence": sequence.document()}
        return Plan.model_validate(self._call("POST", "/plans", json=body))

    def start_sequence(self, sequence: Sequence) -> Run:
        body = {"sequence": sequence.document()}
        return Run.model_validate(self._start("/runs", body))

    def plan_resume(self, run_id: str) -> Plan:
        return Plan.model_validate(self._call("GET", f"{_run_path(run_id)}/resume"))

    def resume(self, run_id: str) -> Run:
        return Run.model_validate(self._start(f"{_run_path(run_id)}/resume", None))

    def suites(self) -> list[Suite]:
        return [Suite.model_validate(suite) for suite in self._call("GET", "/suites")]

    def suite(self, name: str) -> Document:
        return Document(f"suite {name}", self._call("GET", f"/suites/{quote(name, safe='')}"))

    def add_replay(self, path: Path, label: str) -> StoredReplay:
        parts = [("file", Upload(path, label))]
        return StoredReplay.model_validate(
            self._post_form("/replays", parts, {"name": label[-200:]})
        )

    def clock_ns(self) -> int:
        return Clock.model_validate(self._call("GET", "/clock")).monotonic_ns

    def add_segment(self, run_id: str, request: SegmentRequest) -> Segment:
        body = request.model_dump(mode="json")
        return Segment.model_validate(
            self._call("POST", f"{_run_path(run_id)}/segments", json=body)
        )

    def write_back(self, run_id: str) -> WriteBack:
        answer = self._call("POST", f"{_run_path(run_id)}/write-back", timeout=_LONG_WAIT_S)
        return WriteBack.model_validate(answer)

    def start_recording(self, request: RecordingRequest) -> Run:
        body = request.model_dump(mode="json")
        return Run.model_validate(self._start("/recordings", body))

    def start_zero(self, request: ZeroRequest) -> Run:
        return Run.model_validate(self._start("/zeros", request.model_dump(mode="json")))

    def import_files(
        self, files: list[Upload], fio: Upload | None, typed: dict[str, Any], on_progress: Progress
    ) -> Run:
        parts = [("file", file) for file in files] + [("fio", it) for it in [fio] if it]
        return Run.model_validate(self._post_form("/imports", parts, typed, on_progress))

    def analyse(self, run_id: str, fio: Upload | None, typed: dict[str, Any]) -> Run:
        parts = [("fio", fio)] if fio else []
        return Run.model_validate(self._post_form(f"{_run_path(run_id)}/analyses", parts, typed))

    def enter(self, file: Upload, name: str | None) -> Run:
        return Run.model_validate(self._post_form("/entered", [("file", file)], {"name": name}))

    def export(self, run_id: str, request: ExportRequest) -> tuple[ExportNote, Iterator[bytes]]:
        query = request.model_dump(mode="json", exclude_defaults=True)
        response = self._stream("GET", f"{_run_path(run_id)}/export", params=query)
        return ExportNote.model_validate_json(response.headers[NOTE_HEADER]), self._bytes(response)

    def report(self, spec: ReportSpec, folder: Path, on_progress: Progress) -> ReportIndex:
        from rig.reports.folder import unpack

        response = self._stream("POST", "/reports", json=spec.model_dump(mode="json"))
        folder.mkdir()
        with (folder / "report.zip").open("wb") as file:
            file.writelines(self._bytes(response))
        return unpack(folder / "report.zip", folder)

    def drives(self) -> list[DriveLabel]:
        return [DriveLabel.model_validate(drive) for drive in self._call("GET", "/drives")]

    def drive(self, key: str) -> DriveLabel:
        return DriveLabel.model_validate(self._call("GET", _drive_path(key)))

    def change_drive(self, key: str | None, change: DriveChange) -> DriveLabel:
        body = change.model_dump(mode="json", exclude_unset=True)
        method, path = ("PATCH", _drive_path(key)) if key else ("POST", "/drives")
        return DriveLabel.model_validate(self._call(method, path, json=body))

    def change_run(self, run_id: str, change: RunChange) -> Run:
        body = change.model_dump(mode="json")
        return Run.model_validate(self._call("PATCH", _run_path(run_id), json=body))

    def delete_run(self, run_id: str) -> None:
        self._call("DELETE", _run_path(run_id), is_json=False)

    def runs(self, limit: int, offset: int = 0, search: str = "") -> list[RunSummary]:
        query = {"limit": limit, "offset": offset, "search": search}
        listed = self._call("GET", "/runs", params=query)
        return [RunSummary.model_validate(run) for run in listed]

    def run(self, run_id: str, first_segment: int | None = 0) -> Run:
        query = {"segments": first_segment is not None}
        run = Run.model_validate(self._call("GET", _run_path(run_id), params=query))
        run.segments = run.segments[first_segment:]
        return run

    def stats(self, run_id: str, start_s: float | None, end_s: float | None) -> PowerFigures:
        answer = self._call("GET", f"{_run_path(run_id)}/stats", params=_window(start_s, end_s))
        return PowerFigures.model_validate(answer)

    def view(
        self, run_id: str, start_s: float | None, end_s: float | None, points: int
    ) -> TraceView:
        query = _window(start_s, end_s) | {"points": points}
        return TraceView.model_validate(
            self._call("GET", f"{_run_path(run_id)}/view", params=query)
        )

    def arrow_stream(self, run_id: str, start_s: float | None, end_s: float | None) -> bytes:
        path, query = f"{_run_path(run_id)}/samples", _window(start_s, end_s)
        content: bytes = self._call("GET", path, is_json=False, params=query)
        return content

    def cancel(self, run_id: str, teardown: bool = True) -> Run:
        query = {"teardown": teardown}
        return Run.model_validate(self._call("POST", f"{_run_path(run_id)}/cancel", params=query))

    def stop(self, run_id: str) -> Run:
        return Run.model_validate(self._call("POST", f"{_run_path(run_id)}/stop"))

    def mark(self, run_id: str, name: str) -> Mark:
        return Mark.model_validate(
            self._call("POST", f"{_run_path(run_id)}/marks", json={"name": name})
        )

    def verify(self, run_ids: list[str], repair: bool, on_progress: Progress) -> Verification:
        query = {"run": run_ids, "repair": repair}
        answer = self._call("POST", "/verifications", params=query, timeout=_LONG_WAIT_S * 24)
        return Verification.model_validate(answer)

    def prune(self, run_id: str, dry_run: bool) -> Pruning:
        path, query = f"{_run_path(run_id)}/prune", {"dry_run": dry_run}
        return Pruning.model_validate(self._call("POST", path, params=query, timeout=_LONG_WAIT_S))

    def audit(self, limit: int) -> list[AuditEntry]:
        entries = self._call("GET", "/audit", params={"limit": limit})
        return [AuditEntry.model_validate(entry) for entry in entries]

    def _start(self, path: str, body: object) -> Any:
        """Asks again if the answer is lost. The key makes that safe."""
        options: dict[str, Any] = {"json": body, "headers": {"Idempotency-Key": new_id()}}
        with self._reachable():
            try:
                response = self._http.post(path, **options)
            except (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError):
                response = self._http.post(path, **options)
            _raise_problem(response)
            return response.json()

    def _post_form(
        self,
        route: str,
        parts: list[tuple[str, Upload]],
        query: dict[str, Any],
        on_progress: Progress = lambda _: None,
    ) -> Any:
        for _, file in parts:
            check_readable(file.path, file.label)
        with contextlib.ExitStack() as stack:
            files = [
                (field, (one_line(file.path.name), stack.enter_context(file.path.open("rb"))))
                for field, file in parts
            ]
            query = {key: value for key, value in query.items() if value}
            form = httpx.Request("POST", self._url, files=files)

            def chunks() -> Iterator[bytes]:
                sent_bytes = 0
                for chunk in cast(Iterable[bytes], form.stream):
                    yield chunk
                    sent_bytes += len(chunk)
                    on_progress(sent_bytes / int(form.headers["Content-Length"]))

            body: dict[str, Any] = (
                {"content": chunks(), "headers": {"Content-Type": form.headers["Content-Type"]}}
                if files
                else {}
            )
            return self._call("POST", route, params=query, timeout=_LONG_WAIT_S, **body)

    def _call(self, method: str, path: str, is_json: bool = True, **options: Any) -> Any:
        with self._reachable():
            response = self._http.request(method, path, **options)
            _raise_problem(response)
            return response.json() if is_json else response.content

    def _stream(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._reachable():
            request = self._http.build_request(method, path, timeout=_LONG_WAIT_S, **options)
            response = self._http.send(request, stream=True)
            _raise_problem(response)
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

    @contextlib.contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except RigError:
            raise
        except (httpx.HTTPError, ValueError) as error:
            raise self._unreachable(error) from None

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


def _raise_problem(response: httpx.Response) -> None:
    if response.is_success:
        return
    body = json.loads(response.read())
    problem = body if isinstance(body, dict) else {}
    kinds = {status: kind for kind, status in HTTP_STATUS.items()}
    kinds |= {401: Refused, 403: Refused, 413: BadInput, 429: Refused, 500: StorageError}
    message = str(problem.get("detail", f"{response.url} answered {response.status_code}."))
    raise kinds.get(response.status_code, RigError)(message, problem.get("field"))


def _drive_path(key: str) -> str:
    return f"/drives/{quote(key, safe='').replace('.', '%2E') or '-'}"


def _run_path(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='') or '-'}"


def _window(start_s: float | None, end_s: float | None) -> dict[str, float]:
    return {key: it for key, it in (("start_s", start_s), ("end_s", end_s)) if it is not None}

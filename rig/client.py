"""A running service, over HTTP."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from rig.errors import BadInput, InstrumentError, NotFound, Refused, RigError
from rig.models.bench import BenchState, Diagnosis, TargetReport
from rig.models.documents import Document
from rig.models.power import PowerChange, PowerState
from rig.models.requests import (
    Clock,
    Plan,
    RecordingRequest,
    SegmentRequest,
    StoredReplay,
    Suite,
    ZeroRequest,
)
from rig.models.run import Mark, PowerFigures, Run, RunSummary, Segment, TraceView
from rig.models.sequence import Sequence
from rig.text import check_readable

HTTP_STATUS: dict[type[RigError], int] = {
    BadInput: 422,
    NotFound: 404,
    Refused: 409,
    InstrumentError: 503,
}

_UPLOAD_CHUNK_BYTES = 1 << 20


class Client:
    def __init__(self, url: str) -> None:
        self._url = url
        try:
            self._http = httpx.Client(
                base_url=f"{url.rstrip('/')}/api/v1",
                timeout=httpx.Timeout(180, connect=5),
                trust_env=False,  # a proxy cannot reach a service on loopback
            )
        except httpx.InvalidURL:
            raise BadInput(f"{url!r} is not a URL. Write it like http://127.0.0.1:8250.") from None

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
        return Run.model_validate(self._call("POST", "/runs", json=body))

    def plan_resume(self, run_id: str) -> Plan:
        return Plan.model_validate(self._call("GET", f"{_run_path(run_id)}/resume"))

    def resume(self, run_id: str) -> Run:
        return Run.model_validate(self._call("POST", f"{_run_path(run_id)}/resume"))

    def suites(self) -> list[Suite]:
        return [Suite.model_validate(suite) for suite in self._call("GET", "/suites")]

    def suite(self, name: str) -> Document:
        return Document(f"suite {name}", self._call("GET", f"/suites/{quote(name, safe='')}"))

    def add_replay(self, path: Path, label: str) -> StoredReplay:
        check_readable(path, label)
        return StoredReplay.model_validate(self._upload("/replays", path, {"name": label[-200:]}))

    def clock_ns(self) -> int:
        return Clock.model_validate(self._call("GET", "/clock")).monotonic_ns

    def add_segment(self, run_id: str, request: SegmentRequest) -> Segment:
        body = request.model_dump(mode="json")
        return Segment.model_validate(
            self._call("POST", f"{_run_path(run_id)}/segments", json=body)
        )

    def start_recording(self, request: RecordingRequest) -> Run:
        body = request.model_dump(mode="json")
        return Run.model_validate(self._call("POST", "/recordings", json=body))

    def start_zero(self, request: ZeroRequest) -> Run:
        return Run.model_validate(
            self._call("POST", "/zeros", json=request.model_dump(mode="json"))
        )

    def import_file(
        self, path: Path, options: dict[str, Any], on_progress: Callable[[float], None]
    ) -> Run:
        query = {"name": path.name} | {key: value for key, value in options.items() if value}
        return Run.model_validate(self._upload("/imports", path, query, on_progress))

    def runs(self, limit: int, offset: int = 0) -> list[RunSummary]:
        listed = self._call("GET", "/runs", params={"limit": limit, "offset": offset})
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

    def _upload(
        self,
        route: str,
        path: Path,
        query: dict[str, Any],
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> Any:
        def chunks() -> Iterator[bytes]:
            with path.open("rb") as file:
                while chunk := file.read(_UPLOAD_CHUNK_BYTES):
                    yield chunk
                    on_progress(file.tell() / path.stat().st_size)

        return self._call("POST", route, params=query, content=chunks(), timeout=3600)

    def _call(self, method: str, path: str, is_json: bool = True, **options: Any) -> Any:
        try:
            response = self._http.request(method, path, **options)
            body = response.json() if is_json or not response.is_success else response.content
        except (httpx.HTTPError, ValueError) as error:
            raise InstrumentError(
                f"No powerrig service answers at {self._url} ({error}). Start `rig serve`, "
                "or check --url and RIG_URL."
            ) from None
        if response.is_success:
            return body
        kinds = {status: kind for kind, status in HTTP_STATUS.items()}
        problem = body if isinstance(body, dict) else {}
        message = str(problem.get("detail", f"{self._url} answered {response.status_code}."))
        raise kinds.get(response.status_code, RigError)(message, problem.get("field"))


def _run_path(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='') or '-'}"


def _window(start_s: float | None, end_s: float | None) -> dict[str, float]:
    return {key: it for key, it in (("start_s", start_s), ("end_s", end_s)) if it is not None}

"""`Runs` and `Bench`, for a running service."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rig.client.http import LONG_WAIT_S, NOTE_HEADER, Http
from rig.models.baseline import Baseline, BaselineRequest, BaselineSummary, GateRequest
from rig.models.bench import BenchState, Diagnosis, TargetReport
from rig.models.documents import Document
from rig.models.events import EventRequest, Events, Stretch
from rig.models.explanation import Explanation
from rig.models.exports import ExportNote, ExportRequest, TableRequest
from rig.models.fields import KeptBins
from rig.models.labels import ANY_RUN, DriveChange, DriveLabel, RunChange, RunFilter
from rig.models.meta import meta_pairs
from rig.models.power import PowerChange, PowerState
from rig.models.reports import ReportIndex, ReportSpec
from rig.models.requests import (
    CalibrationRequest,
    Clock,
    MarkRequest,
    Plan,
    RecordingRequest,
    SegmentRequest,
    StoredReplay,
    Suite,
    WriteBack,
    ZeroRequest,
)
from rig.models.run import Mark, Run, RunSummary, Segment, TraceView, WindowFigures
from rig.models.sequence import Sequence
from rig.models.upkeep import AuditEntry, Pruning, Verification
from rig.service import Progress
from rig.text import Upload


class _Remote:
    def __init__(self, http: Http) -> None:
        self._http = http


class RemoteRuns(_Remote):
    def newest(self, limit: int, offset: int = 0, wanted: RunFilter = ANY_RUN) -> list[RunSummary]:
        filters = wanted._asdict() | {"meta": meta_pairs(wanted.meta)}
        query = {"limit": limit, "offset": offset} | {key: it for key, it in filters.items() if it}
        return self._http.call(list[RunSummary], "GET", "/runs", params=query)

    def get(self, run_id: str, first_segment: int | None = 0) -> Run:
        query = {"segments": first_segment is not None}
        run = self._http.call(Run, "GET", _run_path(run_id), params=query)
        run.segments = run.segments[first_segment:]
        return run

    def stats(self, run_id: str, start_s: float | None, end_s: float | None) -> WindowFigures:
        query = _window(start_s, end_s)
        return self._http.call(WindowFigures, "GET", _run_path(run_id, "stats"), params=query)

    def events(self, run_id: str, request: EventRequest) -> Events:
        path, query = _run_path(run_id, "events-above"), request.model_dump(exclude_defaults=True)
        return self._http.call(Events, "GET", path, params=query, timeout=LONG_WAIT_S)

    def explain(self, run_id: str, stretch: Stretch) -> Explanation:
        path, query = _run_path(run_id, "explanation"), stretch.model_dump(exclude_defaults=True)
        return self._http.call(Explanation, "GET", path, params=query, timeout=LONG_WAIT_S)

    def view(
        self, run_id: str, start_s: float | None, end_s: float | None, points: int
    ) -> TraceView:
        query = _window(start_s, end_s) | {"points": points}
        return self._http.call(TraceView, "GET", _run_path(run_id, "view"), params=query)

    def arrow_stream(self, run_id: str, start_s: float | None, end_s: float | None) -> bytes:
        query = _window(start_s, end_s)
        return self._http.send("GET", _run_path(run_id, "samples"), params=query).content

    def export(self, run_id: str, request: ExportRequest) -> tuple[ExportNote, Iterator[bytes]]:
        query = request.model_dump(mode="json", exclude_defaults=True)
        path = _run_path(run_id, "export")
        response = self._http.send("GET", path, params=query, stream=True, timeout=LONG_WAIT_S)
        return ExportNote.model_validate_json(response.headers[NOTE_HEADER]), self._http.chunks(
            response
        )

    def table(self, request: TableRequest) -> Iterator[bytes]:
        query = request.model_dump(exclude_defaults=True)
        response = self._http.send("GET", "/table", params=query, stream=True, timeout=LONG_WAIT_S)
        return self._http.chunks(response)

    def report(self, spec: ReportSpec, folder: Path, on_progress: Progress) -> ReportIndex:
        from rig.reports.folder import unpack

        response = self._http.send("POST", "/reports", spec, stream=True, timeout=LONG_WAIT_S)
        folder.mkdir()
        with (folder / "report.zip").open("wb") as file:
            file.writelines(self._http.chunks(response))
        return unpack(folder / "report.zip", folder)

    def audit(self, limit: int) -> list[AuditEntry]:
        return self._http.call(list[AuditEntry], "GET", "/audit", params={"limit": limit})

    def drives(self) -> list[DriveLabel]:
        return self._http.call(list[DriveLabel], "GET", "/drives")

    def drive(self, key: str) -> DriveLabel:
        return self._http.call(DriveLabel, "GET", _named_path("drives", key))

    def baselines(self) -> list[BaselineSummary]:
        return self._http.call(list[BaselineSummary], "GET", "/baselines")

    def baseline(self, name: str) -> Baseline:
        return self._http.call(Baseline, "GET", _named_path("baselines", name))

    def add_baseline(self, request: BaselineRequest) -> BaselineSummary:
        return self._http.call(BaselineSummary, "POST", "/baselines", request)

    def delete_baseline(self, name: str) -> None:
        self._http.send("DELETE", _named_path("baselines", name))

    def gate(self, run_id: str, request: GateRequest) -> Run:
        return self._http.call(Run, "POST", _run_path(run_id, "gate"), request)

    def import_files(
        self, files: list[Upload], fio: Upload | None, typed: dict[str, Any], on_progress: Progress
    ) -> Run:
        parts = [("file", file) for file in files] + ([("fio", fio)] if fio else [])
        return self._http.upload(Run, "/imports", parts, typed, on_progress)

    def analyse(self, run_id: str, fio: Upload | None, typed: dict[str, Any]) -> Run:
        parts = [("fio", fio)] if fio else []
        return self._http.upload(Run, _run_path(run_id, "analyses"), parts, typed)

    def enter(self, file: Upload, name: str | None, meta: dict[str, str]) -> Run:
        query = {"name": name, "meta": meta_pairs(meta)}
        return self._http.upload(Run, "/entered", [("file", file)], query)

    def add_replay(self, path: Path, label: str) -> StoredReplay:
        file, query = Upload(path, label), {"name": label[-200:]}
        return self._http.upload(StoredReplay, "/replays", [("file", file)], query)

    def change(self, run_id: str, change: RunChange) -> Run:
        return self._http.call(Run, "PATCH", _run_path(run_id), change)

    def change_drive(self, key: str | None, change: DriveChange) -> DriveLabel:
        body = change.model_dump(mode="json", exclude_unset=True)
        method, path = ("PATCH", _named_path("drives", key)) if key else ("POST", "/drives")
        return self._http.call(DriveLabel, method, path, body)

    def delete(self, run_id: str) -> None:
        self._http.send("DELETE", _run_path(run_id))

    def verify(self, run_ids: list[str], repair: bool, on_progress: Progress) -> Verification:
        query, wait_s = {"run": run_ids, "repair": repair}, LONG_WAIT_S * 24
        return self._http.call(Verification, "POST", "/verifications", params=query, timeout=wait_s)

    def prune(self, run_id: str, dry_run: bool, keep: KeptBins | None = None) -> Pruning:
        path, query = (
            _run_path(run_id, "prune"),
            {"dry_run": dry_run} | ({"keep": keep} if keep else {}),
        )
        return self._http.call(Pruning, "POST", path, params=query, timeout=LONG_WAIT_S)


class RemoteSequences(_Remote):
    def plan(self, sequence: Sequence) -> Plan:
        return self._http.call(Plan, "POST", "/plans", {"sequence": sequence.document()})

    def start(self, sequence: Sequence, meta: dict[str, str] | None = None) -> Run:
        return self._http.start("/runs", {"sequence": sequence.document(), "meta": meta or {}})

    def plan_resume(self, run_id: str) -> Plan:
        return self._http.call(Plan, "GET", _run_path(run_id, "resume"))

    def resume(self, run_id: str) -> Run:
        return self._http.start(_run_path(run_id, "resume"))

    def suites(self) -> list[Suite]:
        return self._http.call(list[Suite], "GET", "/suites")

    def suite(self, name: str) -> Document:
        return Document(
            f"suite {name}", self._http.call(dict, "GET", f"/suites/{quote(name, safe='')}")
        )


class RemoteRecordings(_Remote):
    def start(self, request: RecordingRequest) -> Run:
        return self._http.start("/recordings", request)

    def start_zero(self, request: ZeroRequest) -> Run:
        return self._http.start("/zeros", request)

    def start_calibration(self, request: CalibrationRequest) -> Run:
        return self._http.start("/calibrations", request)

    def stop(self, run_id: str) -> Run:
        return self._http.call(Run, "POST", _run_path(run_id, "stop"))

    def mark(self, run_id: str, request: MarkRequest) -> Mark:
        return self._http.call(Mark, "POST", _run_path(run_id, "marks"), request)

    def add_segment(self, run_id: str, request: SegmentRequest) -> Segment:
        return self._http.call(Segment, "POST", _run_path(run_id, "segments"), request)

    def write_back(self, run_id: str) -> WriteBack:
        return self._http.call(
            WriteBack, "POST", _run_path(run_id, "write-back"), timeout=LONG_WAIT_S
        )

    def clock_ns(self) -> int:
        return self._http.call(Clock, "GET", "/clock").monotonic_ns


class RemoteBench:
    def __init__(self, url: str, token: str | None = None, pin: str | None = None) -> None:
        self._http = http = Http(url, token, pin)
        self.runs, self.sequences = RemoteRuns(http), RemoteSequences(http)
        self.recordings = RemoteRecordings(http)

    def close(self) -> None:
        self._http.close()

    def state(self) -> BenchState:
        return self._http.call(BenchState, "GET", "/bench")

    def change_power(self, change: PowerChange) -> PowerState:
        return self._http.call(PowerState, "POST", "/bench/power", change)

    def targets(self) -> list[TargetReport]:
        return self._http.call(list[TargetReport], "GET", "/bench/targets")

    def diagnose(self) -> Diagnosis:
        return self._http.call(Diagnosis, "POST", "/bench/checks")

    def cancel(self, run_id: str, teardown: bool = True) -> Run:
        return self._http.call(
            Run, "POST", _run_path(run_id, "cancel"), params={"teardown": teardown}
        )


def _named_path(folder: str, key: str) -> str:
    return f"/{folder}/{quote(key, safe='').replace('.', '%2E') or '-'}"


def _run_path(run_id: str, *more: str) -> str:
    return "/".join(["/runs", quote(run_id, safe="") or "-", *more])


def _window(start_s: float | None, end_s: float | None) -> dict[str, float]:
    return {key: it for key, it in (("start_s", start_s), ("end_s", end_s)) if it is not None}

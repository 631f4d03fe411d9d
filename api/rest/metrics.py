"""Prometheus metrics. A scrape asks nothing of the meter or the drive."""

import shutil
from collections.abc import Iterator
from typing import get_args

from fastapi import FastAPI, Response
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from rig.models.run import RunState
from sequences.bench.service import Service


class _Bench(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        service = self._service
        runs = GaugeMetricFamily("rig_runs", "Stored runs.", labels=["state"])
        counts = service.store.catalog.counts_by_state()
        for state in get_args(RunState):
            runs.add_metric([state], counts.get(state, 0))
        yield runs
        free_bytes = shutil.disk_usage(service.store.folder).free
        yield GaugeMetricFamily("rig_disk_free_bytes", "Under the data directory.", free_bytes)
        run = next((it for it in service.queue() if it.state == "running"), None)
        if not (run and run.progress):
            return
        live = service.live.of_run()
        values = {
            "samples": ("Stored so far.", run.samples),
            "warnings": ("About the whole run.", len(run.warnings)),
            "attempt": ("One more for each resume or reconnect.", run.attempt),
            "remaining_seconds": ("An estimate.", run.progress.remaining_s),
            "power_watts": ("The mean of the last half second.", live.mean_w),
        }
        for name, (meaning, value) in values.items():
            if value is not None:
                gauge = GaugeMetricFamily(f"rig_run_{name}", meaning, labels=["simulated"])
                gauge.add_metric([str(run.simulated).lower()], value)
                yield gauge


def add_metrics(app: FastAPI, service: Service) -> None:
    registry = CollectorRegistry()
    registry.register(_Bench(service))
    ProcessCollector(registry=registry)

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

"""A past fio run's result: what each group of jobs did, and when, as far as fio says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rig.errors import BadInput
from rig.fio_output import split_output, was_signalled
from rig.models.actions import Workload
from rig.models.finding import Finding
from rig.models.fio_group import is_direct
from rig.models.run import EngineInfo, IoFigures, IoSeries, Transfer
from rig.text import Upload, one_line, open_text
from rig.units import parse_seconds

Job = dict[str, Any]

_MAX_CHARACTERS = 50_000_000
_PERCENTILES = {50: "p50", 99: "p99", 99.9: "p99.9", 99.99: "p99.99"}
_SMALL_SHARE = 0.02
_NO_CACHE = re.compile("spdk|xnvme|io_uring_cmd|nbd|libiscsi|^sg$")  # engines that go past it
_SIDES = "read", "write", "mixed"
# As measured: threads start in turn, and fio stamps its report a little after the last I/O.
_STAGGER_S_PER_THREAD = 0.002
_STAMP_LATE_S = 0.1
_JOB_START_S = 0.002
_BETWEEN_GROUPS_S = 1.0


@dataclass
class FioGroup:
    """Jobs that ran together."""

    jobs: list[Job]
    start_s: float = 0  # after the first group's start
    length_s: float = 0
    doubt_from_first_s: float = 0
    doubt_from_clock_s: float = 0
    findings: list[Finding] = field(default_factory=list)

    @property
    def name(self) -> str:
        return one_line(" + ".join(dict.fromkeys(str(job["jobname"]) for job in self.jobs)))

    @property
    def threads(self) -> int:
        by_name = {job["jobname"]: job["options"].get("numjobs", "1") for job in self.jobs}
        return max(sum(int(it) for it in by_name.values() if it.isdecimal()), len(self.jobs))

    @property
    def is_cached(self) -> bool:
        return any(
            options and not is_direct(options) and not _NO_CACHE.search(options.get("ioengine", ""))
            for options in (job["options"] for job in self.jobs)
        )

    @property
    def workload(self) -> Workload | None:
        """Gives the same workload as a sequence would run it, if one could, for reports."""
        options = self.jobs[0]["options"]
        kind = re.fullmatch(r"(rand)?(read|write|rw|readwrite)", options.get("rw", ""))
        is_plain = not any(re.match("rate|bssplit|bsrange|thinktime", key) for key in options)
        if not (kind and is_plain) or any(job["options"] != options for job in self.jobs):
            return None
        queues = "sync" not in options.get("ioengine", "psync")
        try:
            mix = int(options.get("rwmixread") or 100 - int(options.get("rwmixwrite", 50)))
            written = {
                "pattern": "random" if kind[1] else "sequential",
                "block_size": re.sub("(?<=[km])b$", "", options.get("bs", "4k").lower()),
                "read": f"{ {'read': 100, 'write': 0}.get(kind[2], mix) }%",
                "duration": self.length_s,
                "threads": self.threads,
                "queue_depth": options.get("iodepth", 1) if queues else 1,
            }
            return Workload.model_validate(written)
        except ValueError:
            return None


@dataclass
class FioResult:
    version: str
    groups: list[FioGroup]
    first_start_unix_s: float | None
    clock_field: str | None
    figures: list[IoFigures]


def read_fio_result(file: Upload) -> FioResult:
    with open_text(file.path, file.label) as text:
        report, messages = split_output(text.read(_MAX_CHARACTERS).lstrip())
    if not report or not report.get("jobs"):
        raise BadInput(
            f"{file.label} holds no whole fio result, or is over 50 MB. Save one with "
            "--output-format=json.",
            "fio",
        )
    try:
        return _result(report, was_signalled(messages), file.label)
    except BadInput:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise BadInput(
            f"{file.label} is not as fio writes it ({error!r:.60}). Give its unedited output.",
            "fio",
        ) from None


def _result(report: dict[str, Any], signalled: bool, label: str) -> FioResult:
    version = str(report["fio version"]).removeprefix("fio-")
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    for job in report["jobs"]:
        job["options"] = report.get("global options", {}) | job.get("job options", {})
        if job["error"]:
            raise BadInput(
                f"{label}: job {one_line(job['jobname'])} failed with error {job['error']}, so its "
                "figures mean nothing. Join a run that passed.",
                "fio",
            )
    jobs = [job for job in report["jobs"] if _runtime_s(job)]
    if not jobs:
        raise BadInput(f"No job in {label} read or wrote. Join a run that did.", "fio")
    has_starts = all(job.get("job_start") for job in jobs)
    groups = _by_start(jobs) if has_starts else _by_order(jobs)
    for group in groups:
        group.findings += [Finding(*it) for it in _cautions(group, signalled)]
    start_s, clock_field = _unix_start(report, groups, has_starts)
    figures = [_io_figures(group, version, numbers) for group in groups]
    return FioResult(version, groups, start_s, clock_field, figures)


def _runtime_s(job: Job) -> float:
    busy = (job[side] for side in _SIDES if side in job and job[side]["io_bytes"])
    return float(max((side["runtime"] for side in busy), default=0)) / 1000


def _by_start(jobs: list[Job]) -> list[FioGroup]:
    groups: list[FioGroup] = []
    first_ms = min(job["job_start"] for job in jobs)
    for job in sorted(jobs, key=lambda job: job["job_start"]):
        start_s = (job["job_start"] - first_ms) / 1000
        if not groups or start_s >= groups[-1].start_s + groups[-1].length_s - _JOB_START_S:
            groups.append(FioGroup([], start_s))
        groups[-1].jobs.append(job)
        end_s = start_s + _runtime_s(job)
        groups[-1].length_s = max(groups[-1].length_s, end_s - groups[-1].start_s)
    for group in groups:
        doubt_s = _JOB_START_S + _STAGGER_S_PER_THREAD * (group.threads - len(group.jobs))
        group.doubt_from_first_s = group.doubt_from_clock_s = doubt_s
    return groups


def _by_order(jobs: list[Job]) -> list[FioGroup]:
    """Before 3.36 only lengths are known. The time between groups is bounded by `elapsed`."""
    by_id: dict[int, list[Job]] = {}
    for job in jobs:
        by_id.setdefault(job["groupid"], []).append(job)
    groups = [FioGroup(it, length_s=max(map(_runtime_s, it))) for it in by_id.values()]
    elapsed_s = max(job.get("elapsed", 0) for job in jobs)
    if elapsed_s and sum(group.length_s for group in groups) > elapsed_s:  # so not in turn
        groups = [FioGroup(jobs, length_s=max(map(_runtime_s, jobs)))]
    waits_s = [_option_s(group, "ramp_time") for group in groups]
    slack_s = _BETWEEN_GROUPS_S * (len(groups) - 1)
    if elapsed_s and slack_s:
        slack_s = max(elapsed_s - sum(it.length_s for it in groups) - sum(waits_s), slack_s / 4)
    end_s = 0.0
    for number, group in enumerate(groups):
        group.start_s = end_s + waits_s[number] + slack_s / 2 / (len(groups) - 1) if number else 0
        end_s = group.start_s + group.length_s
        own_s = _JOB_START_S + _STAGGER_S_PER_THREAD * group.threads
        own_s += _option_s(group, "startdelay") if len(group.jobs) > 1 else 0
        share = number / max(len(groups) - 1, 1)  # of the boundaries, before it
        group.doubt_from_first_s = own_s + (slack_s * (1 - share / 2) if number else 0)
        group.doubt_from_clock_s = own_s + (0 if group is groups[-1] else slack_s * (1 + share) / 2)
        options = group.jobs[0]["options"]
        if number and not options.keys() & {"stonewall", "wait_for_previous"}:
            text = "fio does not say whether its groups ran in turn. They are taken to have."
            group.findings.append(Finding("mixed_jobs", text))
    return groups


def _option_s(group: FioGroup, name: str) -> float:
    values = (job["options"].get(name, "0").rpartition("-")[2] for job in group.jobs)
    return max(map(parse_seconds, values))


def _unix_start(
    report: dict[str, Any], groups: list[FioGroup], has_starts: bool
) -> tuple[float | None, str | None]:
    """Returns when the first group started, and the name of the field that tells it."""
    name = next((name for name in ("timestamp_ms", "timestamp") if name in report), None)
    if name is None:
        return None, None
    stamp_s, rounding_s = (report[name] / 1000, 0) if name == "timestamp_ms" else (report[name], 1)
    first = groups[0].jobs[0]
    if has_starts and 0 < stamp_s + 1 - first["job_start"] / 1000 < first.get("elapsed", 0) + 60:
        return first["job_start"] / 1000, "job_start"  # else it is on another clock
    late_s = _STAMP_LATE_S + _STAGGER_S_PER_THREAD * groups[-1].threads
    for group in groups:
        group.doubt_from_clock_s += (late_s + rounding_s) / 2 + _STAMP_LATE_S
    end_s = stamp_s + (rounding_s - late_s) / 2
    return end_s - groups[-1].start_s - groups[-1].length_s, name


def _cautions(group: FioGroup, signalled: bool) -> Iterator[tuple[str, str]]:
    """Yields the code and text of each finding about the group."""
    if signalled:
        yield "mixed_jobs", "fio was stopped by a signal, so the job did not run its course."
    if min(map(_runtime_s, group.jobs)) < 0.95 * group.length_s:
        yield "mixed_jobs", "Some of its jobs ran for only a part of it, so this is a mixture."
    if any(job.get("trim", {}).get("io_bytes") for job in group.jobs):
        yield "mixed_jobs", "It also trimmed, which the power includes and the speed does not."
    if group.is_cached:
        text = "It ran without direct=1, so its speed may be the page cache's"
        yield "page_cache", f"{text}, and it has no work per watt."


def _io_figures(group: FioGroup, version: str, numbers: tuple[int, ...]) -> IoFigures:
    def transfer(*names: str) -> Transfer | None:
        sides = [job[it] for job in group.jobs for it in names if job.get(it, {}).get("io_bytes")]
        if not sides:
            return None
        size_bytes = sum(side["io_bytes"] for side in sides) * (1024 if numbers < (2, 21) else 1)
        # `total_ios` counts the ramp too in some versions, and old ones lack it.
        counts = [side["iops"] * side["runtime"] / 1000 for side in sides]
        return Transfer(
            ios=round(sum(counts)),
            iops=sum(counts) / group.length_s,
            mb_per_s=size_bytes / group.length_s / 1e6,
            latency_us=_latency_us(sides, counts),
        )

    both, read, write = transfer(*_SIDES), transfer("read"), transfer("write")
    assert both
    reads = read.iops if read else 0
    series = IoSeries(interval_s=group.length_s, read_iops=[reads], write_iops=[both.iops - reads])
    io_engine = one_line(group.jobs[0]["options"].get("ioengine", "unknown"))
    engine = EngineInfo(name="fio", version=one_line(version), io_engine=io_engine)
    return IoFigures(
        **dict(both), read=read, write=write, series=series, engine=engine, cached=group.is_cached
    )


def _latency_us(sides: list[dict[str, Any]], counts: list[float]) -> dict[str, float]:
    """Percentiles of several jobs cannot be added up, so they are given only for one."""
    suffix, per_us = ("_ns", 1000) if "lat_ns" in sides[0] else ("", 1)
    totals = [side[f"lat{suffix}"] for side in sides]
    if not all(total["max"] for total in totals) or not sum(counts):
        return {}
    mean = sum(total["mean"] * count for total, count in zip(totals, counts, strict=True))
    found = {"mean": mean / sum(counts)}
    if len(sides) == 1:
        listed = totals[0].get("percentile") or sides[0][f"clat{suffix}"].get("percentile", {})
        # Those of `clat` leave out the submission, which every other figure here includes.
        submission = sides[0].get(f"slat{suffix}", {}).get("mean", 0)
        if totals[0].get("percentile") or submission <= _SMALL_SHARE * found["mean"]:
            found |= {
                _PERCENTILES[float(k)]: it for k, it in listed.items() if float(k) in _PERCENTILES
            }
    found["max"] = max(total["max"] for total in totals)
    return {name: value / per_us for name, value in found.items()}

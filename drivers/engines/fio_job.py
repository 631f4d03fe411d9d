"""fio job files, written from checked fields alone. A job file is code, so no free text enters."""

import math
from dataclasses import dataclass

from rig.errors import BadInput
from rig.models.actions import Workload
from rig.models.fio_group import FioGroup, FioJob
from rig.protocols import IoTarget

Options = dict[str, object]
Version = tuple[int, int]

TARGET_LINK = "target"
"""A link in the job's folder. It keeps the real path, with any `:` or `$`, out of the job."""
LOG_PREFIX = "log"
LEAD_IN = "lead-in"
"""The name of a job that only ramps. Such jobs come last, and write no log."""

_CLOCK_MONOTONIC = 1
_MAX_LOG_ROWS = 200_000
_PAGE_BYTES = 4096
_STAGGER_MS = 4  # threads start in turn, and should all run together for the whole duration
_QUEUEING = "libaio", "io_uring", "posixaio"
_ONLY_WITH_A_KERNEL = "direct buffered hipri fixedbufs registerfiles sqthread_poll nonvectored sync"


@dataclass(frozen=True)
class ThreadShape:
    """The settings of a fio thread that are needed to read its logs."""

    interval_ms: int  # 0 logs every I/O
    block_bytes: int | None  # None if it must be taken from fio's report
    is_paced: bool
    ramps: bool


def io_engine(workload: Workload, target: IoTarget) -> str:
    if target.kind == "nbd":
        return "nbd"
    return workload.io_engine or ("psync" if workload.queue_depth == 1 else "libaio")


def job_io_engine(job: FioJob, target: IoTarget) -> str:
    return "nbd" if target.kind == "nbd" else job.options.get("ioengine", "psync")


def workload_shape(workload: Workload, target: IoTarget) -> ThreadShape:
    if workload.is_one_pass:
        ios = workload.region_bytes(target.capacity_bytes) / workload.block_bytes
        interval_ms = 0 if ios < _MAX_LOG_ROWS / 10 else 100 if ios < 1e7 else 1000
    elif workload.rate_iops and workload.rate_iops * workload.duration_s <= _MAX_LOG_ROWS:
        interval_ms = 0  # affordable only when the rate is known to be low
    else:
        interval_ms = _interval_ms(workload.duration_s, workload.threads)
    return ThreadShape(interval_ms, workload.block_bytes, bool(workload.rate), workload.ramp_s > 0)


def group_shapes(group: FioGroup) -> list[ThreadShape]:
    threads = sum(job.threads for job in group.jobs)
    return [_job_shape(job, threads) for job in group.jobs for _ in range(job.threads)]


def workload_text(workload: Workload, target: IoTarget, version: Version) -> str:
    region_bytes = workload.region_bytes(target.capacity_bytes)
    sequential = workload.pattern == "sequential"
    direction = {100: "read", 0: "write"}.get(round(workload.read_percent), "rw")
    options: Options = {
        "ioengine": io_engine(workload, target),
        "numjobs": workload.threads,
        "iodepth": workload.queue_depth,
        "rw": direction if sequential else f"rand{direction}",
        "bs": workload.block_bytes,
        "size": region_bytes,
        "randrepeat": 0,
    }
    if not workload.is_one_pass:
        stagger_ms = 0 if workload.rate else _STAGGER_MS * (workload.threads - 1)
        options |= {
            "time_based": 1,
            "runtime": f"{round(workload.duration_s * 1000) + stagger_ms}ms",
            "ramp_time": f"{round(workload.ramp_s * 1000)}ms",
            "norandommap": 1,
        }
    if target.kind != "nbd":
        options["direct"] = 1
    if sequential and workload.threads > 1:
        options["offset_increment"] = region_bytes
    if direction == "rw":
        options["rwmixread"] = round(workload.read_percent)
    if workload.writes:
        options["refill_buffers"] = 1  # or a drive could compress or deduplicate the data
    if workload.writes and workload.compressible_percent:
        options["buffer_compress_percentage"] = round(workload.compressible_percent)
        options["buffer_compress_chunk"] = min(workload.block_bytes, _PAGE_BYTES)
    if workload.rate_iops:
        # fio limits each direction of each thread. Bytes are finer than whole IOPS.
        thread_bytes_per_s = workload.rate_iops * workload.block_bytes / workload.threads
        shares = workload.read_percent / 100, 1 - workload.read_percent / 100
        options["rate"] = ",".join(str(max(round(thread_bytes_per_s * s), 1)) for s in shares)
    lead_in = ""
    if workload.rate and not workload.is_one_pass:
        lead_in = _split_ramp(options, target, 0, workload.ramp_s, workload.duration_s)
    return _section(options, workload_shape(workload, target), target, version) + lead_in


def group_text(group: FioGroup, target: IoTarget, version: Version) -> str:
    sections, lead_ins, threads = [], [], sum(job.threads for job in group.jobs)
    for job in group.jobs:
        options: Options = {"ioengine": None, **job.options, **extent(job, target)}
        options["ioengine"] = job_io_engine(job, target)  # first, as some options are its own
        if target.kind == "nbd":
            options = {k: it for k, it in options.items() if k not in _ONLY_WITH_A_KERNEL.split()}
            if every := options.pop("fdatasync", None):  # NBD has one kind of flush
                options["fsync"] = every
        if job.options.get("ioengine") not in _QUEUEING:
            options["iodepth"] = 1
        if job.options.keys() & {"rate", "rate_iops"}:
            times_s = map(job.seconds, ("startdelay", "ramp_time", "runtime"))
            lead_ins.append(_split_ramp(options, target, *times_s))
        sections.append(_section(options, _job_shape(job, threads), target, version))
    return "".join(sections + lead_ins)


def extent(job: FioJob, target: IoTarget) -> dict[str, int]:
    """Returns the job's offsets and size in bytes, as fio would lengthen a short file."""
    capacity_bytes = target.capacity_bytes
    sizes = {
        option: size // _PAGE_BYTES * _PAGE_BYTES if "%" in job.options.get(option, "") else size
        for option in ("offset", "offset_increment", "size")
        for size in [job.size_bytes(option, capacity_bytes)]
    }
    room_bytes = capacity_bytes - sizes["offset"] - sizes["offset_increment"] * (job.threads - 1)
    if room_bytes < max(sizes["size"], 1):
        raise BadInput(
            f"the job {job.name!r} reaches beyond the target's {capacity_bytes:,} bytes. Lower "
            "its `size` or its offsets."
        )
    return sizes | {"size": sizes["size"] or room_bytes}


def _interval_ms(duration_s: float, threads: int) -> int:
    duration_ms = duration_s * 1000
    return math.ceil(max(min(100, duration_ms / 10), duration_ms * threads / _MAX_LOG_ROWS))


def _job_shape(job: FioJob, all_threads: int) -> ThreadShape:
    runtime_s, options = job.seconds("runtime"), job.options
    is_one_size = not options.keys() & {"bsrange", "bssplit"} and "," not in options.get("bs", "")
    block_bytes = (job.size_bytes("bs", 0) or _PAGE_BYTES) if is_one_size else None
    interval_ms = _interval_ms(runtime_s or 5 * all_threads**0.5, all_threads)
    for option, per_io in (("rate", block_bytes), ("rate_iops", 1)):
        if per_io and "," not in options.get(option, ","):
            ios = job.size_bytes(option, 0) / per_io * runtime_s * all_threads
            if 0 < ios <= _MAX_LOG_ROWS:
                interval_ms = 0
    return ThreadShape(
        interval_ms=interval_ms,
        block_bytes=block_bytes,
        is_paced=bool(options.keys() & {"rate", "rate_iops", "thinktime"}),
        ramps=job.seconds("ramp_time") > 0,
    )


def _split_ramp(
    options: Options, target: IoTarget, delay_s: float, ramp_s: float, runtime_s: float
) -> str:
    """Moves the start of a paced job's long ramp out of `options`, into a section of its own.

    fio's pacing holds a ramp against `runtime` too. Past that it sends the wrong I/O or none, and
    before 3.36 it then records no latency.
    """
    lead_ms = round((ramp_s - runtime_s / 2) * 1000)
    if not runtime_s or lead_ms <= 0:
        return ""
    lead_in = options | {
        "time_based": 1,
        "runtime": f"{lead_ms}ms",
        "ramp_time": 0,
        "exitall": None,
    }
    options["startdelay"] = f"{round(delay_s * 1000) + lead_ms}ms"
    options["ramp_time"] = f"{round(ramp_s * 1000) - lead_ms}ms"
    return _text(LEAD_IN, lead_in, target)


def _section(options: Options, shape: ThreadShape, target: IoTarget, version: Version) -> str:
    options = options | {
        "lat_percentiles": 1,
        "clat_percentiles": 0,
        "write_lat_log": LOG_PREFIX,
        "write_bw_log": LOG_PREFIX,
        "log_avg_msec": shape.interval_ms,
        "log_alternate_epoch": 1,
        "log_alternate_epoch_clock_id": _CLOCK_MONOTONIC,
    }
    if version >= (3, 36):
        options["job_start_clock_id"] = _CLOCK_MONOTONIC
    return _text("job", options, target)


def _text(name: str, options: Options, target: IoTarget) -> str:
    options = options | {
        "thread": 1,  # forked workers would survive a kill
        "exitall_on_error": 1,
        "disk_util": 0,
        "clocksource": "clock_gettime",  # fio's CPU clock drifts against ours
    }
    if target.kind == "nbd":
        options["uri"] = f"nbd+unix:///?socket={TARGET_LINK}"
    else:
        options |= {"filename": TARGET_LINK, "allow_file_create": 0, "fallocate": "none"}
    lines = (f"{key}={value}\n" for key, value in options.items() if value is not None)
    return f"[{name}]\n{''.join(lines)}"

"""fio job files, written from typed fields alone. A job file is code, so no user's text enters."""

import math

from rig.models.actions import Workload
from rig.protocols import IoTarget

TARGET_LINK = "target"
"""A link in the job's folder. It keeps the real path, with any `:` or `$`, out of the job."""
LOG_PREFIX = "log"

_CLOCK_MONOTONIC = 1
_MAX_LOG_ROWS = 200_000


def io_engine(workload: Workload, target: IoTarget) -> str:
    if target.kind == "nbd":
        return "nbd"
    return workload.io_engine or ("psync" if workload.queue_depth == 1 else "libaio")


def log_interval_ms(workload: Workload) -> int:
    """0 logs every I/O, which is affordable only when the rate is known to be low."""
    if workload.rate_iops and workload.rate_iops * workload.duration_s <= _MAX_LOG_ROWS:
        return 0
    duration_ms = workload.duration_s * 1000
    return math.ceil(
        max(min(100, duration_ms / 10), duration_ms * workload.threads / _MAX_LOG_ROWS)
    )


def job_text(workload: Workload, target: IoTarget, version: tuple[int, int]) -> str:
    region_bytes = workload.region_bytes(target.capacity_bytes)
    sequential = workload.pattern == "sequential"
    direction = {100: "read", 0: "write"}.get(round(workload.read_percent), "rw")
    options: dict[str, object] = {
        "ioengine": io_engine(workload, target),
        "thread": 1,  # forked workers would survive a kill
        "numjobs": workload.threads,
        "iodepth": workload.queue_depth,
        "rw": direction if sequential else f"rand{direction}",
        "bs": workload.block_bytes,
        "size": region_bytes,
        "time_based": 1,
        "runtime": f"{round(workload.duration_s * 1000)}ms",
        "ramp_time": f"{round(workload.ramp_s * 1000)}ms",
        "randrepeat": 0,
        "norandommap": 1,
        "exitall_on_error": 1,
        "disk_util": 0,
        "lat_percentiles": 1,
        "clat_percentiles": 0,
        "clocksource": "clock_gettime",  # fio's CPU clock drifts against ours
        "write_lat_log": LOG_PREFIX,
        "write_bw_log": LOG_PREFIX,
        "log_avg_msec": log_interval_ms(workload),
        "log_alternate_epoch": 1,
        "log_alternate_epoch_clock_id": _CLOCK_MONOTONIC,
    }
    if version >= (3, 36):
        options["job_start_clock_id"] = _CLOCK_MONOTONIC
    if target.kind == "nbd":
        options["uri"] = f"nbd+unix:///?socket={TARGET_LINK}"
    else:
        options |= {
            "filename": TARGET_LINK,
            "direct": 1,
            "allow_file_create": 0,
            "fallocate": "none",
        }
    if sequential and workload.threads > 1:
        options["offset_increment"] = region_bytes
    if direction == "rw":
        options["rwmixread"] = round(workload.read_percent)
    if workload.writes:
        options["refill_buffers"] = 1  # or a drive could compress or deduplicate the data
    if workload.rate_iops:
        # fio limits each direction of each thread. Bytes are finer than whole IOPS.
        thread_bytes_per_s = workload.rate_iops * workload.block_bytes / workload.threads
        shares = workload.read_percent / 100, 1 - workload.read_percent / 100
        options["rate"] = ",".join(str(max(round(thread_bytes_per_s * s), 1)) for s in shares)
    return "[job]\n" + "".join(f"{key}={value}\n" for key, value in options.items())

"""A trace and a fio result as other tools leave them."""

import json

UNIX_START_S = 1_700_000_000


def ramp(seconds, step_s=0.01):
    """As many watts as seconds have passed."""
    times_s = (at * step_s for at in range(round(seconds / step_s)))
    return "Time (s),Power (W)\n" + "".join(f"{it:.3f},{it:.3f}\n" for it in times_s)


def fio_result(**changes):
    """1,000 reads a second, from 3 to 5 s after the start."""
    read = {"io_bytes": 8_192_000, "iops": 1000, "runtime": 2000}
    read |= {"lat_ns": {"mean": 9e5, "max": 4e6}, "clat_ns": {"percentile": {"99.000000": 2e6}}}
    options = {"rw": "randread", "bs": "4k", "direct": "1", "ioengine": "psync"}
    job = {"jobname": "reads", "groupid": 0, "error": 0, "elapsed": 3, "job options": options}
    job |= {"job_start": (UNIX_START_S + 3) * 1000, "read": read} | changes
    stamp = {"timestamp_ms": (UNIX_START_S + 5) * 1000 + 50}
    return json.dumps({"fio version": "fio-3.40", **stamp, "jobs": [job]})


def upload_ramp(http, name="ramp", seconds=8):
    """With a fio job from 3 to 5 s. Returns the run's id."""
    form = {"file": (name, ramp(seconds)), "fio": fio_result()}
    return http.post("/imports", files=form, params={"offset": "3.000"}).json()["id"]

"""fio jobs that run together, with only such options as can do nothing but I/O on the target."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from rig.errors import BadInput
from rig.models.actions import UnderSettings
from rig.models.documents import nearest_hint
from rig.models.fields import InputModel, Name
from rig.models.test_id import TestId

_SIZE = r"(?:0x[0-9a-f]+|\d+)(?:[kmgtp]i?)?b?"
_TIME = r"\d+(?:us|usec|ms|msec|s|sec|m|h|d)?"
_DIRECTIONS = "read|write|randread|randwrite|rw|readwrite|randrw"
_EACH = "(?:{0})?(?:,(?:{0})?){{0,2}}"  # for reads, writes and trims
_VALUES = {
    "[01]": """direct buffered time_based norandommap softrandommap randrepeat allrandrepeat
        refill_buffers zero_buffers scramble_buffers end_fsync fsync_on_close invalidate overwrite
        fadvise_hint hipri fixedbufs registerfiles sqthread_poll nonvectored do_verify
        bs_is_seq_rand exitall rate_ignore_thinktime""",
    r"\d{1,9}": """iodepth iodepth_batch_submit iodepth_batch_complete_min iodepth_low
        iodepth_batch_complete_max fsync fdatasync loops randseed rwmixread rwmixwrite
        thinktime_blocks buffer_compress_percentage dedupe_percentage number_ios""",
    r"[1-9]\d{0,2}|10[01]\d|102[0-4]": "numjobs",
    rf"{_SIZE}|\d{{1,3}}%": "size io_size offset offset_increment",
    _SIZE: "offset_align buffer_compress_chunk",
    _TIME: "runtime ramp_time startdelay thinktime thinktime_spin",
    _EACH.format(_SIZE): "bs blockalign rate rate_iops percentage_random",
    _EACH.format(f"{_SIZE}[-:]{_SIZE}"): "bsrange",
    _EACH.format(rf"{_SIZE}/\d*(?::{_SIZE}/\d*)*"): "bssplit",
    rf"(?:{_DIRECTIONS})(?::{_SIZE})?": "rw",
    "sync|psync|vsync|pvsync|pvsync2|libaio|io_uring|posixaio": "ioengine",
    "0|1|none|sync|dsync": "sync",
    "0": "verify",
    "linear|poisson": "rate_process",
    "sequential|identical": "rw_sequencer",
    "tausworthe|tausworthe64|lfsr": "random_generator",
    r"random|(?:zipf|pareto|normal|zoned)(?::[\d./]+)+": "random_distribution",
    "0x[0-9a-f]{1,512}": "buffer_pattern",
    r"\d+(?:[-,]\d+)*": "cpus_allowed",
    "shared|split": "cpus_allowed_policy",
}
_PATTERNS = {key: pattern for pattern, keys in _VALUES.items() for key in keys.split()}
_ALIASES = {
    "readwrite": "rw", "blocksize": "bs", "ba": "blockalign", "blocksize_range": "bsrange",
    "timeout": "runtime", "io_limit": "io_size", "iodepth_batch": "iodepth_batch_submit",
    "iodepth_batch_complete": "iodepth_batch_complete_min",
}  # fmt: skip
_REFUSED = {
    "runs a program": "exec_.*|program|arguments|trigger.*",
    "reaches another path": """filename.*|directory|opendir|include|.*_iolog|replay_.*|uri|
        merge_blktrace.*|write_.*_log|unlink.*|mem|iomem|nrfiles|lockfile|verify_dump""",
    "changes the system": "ioscheduler|cgroup.*|uid|gid|nice|prio.*",
    "adds a phase that would blur the figures": "verify.*",
}
_TIMES = "startdelay", "ramp_time", "runtime"
_UNITS_S = {"us": 1e-6, "usec": 1e-6, "ms": 1e-3, "msec": 1e-3, "m": 60, "h": 3600, "d": 86_400}


def checked_option(key: str, value: object) -> tuple[str, str]:
    """By its main name. Raises unless both name and value are known to be harmless."""
    name, text = _ALIASES.get(key, key), str(int(value) if isinstance(value, bool) else value)
    if name == "verify" and text.lower() in ("0", "none"):
        return name, "0"
    if name not in _PATTERNS or name == "verify":
        for reason, pattern in _REFUSED.items():
            if re.fullmatch(pattern, key, re.VERBOSE | re.IGNORECASE):
                raise BadInput(f"the option `{key}` {reason}, so it is refused. Remove it.")
        hint = nearest_hint(key, _PATTERNS, "Remove it.")
        raise BadInput(f"the option `{key[:40]}` is not one that powerrig lets fio have. {hint}")
    if not re.fullmatch(_PATTERNS[name], text, re.IGNORECASE | re.ASCII) or not text:
        choices = (_DIRECTIONS if name == "rw" else _PATTERNS[name]).split("|")
        fix = "Check its spelling, and give a plain value with no sum, variable or path."
        if all(choice.isidentifier() for choice in choices):
            fix = f"Choose from: {', '.join(choices)}."
        raise BadInput(f"`{key}={text[:40]}` is refused. {fix}")
    return name, text.lower()


def is_direct(options: Mapping[str, str]) -> bool:
    """`direct` and `buffered` set one switch, so the later counts."""
    keys = [key for key in options if key in ("direct", "buffered")]
    return bool(keys) and (options[keys[-1]] == "0") == (keys[-1] == "buffered")


class FioJob(InputModel):
    name: Name = "job"
    options: dict[str, str] = Field(examples=[{"rw": "randread", "bs": "4k", "runtime": "10s"}])

    @field_validator("options", mode="before")
    @classmethod
    def _only_harmless(cls, options: Any) -> Any:
        if not isinstance(options, dict):
            return options
        return dict(checked_option(str(key), value) for key, value in options.items())

    @property
    def threads(self) -> int:
        return int(self.options.get("numjobs", 1))

    @property
    def writes(self) -> bool:
        return self.options.get("rw", "read").partition(":")[0] not in ("read", "randread")

    @property
    def is_direct(self) -> bool:
        return is_direct(self.options)

    def moved_bytes(self, capacity_bytes: int) -> int:
        """At most, by all its threads, if no time ends it sooner."""
        sizes = (self.size_bytes(option, capacity_bytes) for option in ("io_size", "size"))
        each_bytes = next(filter(None, sizes), capacity_bytes)
        return each_bytes * self.threads * int(self.options.get("loops", 1))

    def seconds(self, option: str) -> float:
        number, unit = re.findall(r"(\d+)(\w*)", self.options.get(option, "0"))[0]
        return int(number) * _UNITS_S.get(unit, 1)

    def size_bytes(self, option: str, capacity_bytes: int) -> int:
        """As fio reads it, where `KiB` is 1000 bytes and `kB` is 1024."""
        text = self.options.get(option, "0")
        if text.endswith("%"):
            return capacity_bytes * int(text[:-1]) // 100
        number, prefix, decimal = re.findall(r"(0x[0-9a-f]+|\d+)([kmgtp]?)(i?)", text)[0]
        factor = (1000 if decimal else 1024) ** (" kmgtp".index(prefix or " "))
        return int(number, 16 if number.startswith("0x") else 10) * int(factor)


class FioGroup(UnderSettings):
    jobs: list[FioJob] = Field(
        min_length=1, max_length=64, description="Like `[{name: a, options: {rw: read, bs: 1m}}]`."
    )

    @field_validator("jobs")
    @classmethod
    def _few_enough_threads(cls, jobs: list[FioJob]) -> list[FioJob]:
        if sum(job.threads for job in jobs) > 1024:
            raise ValueError("these jobs have over 1024 threads. Lower `numjobs`.")
        return jobs

    @property
    def writes(self) -> bool:
        return any(job.writes for job in self.jobs)

    @property
    def planned_s(self) -> float:
        return max(sum(map(job.seconds, _TIMES)) for job in self.jobs)

    @property
    def has_one_timing(self) -> bool:
        timings = {tuple(map(job.seconds, _TIMES)) for job in self.jobs}
        return len(timings) == 1 and all(it.options.get("time_based") == "1" for it in self.jobs)

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model_dump(by_alias=False, exclude={"jobs"})

    @property
    def test_id(self) -> TestId:
        options = repr([sorted(job.options.items()) for job in self.jobs])
        digest = hashlib.sha256(options.encode()).hexdigest()[:16]
        title = " + ".join(job.name for job in self.jobs)[:160]
        return TestId(kind="fio", settings=[digest], title=title)

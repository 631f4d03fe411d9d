"""Users' fio job files, iologs and blktraces."""

import struct
import subprocess
from pathlib import Path

import pytest

from rig.errors import BadInput
from rig.models.fio_group import FioGroup
from rig.protocols import IoTarget
from rig.replays.formats import read_replay
from rig.replays.records import FLUSH, READ, TRIM, WRITE, fitted
from tests.support.language import LIBRARY

JOBS = """\
; a comment
[global]
blocksize=8k  # another
runtime=${TIME}
group_reporting
[a]
rw=randread
[global]
numjobs=2
[b]
rw=write
new_group
[c]
stonewall
size=1KiB
"""
IOLOG = """\
fio version 2 iolog
/dev/my disk add
/dev/my disk open
/dev/my disk write 4096 1000
/dev/my disk wait 2000000 0
/dev/my disk sync 0 0
/dev/my disk trim 0 4096
/dev/my disk read 1049088 512
/dev/my disk close
"""


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return save


def test_a_job_file_has_a_step_for_each_group_that_waits(saved):
    first, second = LIBRARY.load(str(saved(JOBS)), {"TIME": "2m"}).steps
    assert (first.title, first.action.planned_s, first.action.writes) == ("a + b", 120, True)
    assert [job.options for job in first.action.jobs] == [
        {"bs": "8k", "runtime": "2m", "rw": "randread"},
        {"bs": "8k", "runtime": "2m", "numjobs": "2", "rw": "write"},
    ]
    assert (second.action.writes, second.action.jobs[0].size_bytes("size", 0)) == (False, 1000)


@pytest.mark.parametrize(
    "line",
    [
        "exec_prerun=true", "ioengine=exec", "ioengine=./engine.so", "filename=other", "directory=.",
        "include other.fio", "write_iolog=out", "read_iolog=in", "mem=mmap:other", "ioscheduler=none",
        "size=$pagesize*4", "size=(4*4k)", "buffer_pattern='other'", "rw=trim", "exec_prer=true",
        "verify=crc32c", "unlink=1",
    ],
)  # fmt: skip
def test_an_option_that_does_more_than_io_is_refused_by_name(saved, line):
    key, value = line.replace(" ", "=").split("=")
    with pytest.raises(BadInput, match=rf"line 16: .*`{key}"):
        LIBRARY.load(str(saved(JOBS + line)), {"TIME": 1})
    with pytest.raises(ValueError, match=f"`{key}"):
        FioGroup.model_validate({"jobs": [{"options": {key: value}}]})


def test_a_value_cannot_bring_a_second_line_or_the_environment(saved, monkeypatch):
    monkeypatch.setenv("TIME", "1")
    with pytest.raises(BadInput, match="--set TIME"):
        LIBRARY.load(str(saved(JOBS)), {})
    with pytest.raises(BadInput, match="refused"):
        LIBRARY.load(str(saved(JOBS)), {"TIME": "1\nfilename=other"})


def test_a_filename_is_dropped_only_if_it_is_the_target_or_that_is_asked_for(saved):
    path = str(saved("[a]\nfilename=/dev/mine\n"))
    for own_paths in (None, ["/dev/mine"]):
        assert LIBRARY.load(path, {}, own_paths=own_paths).steps[0].action.jobs[0].options == {}


def test_other_peoples_job_files_get_a_clear_answer(samples):
    for name, expected in (("pkb", "line 16: `size="), ("ocp-stress", "line 4: `size=SIZE`")):
        with pytest.raises(BadInput, match=expected):
            LIBRARY.load(str(samples / f"storage/job-{name}.fio"), {})


def test_an_iolog_of_version_2_is_fitted_to_the_target(saved):
    ios = read_replay(saved(IOLOG), "log")
    later = 2 * 10**9
    assert ios.tolist() == [
        (0, WRITE, 4096, 1000), (later, FLUSH, 0, 0), (later, TRIM, 0, 0), (later, READ, 1049088, 512),
    ]  # fmt: skip
    target = IoTarget("block", Path(), 1024**2, 4096)
    with pytest.raises(BadInput, match="wrap: true"):
        fitted(ios, target, None, False)
    sent, notes = fitted(ios, target, 0.025, True)
    assert sent[[0, 3]].tolist() == [(0, WRITE, 4096, 4096), (25 * 10**6, READ, 0, 4096)]
    assert len(notes) == 3


def test_an_iolog_that_fio_wrote(fio, tmp_path):
    job = "--name=a --ioengine=null --size=64k --bs=16k --rw=write --thinktime=20ms"
    subprocess.run(["fio", *job.split(), "--write_iolog=log"], cwd=tmp_path, capture_output=True)
    ios = read_replay(tmp_path / "log", "log")
    assert ios[["operation", "offset", "size"]].tolist() == [
        (WRITE, at << 14, 16384) for at in range(4)
    ]
    assert 0.05e9 < ios["time_ns"][-1] < 5e9


@pytest.mark.parametrize("order", "<>")
def test_a_blktrace_gives_what_was_queued_in_order_of_time(saved, order):
    def record(time_ns, action, category, sector=0, size=0, extra=b""):
        fields = (
            0x65617407,
            0,
            time_ns,
            sector,
            size,
            category << 16 | action,
            1,
            8,
            0,
            0,
            len(extra),
        )
        return struct.pack(f"{order}IIQQIIIIIHH", *fields) + extra

    trace = b"".join(
        [
            record(1, 1, 0x400, extra=b"a timestamp's note"),
            record(900, 1, 0x11, 16, 4096),
            record(950, 8, 0x81, 16, 4096),  # its completion
            record(100, 1, 0x16, 8, 512),  # a write behind a flush, from another processor
            record(990, 1, 0x2012, 0, 8192),
        ]
    )
    assert read_replay(saved(trace), "t").tolist() == [
        (0, FLUSH, 0, 0), (0, WRITE, 4096, 512), (800, READ, 8192, 4096), (890, TRIM, 0, 0),
    ]  # fmt: skip
    with pytest.raises(BadInput, match="cut or damaged"):
        read_replay(saved(trace[:-1]), "t")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("version 2", "version 3", "line 2"),
        ("write 4096 1000", "write 4096", "line 4"),
        ("write 4096 1000", "write 4096 0", "0 bytes"),
        ("disk read", "other read", "several files"),
        (IOLOG, "", "not a fio iolog"),
        (IOLOG, "fio version 3 iolog", "no reads or writes"),
    ],
)
def test_a_bad_iolog_is_refused(saved, old, new, expected):
    with pytest.raises(BadInput, match=expected):
        read_replay(saved(IOLOG.replace(old, new)), "log")


@pytest.mark.parametrize("line", ["verify=0", "verify=none", "verify = None"])
def test_verify_may_be_turned_off(saved, line):
    (step,) = LIBRARY.load(str(saved(f"[a]\nrw=read\n{line}")), {}).steps
    assert step.action.jobs[0].options == {"rw": "read", "verify": "0"}

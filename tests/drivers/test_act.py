"""act_storage, by its saved output. No package has the program, so a script stands in for it."""

import os
import sys
from pathlib import Path

import pytest

from drivers.engines.act_storage import ActStorage, parse_output
from drivers.host.computer import Computer
from rig.errors import Unsupported, WorkloadError
from rig.models.methods import Act
from rig.protocols import IoTarget

REPORT = """\
ACT version 6.6
after 1 sec:
reads (4000 total)
 (00: 0000003700) (01: 0000000200) (03: 0000000050) (04: 0000000040)
 (07: 0000000010)
target-reads (4000 total)
 (00: 0000004000)
large-block-reads (47 total)
 (00: 0000000047)
large-block-writes (47 total)
 (01: 0000000047)
"""


@pytest.fixture
def act_storage(tmp_path, monkeypatch):
    def install(output):
        (program := tmp_path / "act_storage").write_text(f"#!{sys.executable}\nprint({output!r})")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        target = IoTarget("block", Path(tmp_path / "disk"), 2**30)
        return ActStorage(Computer()).run(Act(duration=1), 2, target, lambda: None)

    return install


def test_its_buckets_become_shares_and_its_counts_figures(act_storage):
    result, lasted, shares = act_storage(REPORT)
    assert (lasted, shares) == (True, {1: 300 / 4000, 8: 50 / 4000, 64: 10 / 4000})
    assert result.io.mb_per_s == pytest.approx((4000 * 1536 + 94 * 131_072) / 1e6)
    assert "read-reqs-per-sec: 4000\nwrite-reqs-per-sec: 2000" in result.io.engine.job


def test_giving_up_is_no_pass_though_it_exits_0(act_storage):
    assert not act_storage(REPORT + "ACT can't do requested load - test stopped").lasted
    with pytest.raises(WorkloadError, match="no whole report"):
        act_storage("ACT version 6.6")
    with pytest.raises(Unsupported, match="whole `device`"):
        ActStorage(Computer()).check(Act(), IoTarget("file", Path(), 2**30))


def test_the_real_programs_output(samples):
    steady, overloaded = (
        parse_output((samples / f"storage/own-act-6.6-{name}.txt").read_text())
        for name in ("5x", "overload")
    )
    assert (steady.gave_up, overloaded.gave_up, len(steady.reports)) == (False, True, 5)
    assert [steady.totals(name)[-1] for name in ("reads", "large-block-writes")] == [50_000, 589]
    assert overloaded.slow_shares([1, 8]) == {1: 309 / 16_948, 8: 90 / 16_948}

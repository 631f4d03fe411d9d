"""Runs that hold only SCSI's short form of a SATA drive's names, beside runs with all of them."""

import pytest

import rig
from rig.errors import Refused
from rig.models.run import Source
from rig.storage.catalog.drives import Drives
from sequences.runner.resume import check_same_bench
from tests.support.figures import concluded, segment
from tests.support.runs import io_step

SHORT, EVO, PRO = (
    ("Samsung SSD 860", "4B6Q"),
    ("Samsung SSD 860 EVO 1TB", "RVT04B6Q"),
    ("Samsung SSD 860 PRO 1TB", "RVM02B6Q"),
)


def run_of(names, serial="S1"):
    drive = {"kind": "sata", "serial": serial, "capacity_bytes": 1}
    drive |= {"model": names[0], "firmware": names[1]}
    return concluded({"steps": [io_step()]}, segment(), drive=drive, sources=[Source(name="meter")])


@pytest.mark.parametrize("order", [(SHORT, EVO), (EVO, SHORT)])
def test_they_join_one_drive(store, order):
    for run in (*map(run_of, order), run_of(PRO, "S2")):
        store.catalog.save(run)
    assert sorted(len(drive.runs) for drive in Drives(store.catalog).all()) == [1, 2]


@pytest.mark.parametrize(
    ("baseline", "serial", "verdict"),
    [
        (SHORT, "S1", "pass"),
        (SHORT, "S2", "unusable"),
        (PRO, "S2", "unusable"),
        (EVO, "S2", "pass"),
    ],
)
def test_a_baseline_must_be_known_to_be_of_the_same_model(baseline, serial, verdict):
    assert rig.compare(run_of(EVO), run_of(baseline, serial)).verdict == verdict


def test_a_run_resumes_on_its_drive_but_not_on_other_firmware():
    check_same_bench(run_of(SHORT), run_of(EVO))
    with pytest.raises(Refused, match="firmware"):
        check_same_bench(run_of(SHORT), run_of((EVO[0], "RVT03B6Q")))

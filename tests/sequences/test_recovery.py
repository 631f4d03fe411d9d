"""A run whose owner died is ended when its data is opened, and never by reading it."""

from rig.models.run import Run
from rig.storage.store import Store
from sequences.runner.recovery import recovering
from sequences.runs import LocalRuns, open_runs
from tests.support.command import wait_for


def orphan(store):
    store.catalog.save(run := Run(name="orphan", kind="recording", state="running"))
    return run.id


def test_reading_changes_nothing_and_opening_recovers(tmp_path):
    runs = LocalRuns(Store(tmp_path))
    run_id = orphan(runs.store)
    assert [runs.get(run_id).state, runs.newest(9)[0].state] == ["running", "running"]
    with open_runs(tmp_path) as opened:
        assert opened.get(run_id).state == "interrupted"


def test_a_service_ends_a_run_whose_owner_dies_later(tmp_path, monkeypatch):
    monkeypatch.setattr("sequences.runner.recovery._RECOVER_EVERY_S", 0.01)
    with recovering(store := Store(tmp_path)):
        run_id = orphan(store)
        assert wait_for(lambda: store.catalog.summary(run_id).state == "interrupted", 10)

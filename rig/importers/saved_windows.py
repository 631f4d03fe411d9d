"""Saving, renaming and removing one window. Two people's changes never overwrite each other."""

from rig.errors import NotFound, Refused
from rig.importers.reanalysis import window_segment
from rig.models.requests import WindowRequest
from rig.models.run import Run, Segment, new_id
from rig.models.test_id import TestId
from rig.storage.store import Store


def save_window(store: Store, run_id: str, request: WindowRequest) -> Run:
    with store.holding_ended(run_id) as run:
        replaced = _check_free(run, request.name, request.replaces)
        run.segments.append(
            window_segment(store, run, request.name, request.start_s, request.end_s)
        )
        store.catalog.save(run, superseded=replaced)
    return store.run(run.id)


def rename_window(store: Store, run_id: str, segment_id: str, name: str) -> Run:
    """Stored segments never change, so a copy takes its place."""
    with store.holding_ended(run_id) as run:
        old = _added(run, segment_id)
        _check_free(run, name, old.id)
        test = TestId.of_window(name) if old.kind == "window" else old.test
        run.segments.append(old.model_copy(update={"id": new_id(), "name": name, "test": test}))
        store.catalog.save(run, superseded=[old.id])
    return store.run(run.id)


def remove_window(store: Store, run_id: str, segment_id: str) -> None:
    with store.holding_ended(run_id) as run:
        store.catalog.save(run, superseded=[_added(run, segment_id).id])


def _check_free(run: Run, name: str, but_for: str | None) -> list[str]:
    """Returns the segment that gives way, if one does."""
    same = [it for it in run.current_segments if it.name == name]
    if name == "all" or not all(it.added for it in same):
        raise Refused(f"The run has its own segment {name!r}. Choose another name.", "name")
    if any(it.id != but_for for it in same):
        raise Refused(
            f"A saved segment is already called {name!r}. Choose another name.", "replaces"
        )
    return [it.id for it in same]


def _added(run: Run, segment_id: str) -> Segment:
    segment = next((it for it in run.current_segments if it.id == segment_id), None)
    if segment is None:
        raise NotFound("That segment has been changed or removed. Look at the run again.")
    if not segment.added:
        raise Refused("The run measured that segment itself, so it stays as it is.")
    return segment

"""Assigning a report's runs to drives, and writing out every choice so that it can be saved."""

from collections.abc import Callable
from typing import Any

from rig.errors import BadInput, Refused
from rig.exports.redaction import Redactor
from rig.models.documents import nearest_hint
from rig.models.labels import DriveLabel
from rig.models.reports import MAX_DRIVES, ReportDrive, ReportSpec
from rig.models.run import Run
from rig.reports.entries import with_capacity
from rig.storage.store import Store

Runs = dict[str, Run]


def settle(store: Store, spec: ReportSpec) -> tuple[ReportSpec, Runs, list[str]]:
    """Returns the spec with every choice written out, the runs by their ids, and warnings."""
    runs: Runs = {}

    def load(key: str) -> str:
        run_id = store.catalog.summary(key).id
        if run_id not in runs:
            runs[run_id] = store.run(run_id)
        return run_id

    drives = []
    for drive in spec.drives:
        run_ids = list(dict.fromkeys(map(load, drive.runs)))
        chosen = {test: load(key) for test, key in drive.choose.items()}
        drives.append(drive.model_copy(update={"runs": run_ids, "choose": chosen}))
    loose = [runs[run_id] for run_id in dict.fromkeys(map(load, spec.runs))]
    if spec.by and loose and not any(_variant(run, spec.by) for run in loose):
        hint = nearest_hint(spec.by, ["firmware", *(key for run in loose for key in run.meta)])
        raise BadInput(f"by: none of these runs has {spec.by!r}. {hint}", "by")
    drives = _with_preferences(_with_runs(store, drives, loose, spec.by), spec.prefer, store)
    if len(drives) > MAX_DRIVES:
        raise BadInput(f"A report holds {MAX_DRIVES} drives, and this has {len(drives)}. Split it.")
    drives = _with_unique_names(drives)
    highlighted = _highlighted(drives, _present_name(store, drives, runs, spec.highlight))
    warnings = [warning for run in runs.values() for warning in _drop_later_segments(run, spec)]
    if not spec.trend:
        warnings += filter(None, (_mixed_firmware(drive, runs) for drive in drives))
    title = spec.title
    if spec.redact:
        redactor = Redactor(runs.values())
        runs = {run_id: redactor.run(run) for run_id, run in runs.items()}
        drives, title = [_redacted(drive, redactor.text) for drive in drives], redactor.text(title)
    drives = _with_unique_names(drives)
    update: dict[str, Any] = {"runs": [], "prefer": [], "drives": drives, "title": title}
    update |= {"highlight": drives[highlighted].name}
    update |= {"segments": {key: len(run.segments) for key, run in runs.items() if run.segments}}
    return spec.model_copy(update=update), runs, warnings


def _with_runs(
    store: Store, drives: list[ReportDrive], runs: list[Run], by: str | None
) -> list[ReportDrive]:
    """Adds runs to their drives: measured before entered or simulated, and then newest first."""
    labels: dict[str, DriveLabel] = {}
    own_runs: dict[str, dict[str, Run]] = {}
    entered_as: dict[str, dict[str, None]] = {}
    for run in runs:
        names = dict.fromkeys(figure.drive for figure in run.entered)
        for name in names or [None]:
            label = store.drives.named(name) if name else store.drives.of_run(run)
            if variant := _variant(run, by):
                title = f"{with_capacity(label.name, label.capacity_bytes)} ({variant})"[:200]
                label = label.model_copy(update={"id": f"{label.id} {variant}", "name": title})
            labels[label.id] = label
            own_runs.setdefault(label.id, {})[run.id] = run
            entered_as.setdefault(label.id, {}).update({name: None} if name else {})
    by_name = {drive.name.casefold(): at for at, drive in enumerate(drives)}
    drives = list(drives)
    for key, label in labels.items():
        ordered = sorted(own_runs[key].values(), key=lambda run: run.created_at, reverse=True)
        ordered.sort(key=lambda run: (run.simulated, run.kind == "entered"))
        new = ReportDrive.model_construct(
            name=label.name,
            capacity_bytes=label.capacity_bytes,
            rated_power_w=label.rated_power_w,
            tags=label.tags,
            runs=[run.id for run in ordered],
            entered_as=list(entered_as[key]),
        )
        if (at := by_name.get(label.name.casefold())) is None:
            drives.append(new)
        else:
            run_ids = list(dict.fromkeys(new.runs + drives[at].runs))
            aliases = list(dict.fromkeys(drives[at].entered_as + new.entered_as))
            drives[at] = drives[at].model_copy(update={"runs": run_ids, "entered_as": aliases})
    return drives


def _variant(run: Run, by: str | None) -> str | None:
    value = run.drive.firmware if by == "firmware" and run.drive else None
    value = run.meta.get(by or "", value)
    return value and f"{by} {value}"


def _mixed_firmware(drive: ReportDrive, runs: Runs) -> str | None:
    if len({it.firmware for key in drive.runs if (it := runs[key].drive) and it.firmware}) < 2:
        return None
    return f"{drive.name} has runs with different firmware. Part them with `--by firmware`."


def _with_preferences(
    drives: list[ReportDrive], prefer: list[str], store: Store
) -> list[ReportDrive]:
    for text in reversed(prefer):
        test, _, key = text.rpartition("=")
        run_id = store.catalog.summary(key.strip()).id
        if not any(run_id in drive.runs for drive in drives):
            raise BadInput(
                f"prefer: run {key} is not in this report. Add it to the runs.", "prefer"
            )
        for at, drive in enumerate(drives):
            if run_id in drive.runs and test:
                drives[at] = drive.model_copy(update={"choose": drive.choose | {test: run_id}})
            elif run_id in drive.runs:
                run_ids = list(dict.fromkeys([run_id, *drive.runs]))
                drives[at] = drive.model_copy(update={"runs": run_ids})
    return drives


def _present_name(
    store: Store, drives: list[ReportDrive], runs: dict[str, Run], name: str | None
) -> str | None:
    """Follows a drive that was renamed, or that went by its run's name until it got its own."""
    names = {drive.name.casefold() for drive in drives}
    if name is None or name.casefold() in names:
        return name
    renamed = (it.name for it in store.drives.all() if name in it.former_names)
    namesake = next((run.id for run in runs.values() if run.name == name), name)
    return next((it for it in renamed if it.casefold() in names), namesake)


def _highlighted(drives: list[ReportDrive], key: str | None) -> int:
    if key is None:
        return 0
    names = [drive.name.casefold() for drive in drives]
    if key.casefold() in names:
        return names.index(key.casefold())
    owners = [at for at, it in enumerate(drives) if any(run.startswith(key) for run in it.runs)]
    if len(owners) != 1:
        hint = nearest_hint(key, [drive.name for drive in drives])
        raise BadInput(
            f"highlight: no one drive in this report goes by {key!r}. {hint}", "highlight"
        )
    return owners[0]


def _drop_later_segments(run: Run, spec: ReportSpec) -> list[str]:
    """Removes the segments that a run gained after the report was saved. Returns warnings."""
    warnings = []
    if not run.ended and not run.segments:
        raise Refused(f"Run {run.id} is {run.state}, and has no figures yet. Wait for it.")
    if run.state != "finished":
        warnings.append(f"Run {run.id[:8]} ({run.name}) is {run.state}, so tests may be missing.")
    count = spec.segments.get(run.id, len(run.segments))
    if later := run.segments[count:]:
        names, edges = {it.name for it in later}, {(it.start_s, it.end_s) for it in later}
        run.segments = run.segments[:count]
        replaced = (
            it for it in run.segments if it.name in names or (it.start_s, it.end_s) in edges
        )
        for segment in {it.name: it for it in replaced}.values():
            segment.superseded = False
        warnings.append(
            f"Run {run.id[:8]} has gained segments since this report was saved. To "
            "take them in, remove its line under `segments`."
        )
    return warnings


def _redacted(drive: ReportDrive, scrub: Callable[[str], str]) -> ReportDrive:
    lists = {key: list(map(scrub, getattr(drive, key))) for key in ("tags", "entered_as")}
    return drive.model_copy(update={"name": scrub(drive.name)} | lists)


def _with_unique_names(drives: list[ReportDrive]) -> list[ReportDrive]:
    named: dict[str, ReportDrive] = {}
    for drive in drives:
        names = (drive.name, *(f"{drive.name[:190]} ({n})" for n in range(2, len(drives) + 2)))
        name = next(it for it in names if it not in named)
        named[name] = drive.model_copy(update={"name": name})
    return list(named.values())

"""A report's entries: each drive under each cap, with the reading that counts for each test."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from rig.analysis.review import day_of
from rig.errors import BadInput
from rig.models.documents import nearest_hint
from rig.models.finding import Finding
from rig.models.reports import ReportDrive, ReportSpec
from rig.models.review import Day
from rig.models.run import Run
from rig.models.test_id import IoPattern
from rig.reports.answers import answers
from rig.reports.dimensions import READS, CurveKey, places_on_curves
from rig.reports.entered_units import read_test
from rig.reports.readings import Reading, run_readings, values_from
from rig.reports.typed_titles import Words, block_bytes_in, typed_workload, words
from rig.units import rough_bytes

Curve = dict[int, Reading]
_Title = tuple[IoPattern | None, str]
_CurvesByCap = dict[tuple[str, CurveKey], Curve]

_FEW_POINTS = 3  # a curve with no more points than this also gets bars


def with_capacity(name: str, size_bytes: int | None) -> str:
    if size_bytes and not re.search(r"\d ?[MGT]i?B", name):
        return f"{name} {rough_bytes(float(f'{size_bytes:.3g}'))}"
    return name


@dataclass
class Entry:
    drive: ReportDrive
    cap: str
    is_highlighted: bool
    number: int = 0
    readings: dict[str, Reading] = field(default_factory=dict)
    curves: dict[CurveKey, Curve] = field(default_factory=dict)
    every_run: dict[str, list[Reading]] = field(default_factory=dict)  # the one that counts first

    @property
    def label(self) -> str:
        name = with_capacity(self.drive.name, self.drive.capacity_bytes)
        return f"{name} ({self.cap})" if self.cap else name


Pairs = list[tuple[Entry, Reading]]


@dataclass
class ComparedDrives:
    entries: list[Entry] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)  # where several runs had a test
    warnings: list[str] = field(default_factory=list)
    unmatched: dict[str, str] = field(default_factory=dict)  # warnings, by entered test
    day: Day | None = None

    def on(self, test: str) -> Pairs:
        return [(entry, entry.readings[test]) for entry in self.entries if test in entry.readings]

    def every_run_on(self, test: str) -> Pairs:
        return [(entry, it) for entry in self.entries for it in entry.every_run.get(test, ())]

    @property
    def tests(self) -> list[str]:
        return list(dict.fromkeys(test for entry in self.entries for test in entry.readings))


def gather(spec: ReportSpec, runs: dict[str, Run]) -> ComparedDrives:
    found = ComparedDrives()
    measured = {run_id: run_readings(run) for run_id, run in runs.items()}
    curves = {run_id: _curves(readings) for run_id, readings in measured.items()}
    found.day = spec.day or _highlighted_day(spec, runs)
    for run_id, readings in measured.items():
        readings += list(answers(runs[run_id], readings, found.day))
    titles = _Titles([reading for readings in measured.values() for reading in readings])
    names = _step_names([reading for readings in measured.values() for reading in readings])
    for drive in spec.drives:
        readings = [it for run_id in drive.runs for it in _best_in_run(measured[run_id])]
        for run_id in (it for it in drive.runs if runs[it].entered):
            entered = list(_entered(runs[run_id], drive, titles))
            readings, curves[run_id] = readings + entered, _curves(entered)
        for reading in readings:
            reading.name = names.get(reading.settings_title, "")
        unused = dict(drive.choose)
        for cap in dict.fromkeys(reading.cap for reading in readings):
            entry = Entry(drive, cap, drive.name == spec.highlight, len(found.entries))
            contested: dict[str, list[str]] = defaultdict(list)  # tests, by the run that counts
            for test, run_id in chain(
                _choose_readings(entry, readings, unused), _choose_curves(entry, curves, unused)
            ):
                contested[run_id].append(test)
            found.entries.append(entry)
            found.choices += [
                f"{entry.label} has several runs of {'; '.join(tests)}. Run {run_id[:8]} counts."
                for run_id, tests in contested.items()
            ]
        for test, run_id in unused.items():
            hint = nearest_hint(test, [it.test for it in readings if it.run.id == run_id])
            raise BadInput(
                f"Run {run_id[:8]} of {drive.name} has no test {test!r}. {hint}", "choose"
            )
        if not readings:
            found.warnings.append(f"{drive.name} has no figures in its runs, and is on no chart.")
    found.unmatched = titles.warnings
    return found


def _highlighted_day(spec: ReportSpec, runs: dict[str, Run]) -> Day | None:
    """Every drive gets the same day, whatever its own run was asked for."""
    drives = sorted(spec.drives, key=lambda drive: drive.name != spec.highlight)
    results = (it for drive in drives for key in drive.runs for it in runs[key].results)
    return next((day_of(it) for it in results if it.kind == "day"), None)


def _step_names(readings: list[Reading]) -> dict[str, str]:
    """Finds the names that steps were given, for tests whose titles are only their settings."""
    names: dict[str, str] = {}
    for reading in (it for it in readings if it.segment and not (it.summary_of or it.is_window)):
        assert reading.segment
        name, title = reading.segment.test.name, reading.settings_title
        if name and not (
            name.startswith(reading.segment.test.full_title) or words(name) <= words(title)
        ):
            names.setdefault(title, name)
    return names


def _choose_readings(
    entry: Entry, readings: list[Reading], unused: dict[str, str]
) -> Iterator[tuple[str, str]]:
    """Fills `entry.readings`. Yields each test that several runs have, and the run that counts."""
    by_test: dict[str, dict[str, Reading]] = defaultdict(dict)
    for reading in (it for it in readings if it.cap == entry.cap):
        by_test[reading.test][reading.run.id] = reading
    for test, by_run in by_test.items():
        by_run = {key: it for key, it in by_run.items() if not it.is_unsupported} or by_run
        run_id = _chosen_run(entry.drive, test, by_run, unused)
        entry.readings[test] = by_run[run_id]
        entry.every_run[test] = sorted(by_run.values(), key=lambda it: it.run.id != run_id)
        if len(by_run) > 1 and any(it.is_featured for it in by_run.values()):
            yield test, run_id


def _choose_curves(
    entry: Entry, curves: dict[str, _CurvesByCap], unused: dict[str, str]
) -> Iterator[tuple[str, str]]:
    """Fills `entry.curves` in the same way. A curve is never pieced together from several runs."""
    drive = entry.drive
    for key in dict.fromkeys(key for run_id in drive.runs for _, key in curves[run_id]):
        by_run = {it: curve for it in drive.runs if (curve := curves[it].get((entry.cap, key)))}
        if not by_run:
            continue
        # A spot check does not replace a sweep, unless it is chosen.
        most = max(map(len, by_run.values()))
        sweeps = [it for it in by_run if 2 * len(by_run[it]) > most or it in drive.choose.values()]
        run_id = _chosen_run(drive, key.test, sweeps, unused)
        entry.curves[key] = by_run[run_id]
        if len(by_run) > 1:
            yield key.test, run_id


def _chosen_run(drive: ReportDrive, test: str, runs: Container[str], unused: dict[str, str]) -> str:
    for asked, run_id in drive.choose.items():
        if words(asked) <= words(test) and run_id in runs:
            unused.pop(asked, None)
            return run_id
    return next(run_id for run_id in drive.runs if run_id in runs)


def _best_in_run(readings: list[Reading]) -> list[Reading]:
    best: dict[tuple[str, str], Reading] = {}
    for reading in readings:
        held = best.setdefault((reading.test, reading.cap), reading)
        if (reading.is_headline, reading.is_featured) > (held.is_headline, held.is_featured):
            best[reading.test, reading.cap] = reading
    return list(best.values())


def _curves(readings: list[Reading]) -> _CurvesByCap:
    """Finds the curves. The points of a long one, or of one with a headline, lose their bars."""
    families: dict[tuple[str, CurveKey, str], Curve] = defaultdict(dict)
    for reading in readings:
        places = places_on_curves(reading.io) if reading.io else {}
        for dimension, (title, value) in places.items():
            key = CurveKey(dimension, title + reading.words)
            families[reading.cap, key, reading.sweep][value] = reading
    families = {
        (cap, key, sweep): curve
        for (cap, key, sweep), curve in families.items()
        if len(curve) >= (3 if key.dimension == READS else 2)
    }
    in_long = {id(it) for curve in families.values() if len(curve) > 2 for it in curve.values()}
    found: _CurvesByCap = {}
    for (cap, key, _), curve in families.items():
        points = curve.values()
        if len(curve) == 2 and all(id(it) in in_long for it in points):  # across two other curves
            continue
        if len(curve) > len(found.get((cap, key), {})):
            found[cap, key] = dict(sorted(curve.items()))
        if len(curve) > _FEW_POINTS or any(it.is_headline for it in points):
            for reading in points:
                reading.is_featured = reading.is_headline
    return found


class _Titles:
    """Matches the names that people typed to the tests that were measured."""

    def __init__(self, readings: list[Reading]) -> None:
        self._exact: dict[Words, _Title] = {}
        self._by_step_name: dict[Words, set[_Title]] = defaultdict(set)
        self._unmatched: dict[str, None] = {}
        for reading in sorted(readings, key=lambda it: it.is_window):
            known = self._exact.setdefault(words(reading.test), (reading.io, reading.words))
            if reading.is_window:
                reading.io, reading.words = known
            if reading.segment and not reading.summary_of:
                self._by_step_name[words(reading.segment.name)].add((reading.io, reading.words))
        self._measured = list(dict.fromkeys(reading.test for reading in readings))

    def match(self, title: str) -> _Title:
        key = words(title)
        if key not in self._exact and len(same := self._by_step_name.get(key, set())) == 1:
            return next(iter(same))
        if key not in self._exact and self._measured:
            self._unmatched[title] = None
        return self._exact.setdefault(key, typed_workload(title))

    @property
    def warnings(self) -> dict[str, str]:
        def hint(title: str) -> str:
            nearest = max(self._measured, key=lambda it: (len(words(it) & words(title)), -len(it)))
            return f" The nearest is {nearest!r}." if words(nearest) & words(title) else ""

        return {
            title: f"The entered test {title!r} matches none that was measured, and stands apart."
            + hint(title)
            for title in self._unmatched
        }


def _entered(run: Run, drive: ReportDrive, titles: _Titles) -> Iterator[Reading]:
    names = {name.casefold() for name in drive.entered_as or [drive.name]}
    readings: dict[_Title, Reading] = {}
    for figure in (it for it in run.entered if it.drive.casefold() in names):
        typed, key, value = read_test(figure)
        title = titles.match(typed)
        reading = readings.setdefault(title, Reading(*title, run, {}, entered_on=figure.date))
        reading.values = values_from(**{key: value}) | reading.values
        reading.charted.append(key)
        if abs((reading.number(key) or 0) - value) > 0.01 * value:
            both = f"{reading.values[key].text} and {figure.value:g} {figure.unit}"
            text = f"{figure.test} is entered as both {both}."
            reading.findings.append(Finding("report.entered_twice", text))
    return (replace(it, values=values_from(**_derived(it)) | it.values) for it in readings.values())


def _derived(reading: Reading) -> dict[str, float]:
    """Returns the figures that follow from the entered ones by arithmetic alone."""
    iops, mb_per_s, mean_w = map(reading.number, ("iops", "throughput", "mean_power"))
    if block_bytes := reading.io.block_bytes if reading.io else block_bytes_in(reading.test):
        iops = iops or (mb_per_s and mb_per_s * 1e6 / block_bytes)
        mb_per_s = mb_per_s or (iops and iops * block_bytes / 1e6)
    derived = {"iops": iops, "throughput": mb_per_s}
    if mean_w:
        derived["iops_per_watt"] = iops and iops / 1e3 / mean_w
        derived["throughput_per_watt"] = mb_per_s and mb_per_s / mean_w
        derived["energy_per_gb"] = mb_per_s and mean_w / mb_per_s * 1e3
        derived["act_score_per_watt"] = (reading.number("act_score") or 0) / mean_w
    return {key: value for key, value in derived.items() if value}

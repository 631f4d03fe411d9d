"""Findings: what a run noticed, in a sentence for people and a code for programs."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import computed_field
from pydantic.dataclasses import dataclass

from rig.figures.figure import Basis
from rig.figures.table import FIGURES, resting_on
from rig.models.base import Model


class FindingKind(NamedTuple):
    doubts: Basis
    meaning: str


_ALL, _METER, _POWER, _NONE = Basis.EVERYTHING, Basis.METER, Basis.POWER, Basis.NOTHING

_KINDS = {
    # The meter and its trace
    "polled": (_METER, "The figures rest on spot readings, and not on a stream."),
    "gaps": (_METER, "Some samples are missing."),
    "overload": (_METER, "A reading reached the top of the meter's range."),
    "current_limit": (_ALL, "The supply's current limit held the drive's power down."),
    "edges": (_POWER | Basis.SHAPE, "The window's edges are uncertain by over 1% of its length."),
    "clock": (_METER, "Samples came over 30 ms late, or the clocks differ by over 300 ppm."),
    "thinned": (_POWER, "Only bins were kept, so the window was widened to whole bins."),
    "hidden_peak": (Basis.PEAKS, "Only bins or means were kept, and they may hide a peak."),
    "backlog": (Basis.PEAKS, "QIS fell over 100 ms behind an XLC, which can move a spike."),
    "rail_voltage": (_ALL, "A rail's mean voltage is outside its range, with 3% allowed."),
    "rail_left_out": (_METER, "A rail that is not in the total draws over 50 mW, or is unread."),
    "unnamed_rail": (_METER, "The meter does not say whether its low rail is 5V or 3V3."),
    "assumed_voltage": (_METER, "A rail's voltage is assumed, and not measured."),
    "current_floor": (_POWER, "A current under 1 mA touches zero, and may read over 1% high."),
    "stray_value": (_METER, "The mean is under -1 mW, or a sample is over 1 kW."),
    "coarse_readings": (_METER, "The meter gives some channel in coarse steps, or slowly."),
    "other_averaging": (Basis.PEAKS, "The meter does not use the averaging that was asked for."),
    "logic_gaps": (_METER, "The logic analyser does not cover the whole window."),
    "bad_zero": (_METER, "A zero run could not find a rail's offset."),
    "bad_calibration": (_METER, "A rail's reading does not fit its resistor, or gains nothing."),
    "half_simulated": (_METER, "Only one of the meter and the drive is simulated."),
    "storage": (_ALL, "The trace could not be closed or read."),
    "averaged": (_NONE, "The meter averages over more than 4 µs, which blunts shorter peaks."),
    "stale_calibration": (_NONE, "A calibration is of another meter or too old, and is not used."),
    "low_protection": (_NONE, "The supply's own protection is set under the bench's limit."),
    "uncalibrated_sync": (_NONE, "Too few reads showed in the power to calibrate the sync."),
    # I/O
    "few_ios": (Basis.SPEED, "The I/Os under way at an edge are over 1% of the count."),
    "threads_apart": (Basis.LATENCY, "All threads ran together for under 90% of the time."),
    "mixed_jobs": (_ALL, "The window holds other I/O than the job's, or only a part of it."),
    "host_cpu": (_ALL, "The host's CPU may have been the limit, and not the drive."),
    "page_cache": (_ALL, "The I/O went through the page cache."),
    "erased_blocks": (_ALL, "The step read blocks that were erased and not filled again."),
    "no_steady_state": (_ALL, "Conditioning did not reach a steady state."),
    "shared_disk": (_ALL, "The data directory is on the target's filesystem."),
    "holes": (_ALL, "The target file has holes, which never reach the drive."),
    "stall": (_NONE, "I/O fell under a twentieth of its usual speed for a while."),
    "rate_short": (_NONE, "The drive fell over 5% short of the rate that was asked for."),
    "replay_changed": (_NONE, "Some of a replay's I/Os were left out, widened or moved."),
    # Idle and power-up
    "not_reached": (_ALL, "The drive did not reach the sleep state."),
    "ambiguous_sleep": (_ALL, "The drive was in slumber or in DevSleep, and nothing tells which."),
    "slept": (_ALL, "The drive slept with power saving turned off."),
    "foreign_commands": (_ALL, "Another program sent the drive commands in an idle window."),
    "unsettled": (_METER, "The idle power had not settled."),
    "few_wakeups": (Basis.MEAN | Basis.SHAPE, "The idle mean rests on a few wake-ups."),
    "wake_reads": (Basis.WAKE, "The reads give no wake latency, or one uncertain by over 25%."),
    "io_unseen": (_METER, "The power shows no rise at a step's single I/Os."),
    "uneven_ios": (_NONE, "Over a quarter of single I/Os were unlike the rest, and are left out."),
    "no_zero": (_POWER, "The meter has no rating or zero, and a 1 mA offset would be over 20%."),
    "not_discharged": (_METER, "A rail did not fall under 20% before a power-up."),
    "still_powered": (_ALL, "The drive went on answering after its power was cut."),
    "shallow_dip": (_ALL, "A rail fell by under half of the dip that was asked for."),
    # The drive
    "slow_link": (_ALL, "The drive's link runs below its best speed or width."),
    "link_awake": (_METER, "The link's power saving did not come back after a power cut."),
    "unknown_drive": (_ALL, "The drive's features could not be read."),
    "other_drive": (_ALL, "The baseline is of another model of drive."),
    "other_conditions": (_ALL, "The baseline had another supply, engine, span or the like."),
    "link_unproved": (_NONE, "Nothing shows that the link reached L1.2 in a held sleep state."),
    "load_shortened": (_NONE, "The load that a power state names was shortened for a rehearsal."),
    "over_cap": (_NONE, "The drive drew more than it declares for its power state."),
    "throttled": (_NONE, "The drive was throttling, or over its warning temperature."),
    "failing": (_NONE, "SMART says that the drive is failing, or counted media errors."),
    "no_smart": (_NONE, "SMART could not be read."),
    "smart_stalls": (_NONE, "SMART was read under load, which stalls a SATA drive's queue."),
    # The run and its results
    "sweep_too_short": (_ALL, "The best point was the last one tried, so a better may follow."),
    "act_shortened": (_ALL, "ACT ran for less than an hour, or with looser latency limits."),
    "out_of_time": (_NONE, "A step's time ran out before it was as precise as was asked."),
    "reconnected": (_NONE, "The meter was lost, and a step was begun again."),
    "supply_state": (_NONE, "The outputs were found off their voltage, or were left off."),
    "teardown": (_NONE, "Something failed while the run was ending."),
    "other_simulation": (_NONE, "The bench's simulated drive is not the sequence's own."),
    # Imports
    "rows_left_out": (_METER, "Some of the file is not read."),
    "file_times": (_METER, "The file's times are uneven, ambiguous or overruled."),
    "file_columns": (_METER, "A column is empty, doubtful or not used."),
    "held_rows": (_NONE, "Each row of an uneven log counts for the time that it holds."),
    # Stored by a release that had no codes
    "other": (_ALL, "An older release gave a warning that has no code."),
    "note": (_NONE, "An older release gave a harmless warning that has no code."),
}
FINDING_KINDS = {code: FindingKind(*kind) for code, kind in _KINDS.items()}


@dataclass(frozen=True, config={"defer_build": True})
class Finding:
    """A plug-in may use a code of its own. It then spoils the figures that it lists, or all."""

    code: str
    text: str
    spoils: tuple[str, ...] = tuple(FIGURES)

    def __post_init__(self) -> None:
        # Worked out on every reading, so that a stored finding also spoils figures added since.
        if kind := FINDING_KINDS.get(self.code):
            object.__setattr__(self, "spoils", tuple(resting_on(kind.doubts)))

    def __str__(self) -> str:
        return f"{self.text} [{self.code}]"


class WithFindings(Model):
    findings: list[Finding] = []

    @computed_field(description="The findings' texts.")  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return [finding.text for finding in self.findings]

    @computed_field(description="Those that spoil no figure.")  # type: ignore[prop-decorator]
    @property
    def harmless(self) -> list[str]:
        return [finding.text for finding in self.findings if not finding.spoils]

    @property
    def doubts(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.spoils]

    def add_finding(self, code: str, text: str) -> None:
        self.add_findings([Finding(code, text)])

    def add_findings(self, findings: Iterable[Finding]) -> None:
        """Leaves out those that it already has."""
        self.findings = list(dict.fromkeys([*self.findings, *findings]))

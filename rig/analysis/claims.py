"""Holding an NVMe drive to what it declares about each of its power states."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

from rig.analysis.step_results import Figures, result
from rig.figures.difference import between, change_text
from rig.figures.figure import FigureValue
from rig.figures.limits import as_claim, check_at_most, decided, doubts_of, limit_text
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate
from rig.models.drive import NvmeFeatures, NvmePowerState, Ranked
from rig.models.outcomes import Claim, LimitCheck, Outcome, Result, Unjudged
from rig.models.run import Run, Segment
from rig.models.sequence import Sequence

DECLARED_LOAD = "declared-load"
RANK_MARGIN = 0.2
"""A state must lose by this share to be called slower, as speeds differ from step to step."""

_FIGURE_OF: dict[Claim, str] = {
    "max_power": "peak_1s",
    "idle_power": "mean_power",
    "active_power": "peak_10s",
    "exit_latency": "wake_latency",
    "rank": "throughput",
    "self_reported": "reported_power",
}
_RANK_WORDS: dict[Ranked, str] = {
    "read_throughput": "read speed",
    "read_latency_mean": "read latency",
    "write_throughput": "write speed",
    "write_latency_mean": "write latency",
}
_WORST_LAST = "pass", "marginal", "not resolved", "unusable", "fail"


def claim_checks(run: Run, sequence: Sequence) -> Iterator[LimitCheck]:
    """A group is judged once all its steps are done, or the run has ended."""
    members: dict[tuple[int, float], set[int]] = {}
    for number, step in enumerate(sequence.all_steps):
        for group in (it for it in step.groups if it.kind == "claims"):
            members.setdefault((group.number, group.idle_tolerance_percent or 0), set()).add(number)
    for (_, tolerance_percent), steps in members.items():
        if run.drive and run.drive.nvme and (run.ended or steps <= set(run.steps_done)):
            segments = [it for it in run.current_segments if it.step in steps]
            accepted = sequence.accept_warnings
            yield from _Judge(run, run.drive.nvme, segments, tolerance_percent, accepted).checks()


def claims_result(run: Run) -> Iterator[Result]:
    if tally := Counter(check.outcome for check in run.checks if check.claim):
        outcomes = [*get_args(Outcome), *get_args(Unjudged)]
        figures: Figures = {it.replace(" ", "_"): tally[it] for it in outcomes}
        text = ", ".join(f"{tally[it]} {it}" for it in outcomes if tally[it])
        yield result("claims", "claims", "run", [], figures, text)


def best_for(rank: Ranked, segments: list[Segment]) -> tuple[Segment, Estimate] | None:
    """Speed is that of the fastest load, and latency that of the quickest lone I/Os."""
    figure, read_percent = FIGURES[rank], 100 if rank.startswith("read") else 0
    found = [
        (it, value.estimate)
        for it in segments
        if (io := it.test.io) and io.read_percent == read_percent and it.role != "preparation"
        if figure.category == "speed" or io.depth == 1
        if (value := figure.of(it)) and value.estimate
    ]
    best = max if figure.better == "higher" else min
    return best(found, key=lambda pair: pair[1].value, default=None)


@dataclass
class _Judge:
    run: Run
    drive: NvmeFeatures
    segments: list[Segment]
    idle_tolerance_percent: float
    accepted: list[str]

    def checks(self) -> Iterator[LimitCheck]:
        for state in self.drive.power_states:
            yield self._max_power(state)
            yield self._idle_power(state)
            if state.operational:
                yield self._active_power(state)
                yield self._rank(state)
                yield self._self_reported(state)
            else:
                yield self._at_most("exit_latency", state, state.exit_s, self._in(state))

    def _in(self, state: NvmePowerState) -> list[Segment]:
        return [it for it in self.segments if it.cap and it.cap.state == state.number]

    def _max_power(self, state: NvmePowerState) -> LimitCheck:
        """A sleeping drive may do brief chores above its state's power, so its mean counts."""
        if not state.operational:
            return self._at_most("max_power", state, state.max_w, self._in(state), "mean_power")
        is_loaded = any(it.io for it in self._in(state))
        return self._at_most("max_power", state, state.max_w, self._in(state) if is_loaded else [])

    def _idle_power(self, state: NvmePowerState) -> LimitCheck:
        idles = [it for it in self._in(state) if it.idle]
        return self._at_most(
            "idle_power", state, state.idle_w, idles, None, self.idle_tolerance_percent
        )

    def _active_power(self, state: NvmePowerState) -> LimitCheck:
        if state.active_w and state.active_workload not in (1, 2):
            why = f"It gives {limit_text(state.active_w, 'W')}, but names no known load for that."
            return _unjudged("active_power", state, "not declared", why)
        loads = [it for it in self._in(state) if it.test.kind == DECLARED_LOAD]
        is_rehearsal = any(it.parameters.get("shortened") for it in loads)
        figure = "peak_1s" if is_rehearsal else None
        return self._at_most("active_power", state, state.active_w, loads, figure)

    def _at_most(
        self,
        claim: Claim,
        state: NvmePowerState,
        declared: float | None,
        segments: list[Segment],
        figure: str | None = None,
        tolerance_percent: float = 0,
    ) -> LimitCheck:
        figure = figure or _FIGURE_OF[claim]
        if not declared:
            check = _unjudged(claim, state, "not declared", "The drive does not declare it.")
            values = [it for it in map(FIGURES[figure].of, segments) if it and it.value is not None]
            if highest := max(values, key=lambda it: it.value or 0, default=None):
                check.figure, check.value, check.measured = figure, highest.value, highest.text
                check.low, check.high = highest.low, highest.high
            return check
        words = limit_text(declared, FIGURES[figure].unit)
        words += f" + {tolerance_percent:g}%" if tolerance_percent else ""
        most, checks = declared * (1 + tolerance_percent / 100), []
        for segment in segments:
            check = check_at_most(self.run, segment, figure, most, self.accepted)
            checks.append(as_claim(check, claim, state.number, words))
            is_unproved = any(it.code == "link_unproved" for it in segment.findings)
            if check.outcome == "fail" and claim != "exit_latency" and is_unproved:
                check.outcome = "unusable"
                check.detail += ". Nothing shows that the link reached L1.2, which it may presume."
        return _worst(checks) or _unjudged(claim, state, "unusable", "It was not measured.", words)

    def _rank(self, state: NvmePowerState) -> LimitCheck:
        rivals = [
            it for it in self.drive.power_states if it.operational and it.ranks != state.ranks
        ]
        if not rivals:
            return _unjudged("rank", state, "not declared", "It ranks no working state apart.")
        words = "/".join(str(rank) for rank in state.ranks.values())
        check = _unjudged("rank", state, "unusable", "It was not measured.", words)
        own = {rank: best_for(rank, self._in(state)) for rank in state.ranks}
        check.measured = "/".join(str(self._measured_rank(rank, state)) for rank in state.ranks)
        losses, doubts = [], []
        for rank, rival in ((rank, it) for rank in state.ranks for it in rivals):
            if not ((ours := own[rank]) and (theirs := best_for(rank, self._in(rival)))):
                return check.model_copy(update={"measured": None})
            if state.ranks[rank] < rival.ranks[rank]:
                for segment, _ in (ours, theirs):
                    doubts += doubts_of(self.run, segment, rank, self.accepted)
                if _is_beaten(rank, ours[1], theirs[1]):
                    slow, fast = (FIGURES[rank].value_from(it).text for _, it in (ours, theirs))
                    losses.append(
                        f"Its {_RANK_WORDS[rank]} is {slow}, against {fast} in PS{rival.number}, "
                        "which ranks below it."
                    )
        check.outcome = "unusable" if doubts else "fail" if losses else "pass"
        said = dict.fromkeys(doubts or losses or ["No state that ranks below it is faster."])
        check.detail = " ".join(said)
        return check

    def _measured_rank(self, rank: Ranked, state: NvmePowerState) -> int:
        """Returns how many states clearly beat this one."""
        ours = best_for(rank, self._in(state))
        others = (best_for(rank, self._in(it)) for it in self.drive.power_states)
        return sum(bool(ours and it and _is_beaten(rank, ours[1], it[1])) for it in others)

    def _self_reported(self, state: NvmePowerState) -> LimitCheck:
        meter = self.drive.own_meter
        if meter is None:
            return _unjudged("self_reported", state, "not declared", "The drive has no meter.")
        words = f"within {meter.error_percent}%"
        found = (
            self._deviation(it, state, meter.error_percent or 0, words) for it in self._in(state)
        )
        checks = sorted(filter(None, found), key=lambda it: -abs(it.value or 0))
        if meter.error_percent is None:
            check = _unjudged("self_reported", state, "not declared", "Its meter states no error.")
            return check.model_copy(update={"measured": checks[0].measured if checks else None})
        why = "The drive gave no reading from 2 s into a load. Lengthen the loads."
        return _worst(checks) or _unjudged("self_reported", state, "unusable", why, words)

    def _deviation(
        self, segment: Segment, state: NvmePowerState, percent: int, words: str
    ) -> LimitCheck | None:
        """Checks how far the drive's reading is from ours, as a share of ours."""
        theirs, ours = (FIGURES[key].of(segment) for key in ("reported_power", "mean_power"))
        if not (theirs and theirs.estimate and ours and ours.estimate and ours.value):
            return None
        terms = tuple(term for term in theirs.estimate.terms if term.cause != "sensor")
        off = (replace(theirs.estimate, terms=terms) / ours.estimate - Estimate(1)) * 100
        low, high = off.value - off.half_width, off.value + off.half_width
        found = FigureValue(off.value, low, high, "%", f"{change_text(off)}%", off.parts)
        check = _unjudged("self_reported", state, "unusable", "")
        check.value, check.min, check.max, check.unit = off.value, -percent, percent, "%"
        check.step, check.segment, check.measured = segment.step, segment.id, found.text
        decided(check, found, doubts_of(self.run, segment, "mean_power", self.accepted))
        as_claim(check, "self_reported", state.number, words)
        said = FIGURES["mean_power"].value_from(Estimate(theirs.estimate.value, terms)).text
        check.detail = f"In {segment.name} it said {said} for our {ours.text}: {check.detail}"
        return check


def _is_beaten(rank: Ranked, ours: Estimate, theirs: Estimate) -> bool:
    gap = between(ours, theirs)
    lead = gap.value if FIGURES[rank].better == "higher" else -gap.value
    return lead > max(gap.half_width, RANK_MARGIN * max(ours.value, theirs.value))


def _worst(checks: list[LimitCheck]) -> LimitCheck | None:
    worst = max(
        checks, key=lambda it: (_WORST_LAST.index(it.outcome), abs(it.value or 0)), default=None
    )
    return worst and worst.model_copy(update={"name": f"PS{worst.power_state}"})


def _unjudged(
    claim: Claim,
    state: NvmePowerState,
    outcome: Outcome | Unjudged,
    why: str,
    declared: str | None = None,
) -> LimitCheck:
    return LimitCheck(
        name=f"PS{state.number}",
        figure=_FIGURE_OF[claim],
        outcome=outcome,
        value=None,
        unit=FIGURES[_FIGURE_OF[claim]].unit,
        min=None,
        max=None,
        detail=why,
        claim=claim,
        power_state=state.number,
        declared=declared,
    )

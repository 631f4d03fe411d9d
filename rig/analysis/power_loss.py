"""What a run's cuts and dips add up to. An unfinished step counts too, as it is the evidence."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from rig.analysis.step_results import Figures, figure_text, result
from rig.models.outcomes import LimitCheck, Outcome, Result
from rig.models.power_loss import Damage, PowerLoss
from rig.models.run import Run, Segment
from rig.units import format_quantity

Losses = list[tuple[Segment, PowerLoss]]

_WORDS: dict[Damage, str] = {
    "lost": "lost though flushed",
    "lost_from_cache": "lost from the cache",
    "torn": "torn",
    "corrupt": "corrupt",
    "misplaced": "misplaced",
}
_JUDGED: list[Damage] = ["lost", "torn", "corrupt", "misplaced"]
_WORST_LAST = "rode through", "reset", "hung", "lost data", "dead"
_MOST_ROWS = 20


def losses_of(run: Run) -> dict[str, Losses]:
    """Returns the `cuts` and the `dips`, if it has any. Damage outlasts a resume."""
    every = [(it, it.power_loss) for it in run.segments if it.power_loss]
    every = [(it, loss) for it, loss in every if not it.superseded or loss.is_damaged]
    kinds = {
        "cuts": [pair for pair in every if pair[1].dip is None],
        "dips": [pair for pair in every if pair[1].dip],
    }
    return {kind: losses for kind, losses in kinds.items() if losses}


def worst_by_dip(dips: Losses) -> dict[tuple[float, float], str]:
    """Returns the outcome at each depth and length."""
    ranked = sorted((loss for _, loss in dips), key=lambda it: _WORST_LAST.index(it.outcome))
    return {(it.dip.depth_percent, it.dip.length_s): it.outcome for it in ranked if it.dip}


def results(run: Run) -> Iterator[Result]:
    for kind, losses in losses_of(run).items():
        counts = {damage: _total(losses, damage) for damage in get_args(Damage)}
        written = sum(loss.acknowledged for _, loss in losses)
        figures: Figures = {kind: len(losses), "acknowledged": written, **counts}
        blocks = ", ".join(f"{count:,} {_WORDS[damage]}" for damage, count in counts.items())
        unread = sum(loss.read_back is None for _, loss in losses)
        noun = kind if len(losses) > 1 else kind.removesuffix("s")
        text = f"{len(losses)} {noun} under {written:,} acknowledged writes. "
        if unread:
            text += f"After {unread} of them, nothing could be read back"
        if unread < len(losses):
            text += f". The others' blocks: {blocks}" if unread else f"Blocks: {blocks}"
        segments = [segment for segment, _ in losses]
        if kind == "cuts":
            found = result("power_loss", "power cuts", "run", segments, figures, text, [])
            found.table = _cut_table(run, losses)
        else:
            outcomes = Counter(loss.outcome for _, loss in losses)
            figures |= {it.replace(" ", "_"): outcomes[it] for it in _WORST_LAST}
            found = result("brown_out", "dips", "run", segments, figures, text, [])
            found.table = _dip_table(losses)
        yield found


def checks(run: Run, accepted: list[str]) -> Iterator[LimitCheck]:
    for kind, losses in losses_of(run).items():
        doubts = [
            f"{segment.name}: {it}"
            for segment, _ in losses
            for it in [*segment.findings, *run.findings]
            if it.code in ("still_powered", "shallow_dip", "half_simulated")
            and it.code not in accepted
        ]
        if any(loss.read_back is None for _, loss in losses):
            doubts.append("The drive could not be read back after each.")
        name = "power cuts" if kind == "cuts" else kind
        yield from (_check(name, damage, losses, doubts) for damage in _JUDGED)


def _check(name: str, damage: Damage, losses: Losses, doubts: list[str]) -> LimitCheck:
    hit = [(segment, loss) for segment, loss in losses if loss.count(damage)]
    outcome: Outcome = "unusable" if doubts else "pass"
    detail = doubts[0] if doubts else f"No block was {_WORDS[damage]}."
    if hit:
        first, loss = hit[0]
        assert loss.read_back
        block = next(it for it in loss.read_back.examples if it.damage == damage)
        outcome = "fail"
        detail = (
            f"{_total(losses, damage):,} {_WORDS[damage]}, in {len(hit)} of {len(losses)}. The "
            f"first is at byte {block.offset_bytes:,}, after {_label(first)}."
        )
    if hit and damage == "torn" and all(loss.may_tear for _, loss in hit):
        outcome = "unusable" if doubts else "marginal"
        detail += " The drive does not promise to keep writes of this size whole."
    return LimitCheck(
        name=name,
        figure=damage,
        outcome=outcome,
        value=_total(losses, damage),
        unit="blocks",
        min=None,
        max=0,
        detail=detail,
        step=hit[0][0].step if hit else None,
        segment=hit[0][0].id if hit else None,
    )


def _total(losses: Losses, damage: Damage) -> int:
    return sum(loss.count(damage) for _, loss in losses)


def _label(segment: Segment) -> str:
    return f"{segment.name} #{segment.repetition}" if segment.repetition else segment.name


def _cut_table(run: Run, cuts: Losses) -> list[list[str]]:
    """A long campaign lists only the cuts that did harm."""
    starts = {(it.step, it.attempt): it for it in run.segments if it.power_up}
    rows = [["cut", "at s", "writes", "lost", "cached", "torn", "corrupt", "misplaced", "ready in"]]
    for segment, loss in cuts:
        if len(cuts) <= _MOST_ROWS or loss.outcome != "reset":
            counts = [f"{loss.count(it):,}" if loss.read_back else "-" for it in _WORDS]
            start = starts.get((segment.step, segment.attempt))
            ready = figure_text(start, "ready_time") if start else "-"
            ready = "never" if loss.aftermath == "dead" else ready
            rows.append(
                [
                    _label(segment),
                    f"{segment.start_s:.1f}",
                    f"{loss.acknowledged:,}",
                    *counts,
                    ready,
                ]
            )
    return rows if len(rows) > 1 else []


def _dip_table(dips: Losses) -> list[list[str]]:
    outcomes = worst_by_dip(dips)
    depths, lengths_s = (sorted({key[at] for key in outcomes}) for at in (0, 1))
    return [
        ["dip", *(format_quantity(it, "s") for it in lengths_s)],
        *(
            [f"{depth:g}%", *(outcomes.get((depth, it), "-") for it in lengths_s)]
            for depth in depths
        ),
    ]

"""The `act` step: a search for the highest multiple of ACT's load that the drive passes."""

import contextlib
from collections.abc import Iterator

from rig.analysis.methods import (
    meets_act_latency,
    next_act_load,
)
from rig.analysis.step_results import Figures, figure_text, result, watts_text
from rig.errors import Unsupported
from rig.figures.figure import Withheld
from rig.figures.limits import scoring_trial
from rig.kinds.step import Judged, PlanState, StepContext, StepKind, as_part
from rig.language.naming import CAP_KEYS
from rig.models.methods import ACT_HOUR_S, Act
from rig.models.outcomes import ActTrial, Result
from rig.models.run import Segment
from rig.models.sequence import Step
from rig.protocols import ActEngine, ActRun, Checkpoint, Engines, IoResult, IoTarget
from sequences.steps.workload import check_span

_MANY_LOADS = 12


def _engine(act: Act, engines: Engines, target: IoTarget) -> ActEngine:
    *preferred, last = engines.act_engines if act.program == "auto" else [act.program]
    for name in preferred:
        with contextlib.suppress(Unsupported):
            engines.act_engines[name].check(act, target)
            return engines.act_engines[name]
    engines.act_engines[last].check(act, target)
    return engines.act_engines[last]


def plan(act: Act, state: PlanState) -> None:
    check_span(act, target := state.target(writes=True))
    state.planned.engine = _engine(act, state.engines, target).label
    state.planned.range_s = act.duration_s, _MANY_LOADS * act.duration_s


def run(act: Act, context: StepContext) -> Iterator[Segment]:
    engine = _engine(act, context.engines, context.target(writes=True))
    trials: list[ActRun] = []
    passes: list[bool] = []

    def work(target: IoTarget, checkpoint: Checkpoint) -> IoResult | None:
        assert load
        context.meter.expect_edge(0)
        trials.append(engine.run(act, load, target, checkpoint))
        return trials[-1].result

    while (load := next_act_load(act, passes)) is not None:
        context.set_phase(f"{load:g}x", planned_s=act.duration_s)
        segment = context.run_io(work, act)
        lasted, shares = trials[-1].lasted, trials[-1].slow_shares
        passes.append(lasted and meets_act_latency(act, shares))
        if segment:
            segment.act = ActTrial(
                label=engine.label,
                load=load,
                lasted=lasted,
                slow_shares={f"{ms}ms": share for ms, share in shares.items()},
                passed=passes[-1],
            )
            outcome = "passed" if passes[-1] else "too slow" if lasted else "overloaded"
            if engine.label != "ACT" and not context.step.name:
                segment.name = segment.name.replace("ACT", engine.label, 1)
            yield as_part(segment, f"{load:g}x, {outcome}", f"{engine.label}/{load:g}x")


def results(act: Act, step: Step, segments: list[Segment]) -> Iterator[Result]:
    trials = [segment.act for segment in segments if segment.act]
    best, label = scoring_trial(segments), trials[0].label
    lasted = max((trial.load for trial in trials if trial.lasted), default=None)
    score = best.act.load if best and best.act else None
    mean_w = best.power.mean_w if best else None
    per_w = score / mean_w if score and mean_w else None
    figures: Figures = {"score": score, "mean_w": mean_w, "score_per_w": per_w, "lasted": lasted}
    figures["act_like"] = label == "ACT-like"
    text = f"{label}: no load passed, down to {trials[-1].load:g}x"
    if best:
        text = f"{label} score {score:g}x for {watts_text(best)}"
        text += f", {figure_text(best, 'act_score_per_watt')}"
    found = result(
        "act", step.title, step.test_id.key, segments, figures, text, [best or segments[-1]]
    )
    if act.latency_scale > 1 or act.duration_s < ACT_HOUR_S:
        found.add_finding(
            "act_shortened",
            f"Each load ran for {act.duration_s:g} s against limits from {act.latency_scale} ms, "
            "where a true score takes an hour and 1 ms.",
        )
    if all(trial.passed for trial in trials):
        found.add_finding(
            "sweep_too_short", "Every load passed, so the score may be higher. Raise `highest`."
        )
    found.test_name = step.test_id.name or step.test_id.title
    yield found


def judged(segments: list[Segment], figure: str) -> Judged:
    if trial := scoring_trial(segments):
        return [(trial, None)]
    return [(segments[-1], 0)] if figure == "act_score" else Withheld("No load passed.")


KIND = StepKind(
    Act,
    run,
    plan=plan,
    title_keys=CAP_KEYS,
    results=results,
    representatives=lambda trials: list(filter(None, [scoring_trial(trials)])),
    judged=judged,
    applies_settings=True,
    reads_smart=True,
)

"""The `workload` step: direct I/O of one pattern."""

from rig.analysis.checks import check_workload, find_shortfalls
from rig.analysis.methods import MOST_ROUNDS
from rig.analysis.precision import first_round_s, measure_for
from rig.errors import BadInput, Unsupported
from rig.kinds.step import PlanState, StepContext, StepKind
from rig.language.naming import DATA_KEYS, DEPTH_KEYS
from rig.models.actions import OverSpan, Workload
from rig.models.condition import DriveCondition
from rig.models.run import Segment
from rig.protocols import Checkpoint, IoResult, IoTarget
from rig.units import format_bytes

GUESSED_BYTES_PER_S = {"random": 150e6, "sequential": 1e9}


def check_span(action: OverSpan, target: IoTarget) -> None:
    if (action.span_bytes or 0) > target.capacity_bytes:
        raise BadInput(
            f"the target holds only {format_bytes(target.capacity_bytes)}. Lower `span`.", "span"
        )


def plan(workload: Workload, state: PlanState) -> None:
    target = state.target(workload.writes)
    check_span(workload, target)
    if workload.block_bytes % target.sector_bytes:
        problem = f"The drive's sectors are {target.sector_bytes} bytes"
        if state.step.place and "block_size" in state.step.place.point:
            raise Unsupported(f"{problem}.")
        raise BadInput(f"{problem}. Use a multiple of that.", "block_size")
    if not (region_bytes := workload.region_bytes(target.capacity_bytes)):
        raise BadInput("the span is under one block a thread. Raise `span`.", "span")
    state.planned.engine = state.engines.engine_name(workload, target)
    if workload.precision:
        rounds_s = 2 * workload.ramp_s + 3 * first_round_s(workload)
        state.planned.range_s = (
            min(rounds_s, workload.planned_s),
            workload.planned_s + workload.ramp_s,
        )
    if workload.is_one_pass:
        state.planned.guessed_s += region_bytes / GUESSED_BYTES_PER_S[workload.pattern]


def measure(workload: Workload, context: StepContext) -> Segment:
    def one_round(duration_s: float) -> Segment:
        timed = workload.model_copy(update={"duration_s": duration_s})

        def work(target: IoTarget, checkpoint: Checkpoint) -> IoResult:
            engine = context.engines.engines[context.engines.engine_name(timed, target)]
            context.meter.expect_edge(timed.ramp_s)
            return engine.run(timed, target, checkpoint)

        measured = context.run_io(work, workload)
        assert measured
        return measured

    segment, condition = measure_for(workload, one_round), context.condition
    segment.add_findings(check_workload(segment, workload))
    if segment.role == "preparation":
        return segment
    segment.add_findings(find_shortfalls(segment, workload))
    used_bytes = workload.used_bytes(condition.capacity_bytes)
    if workload.read_percent and not condition.has_data_in(used_bytes):
        segment.add_finding(
            "erased_blocks",
            "It read blocks that were erased and not filled again, which a drive answers "
            "without its flash. Put a `precondition` first.",
        )
    if condition.prepared and condition.prepared.never_settled:
        segment.add_finding(
            "no_steady_state", f"Steady state was not reached in {MOST_ROUNDS} rounds."
        )
    return segment


def leaves(workload: Workload, condition: DriveCondition, _: list[Segment]) -> DriveCondition:
    """Writes of the same kind, within the same span, keep the drive prepared."""
    blank_from_bytes, done = condition.blank_from_bytes, condition.prepared
    used_bytes = workload.used_bytes(condition.capacity_bytes)
    if blank_from_bytes is not None and workload.is_one_pass and not workload.read_percent:
        blank_from_bytes = max(blank_from_bytes, used_bytes)
    if done and workload.writes:
        data = workload.pattern, workload.compressible_percent
        if data != (done.pattern, done.compressible_percent) or used_bytes > done.used_bytes:
            done = None
    return DriveCondition(condition.capacity_bytes, done, blank_from_bytes)


KIND = StepKind(
    Workload,
    lambda workload, context: [measure(workload, context)],
    plan=plan,
    title_keys={*DATA_KEYS, *DEPTH_KEYS, "block_size", "read", "rate", "condition"},
    leaves=leaves,
    applies_settings=True,
    reads_smart=True,
)

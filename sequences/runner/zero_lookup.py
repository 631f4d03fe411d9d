"""The zero measurements that can bound a run's idle figures."""

from collections.abc import Iterator

from rig.analysis.bound import BENCH_FILE, RailZero, zeros_from
from rig.models.run import MeterIdentity
from sequences.runner.execution import Execution

_RECENT_ZEROS = 20


def find_zeros(execution: Execution) -> Iterator[tuple[str, dict[str, RailZero]]]:
    """Yields each zero with its origin: this meter's runs, newest first, then the bench file."""
    ours = _meter_key(execution.run.sources[0].meter)
    for run in execution.store.catalog.zeros(_RECENT_ZEROS):
        if _meter_key(run.sources[0].meter) == ours:
            yield run.id, zeros_from(run)
    calibrations = {name: rail.calibration for name, rail in execution.bench.config.rails.items()}
    yield (
        BENCH_FILE,
        {
            name: RailZero(-it.current_offset_a, it.current_uncertainty_a, it.current_noise_a or 0)
            for name, it in calibrations.items()
            if it and it.current_uncertainty_a is not None
        },
    )


def _meter_key(meter: MeterIdentity | None) -> object:
    return meter and (meter.model, meter.serial or meter.url, meter.simulated)

"""The tests that every meter must pass. Subclass `MeterConformance` in a pytest file."""

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import pytest

from rig.errors import Refused
from rig.meters.installed import MeterKinds
from rig.meters.kind import kind_of
from rig.meters.transcript import NO_TRANSCRIPT
from rig.models.bench import BenchConfig
from rig.models.documents import Document
from rig.protocols import Block, MeteredSupply
from rig.storage.trace.manifest import sample_dtype
from rig.storage.trace.watts import calibrated

__all__ = ["MeterConformance"]


class MeterConformance:
    """A subclass gives the fixtures `bench_file` and `expected`. No test changes an output."""

    @pytest.fixture
    def bench_file(self) -> dict[str, Any]:
        """The content of a bench file that reaches the meter."""
        raise NotImplementedError("Give the subclass a `bench_file` fixture.")

    @pytest.fixture
    def expected(self) -> dict[str, Any]:
        """Each channel's true mean in volts or amps, like {"5V voltage": pytest.approx(5)}."""
        raise NotImplementedError("Give the subclass an `expected` fixture.")

    @pytest.fixture
    def bench(self, bench_file: dict[str, Any]) -> BenchConfig:
        return MeterKinds().bench(Document("bench_file", bench_file))

    @pytest.fixture
    def meter(self, bench: BenchConfig) -> Iterator[MeteredSupply]:
        with contextlib.closing(kind_of(bench).open(bench, NO_TRANSCRIPT)) as meter:
            yield meter

    def test_it_streams_ordered_blocks_on_a_clock_that_can_be_mapped(
        self, meter: MeteredSupply
    ) -> None:
        identity, outputs = meter.identity(), meter.outputs()
        assert identity.model

        def answers_meanwhile() -> None:
            assert (meter.identity(), meter.outputs()) == (identity, outputs)

        for _ in range(2):  # it must be able to start again
            asked_ns = time.monotonic_ns()
            info = meter.start()
            assert asked_ns <= info.start_command_ns <= time.monotonic_ns()
            blocks = stream(meter, max(0.4, 4 * info.period_s), answers_meanwhile)
            assert {block.samples.dtype for block in blocks} == {sample_dtype(info.channels)}
            ends = [block.first_index + len(block.samples) for block in blocks]
            assert all(it.first_index >= end for it, end in zip(blocks[1:], ends, strict=False))
            assert info.polled or ends[-1] == sum(len(block.samples) for block in blocks)
            assert ends[-1] * info.period_s > 0.2
            arrivals = np.concatenate([block.arrivals for block in blocks])
            assert (np.diff(arrivals["samples"]) >= 0).all()
            assert arrivals["monotonic_ns"].max() <= time.monotonic_ns()
            # No sample can arrive before it was taken. A count may be rounded up by one.
            taken_ns = info.start_command_ns + (arrivals["samples"] - 1) * info.period_s * 0.999e9
            assert (arrivals["monotonic_ns"] >= taken_ns).all()
        assert meter.outputs() == outputs

    def test_it_reads_true_values(self, meter: MeteredSupply, expected: dict[str, Any]) -> None:
        found = channel_means(meter)
        assert expected
        assert {name: found.get(name) for name in expected} == expected

    def test_it_says_whether_it_can_cut_the_power(
        self, bench: BenchConfig, meter: MeteredSupply
    ) -> None:
        if not meter.outputs().abilities:
            with pytest.raises(Refused):
                meter.set_output(False)
        if "switch" in meter.outputs().abilities:
            assert kind_of(bench).can_cut_power


def channel_means(meter: MeteredSupply) -> dict[str, float]:
    info = meter.start()
    blocks = stream(meter, max(0.3, 4 * info.period_s))
    samples = np.concatenate([block.samples for block in blocks])
    return {it.name: float(calibrated(it, samples[it.column]).mean()) for it in info.channels}


def stream(
    meter: MeteredSupply, duration_s: float, meanwhile: Callable[[], None] = lambda: None
) -> list[Block]:
    """Drains a started meter in another thread, as the capture does."""
    with ThreadPoolExecutor(1) as pool:
        draining = pool.submit(lambda: list(meter.blocks()))
        try:
            meanwhile()
            wait([draining], duration_s)
        finally:
            meter.stop()
        return draining.result()

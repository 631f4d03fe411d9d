"""What every Meter and every Supply must do, whatever the instrument."""

import contextlib
import time

import numpy as np
import pytest

from api.instruments import open_logic
from drivers.meters.quarch import qis_client, serial_port, stream
from drivers.meters.visa import session
from rig.errors import InstrumentError, Refused
from rig.models.meters import LogicConfig
from rig.storage.trace.manifest import sample_dtype
from rig.storage.trace.watts import calibrated
from tests.support.command import wait_for
from tests.support.meters import capture_blocks, connect, connect_to

pytestmark = pytest.mark.instruments

STREAMING = ["hd", "hd-plus", "xlc", "pam", "n6705", "ngm"]
POLLED = ["serial", "dp800", "scpi"]
SIMULATED = STREAMING + POLLED
SIGROK = ["sigrok", "logic"]
IDLE_W = 0.62  # from the client-sata profile


@pytest.fixture
def meter(request, simulate):
    """With `simulator` set, unless it is sigrok's demo device."""
    simulator = None
    if request.param in SIGROK:
        request.getfixturevalue("sigrok")
    if request.param == "sigrok":
        rails = {"5V": {"current": {"channel": "A1", "shunt": "10ohm"}}}
        opened = connect("sigrok://demo", rails, rate="10kHz")
    elif request.param == "logic":
        opened = contextlib.closing(open_logic(LogicConfig(url="sigrok://demo", lines={"a": "D0"})))
    else:
        simulator = simulate(meter=request.param)
        opened = connect_to(simulator, **({"rate": "25Hz"} if request.param in POLLED else {}))
    with opened as instrument:
        instrument.simulator = simulator
        yield instrument


def every(kinds):
    return pytest.mark.parametrize("meter", kinds, indirect=True)


def means(meter, seconds=0.3):
    info = meter.start()
    blocks, error = capture_blocks(meter, seconds)
    assert error == ""
    samples = np.concatenate([block.samples for block in blocks])
    return {c.name: calibrated(c, samples[c.column]).mean() for c in info.channels}


@every(SIMULATED + SIGROK)
def test_a_meter_streams_ordered_blocks_on_a_clock_that_can_be_mapped(meter):
    identity, before = meter.identity(), meter.outputs()
    assert identity.simulated
    assert identity.model
    for _ in range(2):  # and it can start again
        asked_ns = time.monotonic_ns()
        info = meter.start()
        assert asked_ns <= info.start_command_ns <= time.monotonic_ns()
        during = []
        blocks, error = capture_blocks(
            meter, 0.4, lambda seen=during: seen.extend([meter.identity(), meter.outputs()])
        )
        ended_ns = time.monotonic_ns()
        assert (error, during) == ("", [identity, before])
        assert {block.samples.dtype for block in blocks} == {sample_dtype(info.channels)}
        ends = [block.first_index + len(block.samples) for block in blocks]
        assert all(block.first_index >= end for block, end in zip(blocks[1:], ends, strict=False))
        assert info.polled or ends[-1] == sum(len(block.samples) for block in blocks)
        assert ends[-1] * info.period_s > 0.2
        arrivals = np.concatenate([block.arrivals for block in blocks])
        assert (np.diff(arrivals["samples"]) >= 0).all()
        assert arrivals["monotonic_ns"].max() <= ended_ns
        # No sample can arrive before it was taken. sigrok's demo rounds its count up.
        taken_ns = info.start_command_ns + (arrivals["samples"] - 1) * info.period_s * 0.999e9
        assert (arrivals["monotonic_ns"] >= taken_ns).all()
    assert meter.outputs() == before


@every(SIMULATED)
def test_a_meter_reads_the_drive_and_its_supply_does_what_it_says(meter):
    readings = means(meter)
    assert readings["5V voltage"] == pytest.approx(5, abs=0.01)
    assert readings["5V voltage"] * readings["5V current"] == pytest.approx(IDLE_W, rel=0.002)
    assert meter.outputs().on is True
    if "voltage" in meter.outputs().abilities:
        meter.clear_patterns()
        meter.set_voltage("5V", 4.75)
        assert meter.outputs().set_v["5V"] == 4.75
        assert means(meter)["5V voltage"] == pytest.approx(4.75, abs=0.01)
    meter.start()
    assert capture_blocks(meter, 0.1, lambda: meter.set_output(False))[1] == ""
    assert meter.outputs().on is False
    assert means(meter)["5V voltage"] == pytest.approx(0, abs=0.01)
    meter.set_output(True)
    assert meter.outputs().on is True
    wait_for(lambda: meter.simulator.truth().states[-2:] == ["off", "awake"])


@every(SIGROK)
def test_a_meter_with_no_supply_says_so(meter):
    assert meter.outputs().abilities == []
    with pytest.raises(Refused, match="only measures"):
        meter.set_output(False)


@pytest.mark.parametrize("fault", ["silence", "garbage", "disconnect"])
@pytest.mark.parametrize("kind", ["hd-plus", "xlc", "serial", "dp800", "n6705", "ngm"])
def test_a_fault_names_the_instrument_and_a_fix_and_keeps_the_samples(
    simulate, monkeypatch, kind, fault
):
    monkeypatch.setattr(stream, "SILENCE_DEADLINE_S", 1)
    for module in (qis_client, serial_port, session):
        monkeypatch.setattr(module, "REPLY_DEADLINE_S", 1)
    simulator = simulate(meter=kind, fault=f"{fault}@0.5")
    with connect_to(simulator, **({"rate": "25Hz"} if kind in POLLED else {})) as meter:
        info = meter.start()
        blocks, error = capture_blocks(meter, 20)
    assert simulator.url in error
    assert "`" in error or "Comms Failure" in error
    assert "Check" in error or "Restart" in error
    assert sum(len(block.samples) for block in blocks) * info.period_s > 0.1


@pytest.mark.parametrize("kind", ["hd", "xlc", "serial", "scpi"])
def test_an_instrument_that_is_not_there(simulate, kind):
    simulator = simulate(meter=kind)
    simulator.close()
    with connect_to(simulator) as meter, pytest.raises(InstrumentError, match="Check") as raised:
        meter.identity()
    assert simulator.url in str(raised.value)

"""What every Meter and every Supply must do, whatever the instrument."""

import pytest

from drivers.meters.quarch import qis_client, serial_port, stream
from drivers.meters.sigrok.kind import open_logic
from drivers.meters.visa import session
from rig.errors import InstrumentError
from rig.kinds.conformance import MeterConformance, channel_means
from rig.models.meters import LogicConfig
from tests.support.command import wait_for
from tests.support.meters import capture_blocks, connect_to

slow = pytest.mark.instruments

STREAMING = ["hd", "hd-plus", "xlc", "pam", "n6705", "ngm"]
POLLED = ["serial", "dp800", "scpi"]
QUICK = ["hd", "serial"]
SIMULATED = [pytest.param(it, marks=[] if it in QUICK else [slow]) for it in STREAMING + POLLED]
IDLE_W = 0.62  # from the client-sata profile


class TestSimulatedMeters(MeterConformance):
    @pytest.fixture(params=SIMULATED)
    def kind(self, request):
        return request.param

    @pytest.fixture
    def simulator(self, kind, simulate):
        return simulate(meter=kind)

    @pytest.fixture
    def bench_file(self, kind, simulator):
        file = simulator.bench_file()
        return file | {"meter": file["meter"] | ({"rate": "25Hz"} if kind in POLLED else {})}

    @pytest.fixture
    def expected(self):
        return {
            "5V voltage": pytest.approx(5, abs=0.01),
            "5V current": pytest.approx(IDLE_W / 5, rel=0.002),
        }

    def test_its_supply_does_what_it_says(self, meter, simulator):
        assert meter.identity().simulated
        assert meter.outputs().on is True
        if "voltage" in meter.outputs().abilities:
            meter.clear_patterns()
            meter.set_voltage("5V", 4.75)
            assert meter.outputs().set_v["5V"] == 4.75
            assert channel_means(meter)["5V voltage"] == pytest.approx(4.75, abs=0.01)
        meter.start()
        assert capture_blocks(meter, 0.1, lambda: meter.set_output(False))[1] == ""
        assert meter.outputs().on is False
        assert channel_means(meter)["5V voltage"] == pytest.approx(0, abs=0.01)
        meter.set_output(True)
        assert meter.outputs().on is True
        wait_for(lambda: simulator.truth().states[-2:] == ["off", "awake"])


@slow
class TestSigrokMeter(MeterConformance):
    @pytest.fixture
    def bench_file(self, sigrok):
        rails = {"5V": {"current": {"channel": "A1", "shunt": "10ohm"}}}
        return {"meter": {"url": "sigrok://demo", "rate": "10kHz"}, "rails": rails}

    @pytest.fixture
    def expected(self):
        """The demo device's A1 is a sine wave around zero."""
        return {"5V voltage, assumed": 5, "5V current": pytest.approx(0, abs=0.02)}

    def test_it_says_that_it_is_simulated_and_has_no_supply(self, meter):
        assert (meter.identity().simulated, meter.outputs().abilities) == (True, [])


class TestSigrokLogicAnalyser(TestSigrokMeter):
    @pytest.fixture
    def meter(self, sigrok):
        analyser = open_logic(LogicConfig(url="sigrok://demo", lines={"a": "D0"}))
        yield analyser
        analyser.close()

    @pytest.fixture
    def expected(self):
        """The demo device's pattern has D0 high for a part of the time."""
        return {"a": pytest.approx(0.5, abs=0.45)}


@slow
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


@slow
@pytest.mark.parametrize("kind", ["hd", "xlc", "serial", "scpi"])
def test_an_instrument_that_is_not_there(simulate, kind):
    simulator = simulate(meter=kind)
    simulator.close()
    with connect_to(simulator) as meter, pytest.raises(InstrumentError, match="Check") as raised:
        meter.identity()
    assert simulator.url in str(raised.value)

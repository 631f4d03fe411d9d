"""What the next process does with a rail that a killed run left off nominal."""

import pytest

from tests.support.command import command_line, descendants, wait_for
from tests.support.meters import connect_to
from tests.support.runs import idle_step

pytestmark = pytest.mark.faults


@pytest.fixture
def killed(rig, simulate):
    """A bench file, and a way to its supply that goes past powerrig's service."""
    simulator = simulate()
    bench = rig.write("b.yaml", simulator.bench_file())
    steps = [{"supply": {"volts": {"5V": "4.75V"}}}, idle_step(duration="60s") | {"name": "held"}]
    process = rig.start("run", rig.write("s.yaml", {"steps": steps}), "--bench", bench)
    while "held" not in (line := process.stderr.readline()):
        assert line
    children = descendants(process.pid)
    process.kill()
    process.wait()
    wait_for(lambda: not any(map(command_line, children)))
    return bench, lambda: connect_to(simulator)


@pytest.mark.parametrize(
    ("meanwhile", "on", "set_v"),
    [
        (lambda supply: None, True, 5),
        (lambda supply: supply.set_output(False), False, 5),
        (lambda supply: supply.set_voltage("5V", 4.9), True, 4.9),
        (lambda supply: supply.set_voltage("12V", 11.5), True, 4.75),
    ],
    ids=["untouched", "switched off", "set by hand", "another rail set"],
)
def test_it_is_put_back_only_if_nobody_has_set_a_voltage(rig, killed, meanwhile, on, set_v):
    bench, direct = killed
    with direct() as supply:
        assert supply.outputs().set_v["5V"] == 4.75
        meanwhile(supply)
    state = rig.json("power", "--bench", bench, "--data", "elsewhere")
    assert (state["on"], state["rails"]["5V"]["set_v"]) == (on, set_v)

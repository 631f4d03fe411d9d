"""SCPI supplies through the real pyvisa-py. The simulated ones start out badly configured."""

import socket
import time

import numpy as np
import pytest
import yaml

from drivers.meters.visa import elog, session
from drivers.meters.visa.profile import load_profile
from rig.errors import BadInput, InstrumentError
from tests.support.command import wait_for
from tests.support.meters import capture, capture_blocks, connect, connect_to, open_meter

pytestmark = pytest.mark.instruments


@pytest.mark.parametrize(
    ("kind", "profile"),
    [("scpi", "generic"), ("dp800", "rigol-dp800"), ("n6705", "keysight-n6705"), ("ngm", "rs-ngm")],
)
def test_the_profile_follows_the_identity_and_other_outputs_are_left_alone(simulate, kind, profile):
    simulator = simulate(meter=kind, profile="enterprise-nvme")
    with connect(simulator.url, {"3V3": {"channel": 2}}) as supply:
        assert supply.identity().details["profile"] == profile
        supply.set_voltage("3V3", 3.2)
        supply.set_output(False)
        assert (supply.outputs().on, supply.outputs().set_v) == (False, {"3V3": 3.2})
    rails = {"12V": {"channel": 1}, "3V3": {"channel": 2}, "24V": {"channel": 3, "nominal": 24}}
    with connect(simulator.url, rails, profile="generic" if kind == "ngm" else profile) as supply:
        assert (supply.outputs().on, supply.outputs().set_v) == (
            None,
            {"12V": 12, "3V3": 3.2, "24V": 24},
        )
    assert "*RST" not in simulator.truth().commands


def test_an_output_that_stays_on_is_an_error(simulate):
    simulator = simulate(meter="n6705", profile="enterprise-nvme", ignored_commands="OFF,.@2")
    with connect_to(simulator) as supply, pytest.raises(InstrumentError, match="not every output"):
        supply.set_output(False)


def test_nothing_is_set_after_a_selection_that_failed(simulate):
    simulator = simulate(meter="scpi")
    with connect(simulator.url, {"5V": {"channel": 9}}) as supply:  # noqa: SIM117
        with pytest.raises(InstrumentError, match=r"refused `INST:NSEL 9`: -222"):
            supply.set_voltage("5V", 5)
    assert not [command for command in simulator.truth().commands if command.startswith("VOLT")]


@pytest.mark.parametrize("ends_blocks", [True, False])
def test_elog_gives_every_record_with_its_current_first_and_its_period_read_back(
    simulate, ends_blocks
):
    simulator = simulate(meter="n6705", profile="enterprise-nvme", ends_blocks=ends_blocks)
    with connect_to(simulator, rate="2kHz") as supply:
        info = supply.start()
        samples, error = capture(supply, 0.6, supply.outputs)
    assert (info.period_s, error) == (pytest.approx(24 * 20.48e-6), "")
    assert len(samples) * info.period_s > 0.4
    assert samples["12V_V"].mean() == pytest.approx(12, abs=0.02)
    watts = samples["12V_V"] * samples["12V_A"] + samples["3V3_V"] * samples["3V3_A"]
    assert watts.mean() == pytest.approx(5.5, rel=0.001)


def test_fastlog_streams_250000_pairs_a_second_with_line_ends_in_its_blocks(simulate):
    with connect_to(simulate(meter="ngm")) as supply:
        info = supply.start()
        samples, error = capture(supply, 0.6)
    assert (info.period_s, info.settings["current_range_a"], error) == (4e-6, 10, "")
    assert len(samples) > 100_000
    assert b"\n" in samples.tobytes()
    assert np.abs(samples["5V_V"] - 5).max() < 0.03
    assert np.abs(samples["5V_A"] - 0.124).max() < 0.003


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"meter": "n6705", "unsized_blocks": True}, "not a block of a stated size"),
        ({"meter": "n6705", "ignored_commands": "FORM:BORD"}, "wrong byte order"),
        ({"meter": "n6705", "ignored_commands": "FORM REAL"}, "not a block"),
        ({"meter": "n6705", "refused_commands": "FUNC:VOLT ON"}, "voltage and current at once"),
        ({"meter": "n6705", "refused_commands": "ELOG"}, "option 055"),
        ({"meter": "ngm", "fault": "overrun@0.2"}, "skipped data"),
        ({"meter": "ngm", "ignored_commands": "FLOG:SRAT S"}, "not S250K"),
        ({"meter": "ngm", "ignored_commands": "CURR:RANG:AUTO OFF"}, "autorange is still on"),
        ({"meter": "scpi", "endless_errors": True}, "Queue overflow"),
    ],
)
def test_a_trap_is_an_error_and_never_a_figure(simulate, options, expected):
    with connect_to(simulate(**options)) as supply, pytest.raises(InstrumentError, match=expected):
        supply.start()
        for _ in zip(range(50), supply.blocks(), strict=False):
            pass


def test_elog_that_waited_too_long_is_not_trusted(simulate, monkeypatch):
    monkeypatch.setattr(elog, "OVERWRITE_DEADLINE_S", 0.3)
    with connect_to(simulate(meter="n6705")) as supply:
        supply.start()
        time.sleep(0.4)
        assert "may have overwritten" in capture_blocks(supply, 20)[1]


def test_a_late_reply_never_answers_the_next_query(simulate, monkeypatch):
    monkeypatch.setattr(session, "REPLY_DEADLINE_S", 3)
    with connect_to(simulate(meter="scpi", fault="silence@0")) as supply:
        with pytest.raises(InstrumentError, match=r"did not answer `MEAS:VOLT\?`: no reply in 3 s"):
            supply.start()
        time.sleep(0.7)
        assert supply.identity().model.startswith("Generic Supply")


def test_an_overload_in_an_unknown_range_is_a_gap(simulate):
    with connect_to(simulate(meter="scpi", fault="overload@0.2"), rate=20) as supply:
        supply.start()
        blocks, error = capture_blocks(supply, 0.7)
    samples = np.concatenate([block.samples for block in blocks])
    assert (error, sum(block.overloads for block in blocks)) == ("", 1)
    assert blocks[-1].first_index + len(blocks[-1].samples) >= len(samples) + 1
    assert samples["5V_V"].max() < 6


@pytest.mark.parametrize(("kind", "range_a"), [("n6705", 3.06), ("ngm", 1)])
def test_autorange_is_turned_off_and_the_range_is_read_back(simulate, kind, range_a):
    with connect_to(simulate(meter=kind), current_range="0.5A") as supply:
        info = supply.start()
    assert info.settings["current_range_a"] == range_a
    assert info.channels[1].full_scale == pytest.approx(range_a, rel=0.002)


@pytest.mark.parametrize("queues_chunks", [False, True])
def test_after_a_stall_each_sample_keeps_its_true_place(simulate, queues_chunks):
    simulator = simulate(meter="ngm", queues_chunks=queues_chunks)
    with connect_to(simulator, rate="1kHz") as supply:
        supply.start()
        blocks = []
        for block in supply.blocks():
            blocks.append(block)
            supply.set_voltage("5V", 5)  # an order must not hide a chunk that is ready
            time.sleep(0.9 * (len(blocks) == 1))
            if block.first_index > 1500:
                supply.stop()
    end = blocks[-1].first_index + len(blocks[-1].samples)
    count, came_ns = blocks[-1].arrivals[-1]
    assert count == end
    assert came_ns / 1e9 - simulator.truth().host_s(end / 1000) == pytest.approx(0.1, abs=0.12)
    assert (sum(len(block.samples) for block in blocks) == end) == queues_chunks


def test_a_socket_sends_each_command_at_once(simulate):
    with connect_to(simulate(meter="scpi")) as supply:
        supply.identity()
        resource = supply._session._resource
        connection = resource.visalib.sessions[resource.session].interface
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_dp800s_sequencers_are_stopped_before_it_is_switched_off(simulate):
    simulator = simulate(meter="dp800")
    with connect_to(simulator) as supply:
        supply.set_output(False)
    simulator.close()
    sent = [it for it in simulator.truth().commands if it.endswith(" OFF")]
    assert sent == ["TIMER OFF", "DELAY OFF", "OUTP OFF"]


def limited(simulator, **limits):
    file = simulator.bench_file() | {"limits": limits}
    return open_meter(file)


@pytest.mark.parametrize(("kind", "delay_s"), [("dp800", None), ("n6705", 0.1), ("ngm", 0.1)])
def test_the_supplys_protection_follows_the_limits_but_is_never_loosened(simulate, kind, delay_s):
    simulator = simulate(meter=kind)
    for limits, amps in [
        ({"power": "10W"}, 3),
        ({"power": "10W", "current": {"5V": "1A"}}, 1.5),
        ({"power": "10W", "over": "200ms"}, 1.5),
    ]:
        with limited(simulator, **limits) as supply:
            assert supply.start().settings["protection"] == {
                "5V": {"amps": amps, "delay_s": delay_s}
            }


@pytest.mark.parametrize("ignored", ["FUSE 1", "CURR 3"])
def test_outputs_stay_off_if_the_protection_did_not_take(simulate, ignored):
    with limited(simulate(meter="ngm", ignored_commands=ignored), power="10W") as supply:
        supply.set_output(False)
        with pytest.raises(InstrumentError, match="did not take its over-current"):
            supply.set_output(True)
        assert supply.outputs().on is False


def test_a_supply_in_its_current_limit_says_so(simulate):
    with connect_to(simulate(meter="dp800", current_limited=True)) as supply:
        supply.start()
        blocks, _ = capture_blocks(supply, 0.2)
    assert "current limit on 5V" in blocks[0].finding.text


def test_polling_slows_to_what_the_supply_can_do(simulate):
    with connect_to(simulate(meter="scpi"), rate="100kHz") as supply:
        info = supply.start()
    assert info.polled
    assert info.period_s >= 0.001
    assert "too long for the `rate`" in info.findings[0].text


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        ("ngm", {}, "two rails would not line up"),
        ("n6705", {"rate": "4kHz"}, "at most 2441 Hz"),
        ("scpi", {"profile": "generic-single"}, "cannot reach output 2"),
        ("scpi", {"profile": "rigol"}, "rigol-dp800"),
    ],
)
def test_settings_that_cannot_work(simulate, kind, settings, expected):
    simulator = simulate(meter=kind, profile="enterprise-nvme")
    with pytest.raises(BadInput, match=expected), connect_to(simulator, **settings) as supply:
        supply.start()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("set_volts: VOLT 5", "same voltage"),
        ("measure_amps: OUTP ON", "must be a query"),
        ('select: "INST {chanel}"', "only {channel}"),
        ('output_on: "OUTP ON\\n*RST"', "one line"),
    ],
)
def test_a_bad_profile_names_its_line(tmp_path, text, expected):
    (tmp_path / "mine.yaml").write_text(f"channels: 1\n{text}\n")
    with pytest.raises(BadInput, match=f"line 2.*{expected}"):
        load_profile(str(tmp_path / "mine.yaml"))


def test_a_stall_just_before_the_stop_is_a_gap_and_no_early_end(simulate):
    with connect_to(simulate(meter="ngm"), rate="1kHz") as supply:
        started_s = supply.start().start_command_ns / 1e9
        blocks = supply.blocks()
        next(blocks)
        time.sleep(1)
        supply.stop()
        length_s = time.monotonic() - started_s
        *_, last = blocks
    assert (last.first_index + len(last.samples)) / 1000 > length_s - 0.3


def test_the_supply_itself_cuts_a_lasting_overload_and_a_low_level_is_named(simulate):
    simulator = simulate(meter="ngm")  # its drive idles at 124 mA
    with limited(simulator, current={"5V": "50mA"}) as supply:
        supply.set_output(True)
        wait_for(lambda: supply.outputs().on is False)
    with limited(simulator, power="30W") as supply:
        assert "at 0.075 A, under the bench's own limit" in supply.start().findings[0].text


def test_outputs_go_off_even_if_stopping_the_sequencers_upsets_the_link(simulate, tmp_path):
    profile = load_profile("rigol-dp800").model_dump(mode="json", by_alias=True, exclude_none=True)
    profile["clear_patterns"] = ["*IDN?"]  # its reply comes where an error code is due
    (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(profile))
    with connect_to(simulate(meter="dp800"), profile=str(path)) as supply:
        assert supply.outputs().on is True
        with pytest.raises(InstrumentError, match="not an error code"):
            supply.clear_patterns()
        supply.set_output(False)
        assert supply.outputs().on is False

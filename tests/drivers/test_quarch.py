"""The Quarch driver on TCP, against the simulated module."""

import time

import pytest

from drivers.meters.quarch import stream, transport
from drivers.meters.quarch.discovery import parse_reply
from drivers.meters.quarch.supply import quantity
from rig.errors import BadInput, InstrumentError
from tests.support.meters import assert_nothing_lost, capture, connect


@pytest.mark.parametrize(
    "quirks",
    [
        {},
        {"meter": "hd-plus", "data_in_pause": True},
        {"meter": "xlc", "stand_in": False},
        {"data_in_pause": True, "split_replies": True},
        {"jitter_s": 0.02, "start_delay_s": 0.1},
        {"refused_commands": r"voltage\?|enable|averaging|trigger|idn|power\?"},
        {"ignored_commands": r"averaging\?|12v voltage\?"},
    ],
    ids=["plain", "packets", "big-endian", "data in pauses", "late", "refuses", "ignores"],
)
def test_no_sample_is_lost_with_commands_in_the_stream(simulate, monkeypatch, quirks):
    monkeypatch.setattr(transport, "REPLY_DEADLINE_S", 1)
    simulator = simulate(**quirks)
    with connect(simulator.url) as module:
        assert module.identity().simulated
        assert module.start().period_s == 4e-6
        modes = []
        samples, error = capture(module, 0.3, lambda: modes.append(module.outputs().mode))
        assert module.outputs().mode == "5V"
    assert (modes, error) == (["5V"], "")
    assert_nothing_lost(simulator, samples)
    assert not simulator.truth().column("command", "outside_pause").any()


def test_a_capture_applies_its_settings_and_leaves_the_outputs_alone(simulate):
    simulator = simulate()
    with connect(simulator.url, averaging=1024) as module:
        module._order("rec:12v:curr:enable off")
        info = module.start()
        capture(module, 0.1)
    assert (info.period_s, info.settings["averaging"], len(info.channels)) == (0.004096, 1024, 4)
    assert "blunts" in info.findings[0].text
    orders = [command for command in simulator.truth().commands if not command.endswith("?")]
    assert "record averaging 1k" in orders
    assert not [order for order in orders if order.startswith(("run", "signal", "config output"))]


def test_the_header_overrules_averaging_that_did_not_apply(simulate):
    with connect(simulate(refused_commands="averaging").url, averaging=16) as module:
        info = module.start()
    assert info.period_s == 4e-6
    assert "Averaging 16 was asked for" in info.findings[0].text


def test_supply_commands_move_the_samples(simulate):
    with connect(simulate().url) as module:
        module.set_output(False)
        module.set_mode("3V3")
        module.set_voltage("3V3", 3.15)
        assert module.outputs().model_dump(exclude={"abilities"}) == {
            "on": False,
            "mode": "3V3",
            "set_v": {"12V": 12, "3V3": 3.15},
        }
        with pytest.raises(InstrumentError, match="refused `sig:5V:volt 5000`"):
            module.set_voltage("5V", 5)
        module.set_output(True)
        module.start()
        samples, _ = capture(module, 0.1)
    assert samples["3V3_mV"].mean() == pytest.approx(3150, abs=2)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("overrun", "overran"),
        ("overtemp", "over temperature"),
        ("disconnect", "Lost the meter"),
        ("silence", "went silent"),
        ("garbage", "unknown stream status"),
    ],
)
def test_a_fault_is_named_and_the_next_capture_works(simulate, monkeypatch, fault, expected):
    monkeypatch.setattr(stream, "SILENCE_DEADLINE_S", 1)
    simulator = simulate(fault=f"{fault}@0.4")
    with connect(simulator.url) as module:
        module.start()
        samples, error = capture(module, 20)
        assert expected in error
        assert simulator.url in error
        assert len(samples) > 25_000
        module.start()
        assert capture(module, 0.6)[1] == ""


def test_a_host_that_stalls_overruns_the_module(simulate):
    simulator = simulate(buffer_bytes=300_000)
    with connect(simulator.url) as module:
        module.start()
        time.sleep(0.5)
        samples, error = capture(module, 20)
    assert "overran" in error
    assert_nothing_lost(simulator, samples)


def test_a_module_that_never_pauses_can_still_be_stopped(simulate, monkeypatch):
    monkeypatch.setattr(stream, "PAUSE_DEADLINE_S", 0.3)
    with connect(simulate(pause_every_s=1000).url) as module:
        module.start()

        def switch_off():
            with pytest.raises(InstrumentError, match="was not sent"):
                module.set_output(False)

        assert capture(module, 0.1, switch_off)[1] == ""
        assert module.outputs().on


@pytest.mark.parametrize("url", ["quarch+tcp://:1", "quarch+tcp://a:x", "quarch+tcp://a/b"])
def test_bad_urls(url):
    with pytest.raises(BadInput, match="HOST"):
        connect(url)


@pytest.mark.parametrize(
    ("reply", "amps"),
    [("1500mA", 1.5), ("-26 uA", -26e-6), ("2.5 A", 2.5), ("1500", None), ("5000mV", None)],
)
def test_a_reading_counts_only_with_its_unit(reply, amps):
    assert quantity(reply, "A") == amps


def test_a_discovery_reply_is_read_by_its_tags():
    head = b"HOST\r\n00-04\r\n\x02\0\r\n\x83\1\2\r\n\x05\xc0\0\r\n\r\n"
    found = parse_reply(head + b"\x831944-01-020\r\n\x859760\r\n\x861999-02-020\r\n", "192.0.2.7")
    assert (found.url, found.name) == ("quarch+tcp://192.0.2.7", "1999-02-020")
    assert parse_reply(head, "192.0.2.8") is None

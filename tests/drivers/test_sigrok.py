"""The real sigrok-cli, on its demo device."""

import contextlib
import itertools
import os
import signal
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.meters.sigrok import stream
from drivers.meters.sigrok.analog import AnalogDecoder
from drivers.meters.sigrok.kind import open_logic
from rig.errors import BadInput, InstrumentError
from rig.models.meters import LogicConfig
from rig.models.rails import RailConfig
from rig.storage.trace.watts import calibrated
from tests.support.command import command_line, descendants
from tests.support.meters import capture, connect

SHUNT = {"channel": "A1", "shunt": "20mohm", "scale": 0.001}


def logic(lines, url="sigrok://demo:logic_channels=16"):
    return contextlib.closing(open_logic(LogicConfig(url=url, lines=lines)))


def test_analog_channels_at_250_khz_lose_nothing_and_are_scaled(sigrok):
    rails = {"5V": {"current": SHUNT, "voltage": {"channel": "A0", "scale": 0.5}}}
    with connect("sigrok://demo", rails, rate="250kHz") as meter:
        info = meter.start()
        samples, error = capture(meter, 1)
    volts, amps = (calibrated(channel, samples[channel.column]) for channel in info.channels)
    assert (info.period_s, error) == (4e-6, "")
    assert len(samples) > 100_000
    # The demo's sine has 20 samples a period and its square 10, both of 10 V. One lost would show.
    index = np.arange(len(samples))
    assert np.abs(amps - 0.5 * np.sin(index * np.pi / 10)).max() < 1e-5
    assert (volts == np.where(index % 10 < 5, -5, 5)).all()


def test_logic_lines_keep_their_bits_on_a_wide_device(sigrok):
    command = ["sigrok-cli", "-d", "demo:logic_channels=16", "-C", "D1,D9", "--samples", "512"]
    text = subprocess.run([*command, "-O", "bits:width=512"], capture_output=True, text=True).stdout
    shown = dict(line.replace(" ", "").split(":") for line in text.splitlines() if line[0] == "D")
    with logic({"CLKREQ#": "D1", "DEVSLP": "D9"}) as analyser:
        analyser.start()
        samples, error = capture(analyser, 0.3)
    assert error == ""
    assert "".join(map(str, samples["line_CLKREQ#"][:512])) == shown["D1"]
    assert "".join(map(str, samples["line_DEVSLP"][:512])) == shown["D9"]
    assert shown["D1"] != shown["D9"]


@given(cuts=st.lists(st.integers(0, 150), max_size=6))
def test_each_lines_own_prefix_applies_however_the_text_is_cut(cuts):
    text = (
        "I: 250.0 mA DC\nI: 1.5 A DC\nI: -20.0 µA\nV1: 3.3 V DC\nV1: 3290.0 mV DC\nV1: 0.0 mV DC\n"
    )
    data = text.encode()
    rail = RailConfig.model_validate({"current": {"channel": "I"}, "voltage": {"channel": "V1"}})
    decoder, parts = AnalogDecoder({"3V3": rail}), []
    edges = [0, *sorted(cuts), len(data)]
    for start, stop in itertools.pairwise(edges):
        seen = decoder.add(data[start:stop], None)
        parts.append(decoder.take())
    assert seen == 3
    expected = np.array([(3.3, 0.25), (3.29, 1.5), (0, -2e-5)], parts[0].dtype)
    assert (np.concatenate(parts) == expected).all()


def test_a_current_lost_in_rounding_is_flagged():
    rail = RailConfig.model_validate({"current": {"channel": "A0", "shunt": "10mohm"}})
    decoder = AnalogDecoder({"3V3": rail})
    decoder.add(b"A0: 0.00 V DC\nA0: 0.00 V DC\n", None)
    assert "steps of 1e+03 mA" in decoder.resolution_finding(decoder.take()).text
    assert "taken as 3.3 V" in decoder.findings[0].text


@pytest.mark.parametrize(
    ("url", "probe", "expected"),
    [
        ("sigrok://demo", {"channel": "A9", "shunt": 1}, "no channel 'A9'"),
        ("sigrok://demo", {"channel": "A0"}, "needs a `shunt`"),
        ("sigrok://nosuchdriver", SHUNT, "not found"),
        ("sigrok://demo --scan", SHUNT, "names no sigrok driver"),
    ],
)
def test_a_wrong_set_up_is_named_before_any_sample(sigrok, url, probe, expected):
    with pytest.raises((BadInput, InstrumentError), match=expected):  # noqa: SIM117
        with connect(url, {"5V": {"current": probe}}) as meter:
            meter.start()


def test_an_analog_channel_is_no_logic_line(sigrok):
    with logic({"a": "D0", "b": "A0"}, "sigrok://demo") as analyser:  # noqa: SIM117
        with pytest.raises((BadInput, InstrumentError), match="not a logic channel"):
            analyser.start()


def test_without_the_program(monkeypatch):
    monkeypatch.setenv("RIG_SIGROK_CLI", "/nonexistent/sigrok-cli")
    with logic({"a": "D0"}) as analyser, pytest.raises(InstrumentError, match="Install it"):
        analyser.identity()


@pytest.mark.parametrize(
    ("number", "expected"), [(signal.SIGTERM, "ended by itself"), (signal.SIGSTOP, "silent for")]
)
def test_an_acquisition_that_dies_or_stalls_is_an_error(sigrok, monkeypatch, number, expected):
    monkeypatch.setattr(stream, "SILENCE_DEADLINE_S", 1)
    with logic({"a": "D0"}) as analyser:
        analyser.start()
        (child,) = (pid for pid in descendants(os.getpid()) if "sigrok-cli" in command_line(pid))
        samples, error = capture(analyser, 20, lambda: os.kill(child, number))
    assert len(samples)
    assert "sigrok://demo" in error
    assert expected in error
    assert not command_line(child)


def test_frame_marks_are_no_samples():
    decoder = AnalogDecoder({"5V": RailConfig(current=SHUNT | {"range": 10})})
    decoder.add(b"FRAME-BEGIN\n", None)
    assert not len(decoder.take())
    assert decoder.add(b"A1: 1.0 V DC\nFRAME-END\nFRAME-BEGIN\nA1: 2.0 V DC\n", None) == 2
    assert decoder.take()[decoder.channels[1].column].tolist() == [1, 2]
    assert decoder.channels[1].is_overloaded(-10, 0)


def test_the_default_rate_is_one_that_the_device_has(sigrok, tmp_path, monkeypatch):
    (program := tmp_path / "from-20khz").write_text(
        '#!/bin/sh\ncase "$*" in *"=1000 "*) echo Failed;; *) exec sigrok-cli "$@";; esac\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("RIG_SIGROK_CLI", str(program))
    with connect("sigrok://demo", {"5V": {"current": SHUNT}}) as meter:
        assert meter.start().period_s == 1 / 20_000

import contextlib
import json
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drivers.quarch import stream, transport
from drivers.quarch.frames import FrameSplitter
from drivers.quarch.hd import HdDecoder
from drivers.quarch.module import QuarchModule
from rig.errors import BadInput, InstrumentError
from tests.support.command import wait_for
from tests.support.replay import ReplayModule, framed

VECTORS = {
    path.stem: json.loads(path.read_text())
    for path in sorted(Path(__file__).parents[1].glob("vectors/hd-*.json"))
}
each_vector = pytest.mark.parametrize("vector", VECTORS.values(), ids=VECTORS)


def assert_as_the_vendor_decodes(vector, period_s, channels, samples):
    qis = vector["qis"]
    vendor = dict(zip(qis["columns"], zip(*qis["rows"], strict=True), strict=True))
    ours = {f"{c.name} {c.column[-2:]}": tuple(samples[c.column].tolist()) for c in channels}
    assert ours == {name: rows for name, rows in vendor.items() if name[-2:] in ("mV", "uA")}
    assert period_s == qis["period_us"] / 1e6


def connect(url, **options):
    return contextlib.closing(QuarchModule(url, **options))


def capture(module, seconds, meanwhile=lambda: None):
    """Returns the samples, and the error that ended them if one did."""
    blocks, errors = [], []

    def drain():
        try:
            blocks.extend(module.blocks())
        except InstrumentError as error:
            errors.append(str(error))

    thread = threading.Thread(target=drain)
    thread.start()
    meanwhile()
    thread.join(seconds)
    module.stop()
    thread.join()
    counts = np.cumsum([0] + [len(block.samples) for block in blocks])
    assert [block.first_index for block in blocks] == counts[:-1].tolist()
    return np.concatenate([block.samples for block in blocks]), "".join(errors)


def assert_nothing_lost(simulator, samples):
    (sent,) = wait_for(lambda: simulator.truth().events["stream_end"])
    assert len(samples) == sent["samples"]
    currents = [name for name in samples.dtype.names if name.endswith("uA")]
    assert sum(int(samples[name].sum(dtype=np.int64)) for name in currents) == sent["microamps_sum"]


def test_all_hd_vectors_are_here():
    assert len(VECTORS) == 18


@each_vector
@settings(max_examples=25)
@given(data=st.data())
def test_vectors_decode_however_the_bytes_are_split(vector, data):
    frames = []
    for payload in map(bytes.fromhex, vector["frames"]):
        cut = 2 * data.draw(st.integers(0, len(payload) // 2))  # a frame may end at any word
        frames += filter(None, [payload[:cut], payload[cut:]])
    wire = b"".join(map(framed, frames))
    splitter, decoder, parts = FrameSplitter(), HdDecoder(vector["output_mode"]), []
    while wire:
        size = data.draw(st.integers(1, 40))
        for payload in splitter.feed(wire[:size]):
            decoder.feed(payload)
        wire = wire[size:]
        if decoder.header:
            parts.append(decoder.take())
    samples = np.concatenate(parts)
    assert_as_the_vendor_decodes(vector, decoder.header.period_s, decoder.channels, samples)


@each_vector
def test_vectors_through_a_module_that_refuses_every_optional_command(vector):
    replay = ReplayModule(list(map(bytes.fromhex, vector["frames"])), vector["output_mode"])
    with contextlib.closing(replay), connect(replay.url) as module:
        assert not module.identity().simulated
        info = module.start()
        samples, error = capture(module, 10)
    assert_as_the_vendor_decodes(vector, info.period_s, info.channels, samples)
    stop = vector["qis"]["stop"]
    assert ("overran" in error, "over temperature" in error) == ("Overrun" in stop, "Temp" in stop)
    assert bool(error) == ("User" not in stop)


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (["02000000"], "HD Plus"),
        (["07000f00"], "stream header"),
        (["00"], "no stream header"),
        (["01"], "overran"),
        (["05000100", "01000100", "08"], "unplugged"),
        (["05000100", "01000100", ""], "empty frame"),
    ],
)
def test_streams_that_cannot_be_read_say_why(frames, expected):
    replay = ReplayModule(list(map(bytes.fromhex, frames)))
    with contextlib.closing(replay), connect(replay.url) as module:  # noqa: SIM117
        with pytest.raises(InstrumentError, match=expected):
            module.start()
            list(module.blocks())


@pytest.mark.parametrize(
    "quirks",
    [
        {},
        {"data_in_pause": True, "split_replies": True},
        {"jitter_s": 0.02, "start_delay_s": 0.1},
        {"refused_commands": r"voltage\?|enable|averaging|trigger|idn|power\?"},
        {"ignored_commands": r"averaging\?|12v voltage\?"},
    ],
    ids=["plain", "data in pauses", "late", "refuses", "ignores"],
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
    assert "blunts" in info.warnings[0]
    orders = [command for command in simulator.truth().commands if not command.endswith("?")]
    assert "record averaging 1k" in orders
    assert not [order for order in orders if order.startswith(("run", "signal", "config output"))]


def test_the_header_overrules_averaging_that_did_not_apply(simulate):
    with connect(simulate(refused_commands="averaging").url, averaging=16) as module:
        info = module.start()
    assert info.period_s == 4e-6
    assert "Averaging 16 was asked for" in info.warnings[0]


def test_supply_commands_move_the_samples(simulate):
    with connect(simulate().url) as module:
        module.set_output(False)
        module.set_mode("3V3")
        module.set_voltage("3V3", 3.15)
        assert module.outputs().model_dump() == {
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


@pytest.mark.parametrize("url", ["127.0.0.1", "http://a", "quarch+tcp://", "quarch+tcp://a:x"])
def test_bad_urls(url):
    with pytest.raises(BadInput, match="HOST"):
        QuarchModule(url)

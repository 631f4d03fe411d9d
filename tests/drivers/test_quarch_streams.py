"""The three stream formats, as bytes."""

import contextlib
import random
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drivers.meters.quarch.decoder import StreamDecoder
from drivers.meters.quarch.frames import FrameSplitter
from drivers.sim.encoders import PacketEncoder
from rig.errors import InstrumentError
from tests.support.meters import capture, connect
from tests.support.replay import ReplayModule, framed
from tests.support.vectors import VECTORS, assert_as_the_vendor_decodes, frames_of

each_vector = pytest.mark.parametrize("vector", VECTORS.values(), ids=VECTORS)

PACKET_HEADER = frames_of(VECTORS["hd-plus-absolute"])[0]
WIDTHS = [15, 25, 15, 25]


def test_all_vectors_are_here():
    assert len(VECTORS) == 41


@each_vector
@settings(max_examples=15)
@given(data=st.data())
def test_vectors_decode_however_the_bytes_are_split(vector, data):
    frames = []
    for payload in frames_of(vector):
        # A frame of words may end at any of them. Packets never cross a frame.
        cut = 2 * data.draw(st.integers(0, len(payload) // 2)) * (vector["family"] != "hd-plus")
        frames += filter(None, [payload[:cut], payload[cut:]])
    wire = b"".join(map(framed, frames))
    splitter, decoder, blocks = FrameSplitter(), StreamDecoder(vector["output_mode"]), []
    while wire:
        size = data.draw(st.integers(1, 60))
        for payload in splitter.feed(wire[:size]):
            decoder.feed(payload)
        wire = wire[size:]
        decoder.note_arrival(0)
        blocks += filter(None, [decoder.take()])
    samples = np.concatenate([block.samples for block in blocks])
    assert_as_the_vendor_decodes(vector, decoder.layout.period_s, decoder.layout.channels, samples)


@each_vector
def test_vectors_through_a_module_that_refuses_every_optional_command(vector):
    replay = ReplayModule(frames_of(vector), vector["output_mode"])
    with contextlib.closing(replay), connect(replay.url) as module:
        assert not module.identity().simulated
        info = module.start()
        samples, error = capture(module, 10)
    assert_as_the_vendor_decodes(vector, info.period_s, info.channels, samples)
    endings = {"Overrun": "overran", "Temp": "over temperature", "Fixture": "unplugged"}
    expected = [words for reason, words in endings.items() if reason in vector["qis"]["stop"]]
    assert expected[0] in error if expected else error == ""


def packet(kind, fields):
    bits = "".join(format(value % 2**width, f"0{width}b") for value, width in fields if width)
    bits += "0" * (-len(bits) % 8)
    return bytes([kind, 0]) + int(bits, 2).to_bytes(len(bits) // 8, "big")


def payload_of(packets):
    data = packets + b"\x08\x01\x00" * (len(packets) & 1)
    return bytes(data[at ^ 1] for at in range(len(data)))


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), frames_per_take=st.sampled_from([1, 7, 1000]))
def test_packets_decode_to_the_stripes_that_they_were_made_from(seed, frames_per_take):
    dice, stripes, counts, blocks = random.Random(seed), [], [], []
    decoder = StreamDecoder("5V")
    decoder.feed(PACKET_HEADER)
    for number in range(30):
        data = b""
        for kind in dice.choices(["absolute", "delta", "repeat", "other"], k=dice.randint(1, 40)):
            if kind == "absolute":
                stripes.append([dice.randrange(-(2 ** (w - 3)), 2 ** (w - 3)) for w in WIDTHS])
                data += packet(0x04, zip(stripes[-1], WIDTHS, strict=True))
            elif kind == "delta":
                width = dice.randint(0, 12)
                steps = [dice.randrange(2**width) - 2**width // 2 for _ in WIDTHS]
                data += packet(0x0C, [(width, 4), *((step, width) for step in steps)])
                stripes += [np.add(last, steps).tolist() for last in stripes[-1:]]
            elif kind == "repeat":
                data += bytes([0x0E, 0, count := dice.choice([0, 1, 9, 255])])
                stripes += stripes[-1:] * count
            else:  # a trigger, or a blank whose filling looks like packets
                data += dice.choice([b"\x0a\x04", b"\x08\x00", b"\x08\x03\x04\x0c\x0e"])
        decoder.feed(payload_of(data))
        decoder.note_arrival(number)
        counts.append(len(stripes))
        if number % frames_per_take == 0 or number == 29:
            blocks.append(decoder.take())
    assert np.concatenate([block.samples for block in blocks]).tolist() == list(map(tuple, stripes))
    arrivals = np.concatenate([block.arrivals for block in blocks]).tolist()
    assert all(samples == counts[number] for samples, number in arrivals)
    assert arrivals[-1][0] == len(stripes)


@pytest.mark.parametrize("width", range(16))
def test_deltas_of_more_channels_than_an_hd_plus_has(width):
    dice, rails = random.Random(width), ["12V", "5V", "3V3"]
    decoder = StreamDecoder(None)
    decoder.feed(PacketEncoder(rails, 0xF, 0, has_lines=False).payloads(whole_only=False)[0])
    steps = [[dice.randrange(2**width) - 2**width // 2 for _ in range(6)] for _ in range(2)]
    deltas = (packet(0x0C, [(width, 4), *((step, width) for step in row)]) for row in steps)
    decoder.feed(payload_of(packet(0x04, [(0, 15), (0, 25)] * 3) + b"".join(deltas)))
    decoder.note_arrival(0)
    assert decoder.take().samples[1:].tolist() == list(map(tuple, np.cumsum(steps, axis=0)))


def test_a_backlog_of_packets_decodes_like_a_few():
    first = packet(0x04, zip([5000, 1, 12000, 2], WIDTHS, strict=True))
    up, down = (packet(0x0C, [(10, 4), *[(step, 10)] * 4]) for step in (301, -301))
    decoder = StreamDecoder("5V")
    for payload in [PACKET_HEADER, *[payload_of(first + (up + down) * 30)] * 40_000]:
        decoder.feed(payload)
    decoder.note_arrival(0)
    millivolts = decoder.take().samples["5V_mV"].reshape(-1, 61)
    assert (millivolts == [5000, *[5301, 5000] * 30]).all()


@pytest.mark.parametrize("bad", [b"\x06\x00", b"\x00\x00", b"\x04\x00\x01\x02", b"\x0e\x01\x05"])
def test_a_corrupt_packet_ends_the_stream_and_keeps_the_frames_before_it(bad):
    good = packet(0x04, zip([5000, 1, 12000, 2], WIDTHS, strict=True))
    frames = [PACKET_HEADER, payload_of(good * 3), payload_of(good + bad), payload_of(good), b"\0"]
    with contextlib.closing(ReplayModule(frames)) as replay, connect(replay.url) as module:
        module.start()
        samples, error = capture(module, 10)
    assert samples.tolist() == [(5000, 1, 12000, 2)] * 3
    assert "corrupt packet" in error


def test_an_hd_plus_is_read_by_its_order_of_channels_whatever_it_calls_them():
    header = PACKET_HEADER.replace(b"5V\0mV\0uA\x0012V", b"A1\0??\0!!\0B22")
    decoder = StreamDecoder("3V3")
    decoder.feed(header)
    assert [c.column for c in decoder.layout.channels] == ["3V3_mV", "3V3_uA", "12V_mV", "12V_uA"]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([bytes.fromhex("02000000")], "cut short"),
        ([PACKET_HEADER[:-6]], "packet header"),
        ([PACKET_HEADER[:10] + struct.pack("<H", 2) + PACKET_HEADER[12:]], r"quarch\+qis"),
        ([bytes.fromhex("07000f00")], "stream header"),
        ([b"\0"], "no stream header"),
        ([b"\1"], "overran"),
        ([bytes.fromhex("05000100"), bytes.fromhex("01000100"), b""], "empty frame"),
    ],
)
def test_streams_that_cannot_be_read_say_why(frames, expected):
    with contextlib.closing(ReplayModule(frames)) as replay, connect(replay.url) as module:  # noqa: SIM117
        with pytest.raises(InstrumentError, match=expected):
            module.start()
            list(module.blocks())

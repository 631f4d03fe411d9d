"""The QIS backend, on recorded replies and on the stand-in. tests/qis has the real one."""

import contextlib
import json
import time

import pytest

from drivers.meters.quarch import qis_stream
from drivers.meters.quarch.frames import ProtocolError
from drivers.meters.quarch.qis import parse_url
from drivers.meters.quarch.qis_client import QisClient
from drivers.meters.quarch.qis_rows import RowDecoder
from rig.errors import BadInput, InstrumentError
from tests.support.meters import assert_nothing_lost, capture, capture_blocks, connect
from tests.support.vectors import FOLDER


def recorded(family):
    """The real QIS's header, and its nine rows."""
    exchanges = json.loads((FOLDER / f"qis-transcript-{family}.json").read_text())["exchanges"]
    replies = [exchange.get("reply", "")[:-1] for exchange in exchanges]
    rows = [reply.removesuffix("eof\r\n") for reply in replies if reply.count(" 1200") > 1]
    return next(reply for reply in replies if reply.startswith("<?xml")), "".join(rows[:2]).encode()


@pytest.mark.parametrize("family", ["hd", "xlc", "hd-plus"])
def test_the_vendors_rows_are_read_by_its_header(family):
    header, rows = recorded(family)
    decoder = RowDecoder(header, "3V3")
    indices, samples, _ = decoder.decode(rows)
    assert (decoder.layout.period_s, decoder.layout.averaging_code) == (32e-6, 3)
    assert samples.dtype.names == ("3V3_mV", "3V3_uA", "12V_mV", "12V_uA")
    assert indices.tolist() == list(range(9))
    assert samples.tolist() == [
        (5000 + k, 100_000 + 10 * k, 12_000 + k, 2_000_000 + 100 * k) for k in range(9)
    ]


@pytest.mark.parametrize(
    ("row_period", "line_rate", "reads", "levels"),
    [
        # As QIS 1.55.1 printed lines at a quarter of the power's rate, and at four times it.
        ("4us", (25_000, 1, 2), ["0 1 2 0 1|4 3 4 0 |8 5 6 0 |", "12 7 8 0 |16 9 9 0 0|"], "11110"),
        ("1us", (10_000, 2, 0), ["0 1 2 0 1|1    0|2    1|", "3    1|4 3 4 0 0|5    1|"], "10"),
    ],
)
def test_a_pams_lines_are_taken_at_the_pace_of_its_power(row_period, line_rate, reads, levels):
    rate = "<group><groupId>{}</groupId><sampleRateBase>{}</sampleRateBase><sampleRateExponent>{}"
    rate += "</sampleRateExponent><averagingRate>{}</averagingRate></group>"
    entry = "<channel><name>{}</name><group>{}</group><units>{}</units>"
    entry += "<dataPosition>{}</dataPosition></channel>"
    kinds = [("voltage", "mV", 1), ("current", "uA", 2), ("power", "uW", 3)]
    decoder = RowDecoder(
        f"<header><mainPeriod>{row_period}</mainPeriod><groups>{rate.format(0, 25_000, 1, 0)}"
        f"{rate.format(1, *line_rate)}</groups><channels><groupId>0</groupId>"
        f"{''.join(entry.format('3.3V', *kind) for kind in kinds)}</channels><channels><groupId>1"
        f"</groupId>{entry.format('CLKREQ#', 'Digital', '(Digital)', 1)}</channels></header>",
        None,
    )
    parts = [decoder.decode(text.replace("|", "\r\n").encode()) for text in reads]
    assert decoder.layout.period_s == 4e-6
    assert "CLKREQ#: sampled every" in decoder.layout.findings[0].text
    assert [index for part in parts for index in part[0]] == list(range(len(levels)))
    assert "".join(str(level) for part in parts for level in part[1]["line_CLKREQ#"]) == levels


def test_an_xlc_whose_mode_is_unknown_is_not_called_5v():
    assert RowDecoder(recorded("xlc")[0], None).layout.channels[0].rail == "low"


def test_an_xlc_index_may_wrap_at_32_bits():
    decoder = RowDecoder(recorded("xlc")[0], "5V")
    counts = [2**31 - 1, -(2**31), -1, 0]
    found = [decoder.decode(b"%d 0 1 2 3 4 5 6 7\r\n" % count)[0][0] for count in counts]
    assert found == [2**31 - 1, 2**31, 2**32 - 1, 2**32]


@pytest.mark.parametrize(
    "rows",
    [
        b"0 0 1 2 3\r\n",
        b"0 0 1 2 3 4 5 6 7 8\r\n",
        b"0 0 1 x 3 4 5 6 7\r\n",
        b"0 0 1  3 4 5 6 7\r\n",
        b"0 0 1 9999999999 3 4 5 6 7\r\n",
        b"32 0 1 2 3 4 5 6 7\r\n0 0 1 2 3 4 5 6 7\r\n",
    ],
)
def test_rows_that_do_not_fit_are_never_samples(rows):
    with pytest.raises(ProtocolError):
        RowDecoder(recorded("hd")[0], "5V").decode(rows)


@pytest.mark.parametrize("header", ["Header Not Available", "Version: 5", "<header/>"])
def test_a_header_that_cannot_be_used(header):
    with pytest.raises(ProtocolError, match="no usable header"):
        RowDecoder(header, "5V")


@pytest.mark.parametrize("kind", ["xlc", "pam"])
def test_the_backlog_is_drained_at_the_stop(simulate, kind):
    simulator = simulate(meter=kind)
    with connect(simulator.url) as module:
        assert module.start().period_s == 4e-6
        time.sleep(0.5)  # forty reads' worth
        module.stop()
        samples, error = capture(module, 20)
    assert error == ""
    assert len(samples) > 100_000
    assert_nothing_lost(simulator, samples)


@pytest.mark.parametrize("kind", ["xlc", "pam"])
def test_a_backlog_is_flagged_on_an_xlc_whose_rows_qis_can_then_mix_up(simulate, kind):
    with connect(simulate(meter=kind).url, averaging=16) as module:
        module.start()
        time.sleep(0.4)
        blocks, _ = capture_blocks(module, 0.1)
    assert ("lone spike" in str(blocks[-1].finding)) == (kind == "xlc")


def test_an_xlcs_low_rail_is_named_by_the_module_not_by_qis(simulate):
    with connect(simulate(meter="xlc", profile="enterprise-nvme").url) as module:
        info = module.start()
        samples, _ = capture(module, 0.1)
    assert [channel.rail for channel in info.channels] == ["3V3", "3V3", "12V", "12V"]
    assert samples["3V3_mV"].mean() == pytest.approx(3300, abs=3)


@pytest.mark.parametrize(("firmware", "mode"), [("4.210", "5V"), ("4.211", None)])
def test_only_an_xlc_too_old_for_3v3_is_taken_to_be_in_5v_mode(simulate, firmware, mode):
    simulator = simulate(meter="xlc", firmware=firmware, refused_commands="output mode")
    with connect(simulator.url) as module:
        assert module.outputs().mode == mode


def test_a_pam_has_any_rails_and_lines_but_sets_no_voltage(simulate):
    with connect(simulate(meter="pam").url) as module:
        assert module.outputs().abilities == ["switch"]
        info = module.start()
        capture(module, 0.1)
    assert {channel.rail or channel.name for channel in info.channels} == {
        *("12V", "5V", "3V3", "CLKREQ#", "DEVSLP")
    }


def test_rows_that_qis_skips_become_a_gap(simulate):
    simulator = simulate(meter="xlc", fault="skip@0.1")
    with connect(simulator.url) as module:
        module.start()
        blocks, error = capture_blocks(module, 0.6)
    sent = simulator.truth().events["stream_end"][0]["samples"]
    assert error == ""
    assert blocks[-1].first_index + len(blocks[-1].samples) == sent
    assert sent - sum(len(block.samples) for block in blocks) > 25_000
    assert any("skipped rows" in str(block.finding) for block in blocks)


@pytest.mark.parametrize(("fault", "words"), [("overrun", "overran"), ("overtemp", "temperature")])
def test_an_ending_is_named_and_its_rows_kept(simulate, fault, words):
    simulator = simulate(meter="xlc", fault=f"{fault}@0.2")
    with connect(simulator.url) as module:
        module.start()
        samples, error = capture(module, 20)
        assert words in error
        assert_nothing_lost(simulator, samples)
        module.start()
        assert capture(module, 0.1)[1] == ""


def test_a_module_that_will_not_stop_is_given_up_on(simulate, monkeypatch):
    monkeypatch.setattr(qis_stream, "SILENCE_DEADLINE_S", 0.5)
    with connect(simulate(meter="xlc", refused_commands="record stop").url, averaging=64) as module:
        module.start()
        assert "went on streaming" in capture(module, 0.1)[1]


def test_another_programs_stream_is_left_running(simulate):
    simulator = simulate(meter="xlc")
    host, port, device = parse_url(simulator.url)
    with contextlib.closing(QisClient(host, port)) as other, connect(simulator.url) as module:
        other.ask(f"{device} rec stream")
        with pytest.raises(InstrumentError, match="already streaming"):
            module.start()
        assert other.ask(f"{device} stream?").startswith("Running")
        other.ask(f"{device} rec stop")
        time.sleep(0.1)
        module.start()  # and none of its rows pass for ours
        assert_nothing_lost(simulator, capture(module, 0.1)[0])


def test_a_device_is_found_by_part_of_its_id_or_the_rest_are_listed(simulate):
    server = simulate(meter="xlc").url.rpartition("/")[0]
    with connect(f"{server}/qtl1824-00-000") as module:
        assert "XLC" in module.identity().model
    with connect(f"{server}/QTL1824-99-999") as module:  # noqa: SIM117
        with pytest.raises(InstrumentError, match="it lists USB::QTL1824-00-000"):
            module.identity()


@pytest.mark.parametrize("rest", ["a", "a/", "a/USB::x%20run:power%20up", "a/$shutdown", "a:x/b"])
def test_a_url_cannot_carry_a_command(rest):
    with pytest.raises(BadInput, match="DEVICE"):
        parse_url(f"quarch+qis://{rest}")

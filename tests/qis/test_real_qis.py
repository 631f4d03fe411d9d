"""Our simulator and our drivers against software that we did not write."""

import contextlib
import json
import subprocess
import time
from xml.etree import ElementTree

import numpy as np
import pytest

from drivers.meters.quarch import qis_server
from drivers.meters.quarch.decoder import StreamDecoder
from drivers.meters.quarch.frames import FrameSplitter
from rig.errors import Refused
from tests.support.command import wait_for
from tests.support.meters import assert_nothing_lost, capture, connect, load_bench
from tests.support.relay import Relay
from tests.support.replay import ReplayModule
from tests.support.transcripts import assert_replays
from tests.support.vectors import VECTORS, frames_of

pytestmark = pytest.mark.qis

MODULE_PORT = 9760  # QIS knows no other
THROUGH_QIS = "quarch+qis://127.0.0.1/TCP::127.0.0.1"
ROOM = {"buffer_bytes": 2**28}  # on a busy host, QIS falls behind for seconds at a time


def module_options(kind, seconds):
    """A real XLC is on USB. On TCP, QIS passes it no command mid-stream, so it stops by itself."""
    alone = {"pause_every_s": 1e6, "fault": f"stop@{seconds}"} if kind == "xlc" else {}
    return {"meter": kind, "stand_in": False} | ROOM | alone


def vendor_rows(qis, device):
    """Read with none of our parsing: the header's names over the columns of the text."""
    wait_for(lambda: qis.ask(f"{device} stream?").startswith("Stopped"))
    rows = []
    while (text := qis.ask(f"{device} stream text all")) != "eof":
        rows += [line.split() for line in text.splitlines() if line != "eof"]
    header = ElementTree.fromstring(qis.ask(f"{device} stream text header"))
    names = [f"{c.findtext('name')} {c.findtext('group')}" for c in header.iter("channel")]
    return header.findtext("mainPeriod"), dict(zip(names, np.array(rows, int).T[1:], strict=True))


@pytest.mark.parametrize("kind", ["hd", "hd-plus", "xlc"])
def test_qis_reads_our_simulated_module_to_the_same_values_as_our_driver(simulate, qis, kind):
    simulator = simulate(**module_options(kind, 1))
    with contextlib.closing(Relay(MODULE_PORT, int(simulator.url.rpartition(":")[2]))) as relay:
        device = qis.look_at("127.0.0.1").device
        steps = [
            f"sig:5V:pat:add {point}" for point in ("50000uS -400", "90000uS -5000", "99000uS 0")
        ]
        for command in (*steps, "run:pat 50", "rec stream"):  # too large for a delta packet
            assert qis.ask(f"{device} {command}") == "OK"
        time.sleep(1)
        assert kind == "xlc" or qis.ask(f"{device} rec stop") == "OK"
        period, vendor = vendor_rows(qis, device)
    # The very bytes that QIS got, less the replies to its commands.
    frames = [f for f in FrameSplitter().feed(relay.from_server) if not f.endswith(b"\r\n>")]
    decoder = StreamDecoder("5V")
    for payload in frames:
        decoder.feed(payload)
    decoder.note_arrival(0)
    samples = decoder.take().samples
    assert (period, decoder.layout.period_s) == ("4us", 4e-6)
    for channel in decoder.layout.channels:
        assert np.array_equal(samples[channel.column], vendor[channel.name])
    assert {0, 4600, 5000} <= set(np.round(vendor["5V voltage"], -2))
    assert len(samples) > 200_000
    assert_nothing_lost(simulator, samples)


@pytest.mark.parametrize("kind", ["hd", "hd-plus", "xlc"])
def test_our_backend_gets_every_sample_through_qis_at_250_khz(simulate, qis, kind):
    simulator = simulate(**module_options(kind, 4), port=MODULE_PORT, profile="enterprise-nvme")
    device = qis.look_at("127.0.0.1").device
    for stale in ("resample 1ms", "header v1", "power disable"):  # from an earlier program
        qis.ask(f"{device} stream mode {stale}")
    with connect(THROUGH_QIS) as module:
        for seconds in (4,) if kind == "xlc" else (4, 0.5):
            info = module.start()
            ending = (30,) if kind == "xlc" else (seconds, module.outputs)
            samples, error = capture(module, *ending)
            assert (info.period_s, info.findings, error) == (4e-6, [], "")
            assert len(samples) > 200_000 * seconds
            assert samples["3V3_mV"].mean() == pytest.approx(3300, abs=3)
            # Read during the stream, QIS gives a few XLC rows a later stripe's values.
            assert_nothing_lost(simulator, samples, tolerance=1e-5 if kind == "xlc" else 0)


def test_a_pams_rails_and_lines_come_through_qis(simulate, qis):
    simulator = simulate(meter="pam", stand_in=False, port=MODULE_PORT)
    with connect(THROUGH_QIS, averaging=8) as module:
        info = module.start()
        samples, error = capture(module, 1)
    assert (info.period_s, error) == (32e-6, "")
    assert samples.dtype.names[-4:] == ("3V3_mV", "3V3_uA", "line_CLKREQ#", "line_DEVSLP")
    assert np.mean(samples["5V_mV"] * 1e-9 * samples["5V_uA"]) == pytest.approx(0.62, rel=0.001)
    # QIS gives no row until each group has had a sample.
    assert 0 <= simulator.truth().events["stream_end"][0]["samples"] - len(samples) <= 1


@pytest.mark.parametrize(("fault", "words"), [("overrun", "overran"), ("disconnect", "Comms")])
def test_a_modules_fault_is_named_through_qis(simulate, qis, fault, words):
    simulate(port=MODULE_PORT, fault=f"{fault}@1")
    with connect(THROUGH_QIS, averaging=16) as module:
        module.start()
        samples, error = capture(module, 30)
    assert words in error
    assert len(samples) > 10_000


def test_times_past_32_bits_of_microseconds(qis):
    header, data = bytes([5, 0, 15, 15]), frames_of(VECTORS["hd-basic"])[1][:12]
    frames = [header, *[data * 40] * 1000, b"\0"]  # 87 minutes of stripes
    with contextlib.closing(ReplayModule(frames, port=MODULE_PORT)), connect(THROUGH_QIS) as module:
        assert module.start().period_s == 0.131072
        samples, error = capture(module, 30)
    assert (len(samples), error) == (40_000, "")


def test_from_the_box_to_a_whole_sequence(rig, simulate, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    simulator = simulate(port=MODULE_PORT, discoverable=True, **ROOM)
    assert rig.json("doctor", "--discover")[0]["url"] == "quarch+tcp://127.0.0.1"
    try:
        # QIS finds the module by its own broadcast.
        setup = rig("setup", "--json", answers="y\n1\n")
        assert "asks for no login" not in setup.stderr
        assert json.loads(setup.stdout)["segments"][0]["power"]["mean_w"] == pytest.approx(
            0.62, rel=0.01
        )
        url = load_bench(rig.folder / "bench.yaml").meter.url
        assert rig.json("qis")["modules"] == [url]
        bench = rig.write(
            "b.yaml", simulator.bench_file() | {"meter": {"url": url, "averaging": 4}}
        )
        checks = rig.json("doctor", "--bench", bench, "--transcript", "t.jsonl")["checks"]
        assert not any("every interface" in check["detail"] for check in checks)
        run = rig.json("run", "demo", "--bench", bench, "--set", "duration=1s")
    finally:
        assert rig.json("qis", "stop", "--force")["version"] is None
    truth = simulator.truth()
    assert run["samples"] == truth.events["stream_end"][-1]["samples"]
    for segment in run["segments"]:
        edges_s = [truth.host_s(segment[edge]) for edge in ("start_s", "end_s")]
        assert segment["power"]["mean_w"] == pytest.approx(truth.mean_w(*edges_s), rel=0.005)
        if segment["io"]:
            error_s = abs(edges_s[0] - truth.job_edges_s(*edges_s)[0])
            assert error_s < segment["sync"]["uncertainty_s"] + 0.05
    assert_replays(rig.folder / "t.jsonl")


def test_what_we_start_listens_on_loopback_alone(qis):
    listed = subprocess.check_output(["ss", "-Hltn"], text=True).splitlines()
    assert sorted(line.split()[3] for line in listed) == ["0.0.0.0%lo:9722", "0.0.0.0%lo:9780"]


def test_where_it_cannot_be_shut_in_it_needs_a_yes(tmp_path, monkeypatch):
    def refuse(pid):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(qis_server, "bind_listeners_to_loopback", refuse)
    with pytest.raises(Refused, match="--open-to-network"):
        qis_server.start(tmp_path, 9722)
    assert qis_server.running_version("127.0.0.1", 9722) is None
    with qis_server.start(tmp_path, 9722, open_to_network=True) as process:
        warning = qis_server.exposure("127.0.0.1", 9722)
        process.kill()
    assert "every interface" in warning

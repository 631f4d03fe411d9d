import csv
import re

import pytest

from rig.errors import BadInput

QUARCH = (
    "Time uS,Status status NA,5V voltage mV,5V current uA,12V voltage mV,12V current uA,"
    "5V power uW,12V power uW,Tot power uW\n"
    "1000,0,5000,100000,12000,50000,500000,600000,1100000\n"
    "1004,0,5000,200000,12000,50000,1000000,600000,1600000\n"
    "1008,0,5000,300000,12000,50000,1500000,600000,2100000\n"
)
SIMPLE = "Time (ms),Power (mW)\n0,1500.25\n1,2500.25\n2,3500.25\n3,4500.25\n"


def expected_row(samples, name):
    with (samples / "traces" / "EXPECTED.tsv").open() as file:
        return next(row for row in csv.DictReader(file, delimiter="\t") if row["file"] == name)


def test_every_real_capture_gives_its_known_figures_or_says_that_it_has_no_power(load, samples):
    with (samples / "traces" / "EXPECTED.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) >= 9
    for expected in rows:
        path = samples / "traces" / expected["file"]
        if not expected["mean_w"]:
            with pytest.raises(BadInput, match="holds no power"):
                load(path)
            continue
        run = load(path, column=["gpu_instant=W"] * path.name.startswith("pmt"))
        power = run.segments[0].power
        is_uneven = path.name.startswith("pmt")  # and its known mean weighs all rows alike
        rows, period_s = int(expected["samples"]), float(expected["period_s"])
        assert run.samples == rows or is_uneven
        assert power.end_s == pytest.approx(rows * period_s, rel=3e-3)
        assert power.mean_w == pytest.approx(
            float(expected["mean_w"]), rel=0.005 if is_uneven else 1e-7
        )
        assert power.peak_w["sample"] == pytest.approx(float(expected["max_w"]), rel=1e-7)
        doubt = {"joulescope_time": "time jumps back", "pmt_nvml_epoch_": "unevenly spaced"}
        doubt = doubt.get(path.name[:15])
        assert [doubt in warning for warning in run.warnings] == [True] * bool(doubt)


def test_a_real_sigrok_channel_can_be_read_as_a_shunt(load, samples):
    def shunt(name, channel, **options):
        path = samples / "traces" / f"sigrok_{name}.sr"
        run = load(path, column=[f"{channel}=A*10"], volts="0.1", **options)
        power = run.segments[0].power
        return pytest.approx((run.samples, power.mean_w, power.peak_w["sample"]), abs=1e-6)

    assert shunt("two_analog", "CH2") == (6269, 0.063435, 0.075195)
    assert shunt("logic_and_analog", "A0", period="1us") == (100_000, 0.104803, 1.953125)
    with pytest.raises(BadInput, match="at a lower rate"):
        shunt("logic_and_analog", "A0")


def test_published_window_means(load, samples):
    expected = expected_row(samples, "lpm01a_1khz.csv")
    spans = re.findall(r"([\d.]+)-([\d.]+)", expected["interpretation"])
    published = [
        float(mean) for mean in re.findall(r"\) ([\d.]+) vs", expected["published_figure"])
    ]
    run = load(samples / "traces" / "lpm01a_1khz.csv", *(f"w{a}={a}:{b}" for a, b in spans))
    assert len(published) == 5
    assert [s.power.mean_w for s in run.segments[1:]] == pytest.approx(published, rel=2e-4)


def test_a_quarch_file_keeps_its_rails_and_its_own_total(load, store):
    run = load(QUARCH.replace("2100000", "2100300"), "late=4us:12us")
    everything, late = (segment.power for segment in run.segments)
    assert [segment.name for segment in run.segments] == ["all", "late"]
    assert (run.period_s, run.samples, run.simulated) == (4e-6, 3, False)
    assert everything.mean_w == pytest.approx(1.6001)
    assert everything.rails["5V"].max_a == pytest.approx(0.3)
    assert late.energy_j == pytest.approx((1.6 + 2.1003) * 4e-6)
    assert store.catalog.get(run.id) == run


@pytest.mark.parametrize(
    "content",
    [
        SIMPLE.replace(",", ";").replace(".", ","),
        SIMPLE.replace(",", "\t").encode("utf-16"),
        SIMPLE.replace("\n", "\r"),
        SIMPLE.upper().encode("utf-8-sig"),
        SIMPLE.rstrip(),
        "Drive test at 12 V\n\n" + SIMPLE.replace("\n1,", "\n\n1,") + ",\nMean,3000.25\n",
        re.sub(r",(\d)(\d{3}\.25)", r',"\1,\2"', SIMPLE),
        re.sub(r"\n(\d),", r"\n\g<1>000,", SIMPLE).replace("(ms)", "[µs]").encode("cp1252"),
        "time_s,voltage_v,current_a\n0,2,.750125\n.001,2,1.250125\n.002,2,1.750125\n.003,2,2.250125\n",
        SIMPLE + "4,55",
    ],
    ids=[
        "decimal-comma",
        "utf16",
        "cr",
        "upper",
        "no-newline",
        "title-footer",
        "thousands",
        "cp1252",
        "v-and-i",
        "cut",
    ],
)
def test_the_same_table_saved_another_way(load, content):
    run = load(content)
    assert (run.samples, run.period_s) == (4, 0.001)
    assert run.segments[0].power.mean_w == pytest.approx(3.00025)


@pytest.mark.parametrize("hole", ["", "3,\n4,NaN\n5,9.91e37\n"], ids=["no rows", "no values"])
def test_a_hole_in_time_is_a_gap(load, hole):
    run = load(f"Time (s),Power (W)\n0,1\n1,1\n2,1\n{hole}6,3\n7,3\n")
    (segment,) = run.segments
    assert run.capture.gaps == [(3, 6)]
    assert (segment.power.coverage, segment.power.energy_j) == (5 / 8, 9)
    assert "gaps" in segment.warnings[0]


def test_a_window_holds_the_parts_of_rows_that_lie_in_it(load, store):
    times = [100, 101.3, 102.6, 103.9, 104.9, 105.9, 106.7, 107.5, 108.3, 109.3]
    rows = "".join(f"{time},{watts}\n" for watts, time in enumerate(times))
    run = load("Time (s),Power (W)\n" + rows, "w=3.5:6.8")
    window = run.segments[1]
    joules = 2 * 0.4 + 3 + 4 + 5 * 0.8 + 6 * 0.1
    assert (window.start_s, window.end_s, window.power.energy_j) == pytest.approx(
        (3.5, 6.8, joules)
    )
    assert (window.power.peak_w["sample"], window.power.peak_w["100ms"]) == (6, None)


def test_options_supply_what_the_file_lacks(load):
    run = load("Current (mA)\n100\n300\n", volts="3.3", period="4us")
    assert (run.period_s, run.segments[0].power.mean_w) == pytest.approx((4e-6, 0.66))
    xlc = QUARCH.replace("\n1000,", "\n0,").replace("\n1004,", "\n1,").replace("\n1008,", "\n2,")
    with pytest.raises(BadInput, match="--period"):
        load(xlc)
    assert load(xlc, period="16us").segments[0].end_s == 48e-6


@pytest.mark.parametrize(
    "heading",
    [
        "Power (m W)",
        "power_m_w",
        "Power in mW",
        "P/mW",
        "Power (milliwatts)",
        "power milli-watt",
        "milliwatts",
        "Power\uff08mW\uff09",
    ],
)
def test_a_unit_keeps_its_prefix_however_it_is_spelt(load, heading):
    run = load(SIMPLE.replace("Power (mW)", heading))
    assert run.segments[0].power.mean_w == pytest.approx(3.00025)


@pytest.mark.parametrize("first_row", ["0,", "#DIV/0!,1"])
def test_a_first_row_that_is_left_out_is_reported(load, first_row):
    run = load(SIMPLE.replace("0,1500.25", first_row, 1))
    assert run.samples == 3
    assert "left out" in run.warnings[0]


def test_a_total_of_zeros_gives_way_to_the_rails(load):
    run = load(re.sub(r",\d+\n", ",0\n", QUARCH))
    assert run.segments[0].power.mean_w == pytest.approx(1.6)
    assert "all zeros" in run.warnings[0]


def test_a_total_that_disagrees_with_the_rails_is_flagged(load):
    assert "check the units" in load(QUARCH.replace("Tot power uW", "Tot power mW")).warnings[0]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("5V power (W),12V power (dBm)", "`12V power (dBm)` is not read"),
        ("5V power (W),12V current", "`12V current` is not read"),
        ("5V power (W),12V voltage (V)", "12V has a voltage but no current"),
    ],
)
def test_a_rail_that_is_left_out_of_the_total_is_named(load, header, expected):
    (warning,) = load(f"Time (s),{header}\n0,1,2\n1,1,2\n").warnings
    assert expected in warning


def test_an_absurd_sample_is_flagged(load):
    run = load("Time (ms),Current (A)\n0,0.1\n1,900000\n2,0.1\n", volts="3.3")
    assert "likely a stray value" in run.segments[0].warnings[0]


def test_a_negative_mean_is_flagged(load):
    run = load("Time uS,Tot power uW\n0,1000000\n4,-2147483648\n8,1000000\n")
    assert "gives no power back" in run.segments[0].warnings[0]


@pytest.mark.parametrize(
    ("content", "window", "expected"),
    [
        ("name,age\nAda,36\n", None, "not a power trace"),
        ("", None, "not a power trace"),
        (b"PK\3\4\0\0\x08\0binary", None, "damaged or cut zip"),
        (b"\x7fELF\2\1\1\0\0\0binary file", None, "not a text file"),
        ("Time (ms),Power (mW)\n", None, "no rows"),
        ("Power (W)\n1\n2\n", None, "--period"),
        ("Time (s),Current (A)\n0,1\n1,1\n", None, "--volts"),
        ("Time (s),Now power (W),Avg power (W)\n0,1,2\n1,1,2\n", None, "may not be separate rails"),
        ("Time (s),Power (W),Power (mW)\n0,1,2\n1,1,2\n", None, "same quantity"),
        ("Time (s);Power (W)\n0;1,234\n1;1,235\n", None, "line 2: '1,234' may have decimals"),
        ("Time (us);Power (uW)\n0;119.301\n1.000;119.162\n", None, "line 3: '1.000' may have"),
        (SIMPLE.replace(".", ","), None, "line 2: it has 3 cells"),
        (SIMPLE.replace("\n2,", "\n0,"), None, "line 4: time jumps back"),
        (SIMPLE.replace("2500.25", "oops"), None, "line 3: 'oops' is not a plain number"),
        (SIMPLE.replace("\n2,", "\noops\n2,"), None, "line 4: 'oops' is not a row"),
        (SIMPLE, "w=9:10", "the trace ends at 0.004 s"),
        (SIMPLE, "w=1V:2", "not a time"),
        (SIMPLE, "1:2", "not a window"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_and_leaves_nothing(
    load, store, content, window, expected
):
    with pytest.raises(BadInput, match=re.escape(expected)):
        load(content, *filter(None, [window]))
    assert store.catalog.newest(10, 0) == []
    assert not list(store.folder.glob("*/*"))

"""Each tool's layout, on numbers whose figures numpy gives."""

import gzip
import io
import subprocess
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rig.errors import BadInput

ROWS = 9000  # past the first block of text, so that both of its readers work
_random = np.random.default_rng(6)
LOW_MV, HIGH_MV = _random.integers(4990, 5010, ROWS), _random.integers(11_990, 12_010, ROWS)
LOW_UA, HIGH_UA = _random.integers(-40, 600_000, (2, ROWS))
RAILS = [LOW_MV, LOW_UA, HIGH_MV, HIGH_UA]
POWERS = [LOW_MV * LOW_UA // 1000, HIGH_MV * HIGH_UA // 1000]
POWERS.append(POWERS[0] + POWERS[1])
WATTS = POWERS[2] / 1e6
COUNT, ZEROS, EMPTY = np.arange(ROWS), np.zeros(ROWS, int), [""] * ROWS

READINGS = "5V voltage mV,5V current uA,12V voltage mV,12V current uA,5V power uW,12V power uW"
HD = f"Time uS,Status status NA,{READINGS},Tot power uW"
QPS = f"Time nS,Status,{READINGS},Tot power uW,read_iops IOPS IOPS,Annotation Type,Annotation Text"
QPS = ",".join(f'"{name}"' for name in QPS.split(","))
AN023 = f"Time us,{READINGS},Total power uW"


def table(header, *columns, end="\n"):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    return end.join([header, *rows, ""]).lstrip("\n")


def hd(times=COUNT * 4):
    return table(HD, times, ZEROS, *RAILS, *POWERS)


def qps(notes=None):
    kinds, texts = zip(*((notes or {}).get(row, ("", "")) for row in range(ROWS)), strict=True)
    return table(
        QPS, 72_678_899_712_000 + COUNT * 4000, ZEROS, *RAILS, *POWERS, EMPTY, kinds, texts
    )


def check(run, period_s=4e-6, watts=WATTS):
    power = run.segments[0].power
    assert (run.samples, power.coverage) == (len(watts), 1)
    assert run.period_s == pytest.approx(period_s, rel=1e-6)
    assert (power.mean_w, power.peak_w["sample"]) == pytest.approx(
        (watts.mean(), watts.max()), rel=1e-6
    )


LAYOUTS = {
    "quarchpy": lambda: hd().replace("\n", "\r\n").replace("\r", "", 1),
    "pam": lambda: table(HD.replace("Status status NA,", ""), COUNT * 4, *RAILS, *POWERS),
    "qps": qps,
    "qps-spaces": lambda: qps().replace(",,,", ",7,,").replace(",", " "),
    "3V3": lambda: hd().replace("5V ", "3V3 "),
    "3.3V": lambda: hd().replace("5V ", "3.3V "),
    "tot": lambda: hd().replace("Tot power uW\n", "Tot uW\n\n\n"),
    "tabs": lambda: hd().replace(",", "\t"),
    "semicolons": lambda: hd().replace(",", ";"),
    "spaces": lambda: hd().replace(",", " "),
    "gzip": lambda: gzip.compress(hd().encode()),
    "no-power": lambda: table(HD.partition(",5V power")[0], COUNT * 4, ZEROS, *RAILS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_quarch_layout(load, layout):
    run = load(LAYOUTS[layout]())
    check(run)
    assert run.segments[0].power.rails["12V"].mean_a == pytest.approx(HIGH_UA.mean() / 1e6)
    assert run.warnings == []


def test_quarchpys_words_at_its_size_limit_are_left_out(load):
    run = load(hd() + "Warning: Max file size exceeded\nUnrecorded stripes in buffer: 7\n")
    check(run)
    assert f"line {ROWS + 2} on is left out" in run.warnings[0]


@pytest.mark.parametrize(
    "content",
    [hd(COUNT), table("StripeNum,Trig,5V_V,5V_I,12V_V,12V_I", COUNT, ZEROS, *RAILS)],
    ids=["xlc", "v1"],
)
def test_a_time_column_that_only_counts_needs_the_period(load, content):
    with pytest.raises(BadInput, match=r"counts 0, 1, 2.*--period"):
        load(content)
    check(load(content, period="64us"), 64e-6)


def test_the_wrong_times_of_an023_are_not_believed(load):
    decimals = [column + 0.0 for column in POWERS]
    check(load(table(AN023, COUNT * 64, *RAILS, *decimals, end="\r")), 64e-6)
    squared = table(AN023, COUNT * 4 * 10**2, *RAILS, *decimals, end="\r")
    with pytest.raises(BadInput, match="--period 4096us"):
        load(squared)
    check(load(squared, period="4096us"), 4096e-6)


@pytest.mark.parametrize("with_headers", [True, False])
def test_a_split_export_is_joined_in_any_order(load, with_headers):
    header, *rows = qps().splitlines(keepends=True)
    parts = {
        f"part{number}.csv": header * (with_headers or not at) + "".join(rows[at : at + 3000])
        for number, at in ((10, 6000), (1, 0), (2, 3000))
    }
    check(load(parts))
    del parts["part2.csv"]
    assert load(parts).capture.gaps == [(3000, 6000)]


def test_files_that_are_not_parts_of_one_capture_are_refused(load):
    with pytest.raises(BadInput, match="time jumps back"):
        load({"a.csv": hd(), "copy.csv": hd()})
    with pytest.raises(BadInput, match="other columns"):
        load({"a.csv": hd(), "b.csv": "Time (s),Power (W)\n1,2\n2,2\n"})


def test_qps_annotations_become_segments(load):
    notes = {
        100: ("annotation", '"read, then ""rest"""'),
        200: ("comment", "a remark"),
        6000: ("annotation", "<<text>write</text><color>red</color>>"),
        8000: ("annotation", "END"),
    }
    run = load(qps(notes))
    check(run)
    assert [(it.name, it.power.mean_w) for it in run.segments[1:]] == [
        ('read, then "rest"', pytest.approx(WATTS[100:6000].mean())),
        ("write", pytest.approx(WATTS[6000:8000].mean())),
    ]
    assert (run.marks[1].name, run.marks[1].time_s) == ("a remark", pytest.approx(800e-6))


def test_ppk2_has_current_alone_and_its_lines_as_bits(load):
    bits = np.where(COUNT < 900, "10000001", "00000001")
    content = table("Timestamp(ms),Current(uA),D0-D7", (COUNT / 100).round(2), LOW_UA + 0.5, bits)
    with pytest.raises(BadInput, match="--volts"):
        load(content)
    run = load(content, volts="3.3")
    check(run, 10e-6, (LOW_UA + 0.5) * 3.3e-6)
    shares = [line.high_share for line in run.segments[0].power.lines.values()]
    assert shares == pytest.approx([0.1, 0, 0, 0, 0, 0, 0, 1])


def test_joulescope_has_fixed_units(load):
    header = "#time,current,voltage,power,charge,energy"
    check(load(table(header, COUNT / 2, WATTS / 5, ZEROS + 5, WATTS, COUNT, COUNT)), 0.5)


def test_ptdaemon_gives_watts_and_not_volts_times_amps(load):
    start = datetime(2023, 3, 4, 23, 59, 58)
    readings = [(5.5, "idle"), (6.5, "idle"), (-2, "idle"), (10, "load"), (12, "load")]
    run = load(
        "".join(
            f"Time,{start + timedelta(seconds=at):%m-%d-%Y %H:%M:%S}.250,Watts,{watts:f},"
            f"Volts,118.5,Amps,0.2,PF,0.4,Mark,{mark}\n"
            for at, (watts, mark) in enumerate(readings)
        )
    )
    assert [(it.name, it.power.mean_w) for it in run.segments] == [
        ("all", 8.5),
        ("idle", 6),
        ("load", 11),
    ]
    assert (run.period_s, run.capture.gaps) == (1, [(2, 3)])


START = datetime(2025, 3, 31, 23, 59, 55, tzinfo=UTC)
MOMENTS = [START + timedelta(milliseconds=at) for at in range(ROWS)]
CLOCKS = {
    "iso": (lambda at: at.isoformat(), START),
    "local": (lambda at: f"{at:%d.%m.%Y %H:%M:%S.%f}", None),
    "american": (lambda at: f"{at:%m/%d/%Y %I:%M:%S.%f %p}", None),
    "time-of-day": (lambda at: f"{at:%H:%M:%S.%f}", None),
    "epoch-s": (lambda at: f"{at.timestamp():.3f}", START),
    "epoch-ms": (lambda at: round(at.timestamp() * 1e3), START),
    "epoch-ns": (lambda at: round(at.timestamp() * 1e3) * 10**6, START),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_clock_times_past_midnight(load, clock):
    spell, started_at = CLOCKS[clock]
    run = load(table("Timestamp,Power (W)", map(spell, MOMENTS), WATTS))
    check(run, 1e-3)
    assert (run.capture.started_at, run.warnings) == (started_at, [])


@pytest.mark.parametrize("header", ["", "t,a,b"])
def test_options_name_the_columns(load, header):
    content = table(header, COUNT, HIGH_MV, HIGH_UA)
    with pytest.raises(BadInput, match="--column"):
        load(content)
    run = load(content, column=["1=ms", "2=mV", "3=uA"])
    check(run, 1e-3, HIGH_MV * HIGH_UA / 1e9)


def test_two_columns_for_one_rail_are_never_added(load):
    content = table("Time (s),GPU now (W),GPU mean (W)", COUNT, WATTS, WATTS + 1)
    with pytest.raises(BadInput, match="may not be separate rails"):
        load(content)
    check(load(content, column=["gpu now (w)=W"]), 1)
    check(load(content, column=["3=ignore"]), 1)
    with pytest.raises(BadInput, match="has no column 'GPU no'"):
        load(content, column=["GPU no=W"])


@pytest.mark.parametrize(
    "header",
    [
        "12V voltage V,12V current A,12V power avg W",
        "Status,12V power W,12V power RMS W",
        "5V power W,12V power W,5V+12V power W",
    ],
)
def test_nor_are_they_where_only_a_word_tells_them_apart(load, header):
    with pytest.raises(BadInput, match="may not be separate rails"):
        load(f"Time (s),{header}\n0,1,2,3\n1,1,2,3\n")


def test_rails_of_one_voltage_are_added_if_their_names_say_that_they_are_apart(load):
    check(load(table("Time (s),3.3V power W,3.3Vaux power W", COUNT, WATTS, WATTS)), 1, WATTS * 2)


def test_rows_that_take_turns_between_rails_are_not_averaged(load):
    with pytest.raises(BadInput, match=r"take turns by `Channel` \(12V, 5V\)"):
        load(table("Time (s),Channel,Power (W)", COUNT, ["12V", "5V"] * (ROWS // 2), WATTS))
    check(load(table("Time (s),Index,Power (W)", COUNT, COUNT, WATTS)), 1)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Time (s),Power limit (W),draw\n0,25,3\n1,25,3\n", "`Power limit (W)` is read as"),
        ("Time (s),5V voltage V,5V current mA,5V power uW\n0,5,500,2500\n1,5,500,2500\n", "units"),
        ("Time (s),Power (mW)\n0,45\n1,2500\n2,25", "looks cut short"),
    ],
)
def test_a_likely_misreading_is_named(load, content, expected):
    (warning,) = load(content).warnings
    assert expected in warning


@pytest.mark.parametrize("period_ms", [1.024, 1.4, 2.4])
def test_rounded_times_are_no_gaps_but_lost_rows_are(load, period_ms):
    run = load(table("Time (ms),Power (W)", (COUNT * period_ms).round(), WATTS))
    assert run.segments[0].power.energy_j == pytest.approx(WATTS.sum() * period_ms / 1e3, rel=1e-4)
    assert "look rounded" in run.harmless[0]
    kept = np.delete(COUNT, [10, 50, 400, 440, 7000])
    assert len(load(table("Time (ms),Power (W)", kept * period_ms, WATTS[kept])).capture.gaps) == 5


def test_a_unit_in_each_cell_must_be_the_headings(load):
    content = table("Time (s), power.draw [W]", COUNT, [f" {watts} W" for watts in WATTS])
    check(load(content), 1)
    with pytest.raises(BadInput, match="not a plain number"):
        load(content.replace(" W\n", " mW\n"))


def test_a_counter_that_wraps_is_reported_and_adds_no_energy(load):
    run = load(hd((COUNT * 4 + 2**32 - 400) % 2**32))
    check(run)
    assert "line 102: time jumps back by 4,294.97 s" in run.warnings[0]


def test_a_fault_deep_in_a_file_is_given_its_line(load):
    lines = hd().splitlines()
    lines[8000] = lines[8000].replace(",0,", ",0,x", 1)
    with pytest.raises(BadInput, match=r"line 8002: 'x\d+' is not a plain number"):
        load("\n".join([*lines[:7000], "", *lines[7000:]]))


def test_parquet(load):
    times, file = pa.array(MOMENTS, pa.timestamp("ns", "UTC")), io.BytesIO()
    pq.write_table(
        pa.table({"__index_level_0__": times, "note": EMPTY, "power_mw": WATTS * 1e3}), file
    )
    run = load(file.getvalue())
    check(run, 1e-3)
    assert run.capture.started_at == START
    with pytest.raises(BadInput, match="not a Parquet table"):
        load(file.getvalue()[:-100])


def test_xlsx(load):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["A test"], [], ["Time (ms)", "Power (W)"], *enumerate(WATTS[:50])]:
        book.active.append(row)
    book.create_sheet("blank")
    book.create_sheet("second").append([1])
    book.save(file)
    check(run := load(file.getvalue()), 1e-3, WATTS[:50])
    assert run.warnings[0].endswith("as its own file: second.")


def test_a_session_that_sigrok_cli_wrote(load, sigrok, tmp_path):
    (source := tmp_path / "in.csv").write_text(table("shunt", (HIGH_UA / 1e7).round(7)))
    reader = "csv:column_formats=a7:samplerate=250000"
    command = ["sigrok-cli", "-i", source, "-I", reader, "-o", tmp_path / "out.sr"]
    subprocess.run(command, check=True)
    with pytest.raises(BadInput, match="holds no power"):
        load(tmp_path / "out.sr")
    run = load(tmp_path / "out.sr", column=["shunt=A*10"], volts="12")
    check(run, 4e-6, HIGH_UA * 12e-6)

"""Logs as people really have them: uneven times, and units and dates in any spelling."""

import csv
import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from rig import units
from rig.errors import BadInput

INPUTS = Path(__file__).parents[1] / "inputs"
with (INPUTS / "EXPECTED.tsv").open() as file:
    EXPECTED = list(csv.DictReader(file, delimiter="\t"))
START = datetime(2025, 3, 4, 9, 4, 1)


def options_in(arguments):
    words, options = shlex.split(arguments), {"column": []}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        options |= (
            {"column": [*options["column"], value]} if flag == "--column" else {"volts": value}
        )
    return options


def log(times, watts, header="time_s,power_w"):
    return "\n".join([header, *(f"{at},{it}" for at, it in zip(times, watts, strict=True)), ""])


def held_mean(times, watts):
    holds = np.diff(times)
    return np.average(watts, weights=np.append(holds, holds[-1]))


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda row: row["file"])
def test_each_layout_gives_its_known_figures(load, expected):
    path, options = INPUTS / expected["file"], options_in(expected["arguments"])
    if expected["may_refuse"] == "yes":
        with pytest.raises(BadInput) as refusal:
            load(path, **options)
        advice = re.search(r"--column ('[^']+'|\S+=\w+)", str(refusal.value))[1].strip("'")
        options["column"] = [advice]
    power = load(path, **options).segments[0].power
    assert power.mean_w == pytest.approx(float(expected["mean_w"]), rel=0.005)
    assert power.end_s == pytest.approx(float(expected["duration_s"]), rel=0.004)
    assert power.coverage == 1


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["polled", "slow under load", "on change", "one long rest"])
def test_each_row_counts_for_the_time_that_it_holds(load, kind, seed):
    random, busy = np.random.default_rng(seed), np.arange(200) % 100 > 30
    busy = np.arange(200) != 120 if kind == "one long rest" else busy
    watts = np.round(np.where(busy, 4, 0.5) + random.normal(0, 0.03, 200), 3)
    steps = {
        "polled": random.uniform(0.5, 3, 200),
        "slow under load": np.where(busy, 1.06, 1),
        "on change": np.where(busy, 1, random.integers(1, 90, 200)),
        "one long rest": np.where(busy, 1, 400),
    }[kind] * [0.05, 1, 10, 2][seed % 4]
    times = np.round(1.75e9 + np.cumsum(steps) - steps, 3)
    order = slice(None, None, -1 if seed > 5 else 1)
    run = load(log(times[order], watts[order]))
    power = run.segments[0].power
    assert (power.mean_w, power.coverage) == (pytest.approx(held_mean(times, watts), rel=0.002), 1)
    assert power.peak_w["sample"] == watts.max()
    assert run.capture.started_at.timestamp() == pytest.approx(1.75e9, abs=0.001)


def test_a_logger_that_stopped_leaves_a_gap_unless_its_rows_are_said_to_hold(load):
    random = np.random.default_rng(0)
    times = np.round(np.cumsum(random.uniform(0.9, 1.1, 100)) + (np.arange(100) > 60) * 500, 3)
    watts = np.round(random.normal(2, 0.1, 100) + (np.arange(100) > 60), 2)
    run = load(log(times, watts))
    assert run.segments[0].power.coverage == pytest.approx(100 / 600, rel=0.02)
    hold = re.search(r"--hold (\w+)", run.doubts[0].text)[1]
    power = load(log(times, watts), hold=hold).segments[0].power
    assert (power.mean_w, power.coverage) == (pytest.approx(held_mean(times, watts), rel=0.001), 1)


@pytest.mark.parametrize(("period_s", "digits"), [(0.1, 0), (0.93, 0), (0.00102, 3), (0.0003, 3)])
def test_rounded_times_lose_no_energy_even_beside_a_true_hole(load, period_s, digits):
    rows = np.delete(np.arange(3000), slice(1000, 1500))
    watts = 1 + rows % 7
    power = load(log(np.round(rows * period_s + 5, digits), watts)).segments[0].power
    assert power.energy_j == pytest.approx(watts.sum() * period_s, rel=0.005)
    assert power.coverage == pytest.approx(2500 / 3000, abs=0.005)


@pytest.mark.parametrize(
    "spell",
    [
        lambda at: f"{at.day}.{at.month}.{at.year} {at.hour}:{at.minute}:{at.second}",
        lambda at: f"{at.day} {at:%b %Y %H:%M:%S}",
        lambda at: f'"{at:%B} {at.day}, {at:%Y %I:%M:%S %p}"',
        lambda at: f"{at:%d-%b-%y %H:%M:%S}",
        lambda at: at.ctime(),
        lambda at: f"{at:%Y%m%d_%H%M%S}",
        lambda at: f"{(at - datetime(1899, 12, 30)) / timedelta(days=1):.8f}",
        lambda at: f"{(at - START).total_seconds():.2f} s",
    ],
    ids=["unpadded", "4 Mar", "March 4", "04-Mar-25", "ctime", "compact", "serial", "0.00 s"],
)
def test_a_time_in_any_ordinary_spelling(load, spell):
    times = [spell(START + timedelta(seconds=2 * row)) for row in range(50)]
    power = load(log(times, range(50), "Time,Power (W)")).segments[0].power
    assert (power.mean_w, power.end_s) == pytest.approx((24.5, 100), rel=0.001)


def test_a_spreadsheets_error_is_an_empty_cell(load):
    run = load(log(range(5), [1, "#DIV/0!", 3, "#VALUE!", 5]))
    assert (run.segments[0].power.mean_w, run.capture.gaps) == (3, [(1, 2), (3, 4)])


@pytest.mark.parametrize(
    ("heading", "meaning", "advice"),
    [
        ("I (uA)", "I (uA)=5V A", "I (uA)=5V uA"),
        ("power_mw_avg", "2=W", "2=mW"),
        ("currentmA", "2=A", "2=mA"),
        ("CH1 (uVDC)", "2=mA*10", "2=uA*10"),
        ("Shunt [millivolts]", "2=A*50", "2=mA*50"),
    ],
)
def test_a_column_never_loses_its_headings_prefix(load, heading, meaning, advice):
    with pytest.raises(BadInput, match=re.escape(f"--column '{advice}'")):
        load(log(range(3), [1, 2, 3], f"Time (s),{heading}"), column=[meaning], volts="5")


def test_naming_a_time_column_keeps_its_unit(load):
    content = log([1, 2, 3], range(3), "Power (W),Up (ms)")  # a first column needs no naming
    assert load(content, column=["2=time"]).period_s == 0.001


@pytest.mark.parametrize(
    "line",
    [
        "Sample interval: 0.002",
        "Sample Rate,500 Hz",
        "Sample Interval,2,ms",
        "Sample interval: 2 milliseconds",
        "# Sampling period (ms) = 2",
    ],
)
def test_a_stated_period_stands_in_for_a_time_column(load, line):
    assert load(f"{line}\n" + log(range(3), [1, 2, 3], "Sample,Power (W)")).period_s == 0.002


def test_the_case_of_a_prefix_counts_where_both_are_possible():
    rates = [units.parse_hertz(it) for it in ("500mHz", "1MHz", "1mhz", "2 MS/s")]
    assert rates == [0.5, 1e6, 1e6, 2e6]
    with pytest.raises(BadInput, match="counts bits"):
        units.parse_mb_per_s("500 Mb/s")


def test_a_plug_that_settles_and_then_says_nothing_holds_its_last_value(load):
    random = np.random.default_rng(0)
    burst = [*np.round(7 + random.normal(0, 0.2, 60), 3), 3, 1.2, 0.6, 0.51, 0.5]
    steps = np.tile([1] * (len(burst) - 1) + [600], 3)
    times, watts = np.cumsum(steps) - steps, np.tile(burst, 3)
    power = load(log(times, watts)).segments[0].power
    assert (power.mean_w, power.coverage) == (pytest.approx(held_mean(times, watts)), 1)


@pytest.mark.parametrize(
    ("header", "row", "watts"),
    [
        ("shunt_voltage_mV,shunt_current_mA,busVoltage_V", "50,500,5", 2.5),
        ("Volt avg 1,Curr avg 1,Volt avg 2,Curr avg 2", "5,0.5,12,0.25", 5.5),
        ("CH1 bus voltage V,CH1 current A,CH2 bus voltage V,CH2 current A", "5,0.5,12,0.25", 5.5),
        ("Current 3.3 V (mA),1V8 current (A)", "1000,1", 5.1),
    ],
)
def test_each_current_finds_its_supplys_voltage(load, header, row, watts):
    run = load(log(range(3), [row] * 3, f"Seconds,{header}"))
    assert run.segments[0].power.mean_w == pytest.approx(watts)


def test_a_first_column_in_seconds_is_the_time_in_any_language_if_it_moves_on(load):
    header = "时间\uff08ms\uff09,功率\uff08W\uff09"
    assert load(log(range(3), [1, 2, 3], header)).period_s == 0.001
    with pytest.raises(BadInput, match="time jumps back"):
        load(log([100, 104, 101, 103, 102, 101, 103], range(7), header))

"""What a report leads with, and how it speaks to a reader."""

import matplotlib.image
import pytest

from rig.errors import BadInput
from rig.reports import fonts
from rig.reports.build import build_report
from rig.reports.content import compose
from tests.conftest import missing
from tests.support import reviews
from tests.support.figures import rated
from tests.support.reviews import READ, charts_of, idle, measured, spec_of


def load(iops, mean_w, scatter_w=0.01, **written):
    made = rated(reviews.load(iops, mean_w, **written), scatter_w=scatter_w)
    made.power.peak_w["1s"] = 1.25 * mean_w
    return made


def column(store, heading, *runs):
    table = compose(store, spec_of(*runs)).ranking
    return {row[0]: str(row[table.columns.index(heading)]) for row in table.rows}


def places(store, heading, *runs):
    cells = column(store, heading, *runs)
    return [(name, cell[cell.index("(") + 1 : cell.index(")")]) for name, cell in cells.items()]


def test_drives_are_ranked_and_those_within_their_error_bars_share_places(store):
    watts = {"A": 5, "B": 3.005, "C": 3, "D": 2}
    runs = [measured(store, name, load(1000, it)) for name, it in watts.items()]
    tie = "2nd\N{EN DASH}3rd"
    found = places(store, "typical load", *runs)
    assert dict(found) == {"D": "1st", "B": tie, "C": tie, "A": "4th"}
    assert (found[0][0], found[-1][0]) == ("D", "A")


def test_a_wide_error_bar_wins_no_first_place(store):
    runs = [measured(store, name, load(1000, it)) for name, it in (("A", 2), ("B", 4))]
    runs.append(measured(store, "vague", load(1000, 3, scatter_w=2)))
    assert places(store, "typical load", *runs)[1] == ("vague", "1st\N{EN DASH}3rd")


def test_the_typical_load_is_weighted_toward_low_depths(store):
    def drive(name):
        loads = (
            load(1000, watts, queue_depth=it) for it, watts in {1: 2, 2: 3, 4: 6, 32: 9}.items()
        )
        return measured(store, name, *loads)

    charts = charts_of(store, drive("A"), drive("B"))
    typical, highest = (
        charts[it].rows[0][1] for it in ("power-under-a-typical-load", "maximum-power")
    )
    assert (typical, highest) == pytest.approx((0.75 * 2 + 0.2 * 3 + 0.05 * 6, 1.25 * 9))


def test_nvme_and_sata_drives_share_one_chart_of_laptop_idle(store):
    nvme = measured(store, "N", idle("apst", 0.4), idle("apst-l1", 0.07), idle("apst-l1.2", None))
    sata = measured(store, "S", idle("active", 0.6), idle("slumber", 0.05))
    sata.drive.kind = "sata"
    store.catalog.save(sata)
    charts = charts_of(store, nvme, sata)
    laptop, desktop = (
        {row[0]: row[1] for row in charts[f"idle-in-a-{it}"].rows} for it in ("laptop", "desktop")
    )
    assert laptop == pytest.approx({"N": 70, "S": 50})
    assert desktop == pytest.approx({"N": 400, "S": 600})
    assert "APST + L1.2 was tried, and not reached." in " ".join(charts["idle-in-a-laptop"].notes)
    assert "slumber-power" not in charts


def test_a_speed_that_a_drive_cannot_reach_has_no_power(store):
    def paced(mb_per_s, watts, is_short=False):
        made = load(
            100,
            watts,
            sweep="speeds",
            pattern="sequential",
            block_size="128k",
            rate=f"{mb_per_s} MB/s",
        )
        if is_short:
            made.add_finding("rate_short", "It fell short.")
        return made

    fast = measured(store, "fast", paced(50, 2), paced(2000, 6))
    slow = measured(store, "slow", paced(50, 1), paced(2000, 3, is_short=True))
    chart = charts_of(store, fast, slow)["power-at-fixed-speeds"]
    assert [row[:3] for row in chart.rows] == [
        ["fast", 50, 2],
        ["fast", 2000, 6],
        ["slow", 50, 1],
        ["slow", 2000, "cannot reach it"],
    ]
    assert chart.series[1].label == "slow, cannot reach 2,000 MB/s"


def test_a_steps_name_leads_its_title_on_every_drive(store):
    named = load(1000, 4)
    named.test = named.test.changed(name="File copy")
    charts = charts_of(store, measured(store, "A", named), measured(store, "B", load(900, 3)))
    chart = charts[f"file-copy-{READ}-average-power"]
    assert (chart.title, len(chart.series)) == ("File copy (4k random read QD1): average power", 2)


def test_repeats_show_their_spread(store):
    repeats = [load(1000, it) for it in (3.9, 4, 4.4)]
    for number, it in enumerate(repeats, 1):
        it.repetition = number
    (bar,) = charts_of(store, measured(store, "A", *repeats))[f"{READ}-average-power"].series
    assert all(it in bar.text for it in ("3 repeats", "3.9", "4.4"))


def test_advice_goes_to_the_terminal_and_into_no_file_for_readers(store, tmp_path):
    hot = load(1000, 4, warnings=["It is hot. Give it more air."])
    sleeps = [idle(None, 0.5), idle(None, 0.1)]
    for made, policy in zip(sleeps, ("max_performance", "min_power"), strict=True):
        made.settings = {"link_policy": policy}
    runs = measured(store, "A", hot, sleeps[0]), measured(store, "B", sleeps[1])
    index = build_report(store, spec_of(*runs, metrics=["power", "idle"]), tmp_path / "out")
    assert any("Give it more air" in it for it in index.warnings)
    files = [it for it in (tmp_path / "out").rglob("*") if it.suffix in (".svg", ".html", ".md")]
    text = " ".join(it.read_text() for it in files)
    assert ("was throttling" in text, "power saving" in text) == (True, True)
    assert ("more air" in text, "link_policy" in text) == (False, False)


def test_a_trend_takes_builds_in_the_order_of_their_numbers(store):
    watts = {"1.10": 5, "1.9": 4, "1.2": 3}
    runs = [measured(store, "A", load(1000, it), meta={"build": key}) for key, it in watts.items()]
    chart = charts_of(store, *runs, trend="build")[f"{READ}-trend-over-build"]
    assert [row[2:4] for row in chart.rows] == [["1.2", 3], ["1.9", 4], ["1.10", 5]]
    with pytest.raises(BadInput, match="Did you mean 'build'"):
        charts_of(store, *runs, trend="biuld")


def test_each_chinese_name_has_a_picture_of_its_own(store, tmp_path):
    """Boxes would look alike."""
    if fonts.font_warnings("DejaVu Sans", "致态长江"):
        missing("needs a font for Chinese, such as fonts-wqy-microhei")
    pictures = []
    for name in ("致态", "长江"):
        spec = spec_of(measured(store, name, load(1000, 4)), metrics=["speed"])
        assert build_report(store, spec, tmp_path / name).warnings == []
        pictures.append(matplotlib.image.imread(tmp_path / name / f"charts/{READ}-speed.png"))
    assert (pictures[0] != pictures[1]).any()


def test_a_character_that_no_font_has_is_named(store, tmp_path):
    spec = spec_of(measured(store, "A \N{CUNEIFORM SIGN A}", load(1000, 4)), metrics=["speed"])
    (warning,) = build_report(store, spec, tmp_path / "out").warnings
    assert warning.startswith("No installed font has \N{CUNEIFORM SIGN A}")

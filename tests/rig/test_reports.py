"""What a report says. Most tests stop before the drawing, which is slow."""

import base64
import csv
import html.parser
import itertools
import re
import zipfile
from xml.etree import ElementTree

import matplotlib.image
import openpyxl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from rig.errors import BadInput, Refused
from rig.importers.entered import enter_figures
from rig.importers.options import ImportOptions
from rig.importers.reanalysis import analyse_again
from rig.models.documents import read_document
from rig.models.labels import DriveChange
from rig.models.reports import ReportSpec, Theme
from rig.models.run import RailFigures
from rig.reports.build import build_report
from rig.reports.canvas import Canvas
from rig.reports.content import compose
from rig.reports.drawing import draw
from rig.reports.folder import deliver
from tests.support import reviews
from tests.support.reviews import READ, charts_of, idle, measured, spec_of, whole_review, woken

HOSTILE = '=A1|<script>x</script> $a$ "&" ../*b*'
TRACE = "Time (ms),Power (W)\n" + "".join(f"{n},{9 if n == 1234 else 2}\n" for n in range(9000))


def bars(chart):
    return [tuple(row[:2]) for row in chart.rows]


def footnotes(chart):
    return [note for note in chart.notes if note.startswith("[")]


def svg_text(path):
    return " ".join(it.text or "" for it in ElementTree.parse(path).iterfind(".//{*}text"))


def test_bars_are_sorted_best_first_with_the_reviewed_drive_marked(store):
    figures = {"A": (2000, 8, 0.05), "B": (3000, 4, None), "C": (1000, 5, 0.002)}
    runs = [
        measured(store, name, reviews.load(iops, watts), idle("slumber", asleep_w))
        for name, (iops, watts, asleep_w) in figures.items()
    ]
    charts = charts_of(store, *runs, highlight="c")
    expected = {
        f"{READ}-speed": ("IOPS, higher", [("B", 3000), ("A", 2000), ("C", 1000)]),
        f"{READ}-average-power": ("W, lower", [("B", 4), ("C", 5), ("A", 8)]),
        f"{READ}-work-per-watt": ("kIOPS/W, higher", [("B", 0.75), ("A", 0.25), ("C", 0.2)]),
        f"{READ}-mean-latency": (
            "µs, lower",
            [("B", pytest.approx(1e6 / 3000)), ("A", 500), ("C", 1000)],
        ),
        "slumber-power": ("mW, lower", [("C", 2), ("A", 50), ("B", None)]),
    }
    for name, (subtitle, rows) in expected.items():
        assert (charts[name].subtitle, bars(charts[name])) == (f"{subtitle} is better", rows)
        assert [it.label for it in charts[name].series if it.is_highlighted] == ["C"]
        assert (footnotes(charts[name]), charts[name].banner) == ([], "")
    assert charts["slumber-power"].series[2].text == "not reached"
    assert bars(charts[f"{READ}-energy-per-gb"])[0] == ("B", pytest.approx(4 / (3000 * 4096e-9)))
    assert charts[f"{READ}-power-against-speed"].rows[0][:3] == ["A", 2000, 8]


def test_a_chart_says_when_it_lacks_the_reviewed_drive(store):
    reviewed, other = measured(store, "A", reviews.load(1000, 5)), whole_review(store, "B", 400, 2)
    charts = charts_of(store, reviewed, other).values()
    lacking = [chart for chart in charts if "A" not in {row[0] for row in chart.rows}]
    assert {chart.kind for chart in lacking} == {"bars", "lines", "dots"}
    assert [it for it in charts if "A has no figure for this chart." in it.notes] == lacking
    assert len(lacking) < len(charts)


def test_a_wake_latency_lost_in_its_uncertainty_is_a_bound_and_no_bar(store):
    runs = []
    for name, latency_s in {"A": -0.0001, "B": 0.0001, "C": 0.008}.items():
        asleep = woken(latency_s, uncertainty_s=0.0002, count=3)
        runs.append(measured(store, name, asleep))
    chart = charts_of(store, *runs)["slumber-wake-latency"]
    assert bars(chart) == [("A", None), ("B", None), ("C", 8000)]
    assert [it.text for it in chart.series] == ["< 200  ≈a", "< 300  ≈a", "8,000 ± 200"]


def test_curves_peaks_and_consistency(store):
    charts = charts_of(store, whole_review(store, "A", 1000, 5), whole_review(store, "B", 400, 2))

    def points(name):
        return [row[1:4] for row in charts[name].rows if row[0] == "A"]

    assert points("4k-random-read-by-queue-depth")[1:3] == [[4, 4000, 5.4], [8, 8000, 5.8]]
    assert points("random-read-qd1-by-block-size")[-1] == [131_072, 1.024, 5]
    assert points("4k-random-qd32-by-read-share")[2] == [70, 1700, 5]
    assert [it.text for it in charts["peak-4k-random-read-speed"].series] == [
        "8,000 ± 1+?  QD8",
        "3,200 ± 1+?  QD8",
    ]
    stem = "4k-random-write-qd64-consistency"
    linear, log, steady = (
        charts[f"{stem}-{it}"] for it in ("linear-scale", "log-scale", "steady-state")
    )
    assert (len(linear.rows), len(steady.rows), steady.rows[0][1]) == (100, 20, 40.5)
    assert (log.axes["y"].is_log, log.axes["y"].limits) == (True, (100, 10_000))
    assert steady.axes["y"].limits[1] < 1300 < 3000 < linear.axes["y"].limits[1]


def test_a_trace_keeps_its_spike_and_names_its_windows(store, load):
    chart = charts_of(store, load(TRACE, "a=1:2"), tests=["trace"])[
        "power-trace-trace-csv-trace-csv"
    ]
    (spike,) = (row for row in chart.rows if row[3] == 9)
    assert (spike[0], spike[2], spike[4]) == (pytest.approx(1.234, abs=0.01), 2, "a")
    assert chart.windows == [("a", 1, 2)]


def test_one_entry_merges_runs_and_its_user_picks_which_counts(store):
    server = measured(store, "A", reviews.load(1000, 5), reviews.load(500, 7, read="0%"))
    laptop = measured(store, "A", idle("slumber", 0.04), serial="another bridge")
    retest = measured(store, "A", reviews.load(1100, 5), reviews.load(550, 7, read="0%"))
    change = DriveChange(name="Acme", capacity="3.84TB", add_runs=[laptop.id])
    store.drives.change(store.drives.of_run(server).id, change)

    def speeds(*prefer):
        content = compose(
            store, spec_of(server, laptop, retest, prefer=prefer, metrics=["speed", "idle"])
        )
        assert content.entries == ["Acme 3.84 TB"]
        assert "more than once" in content.warnings[0]
        return sorted(chart.rows[0][1] for chart in content.charts)

    assert speeds() == [40, 550, 1100]
    assert speeds(server.id[:8]) == [40, 500, 1000]
    assert speeds(f"4K Random Writes={server.id[:8]}") == [40, 500, 1100]
    with pytest.raises(BadInput, match="has no test 'erase'"):
        speeds(f"erase={server.id}")


def test_two_caps_and_two_samples_of_a_model_are_entries_of_their_own(store):
    capped = measured(store, "A", reviews.load(9, 9, cap=(0, 25)), reviews.load(6, 7, cap=(1, 8)))
    twin = measured(store, "A", reviews.load(8, 9), serial="2")
    assert bars(charts_of(store, capped, twin)[f"{READ}-speed"]) == [
        ("A (PS0, 25 W cap)", 9),
        ("A (2)", 8),
        ("A (PS1, 8 W cap)", 6),
    ]


def test_runs_that_were_measured_differently_say_so(store):
    odd = reviews.load(3000, 5, duration="2s", warnings=["It throttled."])
    odd.io.engine.name = "builtin"
    runs = [measured(store, name, reviews.load(1000, 5)) for name in "AB"]
    runs.append(measured(store, "C", odd, meter="XLC", period_s=1e-3, simulated=True))
    charts = charts_of(store, *runs)

    def aspects(metric):
        notes = " ".join(charts[f"{READ}-{metric}"].notes)
        assert "The drive was throttling" in notes
        return set(re.findall(r"Measured differently: (\w+)", notes))

    assert aspects("speed") == {"duration", "engine"}
    assert aspects("average-power") == {"duration", "engine", "meter"}
    assert aspects("peak-power") == {"duration", "engine", "meter", "peak"}
    speed = charts[f"{READ}-speed"]
    assert [(it.label, it.text) for it in speed.series[:2]] == [
        ("C [simulated]", "3,000 ± 1+?  [1, 2, 3]"),
        ("A", "1,000 ± 1+?  ≈a"),
    ]
    assert "SIMULATED" in speed.banner


def test_another_supply_voltage_never_passes_for_the_nominal_one(store):
    def at(volts, iops, **settings):
        made = reviews.load(iops, 5)
        made.settings, made.power.rails = settings, {"12V": RailFigures(mean_v=volts)}
        return made

    nominal, found_low = measured(store, "A", at(11.9, 10)), measured(store, "B", at(11.4, 8))
    set_low = measured(store, "A", at(11.4, 9, supply_12V="11.4 V"))
    charts = charts_of(store, nominal, found_low, set_low)
    assert bars(charts[f"{READ}-speed"]) == [("A", 10), ("B", 8)]
    assert footnotes(charts[f"{READ}-speed"]) == [
        "[1] Measured differently: supply -5%, against nominal."
    ]
    assert bars(charts[f"{READ}-supply-minus-5-speed"]) == [("A", 9)]


def test_a_curve_takes_entered_points_and_outlasts_a_spot_check(store, saved):
    sheet = "drive,test,value,unit\n" + "".join(
        f"Old,4k random read QD{n},{n},IOPS\n" for n in (2, 8)
    )
    runs = [whole_review(store, "A", 1000, 5), enter_figures(store, saved(sheet))]
    runs.append(measured(store, "A", *(reviews.load(1, 1, queue_depth=n) for n in (2, 4))))
    chart = charts_of(store, *runs)["4k-random-read-by-queue-depth"]
    assert [(it.label, len(it.rows)) for it in chart.series] == [("A", 4), ("Old [entered]", 2)]


def test_entered_figures_join_the_measured_tests_and_are_marked(store, saved):
    sheet = (
        "Drive;Test;Value;Unit;Date\nOld;4kB Random Reads, QD 1;2,5;kIOPS;2024-05-01\n"
        "Old;4k rand read QD1 power;5000;mW;2024-05-01\nOld;Idle (slumber);0,03;W;\n"
        "Old;Steam load;3;J;\nA;4k random read QD1;7;IOPS;\n"
    )
    run = measured(store, "A", reviews.load(1000, 4), idle("slumber", 0.05))
    content = compose(store, spec_of(run, enter_figures(store, saved(sheet))))
    charts = {chart.id: chart for chart in content.charts}
    assert bars(charts[f"{READ}-speed"]) == [("Old", 2500), ("A", 1000)]
    assert bars(charts[f"{READ}-work-per-watt"]) == [("Old", 0.5), ("A", 0.25)]
    assert bars(charts["slumber-power"]) == [("Old", 30), ("A", 50)]
    assert charts[f"{READ}-speed"].series[0].label == "Old [entered 2024-05-01]"
    assert "'Steam load' matches none" in content.warnings[1]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"highlight": "Z"}, "no one drive"),
        ({"tests": ["erase"]}, "none is like 'erase'"),
        ({"metrics": ["sped"]}, "Did you mean 'speed'"),
        ({"axes": {f"{READ}-speed": {"y": [0, 1]}}}, "has no y"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(store, fields, expected):
    with pytest.raises(BadInput, match=expected):
        charts_of(store, measured(store, "A", reviews.load(1, 1)), **fields)


def test_a_pinned_axis_hides_nothing_silently(store):
    axes = {f"{READ}-speed": {"x": [500, 900]}}
    notes = charts_of(store, measured(store, "A", reviews.load(1000, 1)), axes=axes)[
        f"{READ}-speed"
    ].notes
    assert notes[-2:] == [
        "1 of 1 values of speed (IOPS) are off the scale.",
        "The scale does not start at zero.",
    ]


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_every_file_has_the_same_numbers_and_keeps_names_as_text(store, tmp_path):
    warned = reviews.load(1234.5, 5, warnings=["It <b>throttled</b>."])
    runs = [
        measured(store, HOSTILE, warned, idle("slumber", None), simulated=True),
        measured(store, "B", reviews.load(99, 2), idle("slumber", 0.1)),
    ]
    theme = {"highlight": "#123456", "width_px": 800}
    spec = spec_of(*runs, title=HOSTILE, metrics=["speed", "idle"], theme=theme)
    index = build_report(store, spec, folder := tmp_path / "out")
    stem = folder / "charts" / f"{READ}-speed"
    assert (index.simulated, len(index.files)) == (True, 2 * 3 + 5)

    pixels = (matplotlib.image.imread(stem.with_suffix(".png"))[..., :3] * 255).round()
    highlighted, other = (
        (pixels == it).all(axis=2).sum(axis=1).max() for it in ([0x12, 0x34, 0x56], [0, 0x72, 0xB2])
    )
    assert (pixels.shape[1], highlighted / other) == (800, pytest.approx(1234.5 / 99, rel=0.1))
    text = svg_text(stem.with_suffix(".svg"))
    assert all(it in text for it in (HOSTILE[:26], "SIMULATED", "was throttling", "1,234"))
    assert "not reached" in svg_text(folder / "charts" / "slumber-power.svg")
    with stem.with_suffix(".csv").open() as file:
        rows = [row[:4] for row in csv.reader(file)]
    assert rows[1:] == [
        [f"'{HOSTILE}", "1234.5", "1,234 ± 1+? IOPS", "simulated"],
        ["B", "99", "99.00 ± 0.01+? IOPS", "measured"],
    ]

    page = Page(folder / "report.html")
    assert ("script" in page.tags, "b" in page.tags) == (False, False)
    assert all(it in page.text for it in (HOSTILE, "Test system", "ran for 60 s", "every 4 µs"))
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert base64.b64encode(stem.with_suffix(".svg").read_bytes()).decode() in "".join(page.links)

    markdown = (folder / "report.md").read_text()
    header, _, first, *_ = (line for line in markdown.splitlines() if line.startswith("|"))
    assert "<" not in markdown
    assert len(re.findall(r"(?<!\\)\|", first)) == header.count("|")

    book = openpyxl.load_workbook(folder / "report.xlsx")
    assert all(it.data_type != "f" for sheet in book for row in sheet for it in row)
    (native,) = book["Tests"]._charts
    cells = book["Tests"][native.series[0].val.numRef.f.partition("!")[2].replace("$", "")]
    assert [cell.value for (cell,) in cells] == [1234.5, 99]


def test_a_saved_report_makes_the_same_charts_whatever_changed_since(store, load, tmp_path):
    trace = load(TRACE, "a=1:2")
    run = measured(store, "A", reviews.load(1000, 5))
    first = build_report(store, spec_of(run, trace, metrics=["speed"]), tmp_path / "first")
    store.drives.change(store.drives.of_run(run).id, DriveChange(name="renamed"))
    measured(store, "A", reviews.load(2000, 5))
    analyse_again(store, trace.id, ImportOptions.parse(["a=3:4", "b=5:6"]), None)
    spec = read_document(tmp_path / "first" / "report.yaml").validate(ReportSpec)
    again = build_report(store, spec, tmp_path / "again")
    assert (again.files, len(again.charts)) == (first.files, 2)
    for name in (it for it in first.files if it.startswith("charts/") or it.endswith(".yaml")):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()
    assert "has gained segments" in again.warnings[0]


def test_serial_numbers_and_hosts_can_be_left_out(store, tmp_path):
    warned = reviews.load(1, 1, warnings=["dut-box lost S64GNX0."])
    bench = {"host": {"url": "ssh://dut-box"}}
    run = measured(store, "A S64GNX0", warned, serial="S64GNX0", bench=bench)

    def leaks(redact):
        folder = tmp_path / str(redact)
        index = build_report(store, spec_of(run, metrics=["speed"], redact=redact), folder)
        with zipfile.ZipFile(folder / "report.xlsx") as book:
            contents = {name: book.read(name) for name in book.namelist()}
        contents |= {name: (folder / name).read_bytes() for name in index.files}
        return [name for name, it in contents.items() if re.search(rb"(?i)s64gnx0|dut-box", it)]

    assert len(leaks(redact=False)) >= 8
    assert leaks(redact=True) == []


def test_a_new_report_replaces_only_our_own_files(store, tmp_path):
    run, out = measured(store, "A", reviews.load(1, 1)), tmp_path / "out"

    def report(metric, folder=out):
        build_report(store, spec_of(run, metrics=[metric]), tmp_path / metric)
        deliver(tmp_path / metric, folder)

    report("speed")
    (out / "charts" / "mine.png").write_text("mine")
    (out / "report.yaml").write_text("edited")
    report("power")
    assert sorted(it.stem for it in out.glob("charts/*.png")) == [f"{READ}-average-power", "mine"]
    assert (out / "report.1.yaml").read_text() == "edited"
    (tmp_path / "report.md").write_text("my own review")
    with pytest.raises(Refused, match="not from a report of ours"):
        report("peak", tmp_path)


@pytest.mark.parametrize("count", [1, 3, 15])
def test_no_text_leaves_the_picture_or_covers_other_text(store, load, count):
    long = "Consolidated Semiconductor Datacenter Mixed-Use E1.S 15 mm Self-Encrypting "
    runs = [
        whole_review(
            store, long * (at % 3) + f"D{at}", 10 ** (3 + at % 4), 3 + at, simulated=not at
        )
        for at in range(count)
    ]
    runs.append(
        load(TRACE, *(f"{long[: at * 9]}{at}={at / 9}:{at / 9 + 0.1}" for at in range(count)))
    )
    for chart in {it.kind: it for it in reversed(charts_of(store, *runs).values())}.values():
        canvas = Canvas(chart, Theme(width_px=800))
        draw(chart, canvas)
        figure = canvas.finish()
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = [text.get_window_extent(renderer).padded(-1) for text in figure.texts]
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2)), chart.id


@pytest.mark.parametrize("tag", ["mixed", "sweep", "sizes", "torture"])
def test_no_tag_costs_a_step_its_bars(store, tag):
    run = measured(store, "A", reviews.load(1000, 5, tag=tag))
    assert bars(charts_of(store, run)[f"{READ}-{tag}-average-power"]) == [("A", 5)]


def test_a_chart_carries_only_the_findings_that_bear_on_its_figure(store):
    load = reviews.load(1000, 5)
    load.add_finding("polled", "Spot readings.")
    charts = charts_of(store, measured(store, "A", load))
    assert footnotes(charts[f"{READ}-average-power"]) == [
        "[1] The figures rest on spot readings, and not on a stream."
    ]
    assert footnotes(charts[f"{READ}-speed"]) == []

"""Figures from spreadsheets, and drives' labels."""

import io
import re
from datetime import date

import openpyxl
import pytest

from rig.errors import BadInput, NotFound, Refused
from rig.importers.entered import enter_figures
from rig.models.labels import DriveChange
from rig.models.outcomes import EnteredFigure
from rig.reports.entered_units import read_test, standard_unit
from tests.support.reviews import measured

SHEET = "drive,test,value,unit,date\nOld,idle,1234.5,mW,2024-05-01\n"


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("2024")
    for row in (["Results"], ["Unit", "Date", "Drive", "Test", "Value"]):
        sheet.append(row)
    sheet.append(["mW", date(2024, 5, 1), "Old", "idle", 1234.5])
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        SHEET,
        SHEET.replace(",", ";").replace(".", ","),
        SHEET.replace("1234.5", '"1,234.5"'),
        ("Last year\n\n" + SHEET.replace(",", "\t")).encode("utf-16"),
        workbook(),
    ],
    ids=["plain", "semicolons", "thousands", "utf16", "xlsx"],
)
def test_a_sheet_however_it_was_saved(store, saved, content):
    run = enter_figures(store, saved(content))
    expected = EnteredFigure(drive="Old", test="idle", value=1234.5, unit="mW", date="2024-05-01")
    assert (run.kind, run.entered, run.warnings) == ("entered", [expected], [])
    assert store.catalog.get(run.id) == run


@pytest.mark.parametrize(
    ("test", "unit", "expected"),
    [
        ("128k seq read", "GiB/s", ("128k seq read", "throughput", 1073.741824)),
        ("4k read 99.99th percentile latency", "ms", ("4k read", "latency_p99.99", 0.001)),
        ("4k read, peak power", "watts", ("4k read", "peak_sample", 1)),
        ("peak 4k read power", "mW", ("peak 4k read", "mean_power", 0.001)),
        ("Slumber", "W", ("Slumber", "idle_power", 1)),
        ("4k read", "IOPS per watt", ("4k read", "iops_per_watt", 0.001)),
    ],
)
def test_the_unit_and_the_words_give_the_metric(test, unit, expected):
    figure = EnteredFigure(drive="", test=test, value=1, unit=standard_unit(unit))
    assert read_test(figure) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (SHEET.replace("mW", "Mb/s"), "row 2: the unit 'Mb/s' may be bits"),
        (SHEET.replace("mW", "hp"), "row 2: 'hp' is not a unit"),
        (SHEET.replace("1234.5", '"1,234"'), "may have decimals or thousands"),
        (SHEET.replace("1234.5", "1,234.5"), "more cells than the header"),
        (SHEET.replace("1234.5", "-3"), "cannot be a drive's figure"),
        (SHEET + "old,Idle,7,mW,\n", "two values"),
        ("drive,idle mW\nOld,3\n", "one figure in each row"),
    ],
    ids=range(7),
)
def test_a_doubtful_sheet_is_refused_whole(store, saved, content, expected):
    with pytest.raises(BadInput, match=re.escape(expected)):
        enter_figures(store, saved(content))
    assert (store.catalog.newest(1, 0), store.drives.all()) == ([], [])


def test_a_label_outlasts_runs_and_renaming(store):
    first, other = measured(store, "A"), measured(store, "B")
    change = DriveChange(name="Acme", capacity="2TB", rated_power="8.5W", tags=["U.2"])
    store.drives.change(store.drives.find(first.id[:8]).id, change)
    later = measured(store, "A")
    label = store.drives.find("acme")
    assert (label.runs, label.capacity_bytes) == ([later.id, first.id], 2 * 10**12)
    assert store.drives.named("A") == label
    cleared = store.drives.change(label.id, DriveChange(capacity=None))
    assert (cleared.capacity_bytes, cleared.rated_power_w, cleared.tags) == (None, 8.5, ["U.2"])
    with pytest.raises(Refused, match="Another drive is called"):
        store.drives.change(store.drives.of_run(other).id, DriveChange(name="ACME"))
    with pytest.raises(NotFound, match="Did you mean 'Acme'"):
        store.drives.find("Acmee")

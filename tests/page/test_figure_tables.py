"""The page gives every figure as the run's JSON does, and so as every other output does."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from rig.storage.store import Store
from tests.support.every_figure import EXPECTED, run_with_every_figure

pytestmark = pytest.mark.browser


def test_the_page_shows_each_figures_own_text(rig, page):
    run = run_with_every_figure(Store(Path(os.environ["RIG_DATA"])))
    http = rig.serve()
    figures = {it["name"]: it["figures"] for it in http.get(f"/runs/{run.id}").json()["segments"]}
    table = {it["key"]: it for it in http.get("/figures").json()}
    assert (table["iops"]["unit"], table["iops"]["better"]) == ("IOPS", "higher")

    page.goto(f"{http.url}/#/runs/{run.id}")
    expect(page.locator("[data-figure=wake_latency]").first).to_have_text("8.0 ± 1.0 ms")
    cells = page.locator("[data-figure]").evaluate_all(
        "all => all.map(c => [c.closest('tr').cells[0].innerText, c.dataset.figure, c.innerText])"
    )
    assert sorted(map(tuple, cells)) == sorted(
        (name, key, found["text"])
        for name, own in figures.items()
        for key, found in own.items()
        if table[key]["shown_in"] != "details"
    )

    page.get_by_text("Every figure", exact=True).last.click()
    rows = page.locator("details tbody tr")
    expect(rows).to_have_count(sum(map(len, figures.values())))
    listed = rows.evaluate_all("all => all.map(row => [...row.cells].map(it => it.innerText))")
    for name, _, key, text, _, note in listed:
        assert text == figures[name][key]["text"] == EXPECTED[name].get(key, text)
        spoiled = "in doubt: page_cache" if name == "4k random read QD2" else ""
        assert note == (figures[name][key]["withheld"] or spoiled)


def test_picked_runs_are_compared_as_rest_compares_them(rig, page):
    http = rig.serve()
    ids = {}
    for name, watts in (("old", 2), ("new", 3), ("again", 2)):
        rows = (f"{at / 1000},{watts + at % 7 / 100}\n" for at in range(2000))
        answer = http.post(
            "/imports", content="time s,power W\n" + "".join(rows), params={"name": name}
        )
        ids[name] = answer.raise_for_status().json()["id"]

    def shown_and_given(**sides):
        given = http.get(
            "/diff", params={side: [ids[it] for it in of] for side, of in sides.items()}
        )
        mean = next(it for it in given.json()["rows"] if it["figure"] == "mean_power")
        row = page.get_by_role("row").filter(has_text="average power")
        expect(row).to_contain_text(mean["text"])
        expect(row).to_contain_text(mean["verdict"])
        return mean["verdict"], round(mean["difference"], 3)

    page.goto(f"{http.url}/#/compare")
    for name in ids:
        page.get_by_label(f"Pick {name}").check()
    assert shown_and_given(first=["old"], second=["new"]) == ("higher", 1)
    expect(page.get_by_text("The spread between runs is unknown")).to_be_visible()
    page.get_by_label("Side of again").select_option("second")
    assert shown_and_given(first=["old"], second=["new", "again"]) == ("unclear", 0.5)

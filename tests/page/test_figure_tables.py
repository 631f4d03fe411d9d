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
    for name, _, key, text, note in listed:
        assert text == figures[name][key]["text"] == EXPECTED[name].get(key, text)
        spoiled = "in doubt: page_cache" if name == "4k random read QD2" else ""
        assert note == (figures[name][key]["withheld"] or spoiled)

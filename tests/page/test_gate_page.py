"""Metadata, baselines and the gate, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.api.test_gate_commands import imported

pytestmark = pytest.mark.browser


def test_runs_become_a_baseline_that_fails_a_worse_one(rig, page):
    http = rig.serve()
    for watts in (2, 2.001, 2.002):
        imported(http, watts, "build=1.1")
    worse = imported(http, 2.06, "build=1.10", "fan=off")
    page.goto(f"{http.url}/#/compare?search=build%3D1.1")
    picks, dialog = page.get_by_label("Pick upload.csv"), page.get_by_role("dialog")
    expect(picks).to_have_count(3)
    for pick in picks.all():
        pick.check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Table of segments").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 3
    page.get_by_role("button", name="Save as a baseline").click()
    dialog.get_by_label("Name", exact=True).fill("release")
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)

    page.goto(f"{http.url}/#/runs/{worse}")
    page.get_by_role("button", name="Edit").click()
    dialog.get_by_label("Metadata").fill("build=1.10\nambient")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("is not KEY=VALUE")
    dialog.get_by_label("Metadata").fill("build=1.10\nambient=<b>40C")
    dialog.get_by_role("button", name="Save").click()
    expect(page.get_by_text("ambient=<b>40C")).to_be_visible()
    page.get_by_role("button", name="Gate").click()
    dialog.get_by_role("button", name="Judge").click()
    expect(page.get_by_role("region", name="Gate")).to_contain_text("All +2.9%: power rose")
    stored = http.get(f"/runs/{worse}").json()
    assert (stored["verdict"], stored["meta"]) == ("fail", {"build": "1.10", "ambient": "<b>40C"})

"""What the page shows or exports is what the service holds."""

import re
import time

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.support.browser import drawn, press, region, select_range
from tests.support.command import wait_for
from tests.support.past_runs import upload_ramp
from tests.support.runs import idle_step

pytestmark = pytest.mark.browser


def save_range(page, name, start_s, end_s):
    select_range(page, start_s, end_s).get_by_label("Segment's name").fill(name)
    press(page, "Save as segment")


def test_two_tabs_agree_on_a_segment_which_can_be_renamed_and_removed(rig, page):
    http = rig.serve()
    page.refusals.append("status of 409")
    run_id, other = upload_ramp(http), page.context.new_page()
    for tab in (other, page):
        tab.goto(f"{http.url}/#/runs/{run_id}")
        drawn(tab)
    save_range(other, "tabs", 1, 2)
    rows = [region(tab, "Segments").get_by_role("row", name="tabs") for tab in (other, page)]
    expect(rows[0]).to_contain_text("1.5")
    save_range(page, " tabs ", 6, 7)
    expect(page.get_by_role("dialog")).to_contain_text("It is now 1 to 2 s, with 1.5")
    press(page, "Replace it")
    for row in rows:
        expect(row).to_contain_text("6.5")

    press(rows[1], "Rename")
    page.get_by_role("dialog").get_by_label("Segment's name").fill("late")
    page.keyboard.press("Enter")
    press(region(other, "Segments").get_by_role("row", name="late"), "Remove")
    press(other, "Remove it")
    expect(region(page, "Segments").get_by_role("row", name="6.5")).to_have_count(0)
    window = {"name": "x" * 300, "start_s": 1, "end_s": 2}
    assert http.post(f"/runs/{run_id}/windows", json=window).json()["field"] == "name"


def test_downloads_hold_what_they_promise(rig, page, tmp_path):
    http = rig.serve()
    run_id = upload_ramp(http)
    page.goto(f"{http.url}/#/runs/{run_id}")
    drawn(page)
    press(select_range(page, 3.5, 4), "Export range")
    page.get_by_label("Format").select_option("xlsx")
    with page.expect_download() as download:
        press(page, "Download")
    download.value.save_as(tmp_path / "range.xlsx")
    rows = [
        row for sheet in openpyxl.load_workbook(tmp_path / "range.xlsx") for row in sheet.values
    ]
    numbers = [{round(it, 4) for it in row if isinstance(it, float)} for row in rows]
    assert any({3.745, 1.8725} <= it for it in numbers)

    page.goto(f"{http.url}/#/compare?runs={run_id}")
    with page.expect_download() as download:
        press(page, "Markdown")
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    text = saved.read_text()
    shown = re.findall(r"^!\[.*\][\[(](.+)[\])]$", text, re.M)
    assert shown and set(shown) == set(re.findall(r"^\[(.+)\]: data:image/png", text, re.M))


def test_a_cancelled_run_stays_resumable_and_its_pause_shows_as_long_as_it_was(rig, page):
    http = rig.serve()
    steps = [idle_step(), idle_step(duration="3s")]
    run_id = http.post("/runs", json={"sequence": {"name": "cut", "steps": steps}}).json()["id"]
    path = f"/runs/{run_id}"
    wait_for(lambda: http.get(path).json()["segments"])
    http.post(f"{path}/cancel")
    wait_for(lambda: http.get(path).json()["state"] == "cancelled")
    cancelled_s = time.monotonic()
    window = {"name": "over the end", "start_s": 0.1, "end_s": 60}
    saved = http.post(f"{path}/windows", json=window).json()["segments"][-1]
    for name in "abcd":
        upload_ramp(http, name)
    page.goto(f"{http.url}/#/start")
    time.sleep(max(cancelled_s + 4 - time.monotonic(), 0))
    paused_s = time.monotonic() - cancelled_s
    press(region(page, "Queue"), "Resume")
    wait_for(lambda: http.get(path).json()["state"] == "finished")

    source = http.get(path).json()["sources"][0]
    assert paused_s <= source["pauses_s"][0] <= time.monotonic() - cancelled_s
    drawn_window = {key: saved[key] for key in ("start_s", "end_s")}
    stats = http.get(f"{path}/stats", params=drawn_window).json()
    assert (stats["samples"], stats["mean_w"]) == (
        saved["power"]["samples"],
        saved["power"]["mean_w"],
    )
    gap_end_s = source["captures"][1]["start_s"]
    page.goto(f"{http.url}/#/runs/{run_id}?from={gap_end_s - 0.3}&to={gap_end_s - 0.2}")
    expect(page.locator("output")).to_contain_text("No samples: the run paused for")


def test_a_live_runs_readout_stays_and_a_peak_is_marked(rig, page):
    http = rig.serve()
    run_id = http.post("/recordings", json={}).json()["id"]
    page.goto(f"{http.url}/#/runs/{run_id}")
    drawn(page).hover(position={"x": 400, "y": 100})
    readouts = set()
    while len(readouts) < 3:
        readouts.add(page.locator("output").inner_text())
        page.wait_for_timeout(100)
    assert all(" s: " in it for it in readouts)
    press(page, "Go to peak")
    expect(page.locator("output")).to_contain_text(re.compile("The peak of .* is marked"))

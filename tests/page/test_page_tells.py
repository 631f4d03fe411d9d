"""The page says what happened, and names its own control for what to do."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.test_exchange import SHEET
from tests.support.browser import drawn, press, region
from tests.support.command import wait_for
from tests.support.past_runs import upload_ramp
from tests.support.runs import idle_step, io_step

pytestmark = pytest.mark.browser


def queue_steps(http, name, *steps):
    return http.post("/runs", json={"sequence": {"name": name, "steps": steps}}).json()["id"]


def state_of(http, run_id):
    return http.get(f"/runs/{run_id}").json()["state"]


def test_a_trip_is_named_and_the_queue_waits_until_the_drive_is_checked(rig, page, simulate):
    bench = simulate().bench_file() | {"limits": {"power": "2.2W"}}
    http = rig.serve("--bench", rig.write("bench.yaml", bench))
    page.goto(http.url)
    expect(region(page, "Outputs").locator(".badge")).to_have_text("on")
    queue_steps(http, "hungry", idle_step(duration="1s"), io_step(duration="20s", queue_depth=8))
    behind = queue_steps(http, "behind", idle_step())
    alert = page.get_by_role("alert").filter(has_text="A limit tripped")
    expect(alert).to_contain_text(re.compile(r"2\.2 W.*[Cc]heck the drive"))
    assert "`rig" not in alert.inner_text()
    expect(region(page, "Queue")).to_contain_text("It waits until the outputs are switched on")
    expect(region(page, "Queue").locator(".badge")).to_have_text(["queued", "failed"])
    press(region(page, "Outputs"), "Switch on")
    expect(page.get_by_role("dialog")).to_contain_text("Have you checked the drive?")
    assert state_of(http, behind) == "queued"
    press(page.get_by_role("dialog"), "Switch on")
    wait_for(lambda: state_of(http, behind) == "finished")
    expect(alert).to_have_count(0)


def test_a_recording_that_fails_says_why_on_the_bench(rig, page):
    http = rig.serve("--bench", rig.write("bench.yaml", {"simulator": {"fault": "disconnect@4"}}))
    page.goto(f"{http.url}/#/start")
    run_id = http.post("/recordings", json={"name": "lost"}).json()["id"]
    page.get_by_role("link", name="Bench", exact=True).click()
    wait_for(lambda: state_of(http, run_id) == "failed")
    error = http.get(f"/runs/{run_id}").json()["error"]
    expect(page.get_by_role("alert").filter(has_text="lost failed")).to_contain_text(error)


def test_refusals_name_the_pages_own_controls(rig, page):
    http = rig.serve()
    page.refusals += ["status of 409", "status of 422"]
    http.post("/bench/power", json={"on": False})
    page.goto(f"{http.url}/#/start")
    refusal = page.get_by_role("alert").filter(has_text="outputs are off")
    refusal.get_by_role("link", name="Switch them on under Bench").click()
    press(region(page, "Outputs"), "Switch on")

    press(page, "Record")
    page.get_by_label("Mark's name").fill("  ")
    page.keyboard.press("Enter")
    expect(region(page, "Record")).to_contain_text("A mark needs a name")

    page.goto(f"{http.url}/#/compare")
    press(page, "Upload a capture")
    page.get_by_label("A capture, all").set_input_files(rig.write("old.csv", SHEET))
    press(page, "Upload")
    expect(page.get_by_role("dialog")).to_contain_text("choose Upload figures")
    assert "rig enter" not in page.get_by_role("dialog").inner_text()


def test_a_reader_is_told_so_and_offered_nothing_that_changes_things(rig, page, monkeypatch):
    monkeypatch.setenv("RIG_TOKEN", operator := "operator-0123456789")
    monkeypatch.setenv("RIG_READ_TOKEN", reader := "reader-0123456789")
    http = rig.serve()
    http.headers["Authorization"] = f"Bearer {operator}"
    run_id = upload_ramp(http)
    page.refusals.append("status of 401")
    page.goto(http.url)
    page.get_by_label("Token", exact=True).fill(reader)
    page.keyboard.press("Enter")
    expect(page.get_by_text(re.compile("Signed in as .*reader"))).to_be_visible()
    for view, locked in {
        "bench": ["Switch off", "Cycle", "Record", "Calibrate"],
        "start": ["Start"],
        "compare": ["Upload a capture", "Upload figures", "Name its drive", "Edit", "Delete"],
        f"runs/{run_id}": ["Gate", "Edit", "Delete"],
    }.items():
        page.goto(f"{http.url}/#/{view}")
        for name in locked:
            expect(page.get_by_role("button", name=name, exact=True)).to_be_disabled()
    expect(page.get_by_role("button", name="Export", exact=True)).to_be_enabled()


def test_changes_from_elsewhere_show_and_leave_the_controls(rig, page):
    http = rig.serve()
    page.refusals += ["status of 404", "status of 422"]
    ids = [upload_ramp(http, name) for name in "abc"]
    for run_id, name in zip(ids, "ABC", strict=True):
        http.patch(f"/drives/{run_id}", json={"name": f"drive {name}"})
    http.patch("/drives/drive B", json={"name": "renamed"})
    page.goto(f"{http.url}/#/compare?runs={','.join(ids)}&highlight=drive+B")
    reviewed = page.get_by_label("Reviewed drive")
    expect(reviewed).to_have_value("renamed")
    http.delete(f"/runs/{ids[1]}")
    expect(page.get_by_text("A picked run has been deleted")).to_be_visible()
    expect(reviewed.locator("option")).to_have_text(["drive A", "drive C"])

    page.goto(f"{http.url}/#/runs/{ids[0]}")
    drawn(page)
    http.patch(f"/runs/{ids[0]}", json={"name": "new name"})
    expect(page.get_by_role("heading", name="new name")).to_be_visible()
    http.delete(f"/runs/{ids[0]}")
    expect(page.get_by_text("This run has been deleted")).to_be_visible()
    expect(page.locator("canvas")).to_have_count(0)

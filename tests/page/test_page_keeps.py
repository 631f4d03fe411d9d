"""An action happens once, and a choice is never lost."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import drawn, press, region
from tests.support.command import wait_for
from tests.support.past_runs import ramp, upload_ramp

pytestmark = pytest.mark.browser

LONG_IDLE = "name: long\nsteps:\n  - idle: {duration: 60s}\n"


def test_the_choices_for_a_report_outlast_picks_edits_and_reloads(rig, page):
    http = rig.serve()
    for name in ("first", "second", "third"):
        upload_ramp(http, name)
    page.goto(f"{http.url}/#/compare")
    reviewed, redact = page.get_by_label("Reviewed drive"), page.get_by_label("Leave out serial")
    for name in ("first", "second"):
        page.get_by_label(f"Pick {name}").check()
    reviewed.select_option("second")
    redact.check()
    page.get_by_label("Pick third").check()
    expect(reviewed.locator("option")).to_have_count(3)
    page.reload()
    page.get_by_role("link", name="first").click()
    drawn(page)
    page.get_by_role("link", name="Compare", exact=True).click()
    expect(page.get_by_text("3 picked")).to_be_visible()
    expect(reviewed).to_have_value("second")
    with page.expect_request("**/reports?*") as request, page.expect_download():
        press(page, "Saved report")
    spec = request.value.post_data_json
    assert (spec["redact"], spec["highlight"]) == (True, "second")


def test_an_edit_saves_only_what_was_edited(rig, page):
    http = rig.serve()
    run_id = upload_ramp(http)
    page.goto(f"{http.url}/#/runs/{run_id}")
    press(page, "Edit")
    http.patch(f"/runs/{run_id}", json={"name": "theirs", "add_tags": ["a, b"], "meta": {"k": "v"}})
    page.get_by_role("dialog").get_by_label("Tags").fill("mine")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    run = http.get(f"/runs/{run_id}").json()
    assert (run["name"], sorted(run["tags"]), run["meta"]) == (
        "theirs",
        ["a, b", "mine"],
        {"k": "v"},
    )


def test_an_upload_shows_its_progress_and_going_back_cancels_it(rig, page, tmp_path):
    http = rig.serve()
    page.goto(f"{http.url}/#/compare")
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 50_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    press(page, "Upload a capture")
    page.get_by_label("A capture, all").set_input_files(rig.write("big.csv", ramp(2000)))
    press(page, "Upload")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"[1-9]\d?% sent"))
    with page.expect_event("requestfailed"):
        press(page, "Go back")
    wait_for(lambda: not list((tmp_path / "data").glob("scratch/*")))
    assert http.get("/runs").json() == []


def test_a_double_click_starts_one_run_and_a_recording_waits_in_plain_sight(rig, page):
    http = rig.serve()
    page.goto(f"{http.url}/#/start?suite=yaml")
    page.get_by_label("Sequence in YAML").fill(LONG_IDLE)
    expect(region(page, "Plan")).to_contain_text("destroysnothing")
    page.get_by_role("button", name="Start", exact=True).dblclick(delay=150)
    expect(region(page, "Queue")).to_contain_text("running")
    page.goto(f"{http.url}/#/bench")
    expect(region(page, "Record")).to_contain_text("would wait in the queue, behind long")
    page.get_by_role("button", name="Record", exact=True).dblclick(delay=150)
    expect(region(page, "Record")).to_contain_text("recording is queued behind long")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [it["name"] for it in http.get("/bench/queue").json()] == ["long", "recording"]


def test_a_voltage_being_typed_outlasts_somebody_elses(rig, page):
    http = rig.serve()
    page.goto(http.url)
    outputs = region(page, "Outputs")
    outputs.get_by_role("spinbutton").fill("4.75")
    http.post("/bench/power", json={"volts": {"5V": 5.2}})
    expect(outputs).to_contain_text("It is set to 5.2 V")
    expect(outputs.get_by_role("spinbutton")).to_have_value("4.75")
    expect(outputs.get_by_role("spinbutton")).to_be_focused()


def test_a_copy_of_a_suite_outlasts_a_reload_and_a_refusal_does_not_outlast_its_cause(rig, page):
    http = rig.serve()
    page.goto(f"{http.url}/#/start?suite=idle")
    page.get_by_label("scale").select_option("quick")
    press(page, "Edit as YAML")
    editor, plan = page.get_by_label("Sequence in YAML"), region(page, "Plan")
    expect(editor).to_have_value(re.compile("name: idle"))
    page.wait_for_url(re.compile("suite=yaml"))
    page.reload()
    expect(editor).to_have_value(re.compile("name: idle"))
    expect(page.get_by_text("With scale = quick")).to_be_visible()
    expect(plan.get_by_role("button", name="Start")).to_be_enabled()

    page.refusals.append("status of 422")
    press(page, "Use the YAML's own")
    editor.fill(LONG_IDLE.replace("idle", "idel"))
    plan.get_by_role("button", name="Start").dispatch_event("click")
    expect(plan.get_by_role("alert")).to_contain_text("idel")
    editor.fill(LONG_IDLE)
    expect(page.get_by_role("alert").filter(has_text="idel")).to_have_count(0)
    editor.fill(LONG_IDLE.replace("steps:", "steps"))
    expect(page.locator(".faulty")).to_have_text("2")

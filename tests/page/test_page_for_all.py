"""Every view passes axe-core in both themes, fits a phone, and works by keyboard alone."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.conftest import missing
from tests.support.browser import drawn, press, region, select_range
from tests.support.past_runs import upload_ramp

pytestmark = pytest.mark.browser

CUT_OFF = """() => [document.documentElement, ...document.querySelectorAll(".total, .tiles, dd")]
  .filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.outerHTML.slice(0, 60))"""


@pytest.fixture
def axe():
    if not os.environ.get("RIG_TEST_AXE"):
        missing("needs axe-core: set RIG_TEST_AXE to the path of axe.min.js")
    return Path(os.environ["RIG_TEST_AXE"]).read_text()


def faults(page, axe):
    found = []
    page.evaluate(axe)
    for theme, width in (("light", 1280), ("dark", 375)):
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 900})
        violations = page.evaluate("axe.run().then((it) => it.violations)")
        found += [
            (theme, it["id"], it["nodes"][0]["html"])
            for it in violations
            if it["impact"] in ("serious", "critical")
        ]
        found += [(width, it) for it in page.evaluate(CUT_OFF)]
    page.set_viewport_size({"width": 1280, "height": 900})
    return found


def test_no_view_has_a_serious_fault_or_is_cut_off(rig, page, axe):
    http = rig.serve()
    ids = [upload_ramp(http, name) for name in ("first", "second")]
    page.goto(http.url)
    press(page, "Record")
    page.get_by_label("Mark's name").fill("m" * 150)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Marked mmm")).to_be_visible()
    expect(region(page, "Live").locator(".total")).to_contain_text("mW")
    assert faults(page, axe) == []

    press(page, "Stop and see figures")
    drawn(page)
    select_range(page, 0.1, 0.9)
    press(page, "Explain the power")
    page.get_by_text("Its shape").first.click()
    page.get_by_text("Every figure").click()
    assert faults(page, axe) == []
    press(page, "Export")
    assert faults(page, axe) == []

    page.goto(f"{http.url}/#/start")
    expect(region(page, "Plan")).to_contain_text("Destroys")
    assert faults(page, axe) == []
    press(page, "Edit as YAML")
    expect(page.get_by_label("Sequence in YAML")).to_be_visible()
    assert faults(page, axe) == []

    page.goto(f"{http.url}/#/compare?runs={','.join(ids)}")
    expect(region(page, "Charts").get_by_role("img").first).to_be_visible()
    assert faults(page, axe) == []


def tab_to(page, target):
    expect(target).to_be_enabled()
    for _ in range(80):
        if target.evaluate("it => it === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def test_a_run_is_started_read_and_deleted_by_keyboard_alone(rig, page):
    def activate(role, name):
        tab_to(page, page.get_by_role(role, name=name, exact=True))
        page.keyboard.press("Enter")

    http = rig.serve()
    page.goto(http.url)
    activate("link", "Start")
    activate("button", "Edit as YAML")
    expect(page.get_by_label("Sequence in YAML")).to_be_focused()
    page.keyboard.press("Control+A")
    # At one go, as a pause between keys would have the half-typed YAML planned and refused.
    page.keyboard.insert_text("{name: keys, steps: [{idle: {duration: 500ms, settle: 10ms}}]}")
    expect(region(page, "Plan")).to_contain_text("destroysnothing")
    activate("button", "Start")
    expect(region(page, "Queue")).to_contain_text("finished")
    activate("link", "keys")
    tab_to(page, drawn(page))
    page.keyboard.type("+s")
    tab_to(page, page.get_by_label("Segment's name"))
    page.keyboard.type("typed\n")
    expect(region(page, "Segments").get_by_role("row", name="typed").first).to_be_visible()
    activate("button", "Delete")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Delete", exact=True)).to_be_focused()
    page.keyboard.press("Enter")
    page.refusals.append("status of 404")  # the open page may ask after the run once more
    activate("button", "Delete for good")
    expect(page.get_by_text("There are no runs yet")).to_be_visible()

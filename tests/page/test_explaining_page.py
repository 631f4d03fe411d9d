"""Stepping through events, and reading an explanation."""

import pytest
from playwright.sync_api import expect

import rig as powerrig
from tests.rig.test_explain import as_csv
from tests.support.bursts import with_trains

pytestmark = pytest.mark.browser


def test_every_door_gives_the_same_events_and_explanation(rig, page):
    http = rig.serve()
    content = as_csv(with_trains(1, [(2, 0.02, 1)], length_s=12))
    run_id = http.post("/imports", content=content).json()["id"]
    found = http.get(f"/runs/{run_id}/events-above", params={"above": "0.5W"}).json()
    explained = http.get(f"/runs/{run_id}/explanation").json()
    assert (found["count"], rig.json("events", run_id, "--above", "0.5W")) == (6, found)
    assert rig.json("explain", run_id, "--url", http.url) == explained
    with powerrig.connect(http.url) as bench:
        assert bench.events(run_id, "0.5W", "all").model_dump(mode="json") == found
        assert bench.explain(run_id).model_dump(mode="json") == explained

    page.goto(f"{http.url}/#/runs/{run_id}")
    events = page.get_by_role("region", name="Events")
    events.get_by_label("Above").fill("0.5W")
    page.keyboard.press("Enter")
    expect(events).to_contain_text(f"1 of 6. {found['events'][0]['text']}")
    events.get_by_role("button", name="Previous event").click()
    expect(events).to_contain_text(f"6 of 6. {found['events'][5]['text']}")
    expect(page.locator("output")).to_contain_text("120 ms in view")

    page.get_by_role("button", name="Explain the power").click()
    expect(page.get_by_text(explained["segments"][0]["sentences"][1])).to_be_visible()
    page.get_by_text("Its shape").click()
    expect(page.get_by_role("img", name="The share of the time above")).to_be_visible()

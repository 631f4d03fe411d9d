"""The operator's path, in Chromium, against a real `rig serve`."""

import re
import signal
import zipfile
from urllib.parse import parse_qsl

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from tests.support.browser import drawn, press, region
from tests.support.command import wait_for
from tests.support.past_runs import upload_ramp

pytestmark = pytest.mark.browser

MARKUP = '<marquee><img src=x onerror="throw 1">&amp;'
SEQUENCE = f"""name: '{MARKUP}'
steps:
  - workload: {{pattern: random, block_size: 4k, read: 0%, duration: 500ms, span: 1MiB}}
    name: '{MARKUP}'
    limits: {{mean_power: {{max: 1mW}}}}
  - idle: {{duration: 4s, settle: 100ms}}
"""


def in_address(page, *names):
    query = dict(parse_qsl(page.evaluate("location.hash").partition("?")[2]))
    return [float(query[name]) for name in names]


def highest_ink(canvas):
    """Where the topmost blue pixel is, as shares of the canvas's width and height."""
    return canvas.evaluate("""canvas => {
      const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      for (let at = 0; at < data.length; at += 4)
        if (data[at + 3] > 60 && data[at + 2] > data[at] + 90)
          return [(at / 4 % canvas.width) / canvas.width, at / 4 / canvas.width / canvas.height];
    }""")


def test_the_bench_is_watched_switched_and_recorded_across_a_restart(rig, page, simulate):
    simulator = simulate()
    bench = "--bench", rig.write("bench.yaml", simulator.bench_file())
    http = rig.serve(*bench)
    page.goto(http.url)
    live, outputs = region(page, "Live"), region(page, "Outputs")
    expect(page.get_by_text("SIMULATED BENCH", exact=True)).to_be_visible()
    expect(live.locator(".total")).to_have_text(re.compile(r"6[12]\d\.\d mW"))  # its profile's 0.62

    volts = outputs.get_by_role("spinbutton")
    for typed in ("12", "4.75"):
        volts.fill(typed)
        volts.press("Enter")
    expect(live.get_by_role("cell", name=re.compile(r"4\.7[45]\d V"))).to_be_visible()
    assert not [it for it in simulator.truth().commands if re.search("5v.* 12000", it, re.I)]
    press(outputs, "Switch off")
    page.keyboard.press("Enter")  # the safe answer has the focus
    assert http.get("/bench/power").json()["on"]
    press(outputs, "Switch off")
    press(page.get_by_role("dialog"), "Switch off")
    expect(live.locator(".total")).to_have_text(re.compile(r"^-?0[. ]"))
    press(outputs, "Switch on")
    expect(outputs.locator(".badge")).to_have_text("on")

    page.refusals.append("net::ERR_")
    http.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    expect(live.locator(".total")).to_have_text("-")
    http.process.terminate()
    http.process.send_signal(signal.SIGCONT)
    http.process.wait(30)
    rig.serve(*bench, "--port", http.url.rpartition(":")[2])
    expect(live.locator(".total")).to_contain_text("mW")
    expect(page.get_by_text("Reconnecting")).to_be_hidden()

    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.keyboard.press("Enter")
    page.get_by_label("Mark's name").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Marked {MARKUP} at")).to_be_visible()
    expect(live).to_contain_text("The run keeps these samples")
    http.post("/bench/power", json={"on": False})
    expect(outputs.locator(".badge")).to_have_text("off")
    press(page, "Stop and see figures")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(region(page, "Segments").get_by_role("button", name=MARKUP)).to_be_visible()
    expect(page.get_by_text("SIMULATED: no physical drive")).to_be_visible()


def test_a_sequence_is_checked_confirmed_cancelled_and_resumed(rig, page):
    http = rig.serve()
    page.goto(f"{http.url}/#/start")
    plan, queue, dialog = region(page, "Plan"), region(page, "Queue"), page.get_by_role("dialog")
    expect(queue).to_contain_text("Nothing has run yet")
    page.get_by_label("duration").fill("10 min")
    expect(plan).to_contain_text(re.compile(r"about 60(\.\d)? min.*about [\d.]+ GB.*Destroys"))
    press(page, "Edit as YAML")
    editor = page.get_by_label("Sequence in YAML")
    expect(editor).to_have_value(re.compile("name: demo"))
    expect(page.get_by_text("With duration = 10 min")).to_be_visible()
    press(page, "Use the YAML's own")

    page.refusals.append("status of 422")
    editor.fill(SEQUENCE.replace("settle", "setle"))
    expect(region(page, "Sequence")).to_contain_text("Did you mean 'settle'")
    expect(page.locator(".faulty")).to_have_text("6")
    expect(plan.get_by_role("button", name="Start")).to_be_disabled()
    editor.fill(SEQUENCE)
    press(plan, "Start")
    expect(dialog).to_contain_text("Destroys")
    assert http.get("/runs").json() == []
    press(dialog, "Destroy the data and start")

    expect(queue).to_contain_text(re.compile(r"2 of 2: idle.* left"))
    press(queue, "Cancel")
    press(dialog, "Cancel the run")
    press(queue, "Resume")
    queue.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("finished", exact=True)).to_be_visible()
    (run,) = http.get("/runs").json()
    segment = http.get(f"/runs/{run['id']}").json()["segments"][0]
    row = region(page, "Segments").get_by_role("row", name=MARKUP).first
    expect(row.get_by_role("cell")).to_contain_text(
        ["fail", segment["figures"]["mean_power"]["text"]]
    )
    assert run["attempt"] == 2
    drawn(page)


def test_a_trace_zooms_to_one_sample_and_its_address_holds_the_view(rig, page, tmp_path):
    indices = np.r_[0:600_000, 700_000:1_000_000]
    watts = np.where(indices == 345_678, 9, 0.05 + indices % 2 / 100)
    table = {"time_us": indices * 4, "power_w": watts, "DEVSLP digital": indices // 500_000}
    pq.write_table(pa.table(table), tmp_path / "spike.parquet")
    http = rig.serve()
    page.goto(f"{http.url}/#/compare")
    expect(page.get_by_text("There are no runs yet")).to_be_visible()
    press(page, "Upload a capture")
    page.get_by_label("A capture, all").set_input_files(tmp_path / "spike.parquet")
    press(page, "Upload")
    canvas = drawn(page)
    expect(region(page, "Segments")).to_contain_text("as the trace has gaps")
    box = canvas.bounding_box()

    def x_of(time_s):
        return 72 + (box["width"] - 86) * time_s / 4

    across, down = highest_ink(canvas)
    assert (across * box["width"], down < 0.15) == (pytest.approx(x_of(1.382712), abs=3), True)
    canvas.hover(position={"x": x_of(2.6), "y": 100})
    expect(page.locator("output")).to_contain_text("no samples")

    drag = {
        "source_position": {"x": x_of(1.2), "y": 99},
        "target_position": {"x": x_of(2), "y": 99},
    }
    canvas.drag_to(canvas, **drag)
    page.get_by_label("Segment's name").fill(MARKUP)
    start_s, end_s = in_address(page, "a", "b")
    assert (start_s, end_s) == pytest.approx((1.2, 2), abs=0.01)
    mean_w = watts[(indices * 4e-6 >= start_s) & (indices * 4e-6 < end_s)].mean()
    expect(region(page, "Range")).to_contain_text(f"mean{mean_w * 1e3:.1f} ±")
    press(page, "Save as segment")
    expect(region(page, "Segments").get_by_role("row", name=MARKUP)).to_contain_text("9.00")

    canvas.click(position={"x": x_of(1.39), "y": 60})
    expect(page.locator("output")).to_contain_text("400 µs in view, every sample")
    assert np.mean(in_address(page, "from", "to")) == pytest.approx(1.382714)
    for _ in range(6):
        page.keyboard.press("+")
    page.get_by_label("Log scale").check()
    expect(page.locator("output")).to_contain_text("40 µs in view")
    view_s = in_address(page, "from", "to")
    page.reload()
    picture = drawn(page).evaluate("canvas => canvas.toDataURL()")
    expect(page.locator("output")).to_contain_text("40 µs in view")
    expect(page.get_by_label("Log scale")).to_be_checked()
    assert in_address(page, "from", "to") == view_s
    press(page, "Dark")
    assert canvas.evaluate("canvas => canvas.toDataURL()") != picture
    page.go_back()
    expect(page.locator("output")).to_contain_text("4 s in view")


def test_runs_are_found_labelled_compared_downloaded_and_deleted(rig, page, monkeypatch):
    monkeypatch.setenv("RIG_TOKEN", token := "0123456789abcdef")
    http = rig.serve()
    http.headers["Authorization"] = f"Bearer {token}"
    for name in ("first", "second"):
        upload_ramp(http, name)
    page.goto(f"{http.url}/#/compare")
    page.refusals.append("status of 401")
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")
    dialog, rows = page.get_by_role("dialog"), region(page, "Runs").locator("tbody tr")
    press(rows.nth(0), "Name its drive")
    dialog.get_by_label("Name").fill(f"drive {MARKUP}")
    page.keyboard.press("Enter")
    expect(rows.nth(0)).to_contain_text(f"drive {MARKUP}")
    press(rows.nth(1), "Edit")
    dialog.get_by_label("Name").fill(MARKUP)
    dialog.get_by_label("Tags").fill(f"retest, {MARKUP}")
    page.keyboard.press("Enter")
    expect(rows.nth(1)).to_contain_text("retest")

    page.get_by_label("Pick second").check()
    page.get_by_label("Search").fill("RETEST")
    expect(rows).to_have_count(1)
    page.get_by_label(f"Pick {MARKUP}").check()
    page.get_by_label("Test", exact=True).select_option("4k random read QD1")
    chart = page.get_by_alt_text("4k random read QD1: power against speed")
    expect(chart).to_be_visible()
    page.get_by_label("Test", exact=True).select_option("power trace")
    expect(region(page, "Charts").get_by_role("img")).to_have_count(2)
    page.reload()
    expect(region(page, "Charts").get_by_role("img")).to_have_count(2)
    assert region(page, "Charts").get_by_role("img").first.evaluate("it => it.naturalWidth") > 0

    press(rows, "Export")
    dialog.get_by_label("Format").select_option("archive")
    expect(dialog).to_contain_text("with checksums")
    with page.expect_download() as download:
        press(dialog, "Download")
    assert "run.json" in zipfile.ZipFile(download.value.path()).namelist()
    press(rows, "Delete")
    press(dialog, "Delete for good")
    expect(page.get_by_text("No run has all of those words")).to_be_visible()
    wait_for(lambda: [it["name"] for it in http.get("/runs").json()] == ["second"])

    page.refusals.append("status of 404")
    page.goto(f"{http.url}/#/runs/none")
    expect(page.get_by_role("alert").filter(has_text="No run has the id")).to_be_visible()
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/api/v1/bench/live")).to_be_visible()
    assert "frame-ancestors 'none'" in http.get(f"{http.url}/").headers["content-security-policy"]

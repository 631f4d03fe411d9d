"""Headless Chromium, which can reach nothing but loopback."""

import contextlib
import os
import shutil

_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def chromium_path():
    names = [os.environ.get("RIG_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=[_ONLY_LOOPBACK])


def drawn(page):
    """The trace's canvas, once it shows what the address names."""
    canvas = page.locator("canvas.zoomable:not([aria-busy])")
    page.get_by_text(" in view, ").or_(page.locator("output", has_text=" s: ")).first.wait_for()
    canvas.wait_for()
    return canvas


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def select_range(page, start_s, end_s):
    panel = region(page, "Range")
    panel.get_by_label("From, s").fill(str(start_s))
    panel.get_by_label("To, s").fill(str(end_s))
    press(panel, "Get figures")
    panel.locator(".tiles").wait_for()
    return panel

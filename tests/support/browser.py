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

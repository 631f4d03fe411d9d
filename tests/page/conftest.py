import re

import pytest
from playwright.sync_api import expect

from tests.conftest import missing
from tests.support.browser import chromium, chromium_path

WAIT_MS = 30_000

expect.set_options(timeout=WAIT_MS)


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        missing("needs Chromium: install it, or set RIG_TEST_CHROMIUM to its path")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails on any console error. Chromium logs a refusal as one, so a test lists its own."""
    context = browser.new_context(viewport={"width": 1280, "height": 1000})
    context.set_default_timeout(WAIT_MS)
    page, errors, hosts = context.new_page(), [], set()
    page.refusals = []
    page.on("console", lambda it: it.type == "error" and errors.append(it.text))
    page.on("pageerror", lambda it: errors.append(f"uncaught {it}"))
    page.on("request", lambda it: hosts.update(re.findall(r"^\w+://([^:/]+)", it.url)))
    yield page
    injected = page.locator("main marquee, header marquee, dialog marquee").count()
    context.close()
    assert [it for it in errors if not any(word in it for word in page.refusals)] == []
    assert (hosts, injected) == ({"127.0.0.1"}, 0)

"""A real Chromium that reaches one server on loopback, and nothing else."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from .server import MERMAID, TOKEN

CHROMIUM = shutil.which("chromium")
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}

needs_chromium = pytest.mark.skipif(
    not (CHROMIUM and MERMAID.exists()), reason="needs chromium, and `npm install` in tests/node"
)


@contextmanager
def chromium():
    expect.set_options(timeout=60_000)
    no_names = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=no_names)


def open_page(browser, server, path, problems, token=TOKEN, **options):
    context = browser.new_context(base_url=server.url, **options)
    context.route(re.compile(f"^(?!{re.escape(server.url)}/)"), lambda route: route.abort())
    page = context.new_page()
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{path}{'&' if '?' in path else '?'}token={token}")
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def node(page, step):
    return page.locator(f'#diagram [data-step="{step}"]')


def expect_status(page, status):
    expect(page.locator("h1 .status")).to_have_text(status)


def refresh(page):
    """Returns once the page has taken up a fresh version of itself."""
    page.evaluate("""new Promise((done) => {
        document.addEventListener("refreshed", () => done(), { once: true });
        document.dispatchEvent(new Event("visibilitychange"));
    })""")

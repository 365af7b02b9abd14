import shutil

import pytest
from playwright.sync_api import sync_playwright

from prostep.cli import main
from tests.support.files import write


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


@pytest.fixture
def tab(browser):
    """It fails the test if a page asks for anything but itself, or has an error."""
    page, requests, errors = browser.new_page(offline=True), [], []
    page.set_default_timeout(15_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    yield page
    assert ([url for url in requests if url.partition("#")[0] != page.url.partition("#")[0]], errors) == ([], [])
    page.close()


@pytest.fixture
def show(tab, tmp_path):
    def opened(*rows):
        assert main(["show", str(write(tmp_path / "r.jsonl", *rows)), "--out", str(tmp_path / "page.html")]) == 0
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    return opened


@pytest.fixture(params=["page", "cell"])
def view(request, show, tab, tmp_path):
    """Open one result on the results page, or as a notebook's cell, which has no script and no security policy."""

    def opened(result):
        if request.param == "page":
            return show(result.to_dict())
        (tmp_path / "cell.html").write_text(f'<!doctype html><meta charset="utf-8">{result._repr_html_()}', "utf-8")
        tab.goto((tmp_path / "cell.html").as_uri())
        return tab

    return opened

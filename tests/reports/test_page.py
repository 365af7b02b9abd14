"""The page, in a real browser."""

import shutil
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from prostep.cli import main
from tests.support import bridge
from tests.support.files import write
from tests.support.results import REASON, branched, filled_with

MARKUP = "</script><script>document.title='hit'</script><!--<script \"'><img src=x.png onerror=alert(1)>{{ 7 * 7 }}&lt;"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def tab(browser):
    """It fails the test if a page asks for anything but itself, or has an error."""
    page, requests, errors = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    yield page
    assert ([url for url in requests if url != page.url], errors) == ([], [])
    page.close()


@pytest.fixture
def show(tab, tmp_path):
    def opened(*rows):
        assert main(["show", str(write(tmp_path / "r.jsonl", *rows)), "--out", str(tmp_path / "page.html")]) == 0
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    return opened


def test_a_result_shows_its_path_branches_evidence_and_cost(show):
    page = show(branched().to_dict())
    for text in (bridge.QUESTION, REASON, "1,200 tokens in", "a model's judgement"):
        expect(page.get_by_text(text)).to_be_visible()
    expect(page.locator(".branch .step")).to_contain_text("rejected 0.40")
    claim, quote = (part.bounding_box() for part in page.locator(".evidence > *").all())
    assert (claim["y"], claim["x"] < quote["x"]) == (quote["y"], True)
    page.get_by_text("1 cited passage").click()
    expect(page.locator("mark")).to_have_text("Ida Varnek was born in Łeba")


def test_markup_stays_text(show):
    page = show(filled_with(MARKUP), branched().to_dict())
    assert page.locator(".question").all_text_contents() == [MARKUP, bridge.QUESTION]
    assert page.locator("mark").first.text_content() == MARKUP
    assert (page.locator("img, #results script").count(), page.title()) == (0, "r.jsonl · prostep")


def test_5000_results_are_filtered_searched_and_walked_by_keyboard(show):
    row = branched().to_dict()
    page = show(
        *(row | {"question": f"Café no{n}?", "status": "deferred" if n % 5 else "verified"} for n in range(5000))
    )
    expect(page.locator("output")).to_have_text("5,000 of 5,000")
    assert page.locator(".result").count() == 50
    page.get_by_label("Status").select_option("verified")
    expect(page.locator("output")).to_have_text("1,000 of 5,000")
    page.get_by_text("Show more").press("Enter")
    expect(page.locator(":focus")).to_contain_text("no250?")
    page.keyboard.type("/CAFE oslo no499")
    assert page.locator(".question").all_text_contents() == ["Café no4990?", "Café no4995?"]
    for key in ("Enter", "j", "k", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".result[open] .question")).to_have_text("Café no4995?")


@pytest.mark.parametrize(("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(22, 24, 29)")])
def test_it_follows_the_theme_and_fits_a_phone(show, scheme, paper):
    page = show(filled_with("W" * 300))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("html")).to_have_css("background-color", paper)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_report_has_its_table_plots_and_each_runs_results(tab, tmp_path, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "codecarbon", None)
    server.script = lambda asked: (
        "<answer>Oslo</answer>" if "No more searches" in asked.prompt else bridge.script(asked)
    )
    questions = write(tmp_path / "q.jsonl", {"question": bridge.QUESTION, "answers": ["Łeba", MARKUP]})
    flags = f"--retriever tests.support.bridge:retriever --model m --base-url {server.url} --strategy tree"
    assert main(["eval", str(questions), *flags.split(), "--strategy", "one_shot", "--out", str(tmp_path)]) == 0
    tab.goto((tmp_path / "report.html").as_uri())
    expect(tab.locator("thead")).to_contain_text("one_shot − tree")
    for name in ("Risk against coverage", "Quality against cost"):
        expect(tab.get_by_role("img", name=name).locator("circle")).to_have_count(2)
    expect(tab.get_by_text(MARKUP).first).to_be_visible()
    tab.get_by_label("Run").select_option("one_shot")
    expect(tab.locator(".result")).to_have_count(1)


def test_a_notebooks_cell_is_the_same_view_with_no_script(tab):
    cell = branched(MARKUP)._repr_html_()
    tab.set_content(cell)
    assert "<script" not in cell
    expect(tab.get_by_text(REASON)).to_be_visible()
    expect(tab.locator(".question")).to_have_text(MARKUP)

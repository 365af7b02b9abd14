"""The results page and the notebook's cell, in Chromium."""

import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

from prostep import Evidence, Passage, Result, Step, Verdict
from prostep.evidence.citations import add_citations
from tests.support import bridge
from tests.support.results import REASON, branched, filled_with

MARKUP = "</script><script>document.title='hit'</script><!--<script \"'><img src=x.png onerror=alert(1)>{{ 7 * 7 }}&lt;"


def test_a_result_shows_its_path_branches_evidence_and_cost(show):
    page = show(branched().to_dict())
    for text in (bridge.QUESTION, REASON, "1,200 tokens in", "a model's judgement"):
        expect(page.get_by_text(text)).to_be_visible()
    expect(page.locator(".branch .step")).to_contain_text("rejected 0.40")
    claim, quote = (part.bounding_box() for part in page.locator(".evidence > *").all())
    assert (claim["y"], claim["x"] < quote["x"]) == (quote["y"], True)
    page.locator(".cited summary").click()
    expect(page.locator("mark")).to_have_text("Ida Varnek was born in Łeba")


def test_markup_stays_text(show):
    page = show(filled_with(MARKUP), branched().to_dict())
    assert page.locator(".question").all_text_contents() == [MARKUP, bridge.QUESTION]
    for place in ("mark", ".reply", ".draft .markdown", ".evidence blockquote bdi"):
        assert page.locator(place).first.text_content() == MARKUP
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
    expect(page.locator(".result:has(:focus)")).to_contain_text("no250?")
    page.keyboard.type("/CAFE oslo no499")
    assert page.locator(".question").all_text_contents() == ["Café no4990?", "Café no4995?"]
    for key in ("Enter", "j", "k", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".result:has(.trace[open]) .question")).to_have_text("Café no4995?")
    page.goto(f"{page.url.partition('#')[0]}#r4990")
    expect(page.get_by_text("Café no4989?")).to_be_in_viewport()
    assert page.locator(".result").count() == 50
    page.get_by_text("Show earlier").click()
    expect(page.locator(".result:has(:focus)")).to_contain_text("no4949?")


@pytest.mark.parametrize(("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(22, 24, 29)")])
def test_it_follows_the_theme_and_fits_a_phone(show, scheme, paper):
    page = show(filled_with("W" * 300))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("html")).to_have_css("background-color", paper)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_notebooks_cell_is_the_same_view_with_no_script(tab):
    cell = branched(MARKUP)._repr_html_()
    tab.set_content(cell)
    assert "<script" not in cell
    expect(tab.get_by_text(REASON)).to_be_visible()
    expect(tab.locator(".question")).to_have_text(MARKUP)


FILLER = "".join(f"Line {n} is filler.\n" for n in range(120))
MANUAL = Passage(f"{FILLER}The pump runs at 40 bar.\n{FILLER}Its seal lasts two years.", "Pump manual", "9f2c41d07ab3")


def answered(answer, passages=(bridge.FOUNDER,), **verdict):
    """A result whose last step gives `answer`, with these fields in its verdict."""
    last = Step(answer=answer, verdict=Verdict(**{"label": "good"} | verdict), id="s2", parent="s1")
    steps = Step(search="anything", passages=passages, id="s1"), last
    return Result(bridge.QUESTION, "verified", answer=answer, steps=steps, sources=passages)


def test_each_marker_opens_its_passage_at_its_own_sentence(view):
    answer = "Ida Varnek was born in Łeba. The pump runs at 40 bar. Its seal lasts two years."
    page = view(add_citations(answered(answer, (bridge.FOUNDER, MANUAL))))
    assert page.locator(".reply a").all_text_contents() == ["[1]", "[2]", "[2]"]
    for number, sentence in enumerate((bridge.FOUNDER.text, "The pump runs at 40 bar.", "Its seal lasts two years.")):
        page.locator(".reply a").nth(number).click()
        expect(page.locator(":target, .target")).to_have_text(sentence)
        expect(page.locator(":target, .target")).to_be_in_viewport()
    expect(page.locator(".passage:has(:target, .target) summary")).to_contain_text("[2] Pump manual")


def test_a_marker_leads_to_the_verifiers_quote_and_other_brackets_lead_nowhere(view):
    passage = Passage("The default mask is not listed here. It starts as [1].", "Masks", "masks")
    judged = "The default mask is [1], as in `masks[1]`."
    result = answered(judged, (passage,), evidence=(Evidence(judged, "masks", "It starts as [1]."),))
    page = view(replace(result, answer=f"{judged[:-1]} [1].", notice="Unverified: "))
    expect(page.locator(".reply")).to_have_text("Unverified: The default mask is [1], as in masks[1] [1].")
    page.locator(".reply a").click()
    expect(page.locator(":target, .target")).to_have_text("It starts as [1].")


def test_an_answer_is_selected_with_the_mouse_and_nothing_closes(view):
    page = view(branched(answer="She was born in Łeba."))
    box = page.locator(".reply p").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 10)
    page.mouse.up()
    assert page.evaluate("String(getSelection())") == "She was born in Łeba."
    expect(page.get_by_text(REASON)).to_be_visible()


def test_two_cells_of_one_result_share_no_id(tab):
    tab.set_content(branched()._repr_html_() + branched()._repr_html_())
    ids = tab.eval_on_selector_all("[id]", "found => found.map((element) => element.id)")
    assert len(ids) == len(set(ids)) > 0


def test_a_table_a_list_and_code_are_rendered_and_fit_a_phone(view):
    code = f"if ok:\n    run({'x' * 200})"
    page = view(answered(f"| Part | Bar |\n|---|--:|\n| Pump | 40 |\n\n3. **Stop** it\n4. Wait\n\n```py\n{code}\n```"))
    page.set_viewport_size({"width": 360, "height": 700})
    for place in (".reply", ".step .markdown"):
        assert page.locator(f"{place} td").all_text_contents() == ["Pump", "40"]
        assert page.locator(f"{place} ol[start='3'] li").all_text_contents() == ["Stop it", "Wait"]
        assert page.locator(f"{place} pre").inner_text() == code
    expect(page.locator(".reply td").last).to_have_css("text-align", "right")
    expect(page.locator(".reply li").first).to_have_css("list-style-type", "decimal")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_answers_words_are_shown_as_they_were_judged(show):
    answers = [
        "1932.",
        "> 5 kg",
        r"2*3*4 in __init__ on \\host\*.txt &amp; <b>",
        "server:\n  ports:\n    http: 80",
        "| a | b |\n|---|---|\n| 1 | 2 | not for children |",
        "Yes.\n\n[note]: never",
        "[503] and \ufffd0\ufdd1",
    ]
    page = show(*(answered(answer.replace("\ufffd", "\ufdd0")).to_dict() for answer in answers))
    assert page.locator(".reply").all_inner_texts() == answers


def test_html_images_and_links_stay_inert_with_the_network_on(view, tab):
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/x"
        tab.context.set_offline(False)
        lines = [f"![chart]({url})", f"[here]({url})", f"<img src={url}>", f"<{url}>", "[x](javascript:alert(1))"]
        page = view(answered("\n\n".join([*lines, MARKUP, '```" onclick="x\n</pre><img>\n```'])))
        page.wait_for_load_state("networkidle")
        server.shutdown()
    assert (asked, page.locator(".markdown :is(img, a, script, [onclick])").count()) == ([], 0)
    assert page.locator(".reply p").all_text_contents()[:2] == [f"[image: chart] ({url})", f"here ({url})"]


def test_a_chat_judges_nearest_sentence_is_shown_only_where_it_could_support_the_claim(view):
    shown = {
        "Varnek was born in Łeba.": True,
        "Łeba": True,
        "Ida Varnek was an engineer.": False,
        "Ida Varnek was born in Łeba in 1920.": False,
        "Ida Varnek was born in Oslo.": False,
        "Where was Ida Varnek born? → Łeba": True,
        "Where did Ida Varnek die? → Oslo": False,
        "Ida Varnek, an engineer, built bridges.": False,
        "Ida Varnek was born in Łeba, and she founded Tessel Works.": True,
    }
    evidence = tuple(Evidence(claim, "founder", bridge.FOUNDER.text) for claim in shown)
    rows = view(answered("Łeba", evidence=evidence, by="model/7412672a")).locator(".evidence").all()
    assert {row.locator("> p").inner_text(): row.locator("blockquote").is_visible() for row in rows} == shown
    expect(rows[0]).to_contain_text("Nearest by shared words")
    expect(rows[2]).to_contain_text("No sentence is close enough")
    expect(rows[-1]).to_contain_text("only part of the claim")


def test_a_claims_quotes_stand_together_without_an_unrelated_one(view):
    claim, passages = "The founder of Tessel Works is from Łeba.", (bridge.BRIDGE, bridge.FOUNDER, MANUAL)
    quotes = {"bridge": bridge.BRIDGE.text, "founder": bridge.FOUNDER.text, MANUAL.id: "The pump runs at 40 bar."}
    page = view(answered("Łeba", passages, evidence=tuple(Evidence(claim, *pair) for pair in quotes.items())))
    expect(page.locator(".evidence")).to_contain_text("Checked by the verifier")
    assert page.locator(".evidence cite").all_text_contents() == ["Orlow Bridge", "Ida Varnek"]
    assert page.locator("mark").count() == 2


def test_a_claim_that_is_its_own_quote_is_shown_once(show):
    quote = bridge.FOUNDER.text
    page = show(answered(quote, evidence=(Evidence(quote, "founder", quote),)).to_dict())
    assert page.locator(".evidence").inner_text().count(quote) == 1


def test_a_reason_names_passages_by_their_linked_titles(view):
    untitled = Passage("Form Document 2 is the claim form, and it must be signed in ink.", id="7")
    reasons = {
        "Doc 1 says so, but doc #3 does not.": "Pump manual says so, but Orlow Bridge does not.",
        "Docs 1 and 3 agree; Doc 9 is made up.": "Pump manual and Orlow Bridge agree; Doc 9 is made up.",
        "In Doc 1, 3 days pass.": "In Pump manual, 3 days pass.",
        f"See {MANUAL.id}.": "See Pump manual.",
        'The nearest sentence, in founder, is "x".': 'The nearest sentence, in Ida Varnek, is "x".',
        '7 disagrees: "x".': '“Form Document 2 is the claim form, and i…” disagrees: "x".',
        "The founder built 7 of the bridge, by Document 2.": "The founder built 7 of the bridge, by Document 2.",
    }
    # The branch's second search found other passages than the path's, so its Doc 3 is another passage.
    first = Step(search="pump", passages=(MANUAL, untitled), id="s1")
    taken = Step(search="Ida", passages=(bridge.FOUNDER,), verdict=Verdict("bad", reason="Doc 3"), id="s2", parent="s1")
    left = Step(search="bridge", passages=(MANUAL, bridge.BRIDGE), id="s3", parent="s1")
    last = Step(answer="x", verdict=Verdict("bad", reason=" ".join(reasons)), id="s4", parent="s3")
    passages = {"sources": (), "passages": (bridge.FOUNDER, bridge.BRIDGE, MANUAL, untitled)}
    page = view(branched(steps=(first, taken), tree=(left, last), warnings=("step s2 was doubted: Doc 3",), **passages))
    reason = page.locator(".branch dt:text('Reason') + dd")
    expect(reason).to_have_text(" ".join(reasons.values()))
    expect(page.locator("dt:text('Warning') + dd")).to_have_text("step s2 was doubted: Ida Varnek")
    reason.get_by_role("link", name="Orlow Bridge").first.click()
    expect(page.get_by_text(bridge.BRIDGE.text)).to_be_in_viewport()


def test_search_finds_quotes_whatever_their_accents_and_punctuation(show):
    quote = Evidence("x", "founder", "Søren’s mill – on Große Straße – has a tur\u00adbine in Łódź")
    page = show(answered("x", evidence=(quote,)).to_dict(), branched("Who is O'Neil of Tromso?").to_dict())
    found = {"Leba": "r2", "O’Neil": "r2", "Tromsø": "r2", "soren's": "r1", "turbine": "r1", '"grosse" lodz -': "r1"}
    for words, id in found.items():
        page.get_by_label("Search").fill(words)
        expect(page.locator(".result")).to_have_id(id)
    page.get_by_label("Search").fill("absent")
    expect(page.get_by_text("No result matches")).to_be_visible()


def test_a_filter_a_result_and_a_sentence_have_addresses(show):
    page = show(*(branched(f"Q&A {n}?", status="verified" if n % 2 else "deferred").to_dict() for n in range(120)))
    start = page.url
    page.get_by_label("Status").select_option("verified")
    page.get_by_label("Search").fill("q&a 11")
    page.locator("#r116 .trace > summary").click()
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("q&a 11")
    expect(page.locator("output")).to_have_text("6 of 120")
    expect(page.locator(".result:has(.trace[open]) .question")).to_have_text("Q&A 115?")
    page.locator("#r118 .sources a").click()
    page.reload()
    expect(page.locator("#r118 .target")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("#r116 .question")).to_be_in_viewport()
    for damaged in ("#status=gone&at=r999", "#%", "#r3-1-p9"):
        page.goto(start + damaged)
        expect(page.locator("output")).to_have_text("120 of 120")

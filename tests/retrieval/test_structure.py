"""Passages of Markdown, text and HTML keep their structure."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prostep import InputError
from prostep.retrieval.readers.chunking import PASSAGE_CHARACTERS, TITLE_CHARACTERS, chunks, split
from prostep.retrieval.readers.html import read_html
from prostep.retrieval.readers.markdown import read_markdown, read_plain

PARAGRAPHS = [f"Part {n} says that the pump hums all day long. " * 9 + "It stops." for n in range(3)]
ROWS = [(f"pump{n}", f"{n} kg") for n in range(80)]
HEADER = "| Model | Weight |\n| --- | --- |\n"
CODE = "\n".join(f"    step({n})  # a comment" for n in range(90))


def html(text):
    return list(chunks(read_html(text), "page"))


def markdown(text):
    return list(chunks(read_markdown(text), "page"))


def plain(text):
    return list(chunks(read_plain(text), "page"))


def texts(found):
    assert all(len(chunk.text) <= PASSAGE_CHARACTERS for chunk in found)
    return [chunk.text for chunk in found]


def tags(name, items):
    return "".join(f"<{name}>{item}</{name}>" for item in items)


def html_table(cell):
    return f"<table>{tags('tr', [tags(cell, ['Model', 'Weight']), *(tags('td', row) for row in ROWS)])}</table>"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("10<sup>6</sup> cycles", "10^6 cycles"),
        ("10<sup>-3</sup> m<sup>2</sup>", "10^-3 m^2"),
        ('10<span style="vertical-align: super">6</span>', "10^6"),
        ("<math><msup><mn>10</mn><mn>6</mn></msup></math>", "10^6"),
        ("log<sub>10</sub>100 is 2", "log10 100 is 2"),
        ("1<sup>1</sup>/<sub>2</sub> cups", "1 1/2 cups"),
        ("the 1<sup>st</sup> H<sub>2</sub>O in 101<sub>2</sub>", "the 1st H2O in 101_2"),
        ("It is $45<sup>2</sup>.", "It is $45 (note 2)."),
        ('It is $45<sup><a href="#n2">2</a></sup>.', "It is $45."),
        ('It is $45<a class="footnote-reference" href="#n2">2</a>.', "It is $45."),
        ("<del>$50</del> $45", "~~$50~~ $45"),
        ("12<br>34", "12\n34"),
    ],
)
def test_a_number_keeps_its_value(source, text):
    assert texts(html(f"<p>{source}</p>")) == [text]


def test_a_footnote_follows_the_text_that_cites_it():
    page = (
        '<h2>Fees</h2><p>It is $45<sup><a href="#n">1</a></sup>.</p><h2>Staff</h2><p>Bo cooks.</p>'
        '<ol><li id="n">Without tax. <a href="#back">↩</a></li></ol>'
    )
    assert [chunk[:2] for chunk in html(page)] == [
        ("page: Fees", "It is $45.\n\nFootnote: Without tax."),
        ("page: Staff", "Bo cooks."),
    ]


@pytest.mark.parametrize(
    ("read", "source"),
    [
        (html, html_table("th")),
        (html, html_table("td")),
        (markdown, html_table("th")),
        (markdown, HEADER + "\n".join(f"| {model} | {weight} |" for model, weight in ROWS)),
    ],
    ids=["th", "td", "html in markdown", "markdown"],
)
def test_each_part_of_a_table_has_its_header(read, source):
    parts = texts(read(source))
    assert len(parts) > 1
    assert all(part.startswith(HEADER) for part in parts)
    rows = [line for part in parts for line in part.removeprefix(HEADER).splitlines()]
    assert rows == [f"| {model} | {weight} |" for model, weight in ROWS]


def test_each_part_of_a_table_has_the_caption_above_it():
    parts = texts(html(f"<p>Table 2.1. Pumps</p>{html_table('th')}"))
    assert {part.partition(HEADER)[0] for part in parts} == {"Table 2.1. Pumps\n\n"}


def test_merged_cells_stand_in_each_row_and_column_that_they_cover():
    table = (
        "<table><tr><th rowspan=2>Site<th colspan=2>2023<tr><th>Q1<th>Q2"
        "<tr><td rowspan=2>Oslo<td>1<td>2<tr><td colspan=2>shut</table>"
    )
    assert texts(html(table)) == [
        "| Site | 2023 Q1 | 2023 Q2 |\n| --- | --- | --- |\n| Oslo | 1 | 2 |\n| Oslo | shut | shut |"
    ]


def test_a_row_longer_than_a_passage_keeps_its_name_and_its_columns():
    parts = texts(markdown(f"| Model | Notes |\n|---|---|\n| Heron | {' '.join(PARAGRAPHS)} |"))
    assert len(parts) > 1
    assert all("Model: Heron\nNotes: " in part for part in parts)


@pytest.mark.parametrize(
    ("read", "source"),
    [
        (html, f"<dl><dt>--force</dt><dd>{tags('p', PARAGRAPHS)}</dd><dt>--quiet</dt><dd>Hush.</dd></dl>"),
        (html, f"<ul><li><p>--force</p>{tags('p', PARAGRAPHS)}</li><li>Hush.</li></ul>"),
        (html, f"<p><b>--force</b></p>{tags('p', PARAGRAPHS)}<p><b>--quiet</b></p><p>Hush.</p>"),
        (html, f"<p><b>--force<br>--force =</b> <i>level</i></p>{tags('p', PARAGRAPHS)}"),
        (html, f"<p><b>Mind --force!</b></p><blockquote>{tags('p', PARAGRAPHS)}</blockquote>"),
        (html, f"<p>--force</p><blockquote>{tags('p', PARAGRAPHS)}</blockquote><p>Hush.</p>"),
        (html, f"<details><summary>--force</summary>{tags('p', PARAGRAPHS)}</details><p>Hush.</p>"),
        (markdown, "--force\n:   " + "\n\n    ".join(PARAGRAPHS) + "\n\n--quiet\n:   Hush."),
        (markdown, "- `--force`\n\n  " + "\n\n  ".join(PARAGRAPHS) + "\n- Hush."),
        (markdown, "- `--force`: " + "\n\n  ".join(PARAGRAPHS) + "\n- Hush."),
        (markdown, "**--force**\n\n" + "\n\n".join(PARAGRAPHS) + "\n\n**--quiet**\n\nHush."),
        (plain, "OPTIONS\n  --force\n      " + "\n\n      ".join(PARAGRAPHS) + "\n\n  --quiet\n      Hush."),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_part_of_a_definition_has_its_term(read, source):
    parts = [part for part in texts(read(source)) if "pump" in part]
    assert len(parts) > 1
    assert all("--force" in part for part in parts)
    assert sum(part.count("pump") for part in parts) == 27


@pytest.mark.parametrize(
    ("read", "source"), [(html, "<p>Do this:</p><ol>{}</ol>"), (markdown, "Do this:\n\n{}")], ids=["html", "markdown"]
)
def test_a_long_list_is_split_between_items_and_each_part_has_its_lead_in(read, source):
    items = [f"Open valve {n}. Then wait until the gauge is still." for n in range(1, 41)]
    lines = [f"{n}. {item}" for n, item in enumerate(items, 1)]
    parts = texts(read(source.format(tags("li", items) if read is html else "\n".join(lines))))
    assert [line for part in parts for line in part.split("\n")[2:]] == lines
    assert {part.split("\n")[0] for part in parts} == {"Do this:"}


@pytest.mark.parametrize(
    "opening",
    [
        "<p><b>Heron</b></p><p>It hums.</p><hr>",
        "<div class=figure><img><p class=title>Heron</p></div>",
        "<p><b>Heron:</b><button>hide</button></p><div><svg></svg></div>",
    ],
)
def test_a_label_is_not_put_on_text_that_it_is_not_about(opening):
    whole = " ".join(texts(html(opening + tags("p", PARAGRAPHS))))
    assert (whole.count("Heron"), whole.count("pump"), whole.count("hide")) == (1, 27, 0)


def test_a_term_is_written_as_it_would_be_typed():
    assert texts(html("<dl><dt>\u2011f<br>\u2011\u2011force<dd>Hush.</dl>")) == ["-f, --force: Hush."]


@pytest.mark.parametrize("fence", ["```", "~~~~", "  ```"])
def test_code_that_fits_is_whole_and_its_comments_are_no_headings(fence):
    code = f"{fence}sh\n# install\n" + "make all. Then more\n" * 25 + f"\n# done\n{fence}"
    found = markdown(f"# Build\n\n{PARAGRAPHS[0]}\n\n{code}")
    assert [chunk[:2] for chunk in found] == [("Build", PARAGRAPHS[0]), ("Build", code.strip())]


@pytest.mark.parametrize(("read", "form"), [(markdown, "```\n{}\n```"), (html, "<pre>{}</pre>")], ids=["md", "html"])
def test_longer_code_is_fenced_in_each_part(read, form):
    parts = texts(read(form.format(f"def run():\n{CODE}")))
    assert len(parts) > 1
    assert "\n".join(re.fullmatch(r"```\n(.*)\n```", part, re.DOTALL)[1] for part in parts) == f"def run():\n{CODE}"


LINKS = tags("li", (f'<a href="/{name}">{name}</a>' for name in ("Home", "Shop", "About")))


@pytest.mark.parametrize(
    "noise",
    [
        "<nav>Home</nav>",
        '<div role="navigation">Home</div>',
        f"<ul>{LINKS}</ul>",
        '<div class="site-menu"><a href="/">Home</a> | <a href="/b">Shop</a></div>',
        '<div class="toc"><p>Contents</p></div>',
        '<ul class="docnav"><li><a accesskey="p" href="a">Prev</a><li>The Pump Handbook</ul>',
        '<div id="banner">Buy it</div><div class="tagline">Small. Fast.</div>',
        '<div id="top-bar"><ul><li><a href="/">Home</a><li><a href="/b">Shop</a></ul></div>',
        '<div class="d-none">Old</div><div id="cookie-consent">We use cookies.</div><div class="footer">© Acme</div>',
        "<header>Acme</header><footer>© Acme</footer>",
        '<p hidden>Old</p><p style="display: none">Old</p><p aria-hidden="true">Old</p>',
        "<!-- old --><template>Old</template><noscript>Turn it on</noscript><button>Copy</button>",
    ],
)
def test_menus_and_hidden_parts_are_left_out(noise):
    assert texts(html(f"<body>{noise}<p>It hums.</p></body>")) == ["It hums."]


@pytest.mark.parametrize(
    "page",
    [
        '<body class="toc"><div class="menu"><p>Soup is hot.</p></div></body>',
        '<div class="d-none d-md-block">Soup is hot.</div>',
        '<div role="tabpanel" hidden>Soup is hot.</div>',
        "<body></body></html><p>Soup is hot.</p>",
        "<form><table><tr><td><font><p>Soup is hot.</p></font></td></tr></table></form>",
        "<font>" * 200 + "Soup is hot.",
    ],
    ids=range(6),
)
def test_what_only_looks_like_a_menu_or_a_table_is_text(page):
    assert texts(html(page)) == ["Soup is hot."]


def test_a_page_nested_too_deeply_is_refused_and_not_cut_short():
    with pytest.raises(InputError):
        html("<div>" * 5000 + "Soup is hot.")


def test_markdowns_comments_and_contents_are_left_out():
    text = "- [Fees](#fees)\n- [Staff](#staff)\n\n<!--\n# Old\n\nIt was $9.\n-->\n\nUse `<!-- a -->`<!-- why? --> here."
    assert texts(markdown(text)) == ["Use `<!-- a -->` here."]


@pytest.mark.parametrize(
    "page",
    [
        "<title>Pumps</title><h2>Pumps</h2><h3 id=s>Seals</h3>",
        "<title>13.2. Pumps — Acme Manual</title><h2>13.2. Pumps</h2><h3><a name=s></a>13.2.3. Seals</h3>",
        "<h1>Pumps</h1><section id=s><h2><span class=section-number>1. </span>Seals</h2>",
        "<h1>Chapter 1. Pumps</h1><h2 id=s>Seals</h2><div class=note><h3>Note</h3><p>Mind.</p></div>",
        "<h1>Pumps</h1><h2 id=s>Seals</h2><div><h2>Warning</h2><p>Mind.</p></div>",
        "<title>Pumps</title><div>Pumps</div><h1>Oil</h1><h1 id=s>Seals</h1>",
        "<h1>1 Pumps</h1><h2>1.1 Oil</h2><h2 id=s>1.2 Seals</h2>",
    ],
)
def test_a_passage_has_one_true_heading_path(page):
    title, text, location = html(f"{page}<p>They last.</p>")[-1]
    assert (title, location) == ("Pumps: Seals", {"anchor": "s"})
    assert re.fullmatch(r"(\w+: Mind.\n\n)?They last.", text)


@pytest.mark.parametrize("headings", [["2.4 GHz", "5 GHz", "6 GHz"], ["1.2.0 (May)", "1.1.0 (April)", "1. Setup"]])
def test_a_number_that_is_part_of_a_heading_stays(headings):
    assert [chunk.title for chunk in markdown("".join(f"# {name}\nText.\n" for name in headings))] == headings


def test_a_long_path_keeps_its_top_and_its_nearest_headings():
    (chunk,) = markdown(f"# Heron\n## {'Long ' * 24}\n### Seals\n#### Wear\nText.")
    assert (chunk.title, len(chunk.title) <= TITLE_CHARACTERS) == ("Heron: Seals: Wear", True)


def test_markdown_keeps_its_own_characters_and_prose_is_split_as_plain_text_is():
    small = "Some *text*, and [a link](a.md).\n* one\n    * two\n\n\n> A quote\n\n|a|b|\n|-|-|\n|1|2|\n\n    code"
    prose = "\n\n".join(PARAGRAPHS)
    found = markdown(f"# A\n{small}\n# A\n{prose}")
    assert texts(found) == [small, *split(prose)]
    assert [chunk.location["anchor"] for chunk in found] == ["a", "a-1", "a-1"]


OPENINGS = ["", "\n", "- ", "  - ", "1. ", "> ", "    ", "```\n", "| a | b |\n|-|-|\n| ", ": ", "**a**\n\n", "a:\n\n"]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(OPENINGS), st.sampled_from([1, 20, 150])), max_size=10))
def test_no_word_is_lost_and_no_passage_is_too_long(lines):
    source = "\n".join(start + " ".join(f"w{n}x{m}" for m in range(count)) for n, (start, count) in enumerate(lines))
    for read in (markdown, plain):
        assert set(re.findall(r"w\d+x\d+", " ".join(texts(read(source))))) == set(re.findall(r"w\d+x\d+", source))


@pytest.mark.parametrize(
    "heading",
    [
        '<h2><a class="header" href="#s">Seals</a></h2>',
        '<h2><a class="toc-backref" href="#t" role="doc-backlink">Seals</a></h2>',
        '<h2>Seals<a class="headerlink" href="#s">Permalink</a></h2>',
        '<div class="card"><header><h2>Seals</h2></header></div>',
    ],
)
def test_a_heading_is_not_taken_for_a_menu(heading):
    assert [chunk[:2] for chunk in html(f"{heading}<p>They last.</p>")] == [("page: Seals", "They last.")]


@pytest.mark.parametrize(
    ("page", "text"),
    [
        (f"<h2>Our pages</h2><ul>{LINKS}</ul>", "- Home\n- Shop\n- About"),
        (f"<p>Open:</p><div><ul>{LINKS}</ul></div>", "Open:\n\n- Home\n- Shop\n- About"),
        (f"<div>Open: <ul>{LINKS}</ul></div>", "Open:\n\n- Home\n- Shop\n- About"),
        (f"<h2>Contents</h2><ul>{LINKS}</ul><p>Yes.</p>", "Yes."),
        ("<div role=main><header>By Bo</header></div>", "By Bo"),
        ('<div class="card-header"><a href="#c" data-toggle="collapse">Can I?</a></div>Yes.', "Can I?\n\nYes."),
        ("<button aria-expanded=false aria-controls=c>Can I?</button><div id=c hidden>Yes.</div>", "Can I?\n\nYes."),
        ('<div class="faq-answer" style="display: none">Yes.</div>', "Yes."),
        ("<div aria-hidden=true><main>Yes.</main></div><div role=dialog>Cookies</div>", "Yes."),
        ("<ol><li>Click <button>Save</button> now.</ol>", "1. Click Save now."),
        ("<pre>make<button>Copy</button></pre>", "```\nmake\n```"),
        ("<ol reversed><li>a<li>b</ol><ol type=i start=4><li>c</ol>", "2. a\n1. b\n\niv. c"),
        ("<math><msqrt><mn>2</mn></msqrt><mo>+</mo><msub><mn>101</mn><mn>2</mn></msub></math>", "√(2)+101_2"),
        ("<math><mroot><mn>8</mn><mn>3</mn></mroot></math>", "(8)^(1/(3))"),
    ],
    ids=range(14),
)
def test_what_a_reader_can_see_or_open_is_kept(page, text):
    assert texts(html(page)) == [text]


@pytest.mark.parametrize(
    ("rows", "after"),
    [
        ("<tr><td>a<td><span aria-hidden=true>✓</span><span class=sr-only>1</span><tr><td>b<td>2", ""),
        ("<tr><td>a<td>1<span class=sr-only>1 only</span><tr><td aria-hidden=true>b<td>2", ""),
        ("<tr><td rowspan=2>a<td rowspan=2>1</tr><tr></tr><tr><td>b<td>2", ""),
        ("<tr><td>a<td>1</tr><tr><form><td>b</td><td>2</td></form></tr><p>In kg.</p>", "\n\nIn kg."),
    ],
    ids=range(4),
)
def test_no_cell_is_lost_or_shifted(rows, after):
    page = f"<table><tr><th class=sr-only>Model<th>Weight{rows}</table>"
    assert texts(html(page)) == [f"{HEADER}| a | 1 |\n| b | 2 |{after}"]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<div>\n<!-- old\n\n# Private\n\n--> Soup.\n\nTea.", "<div>\n\nSoup.\n\nTea."),
        ("<!-- old <!-- private -->\nSoup.", "Soup."),
        ("[note]: # (private)\nSoup.", "Soup."),
        ("[top]: #top", "[top]: #top"),
        ("Type <!-- to begin.", "Type <!-- to begin."),
        ("- a\n\n  ~~~\n  <!-- b -->\n  ~~~", "- a\n\n  ~~~\n  <!-- b -->\n  ~~~"),
    ],
)
def test_a_whole_comment_is_left_out_and_nothing_else(source, text):
    assert texts(markdown(source)) == [text]


def test_a_version_or_a_code_is_no_section_number():
    def titles(headings):
        return [chunk.title for chunk in markdown("".join(f"# {name}\nText.\n" for name in headings))]

    releases = ["1.0 (May)", "1.1 (June)", "1.2 - 2020-07-01", "1.3 2020-08-01"]
    assert titles(releases) == releases
    assert titles([*(f"1.{n} Oil" for n in range(1, 9)), "404 errors"]) == ["Oil"] * 8 + ["404 errors"]

"""Properties of the parsers that hold for any text."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from prostep.evidence.citations import add_citations
from prostep.evidence.markers import strip_markers
from prostep.models.chat.base import ChatReply
from prostep.models.chat.retry import Unreadable
from prostep.policies.parsing import read_step
from prostep.results.result import Result
from prostep.schema.steps import Passage, Step
from prostep.text.quantities import compare
from prostep.text.sentences import excerpt, pieces, sentences
from prostep.verifiers.chat import read_verdict

FACT = "The mill was built in Oslo."
PASSAGES = (Passage(FACT, "Mill", "p1"),)
PARTS = [
    *(f"<{slash}{tag}>" for tag in ("think", "thought", "search", "answer", "documents") for slash in ("", "/")),
    *("<answer>Oslo</answer>", "\nLabel: 1\n", "\nLabel: 0\n", "Logic: 0", "Critique:", FACT, "Dr.", "[1]", "(Doc 1)"),
    *(" ", "\n", "\r", "\t", ".", "。", "|", "`", "```", "- ", "> ", "[", "]", "May", "1950", "3 km", "$"),
]
texts = st.lists(st.sampled_from(PARTS) | st.text(max_size=4), max_size=20).map("".join)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def unspaced(text):
    return "".join(text.split())


@seeded
@given(texts, st.integers(2, 60))
def test_splitting_loses_no_text_and_keeps_to_its_limit(text, limit):
    cut = list(pieces(text, limit))
    assert unspaced("".join(sentences(text))) == unspaced("".join(cut)) == unspaced(text)
    assert all(0 < len(piece) <= limit for piece in [*cut, excerpt(text, FACT, limit) or "."])


@seeded
@given(texts, st.booleans())
def test_a_reply_is_one_action_or_unreadable(text, cut_off):
    try:
        step = read_step(ChatReply(text, cut_off))
    except Unreadable:
        return
    assert (step.search is None) != (step.answer is None)


@seeded
@given(texts, st.booleans())
def test_a_verdict_is_good_only_with_a_label_of_one_and_no_failed_axis(text, cut_off):
    try:
        verdict = read_verdict(ChatReply(text, cut_off))
    except Unreadable:
        return
    assert verdict.label == "bad" or ("Label: 1" in text and all(verdict.axes.values()))


@seeded
@given(texts)
def test_citing_only_inserts_markers(answer):
    steps = (Step(search="mill", passages=PASSAGES), Step(answer=answer))
    marked = add_citations(Result("Where is the mill?", "verified", answer=answer, steps=steps)).answer
    assert re.sub(r" *\[1\]", "", marked) == re.sub(r" *\[1\]", "", answer)
    assert len(marked) >= len(answer)


@seeded
@given(texts)
def test_stripping_markers_only_deletes_and_keeps_the_statements(answer):
    stripped, rest = strip_markers(answer, PASSAGES), iter(answer)
    assert all(character in rest for character in stripped)
    assert stripped.count(FACT) == answer.count(FACT)


@seeded
@given(texts, texts)
def test_comparison_is_antisymmetric(first, second):
    assert (compare(first, second) or 0) == -(compare(second, first) or 0)

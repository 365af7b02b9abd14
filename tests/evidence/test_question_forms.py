import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prostep.evidence.question_forms import form_of, rules_out_yes_or_no

FORMS = {
    "value": [
        "Who designed the Lantern Bridge?",
        "when did the mill open",
        "Where was the founder of the firm that built the bridge born?",
        "How many seats are there?",
        "How quickly must we reply?",
        "What is the default of read_timeout?",
        "Can you tell me who designed the bridge?",
        "Who explained the difference between the two tariffs?",
        "Who directed Beware! The Blob?",
        "Pellam Mill, is in which county?",
        "Which is older, the mill or the tower?",
        "Which option resets the pump?",
        "Which address does the pump use?",
        "What status does it return?",
        "Which series does Ann Lowe star in?",
        "What percentage of users are on the paid plan?",
        "Which of the mills can grind more, Pellam or Orlow?",
        "What payment terms do we have with the maker of the hulls?",
    ],
    "comparison": [
        "Are Ann Lowe and Bo Sand both French?",
        "Is the mill older than the tower?",
        "Do Ann Lowe and Bo Sand share an office?",
        "Did the flood or the fire come first?",
    ],
    "closed": [
        "Is it sold in a colour other than red?",
        "Does the warranty cover frost?",
        "can i share my account",
        "Can’t I pay by card?",
        "Can I upload files larger than 5 MB?",
        "When I reset the pump, is its log lost?",
        "I moved last week. Do I need a new permit?",
        "So, is there a fee?",
    ],
    "open": [
        "How do I reset the pump?",
        "Why does it overheat?",
        "Can you explain how refunds work?",
        "What happens if I pay late?",
        "What is a virtual package?",
        "What does the purge command do?",
        "What are the steps to close an account?",
        "What is the difference between remove and purge?",
        "When the pump stops, what should I do?",
        "List the supported formats.",
        "Which startup files does the pump read?",
        "What colours can the lamp show?",
        "Which USB ports can charge a phone?",
        "What's the reason for the second valve?",
        "Should I repair or replace the seal?",
        "Is it full? how can I add or delete storage?",
        "That is not it. When I say pump, I mean the old one.",
        "pump reset",
        "The screen stays black.",
    ],
}


@pytest.mark.parametrize(("question", "form"), [(text, form) for form, texts in FORMS.items() for text in texts])
def test_a_questions_wording_tells_its_form(question, form):
    assert form_of(question) == form


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["Who", "When did", "Where is", "How many", "In which"]),
    st.lists(st.sampled_from(["the", "list", "and why", "difference", ", is", "what are", "tell me", "Mill", "or"])),
)
def test_a_question_that_opens_by_asking_for_a_value_gets_one_whatever_follows(opening, rest):
    assert form_of(" ".join([opening, *rest[:20], "there?"])) == "value"


@pytest.mark.parametrize(
    ("question", "ruled_out"),
    [
        ("Who founded the mill?", True),
        ("And how wide is the sidebar?", True),
        ("In what year did it open?", True),
        ("What is the default of show_sidebar?", False),
        ("Where is the reset button? Is it on the back?", False),
        ("When the pump stops, can I open it?", False),
    ],
)
def test_a_yes_or_no_is_no_person_time_place_or_amount(question, ruled_out):
    assert rules_out_yes_or_no(question) is ruled_out

import pytest

from prostep.evidence.facts import Fact
from prostep.verifiers.checks import vetoes

APART = [Fact("When was Tarn bought?", "2018"), Fact("When was Orlow bought?", "2018")]
CHAIN = [Fact("Who bought Tarn?", "Orlow"), Fact("When was Orlow founded?", "2018")]


@pytest.mark.parametrize(
    ("question", "facts", "is_doubted"),
    [
        ("When did Tarn buy Orlow?", APART, True),
        ("When were Tarn and Orlow bought?", APART, False),
        ("When was the buyer of Tarn founded?", CHAIN, False),
    ],
)
def test_a_value_that_was_found_for_two_things_apart_does_not_relate_them(question, facts, is_doubted):
    assert bool(vetoes.of_conclusion(question, facts, "2018")) is is_doubted

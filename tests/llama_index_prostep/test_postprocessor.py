import asyncio

import pytest
from llama_index.core import Settings
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import QueryBundle

from llama_index_prostep import ProStepQueryEngine, StepVerifierPostprocessor
from prostep import InputError, ModelError, Step, Trajectory
from tests.llama_index_prostep.parts import DECOY, KEY, Finder, Local, bridge_nodes, ids, scored
from tests.support.bridge import ANSWER, BRIDGE, FOUNDER, QUESTION, script
from tests.support.server import Reply


def reject_decoy(prompt):
    return f"Critique: Read.\nLabel: {int(DECOY not in prompt)}"


@pytest.fixture(params=["sync", "async", "sync in a loop"])
def screen(request):
    def run(postprocessor, *arguments, **keywords):
        async def in_a_loop():
            return postprocessor.postprocess_nodes(*arguments, **keywords)

        if request.param == "sync":
            return postprocessor.postprocess_nodes(*arguments, **keywords)
        if request.param == "async":
            return asyncio.run(postprocessor.apostprocess_nodes(*arguments, **keywords))
        return asyncio.run(in_a_loop())

    return run


def test_rejected_nodes_are_dropped_and_the_rest_kept_as_they_are(llm, server, screen):
    server.script = lambda asked: reject_decoy(asked.prompt)
    bridge, _, founder = nodes = bridge_nodes()
    kept = screen(StepVerifierPostprocessor(llm=llm), nodes, query_str=QUESTION)
    assert list(map(id, kept)) == [id(bridge), id(founder)]
    assert nodes == bridge_nodes()


def test_a_trajectory_is_the_context_of_that_call_alone(screen):
    seen = []
    postprocessor = StepVerifierPostprocessor(verifier=lambda trajectory: seen.append(trajectory) or True)
    first = Step(search=QUESTION, passages=(BRIDGE,))
    for keywords in ({"trajectory": Trajectory(QUESTION, (first,))}, {}):
        screen(postprocessor, bridge_nodes()[2:], QueryBundle("Varnek"), **keywords)
    assert [(t.question, t.steps[:-1], t.steps[-1].search, t.steps[-1].passages[0].id) for t in seen] == [
        (QUESTION, (first,), "Varnek", "founder"),
        ("Varnek", (), "Varnek", "founder"),
    ]


def test_nodes_that_could_not_be_judged_are_kept_with_a_warning(caplog):
    postprocessor = StepVerifierPostprocessor(llm=Local(write=lambda prompt: "Hard to say."))
    assert postprocessor.postprocess_nodes(bridge_nodes(), query_str=QUESTION) == bridge_nodes()
    assert caplog.messages == ["Kept 3 of 3 passages unjudged: local gave no readable label"]


@pytest.mark.parametrize("nodes", [[], [scored("image", "")]])
def test_without_text_no_model_is_called(llm, server, screen, nodes):
    assert screen(StepVerifierPostprocessor(llm=llm), nodes, query_str=QUESTION) == nodes
    assert server.asked == []


def test_a_wrong_key_is_an_error(llm, server, screen):
    server.script = lambda asked: Reply("Incorrect key", status=401)
    with pytest.raises(ModelError, match="refused the API key"):
        screen(StepVerifierPostprocessor(llm=llm), bridge_nodes(), query_str=QUESTION)


def test_it_filters_for_a_stock_query_engine(index, ask):
    Settings.llm = Local(write=reject_decoy)
    engine = RetrieverQueryEngine.from_args(
        index.as_retriever(similarity_top_k=3),
        llm=Local(write=lambda prompt: str(DECOY in prompt)),
        node_postprocessors=[StepVerifierPostprocessor()],
    )
    response = ask(engine)
    assert (response.response, ids(response.source_nodes)) == ("False", ["bridge", "founder"])


def test_it_filters_for_our_own_engine_with_the_same_llm(llm, server, ask):
    server.script = lambda asked: reject_decoy(asked.prompt) if DECOY in asked.prompt else script(asked)
    postprocessors = [StepVerifierPostprocessor(verifier=llm)]
    response = ask(ProStepQueryEngine(Finder(lambda query: bridge_nodes()), llm, node_postprocessors=postprocessors))
    assert (response.response, sorted(ids(response.source_nodes))) == (ANSWER, ["bridge", "founder"])


@pytest.mark.parametrize("role", ["llm", "verifier"])
def test_no_key_is_shown_or_serialised(llm, role):
    postprocessor = StepVerifierPostprocessor(**{role: llm})
    assert postprocessor.to_dict() == {"class_name": "StepVerifierPostprocessor"}
    assert KEY not in f"{postprocessor!r} {postprocessor}"


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"verifer": "cpu"}, TypeError, "unexpected keyword argument 'verifer'"),
        ({"llm": "gpt-4o"}, InputError, "llm must be a LlamaIndex LLM, not str"),
        ({"verifier": 3}, InputError, "verifier must be .* not int"),
    ],
)
def test_a_wrong_keyword_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        StepVerifierPostprocessor(**keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"query_str": None}, "give query_str"),
        ({"query_str": " "}, "give query_str"),
        ({"query_bundle": QueryBundle(QUESTION)}, "not both"),
        ({"trajectory": []}, "trajectory must be a prostep.Trajectory, not list"),
        ({"nodes": [bridge_nodes()[0].node]}, "nodes must be a list of NodeWithScore, not of TextNode"),
    ],
)
def test_a_wrong_argument_is_named(screen, keywords, message):
    with pytest.raises(InputError, match=message):
        screen(StepVerifierPostprocessor(llm=Local()), **{"nodes": bridge_nodes(), "query_str": QUESTION} | keywords)


def test_the_bundled_verifier_keeps_what_helps_only_in_the_trajectorys_context():
    postprocessor, query = StepVerifierPostprocessor(verifier="cpu"), "When do quinces ripen?"
    so_far = Trajectory("Where was the founder of Tessel Works born?", (Step(search="Tessel", passages=(BRIDGE,)),))
    nodes = [scored("decoy", DECOY), scored("founder", FOUNDER.text, metadata={"title": FOUNDER.title})]
    assert ids(postprocessor.postprocess_nodes(nodes, query_str=query)) == ["decoy"]
    assert ids(postprocessor.postprocess_nodes(nodes, query_str=query, trajectory=so_far)) == ["decoy", "founder"]

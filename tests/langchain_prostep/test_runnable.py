import asyncio
import inspect
import subprocess
import sys
from operator import itemgetter

import pytest
from langchain_core.load import dumps
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import ConfigurableField, RunnableLambda, RunnablePassthrough
from langchain_core.runnables.utils import aadd, add
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from pydantic import BaseModel, ValidationError

import langchain_prostep
from langchain_prostep import ProStepRunnable
from prostep import Budget, InputError, ProStep
from tests.support import bridge
from tests.support.bridge import ANSWER, QUESTION
from tests.support.moves import verdicts

WAYS = {
    "invoke": lambda chain, *args: chain.invoke(*args),
    "ainvoke": lambda chain, *args: asyncio.run(chain.ainvoke(*args)),
    "stream": lambda chain, *args: add(chain.stream(*args)),
    "astream": lambda chain, *args: asyncio.run(aadd(chain.astream(*args))),
    "batch": lambda chain, input, *args: chain.batch([input], *args)[0],
}


@pytest.fixture(params=WAYS)
def run(request):
    return WAYS[request.param]


@pytest.fixture
def chain(retriever, chat):
    return ProStepRunnable(retriever=retriever, llm=chat)


def timeless(output):
    del output["prostep"]["cost"]["seconds"], output["prostep"]["run"]["time"]
    return output


def test_it_answers_two_hops_from_a_vector_store(chain, store):
    output = chain.invoke({"input": QUESTION})
    result = output.pop("prostep")
    assert output == {"input": QUESTION, "answer": ANSWER, "context": store.get_by_ids(["bridge", "founder"])}
    assert result["status"] == "verified"
    assert [step["passage_ids"] for step in result["steps"]] == [["bridge"], ["founder"], []]
    assert [result["cost"][name] for name in ("policy_calls", "verifier_calls", "retrievals")] == [2, 1, 2]


def test_every_way_to_run_it_gives_what_invoke_gives(chain, run):
    assert timeless(run(chain, QUESTION)) == timeless(chain.invoke(QUESTION))


def test_one_trace_holds_the_retriever_and_model_runs(chain, run):
    collector = RunCollectorCallbackHandler()
    run(chain, QUESTION, {"callbacks": [collector], "tags": ["app"], "metadata": {"tenant": "a"}})
    (root,) = collector.traced_runs
    assert (root.name, root.outputs["answer"]) == ("ProStepRunnable", ANSWER)
    children = sorted((child.run_type, sorted(child.tags), child.metadata["tenant"]) for child in root.child_runs)
    assert children[:3] == [("llm", ["app", "nostream"], "a")] * 3
    assert [(kind, "nostream" in tags, tenant) for kind, tags, tenant in children[3:]] == [
        ("retriever", False, "a")
    ] * 2


def test_it_is_a_link_in_a_chain(chain, run):
    whole = RunnableLambda(str.strip) | {"question": RunnablePassthrough()} | chain | itemgetter("answer")
    assert run(whole, f"  {QUESTION} ") == ANSWER


def test_history_reaches_the_model(chain, server, run):
    run(chain, {"input": QUESTION, "chat_history": [("human", "I study bridges."), ("ai", "Ask away.")]})
    assert server.asked[0].prompt.startswith("Conversation so far:\nuser: I study bridges.\nassistant: Ask away.\n")


def test_other_keys_pass_through_and_reach_no_model(chain, server, run):
    given = {"input": QUESTION, "chat_history": [("human", "Hi")], "ticket": "T-4711", "answer": "stale", "note": None}
    output = run(chain, dict(given))
    assert {key: output[key] for key in given} == given | {"answer": ANSWER}
    assert output.keys() - given.keys() == {"context", "prostep"}
    assert "T-4711" not in str(server.asked)


def test_a_prompt_can_be_piped_into_it(chain, server, run):
    prompt = ChatPromptTemplate([("system", "The user studies {subject}."), ("human", "{text}")])
    output = run(prompt | chain, {"subject": "bridges", "text": QUESTION})
    assert (output["input"], output["answer"]) == (QUESTION, ANSWER)
    assert "The user studies bridges." in str(server.asked[0]["messages"])


@pytest.mark.parametrize("role", ["llm", "policy", "verifier"])
@pytest.mark.parametrize("how", [{}, {"method": "function_calling"}, {"include_raw": True}])
def test_a_model_with_structured_output_is_refused_when_the_chain_is_built(retriever, chat, role, how):
    class Town(BaseModel):
        name: str

    models = {"llm": chat, role: chat.with_structured_output(Town, **how).with_retry()}
    with pytest.raises(InputError, match=f"with_structured_output is not supported on {role}.*plain chat model"):
        ProStepRunnable(retriever=retriever, **models)


def test_a_bad_input_fails_before_any_model_call(chain, server, run):
    with pytest.raises(InputError, match="needs the key 'input' or 'question', and has 'qestion'"):
        run(chain, {"qestion": QUESTION})
    assert server.asked == []


def test_invoke_works_inside_a_running_event_loop(chain):
    async def notebook_cell():
        return chain.invoke(QUESTION)

    assert asyncio.run(notebook_cell())["answer"] == ANSWER


def test_each_question_of_a_batch_has_its_own_config_and_its_own_failure(retriever, chat):
    def search(query, config):
        return retriever.invoke(query) if config["configurable"]["tenant"] == "a" else []

    chain = ProStepRunnable(retriever=RunnableLambda(search), llm=chat)
    configs = [{"configurable": {"tenant": tenant}} for tenant in "aba"]
    ours, theirs, empty = chain.batch([QUESTION, QUESTION, " "], configs, return_exceptions=True)
    assert (ours["prostep"]["status"], theirs["prostep"]["status"]) == ("verified", "no_answer")
    assert str(empty) == "the question is empty"


def test_steps_are_events_and_a_rejected_draft_is_never_streamed(chain, server):
    def script(asked):
        if asked.is_judge:
            return verdicts(asked, lambda step: "<answer>Oslo" not in step)
        reply = bridge.script(asked)
        return reply if "attempt" in asked.prompt else reply.replace(ANSWER, "Oslo")

    async def events():
        return [event async for event in chain.astream_events(QUESTION)]

    server.script = script
    seen = asyncio.run(events())
    steps = [event["data"] for event in seen if event["name"] == "prostep_step"]
    assert [(step.get("answer"), step["verdict"]["label"]) for step in steps] == [
        (None, "good"),
        (None, "good"),
        ("Oslo", "bad"),
        (ANSWER, "good"),
    ]
    chunks = [event["data"]["chunk"] for event in seen if event["event"].endswith("_stream")]
    assert [list(chunk) for chunk in chunks] == [["input"], ["context"], ["answer"], ["prostep"]]
    assert chunks[2] == {"answer": ANSWER}


@pytest.mark.parametrize("start", [lambda chain: chain.ainvoke(QUESTION), lambda chain: aadd(chain.astream(QUESTION))])
def test_cancelling_reaches_the_model_call(retriever, start):
    async def cancel():
        called, stopped = asyncio.Event(), asyncio.Event()

        async def model(messages):
            called.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

        task = asyncio.create_task(start(ProStepRunnable(retriever=retriever, llm=RunnableLambda(model))))
        await called.wait()
        task.cancel()
        await stopped.wait()

    asyncio.run(asyncio.wait_for(cancel(), 30))


def test_it_has_the_engines_keywords_and_defaults():
    ours = {name: field.default for name, field in ProStepRunnable.model_fields.items()}
    engines = {name: parameter.default for name, parameter in inspect.signature(ProStep).parameters.items()}
    del ours["name"], ours["retriever"], ours["retriever_key"], ours["stream_sentences"], engines["retriever"]
    assert ours == engines


def test_settings_reach_the_engine(retriever, chat, server):
    settings = {
        "strategy": "greedy",
        "checking": "answer",
        "answer_style": "short",
        "min_confidence": 0.0,
        "on_unverified": "flag",
        "seed": 3,
    }
    shaping = {"instructions": "Be formal.", "budget": Budget(depth=5)}
    output = ProStepRunnable(retriever=retriever, llm=chat, **settings, **shaping).invoke(QUESTION)
    used = output["prostep"]["run"]["settings"]
    assert (used.pop("budget")["depth"], used, output["answer"]) == (5, settings, f"Unverified: {ANSWER}")
    assert all(text in server.asked[0]["messages"][0]["content"] for text in ("Be formal.", "just the name"))


def test_a_setting_can_be_made_configurable(chain):
    configurable = chain.configurable_fields(strategy=ConfigurableField("strategy"))
    output = configurable.invoke(QUESTION, {"configurable": {"strategy": "greedy"}})
    assert output["prostep"]["run"]["settings"]["strategy"] == "greedy"


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"stratgy": "tree"}, ValidationError, "stratgy\n  Extra inputs"),
        ({"retriever": len}, ValidationError, "retriever.*\n  Input should be an instance of Runnable"),
        ({"strategy": "beam"}, InputError, "^strategy must be one of"),
        ({"llm": "gpt"}, InputError, "^llm must be a chat model"),
    ],
)
def test_a_bad_setting_is_named(retriever, chat, settings, error, cause):
    with pytest.raises(error, match=cause):
        ProStepRunnable(**{"retriever": retriever, "llm": chat} | settings)


def test_a_setting_cannot_be_assigned_to_no_effect(chain):
    with pytest.raises(ValidationError, match="frozen"):
        chain.strategy = "greedy"


def test_a_copy_uses_its_own_retriever(chain):
    copy = chain.model_copy(update={"retriever": RunnableLambda(lambda query: [])})
    assert [item.invoke(QUESTION)["prostep"]["status"] for item in (copy, chain)] == ["no_answer", "verified"]


def test_no_key_is_in_repr_or_a_serialised_form(retriever, new_chat):
    chat = new_chat(default_headers={"x-api-key": "plain-secret"})
    chain = ProStepRunnable(retriever=retriever, llm=chat, policy=chat, verifier=[chat])
    forms = [repr(chain), str(chain), dumps(chain), dumps(chain.with_retry()), chain.model_dump_json()]
    assert "plain-secret" not in "".join([*forms, str(chain.invoke(QUESTION))])


def test_it_describes_its_input_and_output(chain):
    assert {form["type"] for form in chain.get_input_jsonschema()["anyOf"]} == {"string", "object", "array"}
    assert chain.get_output_jsonschema()["type"] == "object"


def test_the_public_names_are_pinned():
    assert " ".join(langchain_prostep.__all__) == (
        "ProStepRunnable ProStepTool StepVerifierCompressor StepVerifierMiddleware StepVerifierRunnable "
        "StructuredOutputError"
    )


def test_importing_without_the_extra_gives_the_install_command():
    code = "import sys; sys.modules['langchain_core'] = None; import langchain_prostep"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.stderr.endswith('pip install "prostep[langchain]"\n')

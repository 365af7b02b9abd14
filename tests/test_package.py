"""What a release promises: its public surface, its wheel, its README and its manual."""

import inspect
import re
import subprocess
import sys
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest

import prostep
from prostep import cli
from prostep.evaluation.metrics import METRICS
from prostep.results.result import NOTICES
from prostep.schema.steps import AnswerKind
from prostep_training import cli as train_cli
from tests.support import bridge

ROOT = Path(__file__).parent.parent
MODEL = "--model --base-url --timeout"
ENGINE = (
    f"{MODEL} --reply-limit --context-window --policy --verifier --reranker --strategy --checking --answer-style "
    "--instructions --on-unverified --notice --min-confidence --calibration --max-model-calls --max-retrievals "
    "--max-tokens --max-seconds --max-depth --max-prompt-tokens --seed"
)
RAY = "--ray --workers --worker-gpus"
RECIPE = "--out --epochs --learning-rate --batch-size --rank --dropout --seed --limit"
SOURCE = "--corpus --retriever --retrieval --embedder --passages --encoding"


def test_the_public_names_are_pinned():
    assert " ".join(prostep.__all__) == (
        "AnswerDelta Budget Corpus Cost DraftDelta "
        "Ensemble Evidence InputError MissingExtraError ModelError OpenAIChat Passage Policy "
        "ProStep ProStepError Result Retriever ServedPolicy Source Step StructuredAnswer Trajectory UnreachableError "
        "Verdict Verifier __version__"
    )


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (
            prostep.ProStep,
            "retriever llm policy verifier strategy checking budget instructions answer_style min_confidence "
            "calibration on_unverified notices seed citations prompts reranker",
        ),
        *(
            (getattr(prostep.ProStep, name), "self question history retriever context")
            for name in ("ask", "aask", "stream", "astream", "stream_answer", "astream_answer")
        ),
        (prostep.ProStep.ask_many, "self questions concurrency context"),
        (prostep.ProStep.as_completed, "self questions concurrency context"),
        (prostep.Budget, "model_calls retrievals tokens seconds depth prompt_tokens"),
        (prostep.Corpus, "path k skip retrieval embedder encoding"),
        (prostep.Ensemble, "members combine weights"),
        (prostep.OpenAIChat, "model base_url api_key timeout max_concurrency max_tokens context_window"),
        (prostep.Passage, "text title id score source metadata original"),
        (prostep.Step, "thought search answer passages verdict id parent kind source"),
        (prostep.Trajectory, "question steps history sources"),
        (prostep.Source, "name description retriever"),
        (prostep.ServedPolicy, "adapter base_url model api_key timeout"),
        (prostep.Verdict, "label score axes reason evidence by doubted retryable"),
    ],
)
def test_the_parameters_are_pinned(function, parameters):
    assert " ".join(inspect.signature(function).parameters) == parameters


@pytest.mark.parametrize(
    ("main", "command", "flags"),
    [
        (cli.main, "ask", f"--questions {SOURCE} --out --json {ENGINE} --concurrency --limit {RAY}"),
        (cli.main, "verify", f"--out {MODEL} --reply-limit --context-window --verifier --limit"),
        (cli.main, "serve", f"--host --port --max-queue {SOURCE} {ENGINE}"),
        (cli.main, "show", "--out --status --limit"),
        (cli.main, "review", "--out --random --by --limit --seed"),
        (cli.main, "calibrate", "--questions --error-rate --out"),
        (
            train_cli.main,
            "run",
            f"--corpus --retriever --out --recipe --questions --feedback --base --policy {MODEL} --verifier --dry-run "
            "--seed",
        ),
        (train_cli.main, "questions", f"--corpus --retriever --out {MODEL} --limit --seed"),
        (train_cli.main, "sft", f"--base --policy {RECIPE} {SOURCE} --system-prompt --room --rehearse --parts"),
        (
            train_cli.main,
            "pairs",
            f"{SOURCE} --out --trees {MODEL} --policy --verifier --rule --parts --iterations "
            f"--concurrency --limit --seed {RAY}",
        ),
        (train_cli.main, "dpo", f"--policy {RECIPE} --beta --sft-weight --parts"),
        (train_cli.main, "rl", f"{SOURCE} {MODEL} --policy --verifier {RECIPE} --samples --kl --token-cost"),
        (train_cli.main, "merge", "--out --dtype"),
        (
            train_cli.main,
            "sample",
            f"{SOURCE} --out {MODEL} --policy --samples --withhold --concurrency --limit --seed {RAY}",
        ),
        (train_cli.main, "label", f"--out {MODEL} --concurrency --limit {RAY}"),
        (train_cli.main, "verifier", f"--base --verifier --leave-out {RECIPE}"),
        (train_cli.main, "misses", f"{SOURCE} --out --limit --seed"),
        (train_cli.main, "rollouts", f"{SOURCE} --out --policy --concurrency --limit {RAY}"),
        (train_cli.main, "calibrate", "--verifier --out --miss-rate"),
    ],
)
def test_the_flags_are_pinned(capsys, main, command, flags):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE)) == set(flags.split())


def test_eval_takes_the_flags_of_ask(capsys):
    def flags(command):
        with pytest.raises(SystemExit):
            cli.main([command, "--help"])
        return set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))

    assert flags("eval") == flags("ask") - {"--questions", "--json"} | {"--against", "--prices"}


def test_the_json_fields_are_pinned(llm):
    result = prostep.ProStep(bridge.retriever, llm=llm).ask(bridge.QUESTION).to_dict()
    step = result["steps"][-1]
    parts = result, step, step["verdict"], step["verdict"]["evidence"][0], result["sources"][0], result["cost"]
    assert [" ".join(part) for part in parts] == [
        "format id question text notice answer kind draft status confidence stop_reason warnings steps tree sources "
        "passages cost run",
        "id parent thought answer passage_ids verdict",
        "label score axes reason evidence by doubted retryable",
        "claim passage_id quote",
        "id text title score source metadata",
        "policy_calls verifier_calls retrievals input_tokens output_tokens seconds",
    ]


@pytest.mark.parametrize(
    ("page", "wanted"),
    [
        ("results.md", [f"| `{name}` | {text.strip()} |" for name, text in NOTICES.items()]),
        ("results.md", [f"| `{kind}` |" for kind in get_args(AnswerKind)]),
        ("results.md", [f"`{field.name}`" for kind in (prostep.Result, prostep.Verdict) for field in fields(kind)]),
        ("api.md", [f"`{name}`" for name in inspect.signature(prostep.ProStep).parameters]),
        ("api.md", [f"| `{limit.name}` | {limit.default:,.0f}" for limit in fields(prostep.Budget)]),
        ("evaluation.md", [f"`{metric.name}`" for metrics in METRICS.values() for metric in metrics]),
    ],
    ids=["notices", "kinds", "fields", "keywords", "budget", "figures"],
)
def test_the_manual_keeps_up_with_the_code(page, wanted):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert [item for item in wanted if item not in text] == []


def test_the_wheel_holds_every_package_and_both_adapters(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        sizes = {item.filename: item.file_size for item in wheel.infolist()}
    for package in ("prostep", "llama_index_prostep", "langchain_prostep", "prostep_training"):
        assert f"{package}/py.typed" in sizes
    assert {"prostep/reports/templates/page.js", "prostep_training/data/workplace_plans.jsonl"} <= sizes.keys()
    for role in ("policy", "verifier"):
        assert 10**6 < sizes[f"prostep/bundled/{role}/adapter_model.safetensors"] <= 8 * 10**6


def test_your_own_llm_needs_no_extra(server):
    code = (
        "import sys; extras = 'torch transformers ctranslate2 llama_index langchain_core'\n"
        "sys.modules.update(dict.fromkeys(extras.split()))\n"
        "from prostep import OpenAIChat, ProStep; from tests.support import bridge\n"
        "print(ProStep(bridge.retriever, llm=OpenAIChat('m', base_url=sys.argv[1])).ask(bridge.QUESTION).status)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, server.url], cwd=ROOT, text=True) == "verified\n"


def test_the_readmes_code_runs(server, monkeypatch, capsys):
    from langchain_core.documents import Document
    from langchain_core.runnables import RunnableLambda
    from langchain_openai import ChatOpenAI
    from llama_index.core import Document as Text
    from llama_index.core import SummaryIndex
    from llama_index.llms.openai_like import OpenAILike

    texts = [bridge.BRIDGE.text, bridge.FOUNDER.text]
    yours = {
        "index": SummaryIndex.from_documents([Text(text=text) for text in texts]),
        "llm": OpenAILike(model="m", api_base=server.url, api_key="none", is_chat_model=True),
        "retriever": RunnableLambda(lambda query: [Document(text) for text in texts]),
        "chat_model": ChatOpenAI(model="m", base_url=server.url, api_key="none"),
    }
    monkeypatch.chdir(ROOT)
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL):
        exec(block, dict(yours))
    assert capsys.readouterr().out.splitlines() == ["Łeba verified", "Łeba verified", "Saltmere verified"]

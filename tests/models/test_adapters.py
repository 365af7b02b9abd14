import json
import shutil

import pytest

from prostep import ModelError, ProStep
from prostep.evidence.facts import Fact
from prostep.models.adapters import find_adapter
from prostep.models.local import registry
from prostep.models.local.workers import Generate, Rank
from prostep.policies.planner_moves import STEP_FORMAT, planner_input
from tests.support import bridge
from tests.support.tiny import make_t5


def changed(adapter, folder, **files):
    shutil.copytree(adapter, folder)
    for name, changes in files.items():
        path = folder / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return folder


@pytest.mark.parametrize(
    ("changes", "both_sides"),
    [
        ({"role": "verifier"}, "'verifier', but 'policy'"),
        ({"step_format": "other-9"}, f"'other-9', but '{STEP_FORMAT}'"),
        ({"base": "other/base"}, "'other/base', but '.*tiny-t5'"),
        ({"format": 2}, "format 2, and this release reads 1"),
    ],
)
def test_an_adapter_for_another_job_is_refused(tiny_policy, tmp_path, changes, both_sides):
    with pytest.raises(ModelError, match=both_sides):
        ProStep(bridge.retriever, policy=changed(tiny_policy, tmp_path / "a", prostep=changes), strategy="greedy")


def test_weights_that_do_not_fit_their_base_are_refused(tiny_policy, tmp_path):
    base = str(make_t5(tmp_path / "deeper", num_layers=3))
    folder = changed(
        tiny_policy, tmp_path / "a", prostep={"base": base}, adapter_config={"base_model_name_or_path": base}
    )
    with pytest.raises(ModelError, match=r"cannot load the adapter .* onto .*deeper"):
        ProStep(bridge.retriever, policy=folder, strategy="greedy")


def test_a_users_adapter_writes_what_it_was_taught_on_both_runtimes(tiny_policy, monkeypatch):
    prompts = [planner_input(bridge.QUESTION, facts) for facts in ([], [Fact("Who built it?", "Ida Varnek")])]
    for runtime in ("transformers", "ctranslate2"):
        monkeypatch.setenv("PROSTEP_RUNTIME", runtime)
        model = registry.t5(find_adapter(tiny_policy, "policy", STEP_FORMAT))
        written = model.run(list(map(Generate, prompts)))
        assert [reply.text for reply in written] == ["Who built it?", "Where was #1 born?"]


def test_the_reranker_agrees_on_both_runtimes(monkeypatch):
    scores = []
    for runtime in ("transformers", "ctranslate2"):
        monkeypatch.setenv("PROSTEP_RUNTIME", runtime)
        (reply,) = registry.ranker().run([Rank("Where was Ida born?", (bridge.FOUNDER.text, bridge.BRIDGE.text))])
        scores.append(reply.logits)
    assert scores[0][0] > scores[0][1]
    assert scores[0] == pytest.approx(scores[1], abs=0.5)

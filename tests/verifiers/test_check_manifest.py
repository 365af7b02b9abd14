"""Which models a check verifier uses, and how it weighs them: manifests, their migration, and other scorers."""

import json
import shutil
from pathlib import Path

import pytest

from prostep import ModelError, Passage, Step, Trajectory
from prostep.engine.factory import make_verifier
from prostep.models.adapters import BUNDLED
from prostep.runtime.run import run_one
from prostep.verifiers.checks.check import GROUNDING
from prostep.verifiers.checks.loading import LARGE_MANIFEST
from prostep.verifiers.checks.manifest import Scoring
from prostep.verifiers.checks.signals import SIGNALS

RELEASED = Path(__file__).parents[1] / "formats" / "released" / "verifier" / "prostep.json"
MANIFEST = json.loads((BUNDLED / "verifier" / "prostep.json").read_bytes())
QUESTION = "What does a Teskal pump cost?"
START = Trajectory(
    QUESTION, (Step(search=QUESTION, passages=(Passage("A Teskal pump costs 90 euros. It weighs 4 kg."),)),)
)


def labels(verifier):
    steps = (Step(answer="90 euros"), Step(answer="4 kg"), Step("The pump weighs 4 kg."), Step("The pump is free."))
    return [run_one(verifier.verify(START.then(step))).label for step in steps]


def adapter(tmp_path, manifest):
    folder = shutil.copytree(BUNDLED / "verifier", tmp_path / "verifier")
    (folder / "prostep.json").write_text(json.dumps(manifest))
    return folder


def test_a_manifest_of_the_first_release_still_loads_and_judges(tmp_path):
    verifier = make_verifier(adapter(tmp_path, json.loads(RELEASED.read_bytes())))
    assert labels(verifier) == ["good", "bad", "good", "bad"]
    assert verifier.calibration is None  # it was of scores that this release no longer gives


@pytest.mark.parametrize(
    ("fact", "cause"),
    [
        ({"bias": 0, "model": 1, "overlap": -1}, "no signal 'overlap' for fact checks"),
        ({"bias": 0, "model": 1, "unsure": 0.5}, "'unsure' of fact checks has a positive weight"),
        ({"bias": 0}, "lack 'bias' or 'model'"),
        ({"bias": "high", "model": 1}, "weights.fact.bias"),
    ],
)
def test_weights_that_do_not_match_the_code_are_refused(tmp_path, fact, cause):
    with pytest.raises(ModelError, match=cause):
        make_verifier(adapter(tmp_path, MANIFEST | {"weights": MANIFEST["weights"] | {"fact": fact}}))


def test_every_signal_earns_its_place_in_the_bundled_verifier():
    used = {name for weights in MANIFEST["weights"].values() for name in weights} - {"bias", "model"}
    assert used == {name for signals in SIGNALS.values() for name in signals}


def test_the_bundled_calibration_is_of_the_bundled_verifier():
    verifier = make_verifier("cpu")
    assert verifier.calibration.verifier == verifier.name


def test_cpu_large_names_its_model_and_has_weights_of_its_own():
    changes = json.loads(LARGE_MANIFEST.read_bytes())
    scoring = Scoring.read(MANIFEST | changes | {"weights": MANIFEST["weights"] | changes["weights"]}, "large")
    assert (scoring.models.grounding.name, changes["weights"].keys()) == ("google/flan-t5-large", set(GROUNDING))


def test_a_manifest_can_name_another_t5_for_grounding(tmp_path):
    models = {"grounding": {"name": "google/flan-t5-base", "kind": "t5"}}
    ours, other = make_verifier("cpu"), make_verifier(adapter(tmp_path, MANIFEST | {"models": models}))
    step = Step("The pump weighs 4 kg.", search="Teskal pump price")
    own, theirs = (run_one(verifier.verify(START.then(step))).axes for verifier in (ours, other))
    assert ours.name != other.name
    assert theirs["grounding"] != own["grounding"]
    assert theirs["logic"] == pytest.approx(own["logic"], abs=0.01)


def test_an_nli_model_from_the_hub_answers_the_grounding_checks():
    verifier = make_verifier("hf:cross-encoder/nli-deberta-v3-base")
    assert verifier.name.startswith("cross-encoder/nli-deberta-v3-base+")
    assert labels(verifier)[1:] == ["bad", "good", "bad"]

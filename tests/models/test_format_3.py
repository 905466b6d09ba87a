"""Taggers, and other models in the base's shape, give the answers that they gave in the release that saved them.

Release 722e28f made each folder, with random weights, and wrote its `expected.json` on torch. None is ever regenerated.
The taggers lie apart because `test_compatibility.py` opens all of tests/checkpoints/vN as classifiers.
"""

import json

import numpy as np
import pytest
import torch
import transformers
from helpers import ROOT, with_torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoModelForTokenClassification, AutoTokenizer

from hf_quasitree import load

CLASSIFIERS = [ROOT / "tests" / "checkpoints" / "v3" / name for name in ("quasi-aligned", "quasi-balanced")]
TAGGERS = [ROOT / "tests" / "released" / "taggers" / name for name in ("with-intents", "without-intents")]


def each(folders):
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


def expected_of(folder):
    return json.loads((folder / "expected.json").read_bytes())


def batch_of(folder):
    return AutoTokenizer.from_pretrained(folder)(*expected_of(folder)["texts"], padding=True, return_tensors="pt")


def opened_whole(auto, folder):
    model, report = auto.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    return model


def assert_close(found, expected):
    torch.testing.assert_close(found, torch.tensor(expected), atol=1e-4, rtol=0)


def roughly(answers, within):
    """Equal to answers that differ only in their scores, and by no more than that."""
    if isinstance(answers, dict):
        return {name: roughly(value, within) for name, value in answers.items()}
    if isinstance(answers, list):
        return [roughly(answer, within) for answer in answers]
    return pytest.approx(answers, abs=within) if isinstance(answers, float) else answers


@each(CLASSIFIERS)
def test_a_classifier_gives_its_logits_and_embeddings(folder):
    expected, batch = expected_of(folder), batch_of(folder)
    assert_close(opened_whole(AutoModelForSequenceClassification, folder)(**batch).logits, expected["logits"])
    assert_close(AutoModel.from_pretrained(folder)(**batch).pooler_output, expected["embeddings"])


@each(TAGGERS)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_tagger_opens_whole_and_gives_its_logits(folder, mode):
    expected, model = expected_of(folder), opened_whole(AutoModelForTokenClassification, folder)
    with mode():
        output = model(**batch_of(folder))
    for found, by_word in zip(output.logits, expected["logits"], strict=True):
        assert_close(found[: len(by_word)], by_word)
    if "intent_logits" in expected:
        assert_close(output.intent_logits, expected["intent_logits"])
    else:
        assert output.intent_logits is None


@each(TAGGERS)
def test_the_stock_pipeline_gives_a_taggers_spans(folder):
    expected = expected_of(folder)
    tag = transformers.pipeline("token-classification", model=str(folder), aggregation_strategy="simple", device="cpu")
    found = [[(span["start"], span["end"], span["entity_group"]) for span in row] for row in tag(*expected["texts"])]
    assert found == [
        [(span["start"], span["end"], span["label"]) for span in answer["entities"]] for answer in expected["answers"]
    ]


@each(CLASSIFIERS + TAGGERS)
@pytest.mark.parametrize(("opener", "within"), [(load, 0.002), (with_torch, 1e-4)], ids=["default", "torch"])
def test_load_gives_the_same_answers(folder, opener, within):
    expected, model = expected_of(folder), opener(str(folder))
    sides = expected["texts"]
    rows = list(zip(*sides, strict=True)) if len(sides) == 2 else sides[0]
    assert model.predict(rows) == roughly(expected["answers"], within)
    assert [model.predict([row])[0] for row in rows] == roughly(expected["answers"], within)
    assert model.embed(rows) == pytest.approx(np.array(expected["embeddings"]), abs=within)


@each(TAGGERS)
def test_a_tagger_still_runs_on_the_engine(folder):
    assert not isinstance(load(folder), type(with_torch(str(folder))))

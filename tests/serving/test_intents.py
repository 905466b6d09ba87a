"""A tagger's intent has all that a classifier's label has."""

import json

import numpy as np
import pytest
import transformers
from helpers import ROOT, results_of, with_torch

import hf_quasitree
from hf_quasitree.serving.with_engine import TaggerModel

pytestmark = pytest.mark.slow

SAMPLE = ROOT / "hf_quasitree/data/samples/assistant.jsonl"
ROWS = list(map(json.loads, SAMPLE.read_text(encoding="utf-8").splitlines()))
WEATHER = "Will it snow in Madrid tomorrow?"
OFF_TOPIC = ["The mitochondria produce most of a cell's energy", "Who composed this symphony?"]
TEXTS = [WEATHER, "Please send $35 to Olivia on Tuesday", *OFF_TOPIC]
NONE = "not understood"


@pytest.fixture(scope="module")
def assistant(made_once):
    return made_once("polite assistant", lambda folder: hf_quasitree.train(SAMPLE, output_dir=folder, none_label=NONE))


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def test_an_off_topic_text_gets_the_none_label(assistant):
    answers = hf_quasitree.load(assistant).predict(TEXTS)
    assert [answer["label"] for answer in answers] == ["weather", "send money", NONE, NONE]
    assert [entity["text"] for entity in answers[0]["entities"]] == ["Madrid", "tomorrow"]


def test_every_runtime_gives_the_same_probabilities(assistant, command, tmp_path):
    from hf_quasitree.export import exported

    engine, reference = hf_quasitree.load(assistant), with_torch(assistant)
    assert isinstance(engine, TaggerModel)
    assert reference.model.linear_path.table.any() and reference.model.config.centres
    expected = reference.predict_proba(TEXTS)
    assert expected.shape == (len(TEXTS), len(engine.labels))
    np.testing.assert_allclose(engine.predict_proba(TEXTS), expected, atol=0.002)
    assert command("export", "--checkpoint", assistant, "--output_dir", tmp_path / "onnx")[0] == 0
    np.testing.assert_allclose(exported.load(tmp_path / "onnx").predict_proba(TEXTS), expected, atol=1e-4)
    classify = transformers.pipeline("text-classification", assistant, device="cpu")
    assert [answer["label"] for answer in classify(TEXTS)] == [engine.labels[best] for best in expected.argmax(1)]


def test_an_intent_is_explained(assistant, command):
    assert hf_quasitree.explain(WEATHER, model=assistant).label == "weather"
    status, output, _ = command("explain", "--checkpoint", assistant, "--label=send money", WEATHER)
    assert (status, "send money" in output, "snow" in output) == (0, True, True)


def test_evaluate_counts_the_off_topic_rows_that_are_caught(assistant, command, tmp_path):
    rows = ROWS[:8] + [{"text": text, "label": [], "cats": ["trivia"]} for text in OFF_TOPIC]
    flags = ["--checkpoint", assistant, "--file", saved(tmp_path / "rows.jsonl", rows), "--off_topic", "--json"]
    found = json.loads(command("evaluate", *flags)[1])
    assert (found["off_topic_rows"], found["intent_accuracy"]) == (2, 1)


def test_evaluate_takes_a_file_of_intents_alone(assistant, command, tmp_path):
    (tmp_path / "rows.csv").write_text(f"text,intent\n{WEATHER},weather\nWill it rain today?,send money\n")
    found = json.loads(command("evaluate", "--checkpoint", assistant, "--file", tmp_path / "rows.csv", "--json")[1])
    assert found["accuracy"] == 0.5
    assert "by_type" not in found


def test_a_corpus_is_filtered_by_intent(assistant):
    from datatrove.data import Document

    documents = [Document(text, str(number)) for number, text in enumerate(TEXTS)]
    kept = hf_quasitree.QuasiTreeFilter(assistant, keep_labels=["weather"]).run(iter(documents))
    assert [document.text for document in kept] == [WEATHER]


def test_few_rows_are_cross_validated_and_a_name_stands_in_for_rows(tmp_path):
    intents = sorted({row["cats"][0] for row in ROWS})
    hf_quasitree.train(ROWS[:40], labels=[*intents, "play music"], output_dir=tmp_path, max_steps=60)
    results = results_of(tmp_path)
    assert (results["folds"] > 1, results["test_samples"]) == (True, 40)
    assert hf_quasitree.load(tmp_path).predict("play some music")[0]["label"] == "play music"


def test_a_tagger_with_no_intents_says_so(command, tmp_path):
    folder = ROOT / "tests/released/taggers/without-intents"
    with pytest.raises(ValueError, match="has no intents"):
        hf_quasitree.load(folder).predict_proba(TEXTS)
    assert "has no intents" in command("explain", "--checkpoint", folder, WEATHER)[2]
    rows = saved(tmp_path / "rows.jsonl", [{"text": row["text"], "label": row["label"]} for row in ROWS])
    assert "has no intents" in command("train", "custom", rows, "--none_label=other", "--output_dir", tmp_path / "o")[2]

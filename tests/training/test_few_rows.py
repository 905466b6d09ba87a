"""A router from names and a few rows, and what it does with texts that fit no class."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, ROOT, needs_data, results_of, with_torch
from safetensors.numpy import load_file
from transformers import pipeline

import hf_quasitree
from hf_quasitree.data.labels.names import label_texts, read_labels
from hf_quasitree.data.splitting import deal_folds

SAMPLE = ROOT / "hf_quasitree/data/samples/intents.tsv"
ROWS = pd.read_csv(SAMPLE, sep="\t")
OFF_TOPIC = ["my dog ate my homework", "Who won the war of 1812?", "play some jazz", "The volcano erupted at dawn"]


def labels_of(folder, texts, **options):
    return [answer["label"] for answer in hf_quasitree.load(folder).predict(texts, **options)]


@pytest.fixture(scope="module")
def routers(made_once):
    def router(**flags):
        rows = ROWS.groupby("label").head(20)
        return made_once(f"few rows {flags}", lambda folder: hf_quasitree.train(rows, output_dir=folder, **flags))

    return {"plain": router(), "none": router(none_label="other")}


def test_names_count_where_they_are_words():
    names = ["card_arrival", "PlayMusic", "ATM-fee", "C17", "topic 3", "topic 4", "7", "退款"]
    found = label_texts(names, {"C17": "A lost card"})
    assert list(found.values()) == [
        ["card arrival"],
        ["play music"],
        ["atm fee"],
        ["A lost card"],
        [],
        [],
        [],
        ["退款"],
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "label,description\nC1,Late parcels\nC2,\n"),
        ("a.csv", "Description;Name\r\nLate parcels;C1\r\n;C2\r\n\r\n"),
        ("a.jsonl", '{"intent": "C1", "meaning": "Late parcels"}\n{"intent": "C2"}\n'),
    ],
)
def test_labels_come_from_a_table(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    assert read_labels([tmp_path / name]) == {"C1": "Late parcels", "C2": ""}


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--labels C1 C2", "its name is not words"),
        ("--labels refund Refund", "refund twice"),
        ("--labels refund", "needs two"),
        ("--labels refund billing --model tbcnn", "starts from a base"),
        ("sample --none_label other --vectors random", "starts from a base"),
        ("sample --config_overrides hidden_size=64", "hidden_size=128"),
        ("sample --vector_words 10", "cannot honour --vector_words"),
    ],
)
def test_what_cannot_be_done_is_refused(flags, problem, command, tmp_path):
    status, _, said = command("train", "custom", *flags.split(), "--output_dir", tmp_path)
    assert (status, problem in said) == (1, True), said


def test_folds_keep_copies_together_and_every_class_in_training():
    classes = np.repeat([0, 1, 2, 3], [6, 6, 3, 1])
    identities = np.array([0, 0, *range(2, 16)])
    folds = deal_folds(identities, classes)
    assert sorted(np.concatenate([fold.unseen for fold in folds])) == list(range(15))
    for seen, unseen in folds:
        assert set(classes[seen]) == {0, 1, 2, 3}
        assert not set(identities[seen]) & set(identities[unseen])
    assert deal_folds(np.arange(20), np.arange(20)) == []


@pytest.mark.slow
def test_names_alone_make_a_router_that_claims_nothing(command, tmp_path):
    status, shown, _ = command("train", "custom", "--labels", "refund", "password_reset", "--output_dir", tmp_path)
    assert (status, "too few rows to estimate" in shown, "--min_score" in shown) == (0, True, False)
    assert labels_of(tmp_path, ["I want my money back", "I can't log in"]) == ["refund", "password_reset"]
    results = results_of(tmp_path)
    assert (results["data"]["train_samples"], [name for name in results if "accuracy" in name]) == (0, [])
    assert "too few rows" in (tmp_path / "README.md").read_text()


@pytest.mark.slow
def test_a_class_with_only_a_description_is_learned_beside_rows(tmp_path):
    labels = dict.fromkeys(set(ROWS.label), "") | {"Q7": "Job applications and careers"}
    hf_quasitree.train(ROWS.groupby("label").head(1), labels=labels, output_dir=tmp_path)
    assert labels_of(tmp_path, ["Are you hiring? I would like to apply for a job"]) == ["Q7"]


@pytest.mark.slow
def test_cross_validation_gives_random_labels_chance(tmp_path):
    rows = ROWS[:90].assign(label=np.random.default_rng(0).permutation(["A1", "B2", "C3"] * 30))
    results = hf_quasitree.train(rows, output_dir=tmp_path)
    assert (results["data"]["train_samples"], results["test_samples"], results["folds"]) == (90, 90, 5)
    assert max(results["test_accuracy"], results["baselines"]["tfidf"]["accuracy"]) < 0.5
    assert [row["min_score"] for row in results["abstaining"]] == [None] * 3


@pytest.mark.slow
def test_texts_to_label_can_be_filled_in_and_passed_back(command, tmp_path):
    ROWS.groupby("label").head(1).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "more.txt").write_text("\n".join(ROWS.text), encoding="utf-8")
    flags = ["--unlabelled", tmp_path / "more.txt", "--output_dir", tmp_path / "out", "--overwrite_output_dir"]
    assert command("train", "custom", tmp_path / "rows.csv", *flags)[0] == 0
    table = pd.read_csv(path := tmp_path / "out" / "to-label-1.csv")
    assert (table.label.notna().sum(), table.text.is_unique, len(table) > 50) == (6, True, True)
    table.loc[:29, "label"] = table.text[:30].map(dict(zip(ROWS.text, ROWS.label, strict=True)))
    table.to_csv(path, index=False, quoting=csv.QUOTE_ALL)
    filled = path.read_bytes()
    assert command("train", "custom", path, *flags)[0] == 0
    assert (results_of(tmp_path / "out")["data"]["train_samples"], path.read_bytes()) == (36, filled)
    assert pd.read_csv(tmp_path / "out" / "to-label-2.csv").label.notna().sum() == 36


@pytest.mark.slow
def test_off_topic_texts_score_low_and_keep_their_labels(routers, tmp_path):
    model, unseen = with_torch(routers["plain"]), list(ROWS.groupby("label").tail(10).text)
    doubted = model.predict_proba(OFF_TOPIC + unseen)
    model.model.config.familiar_width = 0
    plain = model.predict_proba(OFF_TOPIC + unseen)
    assert (doubted.argmax(1) == plain.argmax(1)).all()
    assert doubted[:4].max() < 0.5 < plain[:4].max()
    assert np.median(abs(doubted - plain)[4:].max(1)) < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("text", OFF_TOPIC[1:])
def test_the_none_label_needs_no_rows(text, routers):
    assert labels_of(routers["none"], [text]) == ["other"]


@pytest.mark.slow
def test_an_off_topic_text_that_is_as_near_as_real_rows_reaches_no_queue(routers):
    """It is nearer to the centres than one in twenty of the sample's rows, so only its low score can stop it."""
    assert labels_of(routers["none"], OFF_TOPIC[:1], min_score=0.5) in (["other"], [None])


@pytest.mark.slow
def test_the_none_label_leaves_familiar_texts_their_labels(routers):
    unseen = ROWS.groupby("label").tail(10)
    assert np.mean(labels_of(routers["none"], unseen.text) == unseen.label) > 0.85


@pytest.mark.slow
@needs_data
def test_the_advised_cut_off_of_a_banks_router_stops_off_topic_texts(tmp_path):
    results = hf_quasitree.train(DATA / "tasks/banking77-few/train.csv.gz", output_dir=tmp_path)
    assert labels_of(tmp_path, OFF_TOPIC, min_score=results["abstaining"][0]["min_score"]) == [None] * 4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "none"])
def test_every_way_of_running_agrees(name, routers, command, tmp_path):
    from hf_quasitree.export import exported

    texts, model = [*OFF_TOPIC, *ROWS.text[::20]], hf_quasitree.load(routers[name])
    assert command("export", "--checkpoint", routers[name], "--output_dir", tmp_path)[0] == 0
    for other in (pipeline("text-classification", routers[name])(texts), exported.load(tmp_path).predict(texts)):
        assert other == [{**one, "score": pytest.approx(one["score"], abs=0.002)} for one in model.predict(texts)]


@pytest.mark.slow
def test_no_centre_is_a_rows_vector(tmp_path):
    rows = ROWS.groupby("label").head(1).assign(label=list("ABCDEF"))
    hf_quasitree.train(rows, output_dir=tmp_path)
    cosines = load_file(tmp_path / "model.safetensors")["head.centres"] @ hf_quasitree.load(tmp_path).embed(rows.text).T
    assert cosines.max() < 0.95


@pytest.mark.slow
@pytest.mark.parametrize(("name", "flags"), [("plain", []), ("none", ["chat"])])
def test_evaluate_counts_off_topic_rows_when_told(name, flags, routers, command, tmp_path):
    rows = pd.concat([ROWS.groupby("label").tail(10), pd.DataFrame({"text": OFF_TOPIC, "label": "chat"})])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    common = ["evaluate", "--checkpoint", routers[name], "--file", tmp_path / "rows.csv", "--json"]
    assert 'label "chat" is not one of' in command(*common)[2]
    results = json.loads(command(*common, "--report", tmp_path / "page.html", "--off_topic", *flags)[1])
    assert (results["examples"], results["off_topic_rows"], results["off_topic"][-1]["caught"]) == (60, 4, 1)
    assert "Off-topic caught" in (tmp_path / "page.html").read_text(encoding="utf-8")

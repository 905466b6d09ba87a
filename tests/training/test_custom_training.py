"""Whole runs on a user's own data."""

import json
from itertools import product

import numpy as np
import pandas
import pytest
import torch
import transformers
import wordfreq
from helpers import needs_downloads, results_of
from sklearn.metrics import f1_score

import hf_quasitree
from hf_quasitree import Tree, write_trees
from hf_quasitree.data.sources import SAMPLES
from hf_quasitree.training.summary import summarize

SMALL = {"vectors": "random", "config_overrides": {"embedding_size": 8, "hidden_size": 8}, "num_train_epochs": 1}
THINGS = ["film", "book", "song", "meal", "trip", "game", "play", "show", "talk", "walk"]


@pytest.fixture
def chinese(tmp_path):
    asks, things = (
        ["怎么学习{}？", "如何才能学好{}？", "{}的课程多少钱？", "学{}要花多少钱？"],
        ["英语", "数学", "钢琴", "游泳", "编程", "画画", "开车", "做饭"],
    )
    pairs = product(things, range(4), range(4))
    rows = (
        f"{asks[a].format(thing)},{asks[b].format(thing)},{'是' if a // 2 == b // 2 else '否'}" for thing, a, b in pairs
    )
    (tmp_path / "问题.csv").write_text("\n".join(["问题一,问题二,重复", *rows]), encoding="utf-8")
    return tmp_path / "问题.csv"


@needs_downloads
def test_a_chinese_pair_file_needs_no_flags_for_its_language(chinese, command, tmp_path):
    out = tmp_path / "out"
    flags = ["--model=mcsm", "--vector_words=100", "--num_train_epochs=1"]
    status, _, said = command("train", "custom", chinese, *flags, f"--output_dir={out}")
    assert (status, "--model mcsm --language zh" in said, "multilingual" in said, "WARNING" in said) == (
        0,
        True,
        True,
        False,
    )
    status, lines, _ = command("predict", f"--checkpoint={out}", f"--file={chinese}")
    assert (status, len(lines.splitlines())) == (0, 128)
    assert json.loads(lines.splitlines()[0])["label"] in "是否"


def test_english_tools_on_other_text_draw_a_warning(chinese, command, tmp_path):
    flags = ["--language=en", "--model=quasi", "--vectors=random", "--prepare_only", f"--output_dir={tmp_path / 'out'}"]
    assert "read as 'zh', but English is the language of --parser" in command("train", "custom", chinese, *flags)[2]


@pytest.mark.slow
def test_german_trees_are_kept_and_teach_the_parser(command, tmp_path):
    moods = {"schön": "gut", "wunderbar": "gut", "schrecklich": "schlecht", "langweilig": "schlecht"}
    trees = [
        Tree.from_heads(["Das", thing, verb, "wirklich", word], [2, 5, 5, 5, 0], metadata={"label": moods[word]})
        for thing, verb, word in product(["Buch", "Essen", "Wetter", "Konzert", "Spiel"], ["ist", "war"], moods)
    ]
    write_trees(trees, file := tmp_path / "sätze.conllu")
    assert command("train", "custom", file, "--vectors=random", f"--output_dir={tmp_path / 'out'}")[0] == 0
    results = results_of(tmp_path / "out")
    assert [results["data"][name] for name in ("language", "trees", "inference_parser")] == ["de", "given", "builtin"]
    assert results["raw_text"]["accuracy"] == results["test_accuracy"] == 1
    assert (
        json.loads(command("predict", f"--checkpoint={tmp_path / 'out'}", "Das Essen war schrecklich")[1])["label"]
        == "schlecht"
    )


def test_the_stock_pipeline_honours_the_tuned_threshold(tmp_path):
    frame = pandas.read_csv(SAMPLES / "sentiment.tsv", sep="\t", quoting=3)
    frame["label"] = np.where(frame.index % 12 == 0, "alarm", "fine")
    train, frame = frame[:130], frame[130:]
    results = hf_quasitree.train(train, validation=frame, output_dir=tmp_path, **SMALL)
    assert (results["deciding_metric"], results["training"]["class_weights"]) == ("f1", True)
    answers = transformers.pipeline("text-classification", model=tmp_path)(list(frame["text"]))
    found = f1_score(frame["label"], [answer["label"] for answer in answers], pos_label="alarm")
    assert found == pytest.approx(results["eval_f1"])
    assert found > 0 == results["baselines"]["majority"]["f1"]


@pytest.mark.slow
def test_scores_of_any_size_are_learned(tmp_path):
    cases = list(product(THINGS, enumerate(["bad", "fair", "good", "great"]), ["The", "This", "That"]))
    texts, prices = (
        [f"{the} {thing} is {word}." for thing, (_, word), the in cases],
        [5000.5 + 100 * c[1][0] for c in cases],
    )
    flags = {**SMALL, "num_train_epochs": 20, "learning_rate": 0.02}
    results = hf_quasitree.train(texts, labels=prices, output_dir=tmp_path, **flags)
    assert results["test_mse"] < results["baselines"]["majority"]["mse"] / 10
    assert results["baselines"]["tfidf"]["pearson"] > 0.9
    assert transformers.pipeline("text-classification", model=tmp_path)(texts[0])[0]["score"] == pytest.approx(
        5000, abs=60
    )


def test_a_run_says_when_it_loses(train):
    results = results_of(train("sst"))
    lead = {"rival": "TF-IDF", "value": -0.3, "margin": 0.1, "verdict": "clearly worse"}
    assert "-0.3000 ± 0.1000, clearly worse. Try more rows" in summarize({**results, "lead": lead})
    assert "Try more rows" not in summarize({**results, "lead": lead | {"value": 0.3, "verdict": "clearly better"}})


def test_fine_tuning_keeps_old_words_and_labels_and_adds_new_ones(train, command, tmp_path):
    rows = [
        f"The {thing} is {word},{label}" for thing in THINGS for word, label in (("good", "Positive"), ("zorpy", "odd"))
    ]
    (tmp_path / "rows.csv").write_text("\n".join(["text,label", *rows]))
    tune = ["train", "custom", tmp_path / "rows.csv", f"--model_name_or_path={train('sst')}", "--learning_rate=1e-9"]
    assert command(*tune, "--max_steps=1", f"--output_dir={tmp_path / 'out'}")[0] == 0
    old, new = (transformers.pipeline("text-classification", model=path) for path in (train("sst"), tmp_path / "out"))
    assert new.model.config.id2label == {0: "odd", 1: "Positive"}
    assert new.tokenizer.encode("zorpy")[0] >= len(old.tokenizer)
    before, after = (p.model(**p.tokenizer("A good, zorpy film.", return_tensors="pt")).logits[0] for p in (old, new))
    torch.testing.assert_close(after[1] / new.model.config.logit_scale, before[old.model.config.label2id["positive"]])
    assert "--model cannot change" in command(*tune, "--model=tbcnn")[2]
    assert (
        "reads single texts" in command("train", "qqp", "--data=sample", tune[3], f"--output_dir={tmp_path / 'q'}")[2]
    )


def test_prepared_own_data_trains_with_the_same_defaults(train):
    direct, prepared = results_of(train("custom")), train("custom", "--prepare_only")
    again = results_of(train("custom", f"--data={prepared} --per_device_train_batch_size=16"))
    assert again["test_loss"] == direct["test_loss"]


def test_more_labels_than_the_limit_are_refused_before_any_training(tmp_path, monkeypatch):
    monkeypatch.setattr("hf_quasitree.planning.recipes._MOST_LABELS", 2)
    with pytest.raises(ValueError, match="The data has 3 labels, and a model can have 2"):
        hf_quasitree.train(labels=["billing", "refund", "sign in"], output_dir=tmp_path)


@pytest.mark.slow
def test_a_head_of_many_labels_needs_few_steps_to_start_well(tmp_path, monkeypatch):
    monkeypatch.setattr("hf_quasitree.fitting.head_weights._LOGITS_TO_COMPUTE", 0)  # As with thousands of labels.
    words = [word for word in wordfreq.top_n_list("en", 5000)[1000:] if word.isalpha()][:600]
    rows = [{"text": form.format(word), "label": word} for word in words for form in ("{}?", "my {}", "about the {}")]
    results = hf_quasitree.train(rows, output_dir=tmp_path, max_steps=2, eval_strategy="epoch", skip_baselines=True)
    assert results["test_accuracy"] > 0.9

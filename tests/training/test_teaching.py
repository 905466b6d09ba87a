"""`--teacher` and `--unlabelled`."""

import json
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from helpers import ROOT, TEXTS, needs_downloads, results_of, tiny

import hf_quasitree
from hf_quasitree.augmentation.altered_copies import MASK, augment
from hf_quasitree.distillation.label_matching import match_labels
from hf_quasitree.distillation.targets import SoftTargetTrainer, targets_for
from hf_quasitree.distillation.teachers import ClassifierTeacher
from hf_quasitree.tasks.classes import Classes

FIVE = ["very negative", "negative", "neutral", "positive", "very positive"]
STARS = ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]
SMALL = ["--config_overrides=embedding_size=8,hidden_size=8", "--num_train_epochs=1", "--skip_baselines"]
THINGS = ["film", "book", "song", "meal", "trip", "game", "play", "show", "talk", "walk"]


def members(groups):
    return [[np.flatnonzero(group).tolist() for group in side] for side in groups]


@pytest.mark.parametrize(
    ("ours", "teachers", "given", "expected"),
    [
        (["ham", "Spam"], ["SPAM", "eggs", "ham"], None, [[[0], [1]], [[2], [0]]]),
        (["-1", "1"], ["1", "-1"], None, [[[0], [1]], [[1], [0]]]),
        (["0", "1"], ["LABEL_0", "LABEL_1"], None, [[[0], [1]], [[0], [1]]]),
        (FIVE, ["POSITIVE", "NEGATIVE"], None, [[[0, 1], [3, 4]], [[1], [0]]]),
        (["negative", "positive"], FIVE, None, [[[0], [1]], [[0, 1], [3, 4]]]),
        (["neg", "neu", "pos"], STARS, None, [[[0], [1], [2]], [[0, 1], [2], [3, 4]]]),
        (FIVE, STARS, None, [[[0], [1], [2], [3], [4]]] * 2),
        (list("12345"), STARS, None, [[[0], [1], [2], [3], [4]]] * 2),
        (list("12345"), ["good", "odd", "bad"], ["4,5", "-", "1,2"], [[[0, 1], [3, 4]], [[2], [0]]]),
    ],
)
def test_labels_are_matched(ours, teachers, given, expected):
    assert members(match_labels(ours, teachers, given)) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "do not match the data's, 'a', 'b', 'c'. Pass --teacher_labels"),
        (["a"], "has 1 entries"),
        (["a", "d"], "has 'd'"),
        (["a,b", "b,c"], "has 'b'"),
        (["a", "a"], "at least two"),
    ],
)
def test_labels_that_do_not_match_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        match_labels(["a", "b", "c"], ["a", "x"], given)


def test_augmented_texts_are_masked_swapped_and_cropped():
    rows = [["we saw a good film today"], ["they read a long book"]]
    texts = {text for (text,) in augment(rows, 300, seed=0)}
    assert {f"we saw a {MASK} film today", "we saw a long film today", "a good film"} <= texts
    assert all(any(map(str.isalnum, text)) for text in texts)
    assert list(augment(rows, 3, seed=0)) == list(augment(rows, 3, seed=0)) != list(augment(rows, 3, seed=1))
    pairs = list(augment([[rows[0][0], "这部电影非常好看"]], 90, seed=0))
    assert {pair[1] for pair in pairs[::3]} == {"这部电影非常好看"} and {pair[0] for pair in pairs[1::3]} == {
        rows[0][0]
    }
    assert any(MASK in second and len(second) == 8 for _, second in pairs)


def test_the_loss_is_the_labels_and_the_divergence_of_polarity(tmp_path):
    model, tokenizer = tiny(num_labels=5)
    config = transformers.BertConfig(
        id2label={0: "negative", 1: "positive"}, architectures=["BertForSequenceClassification"]
    )
    teacher = SimpleNamespace(config=config)
    targets = targets_for(Classes(tuple(FIVE)), teacher, None)
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True)
    trainer = SoftTargetTrainer(model, arguments, targets=targets, labelled_share=2 / 8)
    batch, taught = tokenizer(TEXTS[:2], padding=True, return_tensors="pt"), torch.tensor([[0.3, 0.7], [0.9, 0.1]])
    labels = torch.cat([torch.tensor([[2], [-100]]), taught], dim=1)
    chances = model(**batch).logits.softmax(1)
    polarity = torch.stack([chances[:, :2].sum(1), chances[:, 3:].sum(1)], dim=1).sqrt()
    divergence = (taught * (taught * polarity.sum(1, keepdim=True) / polarity).log()).sum() / 2
    expected = 4 * divergence + 8 / 2 * -chances[0, 2].log() / 2
    torch.testing.assert_close(trainer.compute_loss(model, {**batch, "labels": labels}), expected)


MOODS = {"good": "up", "fine": "up", "bad": "down", "poor": "down"}
LABELS = {
    "classification": MOODS.get,
    "regression": lambda word: 10.5 if MOODS[word] == "up" else 2.5,
    "multi_label": lambda word: [MOODS[word], *["high"] * (MOODS[word] == "up")],
}


@pytest.mark.parametrize("task", LABELS)
@pytest.mark.slow
def test_words_are_learned_from_the_teacher_alone(task, tmp_path, monkeypatch):
    """The student's own rows hold "fine" and "poor" only where they say nothing."""
    flags = {"task": task, "vectors": "random", "parser": "balanced", "learning_rate": 0.02, "skip_baselines": True}
    flags.update(keep_rare_words=True, save_total_limit=2)
    flags["config_overrides"] = {"embedding_size": 8, "hidden_size": 8, "embedding_dropout": 0, "unknown_word_rate": 0}
    known = [{"text": f"{thing} is {word}", "label": LABELS[task](word)} for thing, word in product(THINGS, MOODS)]
    hf_quasitree.train(known, validation=known, output_dir=tmp_path / "teacher", num_train_epochs=12, **flags)
    rows = [{**row, "text": f"{row['text']} fine poor" if "film" in row["text"] else row["text"]} for row in known[::2]]
    (tmp_path / "texts.txt").write_text("\n".join(row["text"] for row in known * 2))
    flags.update(teacher=tmp_path / "teacher", unlabelled=tmp_path / "texts.txt", validation=rows)
    flags.update(output_dir=tmp_path / "out", num_train_epochs=12, load_best_model_at_end=False)
    results = hf_quasitree.train(rows, **flags)
    assert (results["teacher"]["unlabelled"], results["teacher"]["augmented"]) == (22, 0)
    assert "22 unlabelled and 0 augmented texts were model-labelled" in (tmp_path / "out" / "README.md").read_text()
    assert tmp_path.name not in json.dumps(results)
    student = transformers.pipeline("text-classification", model=tmp_path / "out")
    for word in ("fine", "poor"):
        answers = student([f"{thing} is {word}" for thing in THINGS], top_k=None)
        for answer in answers:
            if task == "regression":
                assert answer[0]["score"] == pytest.approx(LABELS[task](word), abs=2)
            else:
                assert {each["label"] for each in answer if each["score"] > 0.5} == {*np.ravel(LABELS[task](word))}

    monkeypatch.setattr(ClassifierTeacher, "model", None)  # Its answers are in the cache.
    flags.update(overwrite_output_dir=True, resume_from_checkpoint="latest")
    assert hf_quasitree.train(rows, **flags)["teacher"] == results["teacher"]
    monkeypatch.undo()
    with pytest.raises(ValueError, match="the teacher's rows changed"):
        hf_quasitree.train(rows, **flags, augmented_copies=1)


@pytest.mark.parametrize(("dataset", "flags"), [("sst", "--task=binary"), ("qqp", "")])
@pytest.mark.slow
def test_a_checkpoint_teaches_with_augmented_text(dataset, flags, train):
    teacher = results_of(train(dataset, f"--teacher={train(dataset, flags)} --num_train_epochs=1"))["teacher"]
    assert teacher["augmented"] > 300
    assert teacher["unlabelled"] == 0


def test_labelled_phrases_and_prepared_data_of_the_first_release_are_taught(train, command, tmp_path):
    (tmp_path / "texts.csv").write_text("id,text\n1,A good film\n2,A bad film\n")
    data = [f"--data={ROOT / 'tests' / 'released' / 'prepared-sst'}", "--unlabelled", tmp_path / "texts.csv"]
    flags = [f"--teacher={train('sst', '--task=binary')}", "--config_overrides=hidden_size=4", "--streaming"]
    assert command("train", "sst", *data, *SMALL, *flags, f"--output_dir={tmp_path / 'out'}")[0] == 0
    assert results_of(tmp_path / "out")["teacher"]["unlabelled"] == 2


def test_an_unsuitable_teacher_is_refused(train, command, tmp_path):
    def refusal(*flags):
        return command("train", "sst", "sample", *flags, f"--output_dir={tmp_path / 'out'}")[2].splitlines()[-1]

    tiny()[0].model.save_pretrained(tmp_path / "encoder")
    assert "is not a classifier" in refusal(f"--teacher={tmp_path / 'encoder'}")
    assert "--teacher_labels" in refusal(f"--teacher={train('qqp')}")
    assert "is for regression" in refusal(f"--teacher={train('sick', '--task=relatedness')}")
    assert "Name one with --teacher" in refusal("--augmented_copies=2")


@needs_downloads
@pytest.mark.slow
def test_a_hub_classifier_of_polarity_teaches_five_classes(train):
    flags = "--teacher=distilbert/distilbert-base-uncased-finetuned-sst-2-english --augmented_copies=1"
    assert results_of(train("sst", flags))["teacher"]["dev_figure"] > 0.8

"""The task object, and the head that gives its logits and loss."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import tiny
from transformers import AutoModelForSequenceClassification, pipeline

from hf_quasitree import QuasiTreeConfig
from hf_quasitree.layers.head import make_head
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.tasks.heads import Heads, heads_of
from hf_quasitree.tasks.score import Score
from hf_quasitree.tasks.several_labels import SeveralLabels

CLASSES, SEVERAL = Classes(("a", "b", "c")), SeveralLabels(("a", "b", "c"))
BINARY = Classes(("no", "yes"))


def head_for(task, **fields):
    torch.manual_seed(0)
    return make_head(4, QuasiTreeConfig(**task.config_fields(), **fields))


@pytest.mark.parametrize("task", [CLASSES, SEVERAL, Score()])
def test_a_config_keeps_its_task(task):
    assert heads_of(QuasiTreeConfig(**task.config_fields()).to_diff_dict()).task == task


def test_answers():
    logits = np.log([[0.2, 0.7, 0.1], [0.5, 0.2, 0.3]])
    assert [answer["label"] for answer in CLASSES.answers(logits)] == ["b", "a"]
    assert CLASSES.answers(logits, 0.6)[1] == {"label": None, "score": pytest.approx(0.5)}
    assert [answer["labels"] for answer in SEVERAL.answers([[1, -1, 3], [-1, -1, -1]])] == [["c", "a"], []]
    assert SEVERAL.answers([[1, -1, 3]], 0.9)[0]["labels"] == ["c"]
    assert Score().answers([[-2.5]]) == [{"label": "score", "score": -2.5}]
    assert CLASSES.answers([]) == []
    with pytest.raises(ValueError, match="from 0 to 1"):
        Heads(CLASSES).check_min_score(90)


def test_losses_with_extra_logits_weights_and_unlabelled_rows():
    features, extra, weights = torch.randn(3, 4), torch.randn(3, 3), torch.tensor([2.0, 1.0, 0.5])
    head = head_for(SEVERAL)
    head.class_weights = weights
    labels = torch.tensor([[1.0, 0, 1], [0, 0, 0], [-100, -100, -100]])
    logits, loss = head(features, labels, extra)
    torch.testing.assert_close(logits, head.output(features) + extra)
    torch.testing.assert_close(loss, F.binary_cross_entropy_with_logits(logits[:2], labels[:2], pos_weight=weights))

    head = head_for(CLASSES)
    head.class_weights = weights
    logits, loss = head(features, torch.tensor([0, 2, -100]))
    torch.testing.assert_close(loss, -(2 * logits.log_softmax(1)[0, 0] + 0.5 * logits.log_softmax(1)[1, 2]) / 2)
    torch.testing.assert_close(head(features, torch.tensor([[1.0, 0, 0], [0, 0, 1], [-100, -100, -100]]))[1], loss)


@pytest.mark.parametrize("threshold", [0.05, 0.3, 0.5, 0.8])
def test_a_threshold_moves_only_the_scores_between_it_and_one_half(threshold):
    scores = torch.linspace(0.0005, 0.9995, 1000, dtype=torch.float64)
    moved = SEVERAL.apply_thresholds(scores.logit(), torch.tensor(threshold).logit(), torch).sigmoid()
    assert torch.equal(moved > 0.5, scores > threshold)
    assert (moved.diff() > 0).all()
    outside = (scores < min(threshold, 0.5) - 0.02) | (scores > max(threshold, 0.5) + 0.02)
    torch.testing.assert_close(moved[outside], scores[outside])


@pytest.mark.parametrize(("task", "thresholds"), [(SEVERAL, [0.01, 0.99, 0.5]), (BINARY, [0.99, 0.01])])
def test_the_stock_pipeline_honours_saved_calibration(tmp_path, task, thresholds):
    model, tokenizer = tiny(**task.config_fields(), num_labels=len(task.labels))
    batch = tokenizer("not bad", return_tensors="pt")
    offsets = [-3.0, 3.0, -1.0] if isinstance(task, SeveralLabels) else [0.0, -3.0]
    calibrated = task.probabilities(model.eval()(**batch).logits.detach() * 0.1 + torch.tensor(offsets))[0]
    model.head.calibrate(0.1, offsets, thresholds)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    scores = {
        found["label"]: found["score"] for found in pipeline("text-classification", tmp_path)("not bad", top_k=None)
    }
    assert [scores[name] > 0.5 for name in task.labels] == list(calibrated > thresholds) != list(calibrated > 0.5)
    ours = task.probabilities(model(**batch).logits.detach())[0]
    assert [scores[name] for name in task.labels] == pytest.approx(ours, abs=1e-6)


def test_further_training_drops_the_calibration(tmp_path):
    model, tokenizer = tiny(**SEVERAL.config_fields())
    batch = tokenizer("not bad", return_tensors="pt")
    raw = model.eval()(**batch).logits
    model.head.calibrate(0.5, [1.0, 2.0, 3.0], [0.2, 0.3, 0.4])
    model.save_pretrained(tmp_path)
    model.train()(**batch, labels=torch.ones(1, 3))
    torch.testing.assert_close(model.eval()(**batch).logits, raw)
    assert (model.config.logit_scale, model.config.logit_offsets, model.config.thresholds) == (1, None, None)
    other = AutoModelForSequenceClassification.from_pretrained(tmp_path, num_labels=5, ignore_mismatched_sizes=True)
    assert other.config.thresholds is None
    assert other(**batch).logits.shape == (1, 5)

"""Metrics, calibration, cut-offs, the baseline and the search for mislabelled rows."""

import numpy as np
import pytest
import torch
from scipy import sparse, special
from sklearn import metrics as reference
from sklearn.svm import LinearSVC

from hf_quasitree import QuasiTreeConfig
from hf_quasitree.data.labels.sst import LABELS
from hf_quasitree.evaluation import linear_models
from hf_quasitree.evaluation.abstaining import coverage, cut_offs, describe
from hf_quasitree.evaluation.baselines import Baseline
from hf_quasitree.evaluation.calibration import best_threshold
from hf_quasitree.evaluation.evaluate_module import TaskMetrics
from hf_quasitree.evaluation.evaluators import evaluator_for
from hf_quasitree.evaluation.labelled_texts import LabelledTexts
from hf_quasitree.evaluation.mistakes import commonest_confusions, find_mislabelled
from hf_quasitree.evaluation.review import Rivals, review
from hf_quasitree.layers.head import make_head
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.tasks.heads import Heads, Outputs
from hf_quasitree.tasks.score import Score
from hf_quasitree.tasks.several_labels import SeveralLabels

TOPICS = ("card", "refund", "login", "transfer")
BINARY, CLASSES, SEVERAL = (
    Classes(TOPICS[:2]),
    Classes(TOPICS),
    SeveralLabels(TOPICS),
)
SCORE = Score()


def honest(task, rows, seed=0, shift=0.0):
    """Logits, and labels that are drawn with exactly their probabilities."""
    random = np.random.default_rng(seed)
    logits = random.normal(size=(rows, len(task.labels))) * 2
    logits[:, -1] += shift
    if isinstance(task, SeveralLabels):
        return logits, (random.random(logits.shape) < special.expit(logits)).astype(np.float32)
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(1)


def tickets(task, rows, seed=0):
    """Texts that name their labels among other words."""
    random = np.random.default_rng(seed)
    present = honest(task, rows, seed)[1]
    named = [np.flatnonzero(row) if isinstance(task, SeveralLabels) else [row] for row in present]
    filler = ["please", "help", "my", "today", "again", "why", "is", "the", "now", "still"]
    texts = [(" ".join([*random.choice(filler, 3), *(task.labels[at] for at in row)]),) for row in named]
    return LabelledTexts(texts, present, [f"tickets.csv, line {row + 2}" for row in range(rows)])


@pytest.mark.parametrize("task", [BINARY, CLASSES, SEVERAL])
def test_metrics_are_scikit_learns(task):
    logits, labels = honest(task, 300)
    scores = task.probabilities(logits := logits.round())  # With ties.
    predicted, average = task.decide(scores), "binary" if task.is_binary else "macro"
    marks = labels if isinstance(task, SeveralLabels) else np.eye(len(task.labels))[labels]
    about = slice(task.is_binary, None)
    expected = {
        "accuracy": reference.accuracy_score(labels, predicted),
        "f1": reference.f1_score(labels, predicted, average=average),
        "precision": reference.precision_score(labels, predicted, average=average),
        "recall": reference.recall_score(labels, predicted, average=average),
        "macro_f1": reference.f1_score(labels, predicted, average="macro"),
        "auc": reference.roc_auc_score(marks[:, about], scores[:, about]),
        "average_precision": reference.average_precision_score(marks[:, about], scores[:, about]),
    }
    if isinstance(task, SeveralLabels):
        expected["micro_f1"] = reference.f1_score(labels, predicted, average="micro")
    found = evaluator_for(task).measure(logits, labels)
    assert TaskMetrics(task.kind, task.labels, keep_in_memory=True).compute(
        predictions=logits, references=labels
    ) == pytest.approx(found)
    del found["calibration_error"]
    assert found == pytest.approx(expected)


def test_calibration_error_by_hand():
    logits = np.log([[0.05, 0.95]] * 3 + [[0.65, 0.35]])
    error = evaluator_for(BINARY).measure(logits, np.array([1, 1, 0, 0]))["calibration_error"]
    assert error == pytest.approx(3 / 4 * (0.95 - 2 / 3) + 1 / 4 * (1 - 0.65))


def test_five_sentiments_have_a_binary_accuracy():
    probabilities = np.array([[0.1, 0.3, 0.1, 0.25, 0.25], [0.1, 0.1, 0.5, 0.2, 0.1], [0.2] * 5])
    results = evaluator_for(Classes(LABELS["fine"])).measure(np.log(probabilities), np.array([4, 0, 2]))
    assert (results["accuracy"], results["binary_accuracy"]) == (0, 0.5)


def test_score_metrics():
    results = evaluator_for(SCORE).measure(np.array([[1.0], [2], [6]]), np.array([1.0, 2, 3]))
    assert results == pytest.approx({"pearson": 5 / 28**0.5, "spearman": 1, "mse": 3})
    with pytest.raises(ValueError, match="NaN"):
        evaluator_for(SCORE).measure(np.array([[np.nan]]), np.array([1.0]))


@pytest.mark.parametrize("task", [BINARY, CLASSES, SEVERAL])
@pytest.mark.parametrize("distortion", [0.3, 4])
def test_calibration_mends_scores_on_unseen_rows(task, distortion):
    (dev, dev_labels), (test, labels) = honest(task, 3000), honest(task, 20_000, seed=1)
    mended = evaluator_for(task).calibration(dev * distortion, dev_labels).apply(task, test * distortion)
    assert evaluator_for(task).measure(test * distortion, labels)["calibration_error"] > 0.1
    assert evaluator_for(task).measure(mended, labels)["calibration_error"] < 0.02


def test_a_small_dev_split_with_no_error_does_not_prove_certainty():
    task, logits = Classes(tuple(map(str, range(77)))), 8 * np.eye(77)
    scores = task.probabilities(evaluator_for(task).calibration(logits, np.arange(77)).apply(task, logits))
    assert 0.98 < scores.max() < 0.999


@pytest.mark.parametrize("task", [BINARY, SEVERAL])
def test_thresholds_find_a_rare_label_and_leave_the_scores_honest(task):
    (dev, dev_labels), (test, labels) = honest(task, 4000, shift=-6), honest(task, 40_000, seed=1, shift=-6)
    found = evaluator_for(task).calibration(2 * dev, dev_labels, threshold_metric="f1")
    head = make_head(len(task.labels), QuasiTreeConfig(**task.config_fields())).eval()
    head.output.load_state_dict({"weight": torch.eye(len(task.labels)), "bias": torch.zeros(len(task.labels))})
    head.calibrate(*found)
    logits = head(torch.tensor(2 * test).float())[0].detach().numpy()
    np.testing.assert_allclose(logits, found.apply(task, 2 * test), atol=1e-3)
    assert found.thresholds[-1] < 0.45
    assert evaluator_for(task).measure(logits, labels)["f1"] > evaluator_for(task).measure(test, labels)["f1"]
    assert evaluator_for(task).measure(logits, labels)["calibration_error"] < 0.02


@pytest.mark.parametrize(("metric", "average"), [("f1", "binary"), ("macro_f1", "macro"), ("accuracy", "micro")])
def test_no_threshold_beats_the_best(metric, average):
    random = np.random.default_rng(0)
    labels = (random.random(60) < 0.2).astype(int)
    scores = special.expit((random.normal(size=60) + labels).round(1))
    cuts = best_threshold(scores, labels, metric), *np.unique(scores)[:-1]
    figures = [reference.f1_score(labels, scores > cut, average=average) for cut in cuts]
    assert figures[0] == max(figures)


@pytest.mark.parametrize("calibrate", [False, True])
def test_labels_that_all_of_dev_has_or_none_still_get_thresholds(calibrate):
    logits, labels = honest(SEVERAL, 12)
    labels[:, :2] = [0, 1]
    thresholds = (
        evaluator_for(SEVERAL).calibration(logits, labels, calibrate=calibrate, threshold_metric="f1").thresholds
    )
    assert [0 < threshold < 1 for threshold in thresholds] == [True] * 4


@pytest.mark.parametrize("task", [CLASSES, SEVERAL])
def test_a_printed_cut_off_keeps_exactly_what_it_says(task):
    logits, labels = honest(task, 4000)
    table = cut_offs(evaluator_for(task).coverage(task.probabilities(logits), labels))
    *advised, unsure = table
    *lines, last_line = describe(table).splitlines()[1:]
    assert (unsure["min_score"], last_line.split(maxsplit=1)) == (None, ["99%", f"too few {unsure['of']} to tell"])
    for row, min_score in zip(advised, [float(line.split()[1]) for line in lines], strict=True):
        right = []
        for answer, label in zip(task.answers(logits, min_score), labels, strict=True):
            given = [task.labels.index(name) for name in answer.get("labels", [answer.get("label")]) if name]
            right += [label[at] == 1 if isinstance(task, SeveralLabels) else label == at for at in given]
        assert (len(right), np.mean(right)) == (row["kept"], row["accuracy"])
        assert row["target"] <= row["at_least"] < row["accuracy"]


def test_a_few_lucky_rows_make_no_cut_off():
    scores = np.array([[0.99, 0.01]] * 5 + [[0.6, 0.4]] * 20)
    table = cut_offs(evaluator_for(BINARY).coverage(scores, np.array([0] * 5 + [1] * 20)))
    assert [row["min_score"] for row in table] == [None] * 3


@pytest.mark.parametrize(
    ("right", "wrong", "advice"), [(19, 1, "too few rows to tell"), (58, 0, "too few"), (59, 0, "0 "), (160, 40, "not")]
)
def test_a_cut_off_is_advised_only_if_the_rows_can_vouch_for_it(right, wrong, advice):
    table = cut_offs(coverage(np.full(right + wrong, 0.8), np.arange(right + wrong) < right, "rows"))
    assert describe(table).splitlines()[2].removeprefix("95%").strip().startswith(advice)


@pytest.mark.parametrize("rows", [200, 500, 2000])
def test_an_advised_cut_off_holds_on_new_rows(rows):
    """Each score is its answer's true chance, so the mean of the kept scores is the accuracy on new rows."""
    random = np.random.default_rng(0)
    population = random.beta(2, 0.35, 100_000)
    accuracies = []
    for _ in range(100):
        scores = random.choice(population, rows)
        advice = cut_offs(coverage(scores, random.random(rows) < scores, "rows"))[1]["min_score"]
        if advice is not None:
            accuracies.append(population[population >= advice].mean())
    assert len(accuracies) > 50
    assert np.mean(np.array(accuracies) >= 0.94) > 0.95


@pytest.mark.parametrize("task", [BINARY, CLASSES, SEVERAL])
def test_the_baseline_reads_misspelt_words(task):
    baseline, test = Baseline(task, tickets(task, 200), tickets(task, 60, 1)), tickets(task, 60, 2)
    misspelt = [f"{text}x" for (text,) in test.texts]
    assert evaluator_for(task).measure(baseline.logits(misspelt), test.labels)["macro_f1"] > 0.95


def test_the_baseline_takes_pairs_and_scores():
    first, second = tickets(CLASSES, 300), tickets(CLASSES, 300, 1)
    pairs = [(*one, *other) for one, other in zip(first.texts, second.texts, strict=True)]
    same = (first.labels == second.labels).astype(float)
    baseline = Baseline(SCORE, LabelledTexts(pairs[:240], same[:240]))
    assert evaluator_for(SCORE).measure(baseline.logits(pairs[240:]), same[240:])["pearson"] > 0.8


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("strength", [0.1, 1.0])
def test_the_svms_are_scikit_learns(classes, strength, monkeypatch):
    random = np.random.default_rng(0)
    features = sparse.random(300, 80, 0.1, format="csr", random_state=0)
    labels = (features @ random.normal(size=(80, classes)) + random.normal(0, 0.3, (300, classes))).argmax(axis=1)
    task = Classes(tuple("abcde"[:classes]))
    exact = [LinearSVC(C=strength, tol=1e-6).fit(features, labels == label) for label in range(classes)]
    margins = np.column_stack([svm.decision_function(features) for svm in exact])
    assert linear_models.fit_svms(task, features, labels, strength).margins(features) == pytest.approx(margins, abs=0.1)
    monkeypatch.setattr(linear_models, "_TOLERANCE", 1e-4)
    assert linear_models.fit_svms(task, features, labels, strength).margins(features) == pytest.approx(
        margins, abs=3e-3
    )


def test_very_many_classes_need_no_svm(monkeypatch):
    monkeypatch.setattr(linear_models, "_descend", None)
    task = Classes(tuple(f"item{number:04}" for number in range(400)))
    train = LabelledTexts(
        [(f"{verb} {name}",) for verb in ("buy", "sell") for name in task.labels], np.tile(np.arange(400), 2)
    )
    test = LabelledTexts([(f"find {name}",) for name in task.labels], np.arange(400))
    outputs = Outputs(np.eye(400))
    reviewed = review(Heads(task), test, outputs, split="test", trained_on=train.labels, rivals=Rivals(train))
    found = reviewed.results()["baselines"]
    assert (found["tfidf"]["accuracy"], found["tfidf"]["method"]) == (1, "the nearest class mean")


def test_a_class_with_no_training_row_is_never_predicted():
    train = tickets(CLASSES, 100)
    baseline = Baseline(CLASSES, train.take(np.flatnonzero(train.labels % 2)))
    assert baseline.logits(["my refund", "my transfer", "my card"]).argmax(1).tolist()[:2] == [1, 3]
    assert not set(baseline.logits(["my card", "my login"]).argmax(1)) & {0, 2}


@pytest.mark.parametrize("task", [BINARY, CLASSES, SEVERAL])
def test_changed_labels_are_listed_first_with_their_lines(task):
    rows, changed = tickets(task, 300), [5, 77, 150, 290]
    rows.labels[changed] = (
        1 - rows.labels[changed] if isinstance(task, SeveralLabels) else (rows.labels[changed] + 1) % len(task.labels)
    )
    found = find_mislabelled(Baseline(task, rows.take(np.arange(270))), rows.take(np.arange(270, 300)))
    assert {mistake.place for mistake in found[:4]} == {f"tickets.csv, line {row + 2}" for row in changed}
    assert all(name in mistake.texts[0] for mistake in found[:4] for name in mistake.predicted)


def test_the_search_takes_each_row_of_the_training_file_once_and_no_other_file():
    rows = tickets(BINARY, 200)
    rows.labels[[3, 190]] = 1 - rows.labels[[3, 190]]
    baseline, other = Baseline(BINARY, rows.take(np.arange(180))), rows._replace(places=["test.csv, line 2"] * 200)
    found = find_mislabelled(baseline, rows, rows, other)
    assert sorted(mistake.place for mistake in found) == ["tickets.csv, line 192", "tickets.csv, line 5"]


def test_confusions_are_counted_with_their_surest_rows_first():
    rows = LabelledTexts([("a",), ("b",), ("c",), ("d",)], np.array([0, 0, 0, 1]))
    found = commonest_confusions(BINARY, rows, np.array([[0.4, 0.6], [0.9, 0.1], [0.2, 0.8], [0.7, 0.3]]), 5)
    assert found == [("card", "refund", 2, 2 / 3, [("c",), ("a",)]), ("refund", "card", 1, 1, [("d",)])]

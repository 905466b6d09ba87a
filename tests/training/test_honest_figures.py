"""Figures that could flatter a model, or disagree with each other."""

import json
from random import Random

import numpy as np
import pandas
import pytest
from helpers import results_of

from hf_quasitree.data.arguments import DataArguments
from hf_quasitree.data.custom import read_custom
from hf_quasitree.evaluation.evaluators import evaluator_for
from hf_quasitree.evaluation.head_reviews import verdict
from hf_quasitree.evaluation.labelled_texts import LabelledTexts
from hf_quasitree.evaluation.review import review
from hf_quasitree.planning.planner import plan_from_values
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.tasks.heads import Heads, Outputs

SMALL = ["--vectors=random", "--parser=balanced", "--config_overrides=embedding_size=4,hidden_size=4", "--max_steps=2"]


def random_rows(count, seed=0):
    random = Random(seed)
    return [
        {
            "text": " ".join(random.choices(["red", "green", "blue", "dark", "pale", "warm", "cold", "soft"], k=9)),
            "label": random.choice("ab"),
        }
        for _ in range(count)
    ]


def texts_by_split(**splits):
    corpus = read_custom(DataArguments(language="en"), splits).with_held_out().for_training(None)
    return corpus, {name: list(corpus.store.all_texts(rows)) for name, rows in corpus.splits.items()}


@pytest.mark.parametrize("copy", ["{}.", "“{}!”", "RE: {}", "RT @ann {} https://t.co/x1"])
def test_near_copies_stay_in_one_split(copy):
    rows = random_rows(100)
    _, splits = texts_by_split(train=rows + [{**row, "text": copy.format(row["text"])} for row in rows])
    assert len(splits) == 3
    for texts in splits.values():
        assert all((row["text"] in texts) == (copy.format(row["text"]) in texts) for row in rows)


def test_rows_that_are_in_training_are_counted_and_left_out():
    rows, new = random_rows(100), random_rows(5, seed=1)
    corpus, splits = texts_by_split(train=rows, validation=rows, test=rows[:30] + new)
    assert (corpus.repeats, splits["test"]) == ({"validation": 100, "test": 30}, [row["text"] for row in new])
    assert splits["validation"] and set(splits["validation"]).isdisjoint(splits["train"])


def test_the_summary_the_report_and_evaluate_agree(command, tmp_path):
    rows, out = random_rows(100), tmp_path / "out"
    for name, some in {"train.csv": rows, "later.csv": rows[:30] + random_rows(40, seed=1)}.items():
        pandas.DataFrame(some).to_csv(tmp_path / name, index=False)
    _, summary, _ = command(
        "train", "custom", tmp_path / "train.csv", "--test_file", tmp_path / "later.csv", *SMALL, "--output_dir", out
    )
    page, lead = (out / "report.html").read_text(encoding="utf-8"), results_of(out)["lead"]
    assert "test, 40 rows" in summary and "30 of the given test rows are in training too" in summary
    assert abs(lead["value"]) <= lead["margin"] and "too close to call" in summary and "too close to call" in page
    assert "40 rows of later.csv" in page
    spread = results_of(out)["margin"]
    assert spread > 0.1 and f"± {spread:.4f}" in summary and f"± {spread:.4f}" in (out / "README.md").read_text("utf-8")
    flags = ["evaluate", "--checkpoint", out, "--train_file", tmp_path / "train.csv", "--json", "--file"]
    found = json.loads(command(*flags, tmp_path / "later.csv")[1])
    assert (found["examples"], found["also_in_training"]) == (40, 30)
    assert "Every row is in --train_file too" in command(*flags, tmp_path / "train.csv")[2]


def test_only_a_lead_past_the_margin_is_clear():
    verdicts = [verdict(lead, 0.1) for lead in (-0.2, -0.1, 0.1, 0.2)]
    assert verdicts == ["clearly worse", "too close to call", "too close to call", "clearly better"]


def test_among_many_classes_a_sure_disagreement_ranks_above_a_guess():
    guess, sure = np.full(150, 1 / 149), np.full(150, 0.1 / 149)
    guess[0], sure[1] = 1e-9, 0.9
    task = Classes(tuple(map(str, range(150))))
    assert evaluator_for(task).doubts(np.array([guess, sure]), np.array([0, 0])) == pytest.approx([0.77, 1], abs=0.01)


def test_a_few_rows_with_no_mistake_still_leave_a_margin():
    labels = np.arange(20) % 2
    heads = Heads(Classes(("a", "b")))
    scored = LabelledTexts([["x"]] * 20, labels)
    found = review(heads, scored, Outputs(np.eye(2)[labels]), split="", trained_on=labels, rivals=None)
    assert (found.figures["accuracy"], found.results()["margin"]) == (1, 0.15)


@pytest.mark.parametrize(
    ("rows", "has_test", "splits"),
    [
        (200, False, ["train"]),
        (1999, False, ["train"]),
        (2000, False, ["train", "validation", "test"]),
        (200, True, ["train", "validation", "test"]),
    ],
)
def test_a_run_cross_validates_until_held_out_rows_can_carry_a_figure(rows, has_test, splits, tmp_path):
    given = {"train": random_rows(rows), **({"test": random_rows(500, seed=1)} if has_test else {})}
    plan = plan_from_values("custom", {"output_dir": tmp_path, "language": "en"}, given)
    assert list(plan.corpus.splits) == splits

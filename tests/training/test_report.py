"""The HTML report and its table, and `evaluate`, which writes them."""

import csv
import json

import numpy as np
import pytest
from helpers import MARKUP, ROOT, Page, tiny

from hf_quasitree.evaluation.labelled_texts import LabelledTexts
from hf_quasitree.evaluation.report import write_report
from hf_quasitree.evaluation.review import Rivals, review
from hf_quasitree.evaluation.scoring import by_edit_distance
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.tasks.heads import Heads, Outputs, make_task
from hf_quasitree.tasks.several_labels import SeveralLabels

CASES = ROOT / "tests" / "cases"


def random_review(kind, width, size, sides=1):
    random, task = np.random.default_rng(0), make_task(kind, tuple(f"={MARKUP}{number}" for number in range(width)))
    labels = {
        "classification": random.integers(width, size=size),
        "multi_label": random.integers(2, size=(size, width)),
        "regression": random.normal(size=size),
    }[kind]
    texts = [(f"=1+{row}\r@x \x1b[2J é {MARKUP}",) * sides for row in range(size)]
    rows = LabelledTexts(texts, labels, [f"<i>a, b.csv, line {row + 2}" for row in range(size)])
    logits = random.normal(size=(size, width))
    rivals = Rivals(train=rows, dev=rows, finds_mislabelled=True)
    return review(Heads(task), rows, Outputs(logits), split=MARKUP, trained_on=labels, rivals=rivals)


@pytest.mark.parametrize(
    ("kind", "width", "sides"),
    [("classification", 2, 1), ("classification", 150, 1), ("multi_label", 3, 2), ("regression", 1, 2)],
)
def test_users_text_stays_text(tmp_path, kind, width, sides):
    found = random_review(kind, width, 60, sides)
    page_path, table_path = write_report(found, tmp_path / "report.html", MARKUP)
    page = Page(page_path)
    assert not page.tags & {"img", "script", "link"}
    assert page.links == {"mislabelled.csv"}
    assert f"é {MARKUP}" in page.text
    assert "\x1b" not in page.text
    with table_path.open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    assert len(table) == len(found.text.mislabelled) > 0
    for row in table:
        assert (row["file"], row["text"]) == ("<i>a, b.csv", "'" + found.text.rows.texts[int(row["line"]) - 2][0])
        assert not any(cell.startswith("=") for cell in row.values())
    assert "1+" not in json.dumps(found.results())


@pytest.mark.parametrize(("kind", "width"), [("classification", 3), ("multi_label", 3), ("regression", 1)])
def test_one_row_is_enough(tmp_path, kind, width):
    page = Page(write_report(random_review(kind, width, 1), tmp_path / "report.html", "model")[0])
    assert "Scored on 1 row of" in page.text
    assert "nan" not in page.text.split()


def test_the_intervals_are_the_binomial_ones():
    found = random_review("classification", 2, 400).text
    accuracy = found.figures["model"]["accuracy"]
    expected = (accuracy * (1 - accuracy) / 400) ** 0.5
    assert found.resampled["model"]["accuracy"].std() == pytest.approx(expected, rel=0.15)


def test_edit_distance_counts_words():
    rows = LabelledTexts(
        [("a good film", "a wonderful film"), ("a b c d e", "e"), ("a b c", "x y z")], np.array([0, 0, 1])
    )
    outputs = Outputs(np.eye(2)[[0, 0, 0]])
    found = review(Heads(Classes(("a", "b"))), rows, outputs, split="test", trained_on=rows.labels, rivals=None).text
    assert [tuple(band.values()) for band in by_edit_distance(found)] == [("0-2", 1, 1.0), ("3-4", 2, 0.5)]


def save(folder, task):
    for part in tiny(**task.config_fields(), num_labels=len(task.labels)):
        part.save_pretrained(folder)
    return folder


def test_evaluate_prints_each_figure_apart_and_names_the_class_of_f1(command, tmp_path):
    (tmp_path / "test.csv").write_text("text,label\n" + "good film,ham\nbad plot,spam\n" * 6)
    checkpoint = save(tmp_path / "model", Classes(("ham", "spam")))
    _, output, _ = command("evaluate", "--checkpoint", checkpoint, "--file", tmp_path / "test.csv")
    lines = {line.split()[0]: line for line in output.splitlines() if line}
    assert 0 <= float(lines["average_precision"].split()[1]) <= 1
    assert lines["f1"].endswith('of the class "spam"')


def test_evaluate_reports_on_several_labels_with_the_training_rows(command, tmp_path):
    rows = "good film,film|good\nbad film,film\ngood plot,good\n" * 12
    (tmp_path / "test.csv").write_text(f"text,labels\n{rows.replace(',', ' today,')}")
    (tmp_path / "train.csv").write_text(f"text,labels\n{rows}bad film,good\n")
    checkpoint = save(tmp_path / "model", SeveralLabels(("film", "good")))
    files = [f"--file={tmp_path / 'test.csv'}", f"--train_file={tmp_path / 'train.csv'}"]
    _, output, _ = command("evaluate", "--checkpoint", checkpoint, *files, "--report", tmp_path / "why.html", "--json")
    assert json.loads(output)["baselines"]["tfidf"]["micro_f1"] == 1
    assert "train.csv, line 38" in Page(tmp_path / "why.html").text
    assert ",38,bad film,good,film," in (tmp_path / "why-mislabelled.csv").read_text(encoding="utf-8-sig")


def test_evaluate_says_how_it_read_numbers_as_classes(command):
    _, _, messages = command("evaluate", "--file", CASES / "labels_1_2.csv")
    assert "negative" in messages
    assert "neutral" in messages


def test_a_report_is_never_written_over_a_table(command, tmp_path, capsys):
    with pytest.raises(SystemExit):
        command("evaluate", "--file", tmp_path / "test.csv", "--report", tmp_path / "test.csv")
    assert "such as report.html" in capsys.readouterr().err

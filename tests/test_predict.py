"""`hf_quasitree.load`, and what `hf-quasitree predict` reads and writes."""

import csv
import io
import json
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from threading import Thread

import datasets
import numpy as np
import pandas
import pytest
import torch
from helpers import OTHERS, ROOT, TEXTS, encode, run_python, tiny
from transformers import pipeline

from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.examples import BadRows, Example
from hf_quasitree.inference import streams
from hf_quasitree.inference.loading import load
from hf_quasitree.inference.predictor import Prediction, Predictor
from hf_quasitree.inference.sources import labelled_examples
from hf_quasitree.inference.writers import Writer
from hf_quasitree.models.parser_builtin import packaged_checkpoint
from hf_quasitree.models.task import Task
from hf_quasitree_launcher import main

CASES = ROOT / "tests" / "cases"


@pytest.fixture(scope="module")
def model():
    return load()


@pytest.fixture
def saved(tmp_path):
    """A tiny checkpoint's folder."""

    def saved(task=None, *, head=True, **fields):
        model, tokenizer = tiny(**fields, **({"num_labels": len(task.labels), **task.config_fields()} if task else {}))
        (model if head else model.base_model).save_pretrained(tmp_path / "model")
        tokenizer.save_pretrained(tmp_path / "model")
        return tmp_path / "model"

    return saved


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def table(output):
    return list(csv.reader(io.StringIO(output, newline="")))


@pytest.mark.parametrize(
    "kind", [list, iter, np.array, pandas.Series, lambda texts: datasets.Dataset.from_dict({"t": texts})["t"]]
)
def test_load_agrees_with_the_pipeline(model, kind):
    expected = pipeline("text-classification", model=packaged_checkpoint())(TEXTS)
    assert model.predict(kind(TEXTS)) == [{**one, "score": pytest.approx(one["score"], abs=1e-5)} for one in expected]
    best = model.predict_proba(kind(TEXTS)).argmax(1)
    assert [model.labels[number] for number in best] == [one["label"] for one in expected]


def test_no_texts_one_text_and_a_least_score(model):
    assert (model.predict([]), model.predict_proba([]).shape) == ([], (0, len(model.labels)))
    assert model.embed([]).shape == (0, model.embed("Fine").shape[1])
    (answer,) = model.predict("Fine")
    assert model.predict("Fine", min_score=answer["score"] + 1e-6) == [{**answer, "label": None}]
    assert model.predict("Fine", min_score=answer["score"]) == [answer]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (pandas.Series(["a", None]), "index 1 is .*, not a string"),
        (["a"] * 1500 + [" "], "index 1500 has no words"),
        ([("a", "b")], "reads single texts"),
        (pandas.DataFrame({"text": ["a"]}), "a whole DataFrame"),
    ],
    ids=["missing", "blank", "pair", "frame"],
)
def test_a_bad_text_is_named(model, texts, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict(texts)


@pytest.mark.parametrize("fields", [{}, {"pairs": True}, {"family": "mcsm"}])
def test_embeddings_are_the_models_pooled_output(saved, fields):
    model, tokenizer = tiny(**fields)
    texts = list(zip(TEXTS, OTHERS, strict=True)) if tokenizer.pairs else TEXTS
    expected = model.base_model(**encode(tokenizer)).pooler_output
    torch.testing.assert_close(torch.from_numpy(load(saved(**fields)).embed(texts)), expected)


def test_a_base_embeds_and_refuses_to_label(saved, command):
    base = load(folder := saved(head=False))
    assert (base.labels, len(base.embed(TEXTS))) == ([], 4)
    with pytest.raises(ValueError, match="is a base"):
        base.predict(TEXTS)
    assert "is a base" in command("predict", f"--checkpoint={folder}", "Fine")[2]


def test_threads_copies_and_workers_give_the_same_answers(model):
    texts = [f"{text} {other}" for text in TEXTS for other in OTHERS]
    expected = model.predict_proba(texts)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(np.concatenate(list(pool.map(model.predict_proba, texts))), expected, atol=1e-5)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(texts), expected)
    dataset = datasets.Dataset.from_dict({"text": texts})
    mapped = dataset.map(lambda batch: {"p": model.predict_proba(batch["text"])}, batched=True, num_proc=2)
    np.testing.assert_allclose(mapped[:]["p"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "flags", "rows", "first"),
    [
        ("cell_of_200_lines.csv", [], 33, "The room was lovely"),
        ("tabs_in_multiline_cells.csv", [], 60, "The room was lovely.\n\tsent"),
        ("one_column_multiline.csv", [], 3, "The start was slow.\nBut"),
        ("pandas_index_one_column.csv", [], 32, "The room was wonderful"),
        ("headerless_short_first_row.csv", ["--header=false"], 33, "Great stay"),
        ("excel_tab_text.txt", [], 32, "The room was wonderful"),
        ("x000D.xlsx", [], None, "The"),
        ("bytes_text.parquet", [], 32, "The room was wonderful"),
        ("fasttext_format.txt", [], None, "The room was lovely."),
    ],
)
def test_files_that_were_misread(command, name, flags, rows, first):
    status, output, said = command("predict", "--file", CASES / name, *flags)
    found = records(output)
    assert (status, found[0]["text"][: len(first)], "_x000D_" in output) == (0, first, False)
    assert rows in (None, len(found))
    assert f"{len(found)} rows" in said


def test_a_short_first_row_is_asked_about(command):
    status, output, said = command("predict", "--file", CASES / "headerless_short_first_row.csv")
    assert (status, output, "--header false" in said) == (1, "", True)


def test_keep_columns_gives_every_row_once(command, tmp_path):
    rows = [
        ["ID", "Text", "label"],
        ["007", "Superb", "x"],
        ["", "", ""],
        ["9", "", "y"],
        ["-1", "Awful,\nsadly", "=A1"],
    ]
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    flags = ["predict", "--file", tmp_path / "rows.csv", "--keep_columns"]
    status, output, said = command(*flags, "--format=csv")
    header, *found = table(output)
    assert header == [*rows[0], "predicted_label", "predicted_score", "predicted_error"]
    assert [row[:3] for row in found] == [*rows[1:4], ["-1", "Awful,\nsadly", "'=A1"]]
    assert [bool(row[3]) for row in found] == [True, False, False, True]
    assert (status, said.count("error:"), "line 4: text is empty" in said) == (1, 1, True)
    assert [[*record.values()][:3] for record in records(command(*flags)[1])] == rows[1:]


def test_a_carriage_return_starts_no_row(command):
    _, (text, *_) = table(command("predict", "--file", CASES / "carriage_return.jsonl", "--format=csv")[1])
    assert text == "Nice room\r=1+1"


def test_a_negative_label_stays_a_number(command, saved):
    checkpoint = f"--checkpoint={saved(Task('classification', ('-1', '-2')))}"
    assert table(command("predict", checkpoint, "--format=csv", "Good")[1])[1][1] in ("-1", "-2")


def test_min_score(command):
    (record,) = records(command("predict", "--min_score=1", "Fine")[1])
    assert (record["label"], 0 < record["score"] < 1, "error" in record) == (None, True, False)
    assert "from 0 to 1" in command("predict", "--min_score=90", "Fine")[2]


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("jsonl", '{"text": "Hm", "labels": ["c", "a"], "scores": [0.880797, 0.731059]}'),
        ("csv", "Hm,c|a,0.880797|0.731059,"),
        ("table", "c|a 0.881|0.731 Hm"),
    ],
)
def test_several_labels(form, expected):
    Writer(out := io.StringIO(), form, Task("multi_label", ("a", "b", "c")), False).write(
        [Prediction(Example("", ("Hm",)), [1.0, -1.0, 2.0])]
    )
    assert out.getvalue().splitlines()[-1].split() == expected.split()


def test_evaluate_says_how_it_read_numbers_and_class_labels(command, saved):
    checkpoint = f"--checkpoint={saved(Task('classification', ('negative', 'positive')))}"
    said = command("evaluate", checkpoint, "--file", CASES / "labels_1_2.csv")[2]
    assert "counted from 1: 1 = negative, 2 = positive" in said
    task, flags = Task("classification", ("negative", "positive")), ReadingArguments()
    lovely = labelled_examples(CASES / "classlabel_numbers.parquet", task, False, flags, BadRows())[0]
    assert ("lovely" in lovely.texts[0], lovely.label) == (True, 1)


def test_piped_lines_are_answered_as_they_come(monkeypatch):
    """The second line is written only once the first has its answer."""
    (reading, writing), answers, statuses = os.pipe(), Queue(), []
    out = io.StringIO()
    out.flush = lambda: answers.put(out.getvalue())
    with open(reading) as stdin, open(writing, "w", buffering=1) as pipe:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys, "stdout", out)
        (thread := Thread(target=lambda: statuses.append(main(["predict"])), daemon=True)).start()
        for count, text in enumerate(["Superb", "Awful"], 1):
            pipe.write(f"{text}\n")
            assert len(records(answers.get(timeout=120))) == count
        pipe.close()
        thread.join()
    assert statuses == [0]


def test_workers_answer_in_order():
    predictor = Predictor(*tiny())
    chunks = [[Example("", (f"{text} {'good ' * size}",)) for text in [*TEXTS, ""]] for size in range(6)]
    assert list(streams.answer(predictor, chunks, workers=2)) == list(streams.answer(predictor, chunks))


def test_many_bad_rows_cost_linear_work(monkeypatch):
    predictor, tried, encode = Predictor(*tiny()), [], Predictor.encode
    monkeypatch.setattr(Predictor, "encode", lambda self, sides: tried.extend(sides[0]) or encode(self, sides))
    rows = [("\u200b" if number % 10 == 0 else "good",) for number in range(1024)]
    assert [isinstance(result, str) for result in predictor.results(rows)] == [row != ("good",) for row in rows]
    assert len(tried) < 4 * len(rows)


def test_one_text_imports_nothing_for_files_or_training(tmp_path):
    program = """
import sys, transformers.modeling_utils, transformers.tokenization_utils_tokenizers, transformers.processing_utils
before = set(sys.modules)
from hf_quasitree_launcher import main
main(["predict", "Fine."])
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""
    imported = set(run_python("-c", program, cwd=tmp_path, PYTHONPATH=str(ROOT)).splitlines()[-1].split())
    needless = {"datasets", "pandas", "pyarrow", "chardet", "clevercsv", "openpyxl", "rapidfuzz", "stanza", "numba"}
    assert "hf_quasitree" in imported
    assert not imported & needless

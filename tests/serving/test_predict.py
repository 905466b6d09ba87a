"""`hf_quasitree.load`, and what `hf-quasitree predict` reads and writes."""

import csv
import io
import json
import os
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from threading import Thread

import datasets
import numpy as np
import pandas
import pytest
import torch
from helpers import LIKE_THE_BASE, OTHERS, ROOT, TEXTS, encode, run_python, tiny, with_torch
from transformers import pipeline

from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.examples import BadRows, Example
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.serving import streams
from hf_quasitree.serving.labelled_files import labelled_examples
from hf_quasitree.serving.loading import load
from hf_quasitree.serving.streams import Prediction, Question
from hf_quasitree.serving.with_torch import TorchModel
from hf_quasitree.serving.writers import Writer
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.tasks.heads import Heads
from hf_quasitree.tasks.several_labels import SeveralLabels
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
@pytest.mark.slow
def test_load_agrees_with_the_pipeline(model, kind):
    expected = pipeline("text-classification", model=packaged_checkpoint())(TEXTS)
    for loaded, tolerance in ((model, 0.002), (with_torch(None), 1e-5)):
        close = [{**one, "score": pytest.approx(one["score"], abs=tolerance)} for one in expected]
        assert loaded.predict(kind(TEXTS)) == close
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
@pytest.mark.slow
def test_embeddings_are_the_models_pooled_output(saved, fields):
    model, tokenizer = tiny(**fields)
    texts = list(zip(TEXTS, OTHERS, strict=True)) if tokenizer.pairs else TEXTS
    expected = model.base_model(**encode(tokenizer)).pooler_output
    torch.testing.assert_close(torch.from_numpy(with_torch(folder := saved(**fields)).embed(texts)), expected)
    torch.testing.assert_close(torch.from_numpy(load(folder).embed(texts)), expected, atol=0.002, rtol=0)


def test_a_base_embeds_and_refuses_to_label(saved, command):
    base = load(folder := saved(head=False))
    assert (base.labels, len(base.embed(TEXTS))) == ([], 4)
    with pytest.raises(ValueError, match="is a base"):
        base.predict(TEXTS)
    assert "is a base" in command("predict", f"--checkpoint={folder}", "Fine")[2]


@pytest.mark.usefixtures("several_threads")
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
    checkpoint = f"--checkpoint={saved(Classes(('-1', '-2')))}"
    assert table(command("predict", checkpoint, "--format=csv", "Good")[1])[1][1] in ("-1", "-2")


@pytest.mark.parametrize("name", ["error", "text", "label", "Score"])
def test_a_class_may_have_the_name_of_a_column(command, saved, tmp_path, name):
    flags = ["predict", f"--checkpoint={saved(Classes((name, 'other')))}", "--all_labels"]
    (record,) = records(command(*flags, "Good")[1])
    header, row = table(command(*flags, "--format=csv", "Good")[1])
    assert header == ["text", "label", "score", f"score_{name}", "score_other", "error"]
    assert row == list(map(str, ["Good", record["label"], record["score"], *record["scores"].values(), ""]))
    (tmp_path / "in.txt").write_text("Good\n")
    assert command(*flags, "--file", tmp_path / "in.txt", "--output", tmp_path / "out.parquet")[0] == 0
    (found,) = pandas.read_parquet(tmp_path / "out.parquet").to_numpy().tolist()
    assert list(map(str, found[:5])) == row[:5]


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
    task = SeveralLabels(("a", "b", "c"))
    Writer(out := io.StringIO(), form, task, False).write(
        [Prediction(Example("", ("Hm",)), *task.answers([[1.0, -1.0, 2.0]]))]
    )
    assert out.getvalue().splitlines()[-1].split() == expected.split()


def test_evaluate_says_how_it_read_numbers_and_class_labels(command, saved):
    checkpoint = f"--checkpoint={saved(Classes(('negative', 'positive')))}"
    said = command("evaluate", checkpoint, "--file", CASES / "labels_1_2.csv")[2]
    assert "counted from 1: 1 = negative, 2 = positive" in said
    heads, flags = Heads(Classes(("negative", "positive"))), ReadingArguments()
    lovely = labelled_examples(CASES / "classlabel_numbers.parquet", heads, False, flags, BadRows())[0]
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


@pytest.mark.usefixtures("several_threads")
def test_workers_answer_in_order():
    question = Question(TorchModel(*tiny()))
    chunks = [[Example("", (f"{text} {'good ' * size}",)) for text in [*TEXTS, ""]] for size in range(6)]
    assert list(streams.answer(question, chunks, workers=2)) == list(streams.answer(question, chunks))


def test_many_bad_rows_cost_linear_work(monkeypatch):
    predictor, tried, encode = TorchModel(*tiny()), [], TorchModel._encode
    monkeypatch.setattr(TorchModel, "_encode", lambda self, sides: tried.extend(sides[0]) or encode(self, sides))
    rows = [("\u200b" if number % 10 == 0 else "good",) for number in range(1024)]
    assert [isinstance(result, str) for result in Question(predictor).ask(rows)] == [row != ("good",) for row in rows]
    assert len(tried) < 4 * len(rows)


def test_one_text_imports_nothing_for_files_or_training(tmp_path):
    program = """
import sys
before = set(sys.modules)
from hf_quasitree_launcher import main
main(["predict", "Fine."])
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""
    imported = set(run_python("-c", program, cwd=tmp_path, PYTHONPATH=str(ROOT)).splitlines()[-1].split())
    needless = {"datasets", "pandas", "pyarrow", "chardetng_py", "clevercsv", "loky", "openpyxl", "rapidfuzz"}
    needless |= {"stanza", "torch"}
    assert "hf_quasitree" in imported
    assert not imported & needless


@pytest.mark.parametrize("copies", [1, 500])
def test_a_stray_byte_is_one_bad_row(command, tmp_path, copies):
    *good, bad = (CASES / "stray_byte.txt").read_bytes().splitlines(keepends=True)
    (tmp_path / "texts.txt").write_bytes(b"".join([*good * copies, bad]))
    status, output, said = command("predict", "--file", tmp_path / "texts.txt")
    assert [record.get("text") for record in records(output)] == [*["Great 😍", "Awful 😡", "It’s fine"] * copies, None]
    assert (status, said.count("this is not UTF-8")) == (1, 1)


def test_small_files_in_a_code_page_and_escaped_emoji(command):
    assert records(command("predict", "--file", CASES / "cp1252_small.csv")[1])[0]["text"] == "crème"
    texts = [record["text"] for record in records(command("predict", "--file", CASES / "escaped_emoji.xlsx")[1])]
    assert any("😡" in text for text in texts) and len(set(texts)) == len(texts) // 2


def test_stray_quotes_in_a_lone_column_are_pointed_out(command):
    assert (
        "line 2: a quoted cell holds what look like 3 rows"
        in command("predict", "--file", CASES / "one_col_quotes.csv")[2]
    )


def test_a_bad_row_comes_out_with_all_that_it_held(command, tmp_path):
    _, *rows = table(command("predict", "--file", CASES / "extra_comma.csv", "--keep_columns", "--format=csv")[1])
    assert [",".join(row[:3]) for row in rows] == (CASES / "extra_comma.csv").read_text().splitlines()[1:]
    (tmp_path / "rows.jsonl").write_text('{"text": "Good"}\n{"text": "Bad\n')
    assert (
        records(command("predict", "--file", tmp_path / "rows.jsonl", "--keep_columns")[1])[1]["text"]
        == '{"text": "Bad'
    )


def test_a_key_may_first_come_late(command, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"text": "Good"}\n' * 1500 + '{"text": "Bad", "label": "mine"}\n')
    status, output, _ = command("predict", "--file", tmp_path / "rows.jsonl", "--keep_columns", "--format=csv")
    header, *rows = table(output)
    assert (status, header[:3], len(rows), rows[-1][1]) == (0, ["text", "label", "predicted_label"], 1501, "mine")


@pytest.mark.parametrize(("name", "start"), [("texts.txt", ""), ("texts.csv", "text\n")])
def test_an_enormous_line_is_one_bad_row(command, tmp_path, name, start):
    (tmp_path / name).write_text(f"{start}Good\n{'a' * (2**24 + 9)}\nBad\n")
    status, output, said = command("predict", "--file", tmp_path / name)
    assert (status, [record.get("text") for record in records(output)]) == (1, ["Good", None, "Bad"])
    assert "the line has over 16,777,216 characters" in said


def test_a_long_text_needs_no_full_stop(model):
    assert model.predict("good " * 8193)[0]["label"] == with_torch(None).predict("good " * 8193)[0]["label"]


@pytest.mark.slow
def test_lime_and_shap_may_pass_a_text_with_no_words(model):
    import shap
    from lime.lime_text import LimeTextExplainer

    classify = pipeline("text-classification", model=packaged_checkpoint(), top_k=None)
    scores = {answer["label"]: answer["score"] for answer in classify(["Fine", " "], batch_size=2)[1]}
    np.testing.assert_allclose(
        model.predict_proba(["", "\u200b"]), [list(map(scores.get, model.labels))] * 2, atol=0.002
    )
    collated = classify.tokenizer.pad([classify.tokenizer(text) for text in ("Fine", "")], return_tensors="pt")
    assert classify.model(**collated).logits.softmax(1)[1].max().item() == pytest.approx(max(scores.values()), abs=1e-5)
    lime = LimeTextExplainer(random_state=0).explain_instance("awful staff", model.predict_proba, [0], num_samples=50)
    assert lime.as_list(0)[0][0] == "awful"
    assert shap.Explainer(classify)(["Awful staff"]).values[0, :, 0].argmax() == 0


def test_a_shorter_scale_of_numbers_asks(command):
    flags = ["evaluate", "--file", CASES / "binary_01.csv", "--json"]
    assert "--labels 0=NAME 1=NAME" in command(*flags)[2]
    assert json.loads(command(*flags, "--labels", "0=negative", "1=positive")[1])["binary_accuracy"] == 1


FORK_WHILE_PREDICTING = """
import os, signal, sys, threading, hf_quasitree
from hf_quasitree.export import exported
folder = sys.argv[1]
model = exported.load(folder, threads=2) if os.path.exists(f"{folder}/exported.json") else hf_quasitree.load(folder)
def keep_predicting():
    while True:
        model.predict(["a good film " * 40] * 64)
threading.Thread(target=keep_predicting, daemon=True).start()
for _ in range(10):
    threading.Event().wait(0.02)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(len(model.predict(["a bad film " * 40] * 64)))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 64
os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("way", ["engine", "torch", "export"])
@pytest.mark.slow
def test_a_fork_answers_while_another_thread_predicts(saved, command, way, tmp_path):
    folder = saved(num_hidden_layers=1 + (way == "torch"))
    if way == "export":
        command("export", "--checkpoint", folder, "--output_dir", folder := tmp_path / "exported")
    run_python("-c", FORK_WHILE_PREDICTING, folder, cwd=ROOT, OMP_NUM_THREADS="2")


@pytest.mark.parametrize("fields", [{}, {"pairs": True, "parser": "builtin"}, LIKE_THE_BASE | {"parser": "chain"}])
@pytest.mark.slow
def test_long_tokens_do_not_pile_up(saved, fields):
    for model in (load(folder := saved(**fields)), with_torch(folder)):
        tracemalloc.start()
        for number in range(1000):
            text = f"good {number}{'x' * 20_000}"
            model.predict([(text, text) if model.pairs else text])
            if not number:
                before = tracemalloc.get_traced_memory()[0]
        grown = tracemalloc.get_traced_memory()[0] - before
        tracemalloc.stop()
        assert grown < 8_000_000  # Of 20 million.

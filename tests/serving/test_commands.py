"""`predict`, `evaluate` and `explain`."""

import csv
import io
import json
import os
from itertools import count, islice
from threading import Thread

import pytest
from helpers import DATA, ROOT, TEXTS, needs_data, tiny
from transformers import pipeline

from hf_quasitree.data.examples import Example
from hf_quasitree.data.sources import SAMPLES
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.serving.streams import outputs_of
from hf_quasitree.serving.text_model import CHUNK
from hf_quasitree.serving.with_torch import TorchModel


def records(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize(("flags", "tolerance"), [([], 0.002), (["--parser=chain"], 1e-5)], ids=["engine", "torch"])
def test_predict_agrees_with_the_pipeline_in_input_order(command, flags, tolerance):
    status, output, _ = command("predict", "--all_labels", *flags, *TEXTS)
    expected = pipeline("text-classification", model=packaged_checkpoint())(TEXTS)
    assert status == 0
    for text, record, wanted in zip(TEXTS, records(output), expected, strict=True):
        assert (record["text"], record["label"], record["score"]) == (
            text,
            wanted["label"],
            pytest.approx(wanted["score"], abs=tolerance),
        )
        assert sum(record["scores"].values()) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("texts.txt", b"(Sigh) superb\n\nterrible\n\n", 2),
        ("texts.txt", b"superb\n" + b"a " * 2_000_001 + b"\nterrible", 2),
        ("table.csv", b"id,Text\n1,superb\n2,a,b\n3,terrible\n", 3),
        ("table.csv", b'id,text\n1,superb\n2,"open\n3,terrible\n', 3),
        ("table.jsonl", b'{"text": "superb"}\n{"text": \n{"text": "terrible"}', 2),
        ("trees.txt", b"(S (A so) (A superb))\n(S (A a)\n(S (A so) (A terrible))", 2),
        (
            "trees.conllu",
            b"\n".join(
                b"1\t%s\t_\t_\t_\t_\t%d\t_\t_\t_\n" % row for row in [(b"superb", 0), (b"a", 1), (b"terrible", 0)]
            ),
            3,
        ),
    ],
    ids=["blank", "long", "csv", "quotes", "jsonl", "brackets", "conllu"],
)
def test_one_bad_row_is_reported_and_loses_no_other(command, tmp_path, name, content, line):
    (tmp_path / name).write_bytes(content)
    status, output, errors = command("predict", "--file", tmp_path / name)
    good, bad, terrible = records(output)
    assert (status, good["label"][-8:], bad["label"], terrible["label"][-8:]) == (1, "positive", None, "negative")
    assert f"{name}, line {line}: " in errors


def test_a_file_of_two_encodings_garbles_no_text_in_silence(command, tmp_path):
    (tmp_path / "texts.txt").write_bytes("superb…\n".encode() + b"\xff\xfe\nterrible")
    status, output, errors = command("predict", "--file", tmp_path / "texts.txt")
    assert (status, [record.get("text") for record in records(output)]) == (1, ["superb…", None, "terrible"])
    assert "line 2: this is not UTF-8" in errors
    (tmp_path / "texts.txt").write_bytes(
        "superb…\n".encode() + "Un café très agréable, déjà célèbre\n".encode("cp1252")
    )
    assert "line 1: this is UTF-8, and other lines are" in command("predict", "--file", tmp_path / "texts.txt")[2]


def test_pairs_from_standard_input_and_arguments(command, train, monkeypatch):
    checkpoint = f"--checkpoint={train('qqp', '--recipe=paper')}"
    monkeypatch.setattr("sys.stdin", io.StringIO("How so?\tWhy?\nAlone\n"))
    pair, alone = records(command("predict", checkpoint)[1])
    assert [pair] == records(command("predict", "How so?", checkpoint, "Why?")[1])
    assert pair["label"] in ("duplicate", "different")
    assert "one tab" in alone["error"]
    assert "two by two" in command("predict", checkpoint, "Alone")[2]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_whole_or_refused(command, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    assert "is a pipe" in command("predict", "--file", pipe, "--input_format=table")[2]
    Thread(target=pipe.write_text, args=["good\nbad\n"], daemon=True).start()
    assert [record["text"] for record in records(command("predict", "--file", pipe)[1])] == ["good", "bad"]


def test_csv_keeps_formulas_as_text(command):
    (row,) = csv.DictReader(io.StringIO(command("predict", "--format=csv", "--all_labels", '=1+1, "good"')[1]))
    assert row["text"] == '\'=1+1, "good"'
    assert row["score"] == row[row["label"]]


def test_a_terminal_gets_a_table_with_no_control_codes(command, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    header, row = command("predict", "good\x1b[2J")[1].splitlines()
    assert header.split() == ["label", "score", "text"]
    assert row.endswith("good [2J")


def test_prediction_is_streamed():
    taken = count()
    endless = (Example("", (f"good {number}",)) for number in taken)
    assert len(list(islice(outputs_of(TorchModel(*tiny()), endless), 3))) == 3
    assert next(taken) == CHUNK


def test_a_wrong_checkpoint_is_named(command, tmp_path):
    assert "is not a checkpoint" in command("predict", f"--checkpoint={tmp_path}", "Good")[2]


@needs_data
def test_the_packaged_model_scores_what_its_results_say(command):
    claimed = json.loads((ROOT / "benchmarks" / "results" / "sentiment.json").read_bytes())["Packaged"]
    found = json.loads(command("evaluate", "--json", "--file", DATA / "sst" / "test.txt")[1])
    assert found["accuracy"] == pytest.approx(claimed["SST-5"], abs=0.003)
    assert found["binary_accuracy"] == pytest.approx(claimed["SST-2"], abs=0.003)
    raw = json.loads(command("evaluate", "--json", "--reparse", "--file", DATA / "sst" / "test.txt")[1])
    assert raw == found  # It reads only the words of a tree.
    assert raw["accuracy"] >= 0.48
    assert raw["binary_accuracy"] >= 0.86


def test_evaluate_bands_pairs_by_edit_distance(command, train, tmp_path):
    flags = ["evaluate", f"--checkpoint={train('qqp', '--recipe=paper')}", f"--file={SAMPLES / 'questions.tsv'}"]
    results = json.loads(command(*flags, "--json", f"--plot={tmp_path / 'plot.png'}")[1])
    bands = results["by_edit_distance"]
    assert [band["distance"] for band in bands[:2]] == ["0-2", "3-4"]
    assert sum(band["examples"] * band["accuracy"] for band in bands) == pytest.approx(results["accuracy"] * 240)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "edit distance" in command(*flags)[1]

"""Labelling and filtering a corpus: Arrow, jobs over files, Ray and datatrove, and copying a teacher."""

import json
import os
import pickle
import signal
import sys
from datetime import datetime

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, results_of, with_torch

import hf_quasitree
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.serving import streams

SAMPLE = ROOT / "hf_quasitree/data/samples/sentiment.tsv"
TEXTS = ["Superb!", "Dull and slow, sadly.", "A café 😍", "Awful.\nNever again", "=1+1 is fine"]


@pytest.fixture(scope="module")
def model():
    return hf_quasitree.load()


@pytest.fixture
def crawl(tmp_path):
    (folder := tmp_path / "crawl" / "deep").mkdir(parents=True)
    rows = pd.DataFrame({"id": range(5), "text": TEXTS})
    rows.to_json(folder / "a.jsonl.gz", orient="records", lines=True)
    rows.assign(id=rows.id + 5, day=datetime(2020, 1, 2)).to_parquet(folder.parent / "b.parquet")
    with pa.output_stream(folder.parent / "c.jsonl.zst") as file:
        file.write(rows.assign(id=rows.id + 10).to_json(orient="records", lines=True).encode())
    (folder.parent / "_SUCCESS").touch()
    return folder.parent


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())])
@pytest.mark.parametrize("on_torch", [False, True])
def test_a_table_gets_the_answers_of_predict_and_errors_for_bad_rows(kind, on_torch, model):
    model = with_torch(None) if on_torch else model
    column = pa.chunked_array([["x", None, *TEXTS[:2]], [" \u200b", *TEXTS[2:]]]).cast(kind)[1:]
    found = model.predict_table(pa.table({"text": column}), min_score=0.5)
    good = [{name: row[name] for name in ("label", "score")} for row in found.to_pylist() if not row["error"]]
    assert good == [pytest.approx(answer, abs=1e-6) for answer in model.predict(TEXTS, min_score=0.5)]
    assert [number for number, error in enumerate(found["error"].to_pylist()) if error] == [0, 3]
    for rows in (slice(0, 0), slice(0, 1)):
        assert model.predict_table(pa.table({"text": column[rows]}), min_score=1).schema == found.schema


NOT_UTF8 = [b"a \xff b", b"\xfe" * 50, b"x\xfd", b"caf\xe9", b"\xed\xa0\xbd", b"\xc0\xaf", b"cut \xf0\x9f"]


def unchecked(texts, kind):
    """Arrow checks no bytes that it is only told to view as strings."""
    binary = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary(), pa.string_view(): pa.binary_view()}
    return pa.array(texts, binary.get(kind, kind)).view(kind)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), pa.binary()], ids=str)
@pytest.mark.parametrize("is_dictionary", [False, True])
def test_bytes_that_are_not_utf8_are_an_error_on_their_own_row(model, kind, is_dictionary):
    good = [text.encode() for text in TEXTS]
    array = unchecked([b"\xff", *good[:2], *NOT_UTF8 * 30, *good[2:]], kind)
    if is_dictionary:
        array = pa.DictionaryArray.from_arrays(pa.array(range(len(array)), pa.int32()), array)
    column = pa.chunked_array([array[1:100], array[100:]])
    found = model.predict_table(pa.table({"text": column}))
    errors = found["error"].to_pylist()
    assert ["is not UTF-8" in (error or "") for error in errors] == [False] * 2 + [True] * 210 + [False] * 3
    expected = pytest.approx([answer["score"] for answer in model.predict(TEXTS)], abs=1e-6)
    assert found["score"].drop_null().to_pylist() == expected
    only_good = model.predict_table(pa.table({"text": pa.chunked_array([array[1:3], array[-3:]])}))
    assert only_good["score"].to_pylist() == expected


def test_predict_takes_arrow_arrays(model):
    expected = model.predict(TEXTS)
    assert model.predict(pa.array(TEXTS)) == model.predict(pa.chunked_array([TEXTS]).dictionary_encode()) == expected
    with pytest.raises(ValueError, match="index 1 is not UTF-8 at byte 2"):
        model.predict(unchecked([b"Fine", b"a \xff"], pa.string()))
    with pytest.raises(ValueError, match="index 1 is None"):
        model.predict(pa.array(["Fine", None]))


def test_workers_are_no_more_than_the_cores_that_may_be_used(model, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # loky counts a container's quota in the same way.
    assert streams.count_workers(model, 10**12) == 1


def test_a_tables_own_columns_are_kept(model):
    found = model.predict_table(pa.record_batch({"body": TEXTS, "Label": range(5)}), "body")
    assert found.column_names == ["body", "Label", "predicted_label", "predicted_score", "predicted_error"]
    with pytest.raises(ValueError, match="no column text, only body"):
        model.predict_table(found)


def test_datasets_maps_a_first_batch_that_is_all_unsure(model):
    rows = datasets.Dataset.from_dict({"text": ["", "Hm", *TEXTS]})
    found = rows.map(model.predict_table, batched=True, batch_size=2, fn_kwargs={"min_score": 0.99999})
    assert (found.features["label"].dtype, len(found)) == ("string", 7)


def test_a_process_keeps_one_copy_of_a_model_that_it_is_sent_often(model):
    sent = pickle.dumps(model)
    assert pickle.loads(sent) is pickle.loads(sent)


def test_a_book_is_the_mean_of_its_parts(model):
    parts = ["a superb film " * 5000, "dull and slow " * 5000]
    logits = model._compute(model._encode([["Fine", "".join(parts), *parts]])).logits
    np.testing.assert_allclose(logits[1], logits[2:].mean(axis=0), atol=1e-5)
    errors = model.predict_table(pa.table({"text": ["a " * 2_000_001, "Fine", "a" * 17_000_000]}))["error"].to_pylist()
    assert ("2,000,000 words" in errors[0], errors[1], "16,777,216 bytes" in errors[2]) == (True, None, True)


@pytest.mark.parametrize("name", ["all.parquet", "all.jsonl.zst", "all.csv.gz", "all.tsv"])
def test_many_files_go_into_one(name, crawl, command, model):
    status, _, said = command("predict", "--file", crawl, "--output", path := crawl.parent / name)
    assert (status, "15  (written)" in said) == (0, True), said
    rows = list(map(json.loads, command("predict", "--file", path, "--keep_columns")[1].splitlines()))
    assert [int(row["id"]) for row in rows] == [*range(5, 15), *range(5)]
    assert [row["label"] for row in rows] == [answer["label"] for answer in model.predict(TEXTS)] * 3
    assert [bool(row["day"]) for row in rows] == [True] * 5 + [False] * 10


def test_a_filter_keeps_the_sure_rows_of_its_labels_and_their_types(crawl, command, model):
    flags = [
        "--keep_labels",
        "positive",
        "very positive",
        "--min_score=0.5",
        "--output",
        crawl.parent / "kept/*.parquet",
    ]
    assert command("predict", "--file", crawl / "**/*.*", *flags)[0] == 0
    expected = [
        text for text, one in zip(TEXTS, model.predict(TEXTS, min_score=0.5), strict=True) if "pos" in str(one["label"])
    ]
    for name in ("deep/a", "b", "c"):
        assert pq.read_table(crawl.parent / "kept" / f"{name}.parquet")["text"].to_pylist() == expected != []
    assert pa.types.is_timestamp(pq.read_schema(crawl.parent / "kept/b.parquet").field("day").type)
    assert "Choose from very negative" in command("predict", "Fine", "--keep_labels", "good")[2]


@pytest.mark.parametrize("job", [["predict", "--file"], ["duplicates"]])
def test_parquet_keeps_nan_and_nanoseconds(job, command, tmp_path):
    times = pa.array([123_456_789, None, 1], pa.time64("ns"))
    pq.write_table(pa.table({"text": TEXTS[:3], "loss": [np.nan, None, 1.5], "at": times}), tmp_path / "in.parquet")
    for form in ("parquet", "jsonl", "csv"):
        assert command(*job, tmp_path / "in.parquet", "--output", tmp_path / f"out.{form}")[0] == 0
    found = pq.read_table(tmp_path / "out.parquet")
    assert (str(found["loss"].to_pylist()), found["at"].combine_chunks()) == ("[nan, None, 1.5]", times)
    rows = map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())
    assert [(row["loss"], bool(row["at"])) for row in rows] == [(None, True), (None, False), (1.5, True)]
    assert list(pd.read_csv(tmp_path / "out.csv", keep_default_na=False).loss) == ["", "", "1.5"]


def test_no_input_and_no_strangers_file_is_replaced(crawl, command):
    assert "is an input" in command("predict", "--file", crawl, "--output", crawl, "--overwrite")[2]
    (theirs := crawl.parent / "notes.csv").write_text("mine")
    assert "--overwrite" in command("predict", "--file", crawl, "--output", theirs)[2]
    assert theirs.read_text() == "mine"


def test_only_what_changed_is_done_again(crawl, command):
    flags = ["predict", "--file", crawl, "--output", crawl / "out"]
    counts = command(*flags)[2].partition("rows; texts from text; not used: id.\n")[2][-80:]
    said = command(*flags)[2]
    assert ("3 of 3 outputs are finished" in said, said.endswith(counts)) == (True, True)
    pd.DataFrame({"text": ["New"]}).to_parquet(crawl / "b.parquet")
    assert "2 of 3 outputs" in command(*flags)[2]
    assert "outputs are finished" not in command(*flags, "--min_score=0.9")[2]


@pytest.mark.skipif(sys.platform != "linux", reason="the worker must inherit the fault")
@pytest.mark.usefixtures("several_threads")
def test_after_a_worker_is_killed_no_row_is_lost_or_doubled(tmp_path, command, monkeypatch):
    for number in range(8):
        (tmp_path / f"{number}.jsonl").write_text(
            "".join(json.dumps({"text": f"file {number} row {row}"}) + "\n" for row in range(50))
        )
    flags, ask = (
        ["predict", "--file", tmp_path / "*.jsonl", "--output", tmp_path / "out", "--workers=2"],
        streams.Question.ask,
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            streams.Question,
            "ask",
            lambda self, rows: os.kill(os.getpid(), signal.SIGKILL) if ("file 6 row 0",) in rows else ask(self, rows),
        )
        assert "A worker was killed" in command(*flags)[2]
    assert 0 < len(list((tmp_path / "out").glob("[0-9]*"))) < 7
    assert "of 8 outputs are finished" in command(*flags)[2]
    texts = [
        json.loads(line)["text"]
        for path in sorted((tmp_path / "out").glob("[0-9]*"))
        for line in path.read_text().splitlines()
    ]
    assert texts == [f"file {number} row {row}" for number in range(8) for row in range(50)]


@pytest.mark.slow
def test_ray_needs_no_torch_and_survives_a_killed_worker(model, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    def predict(table):
        if not (killed := tmp_path / "killed").exists():
            killed.touch()
            os._exit(1)
        found = model.predict_table(table)
        assert "torch" not in sys.modules
        return found

    texts = [f"{text} {number}" for number in range(40) for text in TEXTS]
    ray.init(num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        rows = ray.data.from_items([{"text": text} for text in texts], override_num_blocks=4)
        found = rows.map_batches(predict, batch_format="pyarrow", batch_size=50).take_all()
    finally:
        ray.shutdown()
    expected = zip(texts, (answer["label"] for answer in model.predict(texts)), strict=True)
    assert sorted((row["text"], row["label"]) for row in found) == sorted(expected)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"keep_labels": "very positive"}, ["0"]),
        ({"keep_labels": ("neutral", 0.0)}, ["0", "1"]),
        ({"remove_labels": [("very positive", 0.3)]}, ["1"]),
    ],
)
def test_datatrove_filters(options, kept, tmp_path):
    from datatrove.data import Document
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.writers import JsonlWriter

    documents = [Document(text, str(number)) for number, text in enumerate([*TEXTS[:2], " "])]
    steps = [documents, hf_quasitree.QuasiTreeFilter(None, **options), JsonlWriter(str(tmp_path), compression=None)]
    LocalPipelineExecutor(steps, logging_dir=str(tmp_path / "logs")).run()
    rows = list(map(json.loads, (tmp_path / "00000.jsonl").read_text().splitlines()))
    assert ([row["id"] for row in rows], sum(rows[0]["metadata"].values())) == (kept, pytest.approx(1))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_teacher_is_copied_from_unlabelled_texts(task, command, tmp_path):
    teacher = packaged_checkpoint()
    if task == "regression":
        rows = pd.read_csv(SAMPLE, sep="\t", quoting=3)
        hf_quasitree.train(
            rows.assign(label=rows.label.str.count("pos") * 2.5),
            task=task,
            output_dir=(teacher := tmp_path / "teacher"),
        )
    status, shown, said = command(
        "train", "custom", "--teacher", teacher, "--unlabelled", SAMPLE, "--output_dir", tmp_path / "out"
    )
    assert (status, "agreement with" in shown, "times as fast" in shown) == (0, True, True), said
    results = results_of(tmp_path / "out")
    assert results.get("test_accuracy", results.get("test_pearson")) > 0.4
    assert hf_quasitree.load(tmp_path / "out").labels == hf_quasitree.load(teacher).labels
    assert "model-labelled" in (tmp_path / "out" / "README.md").read_text()


def test_a_folder_gives_every_table_and_names_what_it_leaves(command, tmp_path, caplog):
    (folder := tmp_path / "crawl").mkdir()
    rows = pd.DataFrame({"text": ["Superb!"]})
    rows.to_json(folder / "a.json.gz", orient="records", lines=True)
    rows.to_csv(folder / "b.csv", index=False)
    (folder / "dataset_info.json").write_text('{"description": "Reviews"}')
    status, _, said = command("predict", "--file", folder, "--output", tmp_path / "out")
    assert (status, sorted(path.name for path in (tmp_path / "out").glob("[ab].*"))) == (0, ["a.json.gz", "b.csv"])
    assert "dataset_info.json" in said + caplog.text

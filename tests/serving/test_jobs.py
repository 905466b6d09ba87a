"""`predict --file ... --output ...`: which files are read, what they are called, and what is never replaced."""

import bz2
import gzip
import json
import lzma
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT

from hf_quasitree.formats.text_files import TextFile
from hf_quasitree.serving.inputs import find_inputs
from hf_quasitree.serving.jobs import plan

CASES = ROOT / "tests" / "cases"


@pytest.fixture
def predict(command, tmp_path, monkeypatch):
    """Runs in an empty folder, and returns the status and the messages."""
    monkeypatch.chdir(tmp_path)

    def predict(files, output, *flags):
        status, _, said = command("predict", "--file", *str(files).split("|"), "--output", output, *flags)
        return status, said

    return predict


def write(path, *texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    os.utime(path, (0, 0))


def texts_in(*paths):
    return [json.loads(line)["text"] for path in paths for _, line in TextFile.open(path).lines()]


def visible(folder):
    return sorted(folder.glob("[!.]*"))


@pytest.mark.parametrize(("output", "written"), [("out", "out/part-0.jsonl"), ("all.jsonl", "all.jsonl")])
def test_a_second_job_does_not_replace_the_rows_of_the_first(predict, tmp_path, output, written):
    write(tmp_path / "mon/part-0.jsonl", "Good day")
    write(tmp_path / "tue/part-0.jsonl", "Poor day")  # Of the same size and time.
    assert predict("mon", output)[0] == 0
    status, said = predict("tue", output)
    assert (status, "holds the rows of" in said, texts_in(written)) == (1, True, ["Good day"])
    assert (predict("tue", output, "--overwrite")[0], texts_in(written)) == (0, ["Poor day"])


def test_one_output_may_gain_inputs_but_not_lose_any(predict, tmp_path):
    write(tmp_path / "in/a.jsonl", "Good")
    predict("in", "all.jsonl")
    write(tmp_path / "in/b.jsonl", "Poor")
    assert predict("in", "all.jsonl")[0] == 0
    (tmp_path / "in/a.jsonl").unlink()
    assert (predict("in", "all.jsonl")[0], texts_in("all.jsonl")) == (1, ["Good", "Poor"])


def test_an_edit_that_keeps_the_size_is_not_replaced(predict, tmp_path):
    write(tmp_path / "a.jsonl", "Good")
    predict("a.jsonl", output := tmp_path / "out.jsonl")
    output.write_text(output.read_text().replace("Good", "Mine"))
    status, said = predict("a.jsonl", output, "--min_score=0.9")
    assert (status, "is not as predict left it" in said, texts_in(output)) == (1, True, ["Mine"])


def test_overwrite_makes_an_edited_output_again(predict, tmp_path):
    write(tmp_path / "a.jsonl", "Good")
    predict("a.jsonl", output := tmp_path / "out.jsonl")
    write(output, "Mine")
    assert (predict("a.jsonl", output, "--overwrite")[0], texts_in(output)) == (0, ["Good"])


def test_a_job_goes_on_after_a_move_and_notices_new_rows_of_the_same_size_and_time(predict, tmp_path):
    write(tmp_path / "old/in/a.jsonl", "Good")
    write(tmp_path / "old/in/b.jsonl", "Poor")
    predict("old/in", "old/out")
    shutil.move(tmp_path / "old", tmp_path / "new")
    write(tmp_path / "new/in/b.jsonl", "Dull")
    assert "1 of 2 outputs are finished" in predict("new/in", "new/out")[1]
    assert texts_in(*visible(tmp_path / "new/out")) == ["Good", "Dull"]


def test_an_output_that_appears_during_the_job_is_not_replaced(predict, tmp_path):
    write(tmp_path / "mon/a.jsonl", "Good")
    write(tmp_path / "tue/a.jsonl", "Poor")
    (slower,) = plan(find_inputs(["tue"]), tmp_path / "out", overwrite=False)
    predict("mon", "out")
    with pytest.raises(FileExistsError, match="holds the rows of"):
        slower.record("", {}, tmp_path / "tue/a.jsonl")


@pytest.mark.parametrize(
    ("name", "former"), [("a.jsonl", "a.jsonl"), ("a.json.gz", "a.jsonl"), ("a.jsonl.zstd", "a.jsonl.jsonl")]
)
def test_a_job_that_an_earlier_release_began_is_refused_and_left_whole(predict, tmp_path, name, former):
    write(tmp_path / "in" / name, "Good")
    write(output := tmp_path / "out" / former, "Earlier")
    origin = repr([{"min_score": None}, (name, (tmp_path / "in" / name).stat().st_size, 0)])
    record = {"from": origin, "size": output.stat().st_size, "counts": {"(written)": 1}}
    (tmp_path / "out" / f".{former}.done").write_text(json.dumps(record))
    status, said = predict("in", "out")
    assert (status, "an earlier release" in said, texts_in(*visible(tmp_path / "out"))) == (1, True, ["Earlier"])
    output.unlink()
    assert (predict("in", "out")[0], texts_in(*visible(tmp_path / "out"))) == (0, ["Good"])


@pytest.mark.parametrize("notes", [["README.txt"], ["README.txt", "LICENSE.txt", "urls.txt"]])
def test_a_folders_data_is_read_and_not_its_notes(predict, tmp_path, notes):
    write(tmp_path / "in/a.jsonl", "Good")
    for name in notes:
        (tmp_path / "in" / name).write_text("These are reviews. " * 20)
    assert (predict("in", "all.jsonl")[0], texts_in("all.jsonl")) == (0, ["Good"])


def test_a_folders_tables_are_read_and_not_their_copies_or_descriptions(predict, tmp_path):
    write(tmp_path / "in/a.jsonl", "Good")
    write(tmp_path / "in/a.jsonl.bak", "Good")
    write(tmp_path / "in/b.json", "Poor", "Dull")
    write(tmp_path / "in/info.json", "Reviews")
    assert (predict("in", "all.jsonl")[0], texts_in("all.jsonl")) == (0, ["Good", "Poor", "Dull"])


def test_a_folder_of_both_texts_and_a_larger_table_is_asked_about(predict, tmp_path):
    write(tmp_path / "in/a.jsonl", "Good")
    for name in ("b.txt", "c.txt"):
        (tmp_path / "in" / name).write_text("Poor")
    assert "Name the tables" in predict("in", "all.jsonl")[1]


@pytest.mark.parametrize("files", ["in", "in/**/*.jsonl", "in|in/../in/a.jsonl"])
def test_linked_folders_are_read_and_no_file_twice(predict, tmp_path, files):
    write(tmp_path / "in/a.jsonl", "Good")
    write(tmp_path / "elsewhere/b.jsonl", "Poor")
    try:
        (tmp_path / "in/more").symlink_to(tmp_path / "elsewhere", target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make links")
    (tmp_path / "in/round").symlink_to(tmp_path / "in", target_is_directory=True)
    assert (predict(files, "all.jsonl")[0], texts_in("all.jsonl")) == (0, ["Good", "Poor"])


@pytest.mark.parametrize(
    ("first", "files"), [("in/out", "in"), ("in/out.jsonl", "in/*.jsonl"), ("in/out.jsonl", "in/a.jsonl|in/out.jsonl")]
)
def test_our_outputs_are_not_inputs_beside_what_they_were_made_from(predict, tmp_path, first, files):
    write(tmp_path / "in/a.jsonl", "Good")
    predict("in", first)
    assert (predict(files, "all.jsonl")[0], texts_in("all.jsonl")) == (0, ["Good"])


def test_a_folder_of_texts_may_hold_its_output(predict, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text("Good")
    predict("in", "in/out.jsonl")
    assert "1 of 1 outputs are finished" in predict("in", "in/out.jsonl")[1]
    (tmp_path / "in/a.txt").write_text("Poor")
    assert (predict("in", "in/out.jsonl")[0], texts_in("in/out.jsonl")) == (0, ["Poor"])


@pytest.mark.parametrize("ending", ["jsonl.gz", "csv", "parquet"])
def test_a_filters_outputs_are_the_next_steps_inputs_though_some_are_empty(predict, tmp_path, ending):
    write(tmp_path / "in/a.jsonl", "An awful, dull film")
    write(tmp_path / "in/b.jsonl", "A superb, lovely film")
    assert predict("in", f"kept/*.{ending}", "--keep_labels", "positive", "very positive")[0] == 0
    assert (predict("kept", "next")[0], len(visible(tmp_path / "next"))) == (0, 2)
    write(tmp_path / "kept/c.jsonl", "Added")
    assert (predict("kept", "all.jsonl")[0], texts_in("all.jsonl")) == (0, ["A superb, lovely film", "Added"])


def test_an_empty_shard_gives_an_empty_output_with_the_others_columns(predict, tmp_path):
    assert predict(CASES / "empty_shard", "out")[0] == 0
    assert [len(texts_in(path)) for path in visible(tmp_path / "out")] == [6, 0, 6]
    assert predict(CASES / "empty_shard", "typed/*.parquet")[0] == 0
    first, empty, _ = map(pq.read_table, visible(tmp_path / "typed"))
    assert (len(empty), empty.schema) == (0, first.schema)


def test_shards_keep_their_names_and_compression(predict, tmp_path):
    shutil.copytree(CASES / "shard_names", tmp_path / "in")
    (tmp_path / "in/0002.jsonl.bz2").write_bytes(bz2.compress(b'{"text": "Good"}\n'))
    (tmp_path / "in/0003.jsonl.xz").write_bytes(lzma.compress(b'{"text": "Good"}\n'))
    assert predict("in", "out")[0] == 0
    for given, written in zip(visible(tmp_path / "in"), visible(tmp_path / "out"), strict=True):
        assert (written.name, written.read_bytes()[:3]) == (given.name, given.read_bytes()[:3])
        assert texts_in(written) == texts_in(given) != []


def test_a_form_that_cannot_be_written_becomes_json_lines(predict, tmp_path):
    (tmp_path / "a.json").write_text('[{"text": "Good"}]')
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"Poor\n"))
    assert predict("a.json|b.txt.gz", "out")[0] == 0
    assert [path.name for path in visible(tmp_path / "out")] == ["a.jsonl", "b.jsonl.gz"]


def test_zstd_with_a_long_window_or_skippable_frames_is_read_and_a_cut_one_refused(predict, tmp_path):
    assert (predict(CASES / "long_window.jsonl.zst", "long.jsonl")[0], len(texts_in("long.jsonl"))) == (0, 12)
    frames = [pa.compress(b'{"text": "%s"}\n' % text, "zstd", asbytes=True) for text in (b"Good", b"Poor")]
    as_pzstd = b"".join(b"\x50\x2a\x4d\x18\4\0\0\0" + len(frame).to_bytes(4, "little") + frame for frame in frames)
    (tmp_path / "a.jsonl.zst").write_bytes(as_pzstd)
    assert (predict("a.jsonl.zst", "a.jsonl")[0], texts_in("a.jsonl")) == (0, ["Good", "Poor"])
    for damaged in (as_pzstd[:-5], as_pzstd + b"no frame at all"):
        (tmp_path / "b.jsonl.zst").write_bytes(damaged)
        assert ("is damaged" in predict("b.jsonl.zst", "b.jsonl")[1], (tmp_path / "b.jsonl").exists()) == (True, False)


def test_files_of_other_columns_share_one_output(predict, tmp_path):
    required = pa.schema([("text", pa.string()), pa.field("id", pa.int32(), nullable=False)])
    pq.write_table(pa.table({"text": ["Good"], "id": [1]}, required), "a.parquet")
    pq.write_table(pa.table({"text": ["Poor"], "ID": ["x"]}), "b.parquet")
    assert predict("a.parquet|b.parquet", "all.parquet")[0] == 0
    assert pq.read_table("all.parquet", columns=["id", "ID"]).to_pydict() == {"id": [1, None], "ID": [None, "x"]}


def test_turkish_in_its_code_page(predict):
    assert predict(CASES / "code_page.csv", "out.jsonl")[0] == 0
    assert texts_in("out.jsonl")[0] == "Film çok uzundu, oyuncular iyiydi ve müzik şahaneydi 0"


def test_a_linked_folder_of_texts_is_read(predict, tmp_path):
    for name, text in {"in/own/a.txt": "Good", "elsewhere/b.txt": "Poor"}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    try:
        (tmp_path / "in/more").symlink_to(tmp_path / "elsewhere", target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make links")
    assert (predict("in", "all.jsonl")[0], texts_in("all.jsonl")) == (0, ["Poor", "Good"])


def test_a_json_document_with_two_values_for_a_key_is_refused(predict, tmp_path):
    (tmp_path / "rows.json").write_text('[{"text": "Good", "id": 1, "id": 2}]')
    status, said = predict("rows.json", "all.jsonl")
    assert (status, "two values for 'id'" in said, (tmp_path / "all.jsonl").exists()) == (1, True, False)

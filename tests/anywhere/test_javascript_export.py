"""What `export --format js` writes, checks and refuses."""

import json
import re
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, LIKE_THE_BASE, ROOT, needs_data, tiny
from javascript import in_node, needs_node

import hf_quasitree
from hf_quasitree import load
from hf_quasitree.engine.checkpoint import Checkpoint
from hf_quasitree.export.js import exporting
from hf_quasitree.export.js.exporting import export_js
from hf_quasitree.export.js.languages import PIECES_BY_LANGUAGE, base_vocabulary, for_languages
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.serving.checkpoints import fetch_file

pytestmark = pytest.mark.slow
PROBABILITIES = "return (await load()).predictProba(given);"


def save(folder, **fields):
    for part in tiny(**{"parser": "chain", **fields}):
        part.save_pretrained(folder)
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("languages", "limit"), [((), 30e6), (("en",), 12e6)])
def test_the_folder_is_small_and_holds_no_local_path(languages, limit, in_javascript):
    checkpoint, folder = in_javascript("shop", *languages)
    files = contents(folder)
    assert sum(map(len, files.values())) <= limit
    assert sorted(files) == json.loads(files["package.json"])["files"]
    assert files["README.md"].startswith(b"---\ntitle: ") and b"\nsdk: static\n" in files["README.md"]
    assert [name for name, content in files.items() if checkpoint.name.encode() in content] == []


@needs_node
@needs_data
@pytest.mark.parametrize("language", ["de", "th"])
def test_one_language_answers_as_all_do_in_that_language(language, in_javascript):
    checkpoint, folder = in_javascript("shop", language)
    texts = pd.read_csv(DATA / "more-tasks" / f"massive-{language}" / "test.csv.gz")["text"].tolist()
    differences = np.abs(in_node(folder, PROBABILITIES, texts) - load(checkpoint).predict_proba(texts)).max(axis=1)
    assert (differences < 0.02).mean() > 0.98


@needs_node
def test_a_script_that_was_left_out_gets_no_confident_answer(in_javascript):
    texts = ["Я забыл свой пароль", "パスワードを忘れました", "मैं अपना पासवर्ड भूल गया"]
    assert np.max(in_node(in_javascript("shop")[1], PROBABILITIES, texts), axis=1).min() > 0.5
    assert np.max(in_node(in_javascript("shop", "en")[1], PROBABILITIES, texts)) < 0.25


def test_the_words_of_the_training_texts_stay(tmp_path):
    def english_pieces(source):
        return for_languages(Checkpoint("it", partial(fetch_file, str(source))), ["en"]).ids.keys()

    things = ["contactless", "sepa", "passwort"]
    rows = [{"text": f"{start} {thing}", "label": thing} for thing in things for start in ("my", "no", "why", "fix")]
    hf_quasitree.train(rows, output_dir=tmp_path, num_train_epochs=1)
    assert set(things) <= english_pieces(tmp_path) - english_pieces(packaged_checkpoint("base"))
    assert len(english_pieces(tmp_path)) < len(english_pieces(packaged_checkpoint("base"))) + 20


def test_the_pieces_by_language_are_those_of_the_packaged_base():
    with np.load(PIECES_BY_LANGUAGE) as file:
        assert file["vocabulary_id"] == base_vocabulary()[1]
        listed = (ROOT / "docs" / "languages.md").read_text(encoding="utf-8")
        assert set(file.files) == {"vocabulary_id", "en", *re.findall(r"\| \w+ \(`(\w+)`\)", listed)}


@needs_node
@pytest.mark.parametrize(
    ("right", "wrong", "finding"),
    [
        ('"[&@]"', '"[&]"', "has other words or ids"),
        ("projection, 1 / 2)", "projection, 1)", "has another embedding"),
        ("this.linearPath?.addLogits(", "void (", "has another answer"),
    ],
)
def test_a_wrong_module_is_caught_and_the_earlier_export_stays(right, wrong, finding, tmp_path, monkeypatch):
    checkpoint = save(tmp_path / "model", **LIKE_THE_BASE)
    assert "test vectors have the same words" in export_js(checkpoint, tmp_path / "out").check
    before = contents(tmp_path / "out")
    source = exporting.joined_module()
    assert source.count(right) == 1
    monkeypatch.setattr(exporting, "joined_module", lambda: source.replace(right, wrong))
    with pytest.raises(ValueError, match=f"(?s)nothing was written.*{finding}"):
        export_js(checkpoint, tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_without_node_the_command_says_that_nothing_was_checked(tmp_path, command, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    checkpoint = save(tmp_path / "model", **LIKE_THE_BASE)
    status, output, _ = command(
        "export", "--format=js", "--checkpoint", checkpoint, "--output_dir", tmp_path / "My Out"
    )
    assert (status, "It was not checked" in output) == (0, True)
    assert json.loads((tmp_path / "My Out" / "package.json").read_bytes())["name"] == "my-out"


@pytest.mark.parametrize(
    ("fields", "flags", "message"),
    [
        ({}, ["--format=js"], "single texts that start from the base.*encoder=quasi"),
        ({"family": "mcsm"}, ["--format=js"], "single texts that start from the base"),
        (LIKE_THE_BASE | {"pairs": True}, ["--format=js"], "single texts that start from the base.*pairs=True"),
        (LIKE_THE_BASE, ["--format=js", "--languages", "en", "German"], '"German", which is not one of ar, bg'),
        (LIKE_THE_BASE, ["--format=js", "--int8"], "--int8 and --parser are for ONNX"),
        (LIKE_THE_BASE, ["--languages=en"], "--languages is for JavaScript"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_cause(fields, flags, message, tmp_path, command):
    status, _, error = command(
        "export", "--checkpoint", save(tmp_path, **fields), "--output_dir", tmp_path / "out", *flags
    )
    assert status == 1
    assert re.search(message, error)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["package.json", "README.md", "weights.bin"])
def test_someone_elses_files_are_not_replaced(name, tmp_path):
    (tmp_path / name).write_text("theirs")
    with pytest.raises(FileExistsError, match=f"holds {name}"):
        export_js(None, tmp_path)
    assert contents(tmp_path) == {name: b"theirs"}

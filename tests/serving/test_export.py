"""Exported folders against the checkpoints that they came from. Tracing takes seconds, so each model covers much."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import LIKE_THE_BASE, OPEN, OTHERS, ROOT, TEXTS, WINDOWED, WORDS, needs_data, skip_unless, tiny, with_torch

from hf_quasitree import load, read_trees
from hf_quasitree.export import exported, exporting
from hf_quasitree.export.exporting import export

pytestmark = pytest.mark.slow  # Each export takes ten seconds.
SEVERAL = {"problem_type": "multi_label_classification", "thresholds": [0.3, 0.5, 0.6]}
MODELS = {
    "like the base": {**LIKE_THE_BASE, "parser": "chain", **SEVERAL},
    "windowed": {**WINDOWED, "parser": "chain"},
    "quasi": {"parser": "builtin", "num_hidden_layers": 2, "top_down": True, "layer_norm": True},
    "quasi pairs": {**OPEN, "tree": "dependency", "pairs": True, "alignment": True, "pooling": "slots"}
    | {"num_labels": 1, "score_bins": 5},
    "tbcnn": {"parser": "chain", "encoder": "tbcnn", "inner_nodes": "mean", "pooling": "slots", "num_labels": 1},
    "mcsm": {"family": "mcsm", "parser": "builtin", "phrase_size": 2, "alignment": True, "share_gate": False}
    | {"linear_buckets": 211},
}
LONG = " ".join(np.random.default_rng(0).choice([word for word in WORDS if word.isalpha()], 1000))
BARE_PYTHON = os.environ.get("HF_QUASITREE_BARE_PYTHON")


def save(folder, **fields):
    model, tokenizer = tiny(**fields)
    for name, weight in model.named_parameters():
        if name.endswith("parent_forget.bias"):  # So that even the deepest word still counts at the root.
            weight.data.fill_(7.0)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def folders(made_once):
    """A checkpoint and its export. Besides `MODELS`, there is the packaged "sentiment" model."""

    def folders(name, int8=False):
        checkpoint = None
        if name != "sentiment":
            checkpoint = made_once(f"{name} to export", lambda folder: save(folder, **MODELS[name]))
        folder = made_once(f"export {name} {int8}", lambda folder: export(checkpoint, folder / "exported", int8=int8))
        return checkpoint, folder / "exported"

    return folders


@pytest.mark.parametrize("name", MODELS)
def test_answers_match_alone_in_batches_and_on_a_long_sentence(name, folders):
    checkpoint, folder = folders(name)
    original, copy = with_torch(checkpoint), exported.load(folder)
    texts = [*TEXTS, LONG, " ".join(LONG.split()[:33])]
    texts = list(zip(texts, [*OTHERS, "Good", "a film"], strict=True)) if original.pairs else texts
    expected = original.predict_proba(texts)
    assert expected.std(0).min() > 5e-4
    np.testing.assert_allclose(copy.predict_proba(texts), expected, atol=1e-4, rtol=0)
    np.testing.assert_allclose([copy.predict_proba([text])[0] for text in texts], expected, atol=1e-4, rtol=0)
    np.testing.assert_allclose(copy.embed(texts), original.embed(texts), atol=1e-4, rtol=1e-4)
    found, wanted = (
        [answer.get("label") or answer["labels"] for answer in model.predict(texts)] for model in (copy, original)
    )
    assert found == wanted
    assert copy.labels == original.labels
    assert copy.predict([]) == []


@pytest.mark.parametrize("name", ["like the base", "quasi", "mcsm"])
def test_the_test_vectors_ids_give_their_answers_through_the_bare_graphs(name, folders):
    """As a port to another language would use them."""
    _, folder = folders(name)
    vectors = json.loads((folder / "test_vectors.json").read_bytes())
    task = exported.load(folder).task

    def run(graph, fields):
        session = onnxruntime.InferenceSession(folder / graph)
        inputs = {field.name: np.array(fields[field.name]) for field in session.get_inputs()}
        return dict(zip((field.name for field in session.get_outputs()), session.run(None, inputs), strict=True))

    assert len(vectors) > 25
    for vector in vectors:
        fields = vector | run("words.onnx", vector) if "piece_ids" in vector else vector
        outputs = run("model.onnx", {name: [values] for name, values in fields.items()})
        np.testing.assert_allclose(task.probabilities(outputs["logits"])[0], vector["probabilities"], atol=2e-4)
        np.testing.assert_allclose(outputs["embeddings"][0], vector["embedding"], atol=2e-4, rtol=1e-4)
        assert len(vector["words"]) == len(vector["offsets"]) == np.count_nonzero(vector["word_positions"])


def test_a_base_only_embeds(tmp_path, command):
    model, tokenizer = tiny(**LIKE_THE_BASE, parser="chain")
    model.base_model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    status, *output = command("export", "--checkpoint", tmp_path, "--output_dir", tmp_path / "out")
    assert status == 0
    assert "import exported" in "".join(output)
    np.testing.assert_allclose(
        exported.load(tmp_path / "out").embed(TEXTS), with_torch(tmp_path).embed(TEXTS), atol=1e-5
    )
    with pytest.raises(ValueError, match="no labels"):
        exported.load(tmp_path / "out").predict(TEXTS)


def test_threads_and_a_full_table_of_words_change_no_answer(folders, monkeypatch):
    folder = folders("like the base")[1]
    expected = exported.load(folder).predict_proba(TEXTS)
    monkeypatch.setattr(exported, "_REMEMBERED_BYTES", 2000)
    model = pickle.loads(pickle.dumps(exported.load(folder)))
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate(list(pool.map(model.predict_proba, 20 * TEXTS)))
    np.testing.assert_allclose(found, np.tile(expected, (20, 1)), atol=1e-6)


def test_bad_texts_and_a_lost_file_are_named(folders, tmp_path):
    folder, too_long = folders("like the base")[1], "a " * 17_000
    for text, problem in [(" ", "index 1 has no words"), (None, "index 1 is None"), (too_long, "truncation=True")]:
        with pytest.raises(ValueError, match=problem):
            exported.load(folder).predict(["Good", text])
    assert len(exported.load(folder, truncation=True).predict([too_long])) == 1
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("words.onnx"))
    with pytest.raises(FileNotFoundError, match=r"words\.onnx is missing"):
        exported.load(tmp_path)


@pytest.mark.parametrize("name", ["like the base", "mcsm"])
def test_graphs_are_valid_documented_and_hold_no_local_path(name, folders):
    page = (ROOT / "docs" / "export.md").read_text(encoding="utf-8")
    for path in folders(name)[1].glob("*.onnx"):
        onnx.checker.check_model(path)
        graph = onnx.load(path).graph
        assert all(f"`{field.name}`" in page for field in [*graph.input, *graph.output])
        assert b"hf_quasitree" not in path.read_bytes()


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"encoder": "treelstm"}, "treelstm"),
        ({"family": "mcsm", "encoder": "bilstm"}, "bilstm"),
        ({"parser": "stanza"}, "stanza"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(fields, name, tmp_path):
    with pytest.raises(ValueError, match=f"{name} (encoder|parser) cannot be exported"):
        export(save(tmp_path, **fields), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_wrong_graph_is_caught_and_the_earlier_export_stays(folders, tmp_path, monkeypatch):
    checkpoint, folder = folders("tbcnn")
    shutil.copytree(folder, tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    shutil.copytree(checkpoint, tmp_path / "changed")
    changed = load(checkpoint).model
    changed.head.output.bias.data += 0.001
    changed.save_pretrained(tmp_path / "changed")
    monkeypatch.setattr(exporting, "model_graph", lambda *_: onnx.load(folder / "model.onnx"))
    with pytest.raises(ValueError, match="nothing was written"):
        export(tmp_path / "changed", tmp_path / "out")
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()} == before
    assert export(checkpoint, tmp_path / "out").largest_difference < 1e-5


def test_someone_elses_files_are_not_replaced(tmp_path):
    (tmp_path / "model.onnx").write_text("theirs")
    with pytest.raises(FileExistsError, match=r"holds model\.onnx"):
        export(None, tmp_path)


@needs_data
def test_int8_costs_the_packaged_model_at_most_half_a_point(folders):
    trees = list(read_trees(ROOT.parent / "shared" / "data" / "sst" / "test.txt"))
    texts, labels = [" ".join(tree.words) for tree in trees], [int(tree.labels[-1]) for tree in trees]
    exact, small = (model.predict_proba(texts) for model in (load(), exported.load(folders("sentiment", True)[1])))
    assert 1e-3 < np.abs(exact - small).max() < 0.2
    assert (small.argmax(1) == labels).mean() >= (exact.argmax(1) == labels).mean() - 0.005


def answer_in(python, folder, prelude=""):
    """Both from inside the folder and, since it is called `exported`, from beside it."""
    code = f"{prelude}\nimport exported, json\nprint(json.dumps(exported.load().predict_proba({TEXTS!a}).tolist()))"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for place in (folder, folder.parent):
        done = subprocess.run([python, "-B", "-c", code], cwd=place, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        np.testing.assert_allclose(json.loads(done.stdout), exported.load(folder).predict_proba(TEXTS), atol=1e-5)


@pytest.mark.parametrize("name", ["like the base", "quasi"])
def test_the_folder_imports_nothing_heavy(name, folders):
    absent = ["torch", "transformers", "hf_quasitree", "tokenizers", "onnx", "numba", "safetensors"]
    answer_in(sys.executable, folders(name)[1], f"import sys; sys.modules.update(dict.fromkeys({absent}))")


def test_every_process_computes_new_words_in_one_order(folders):
    code = f"import exported; model = exported.load(); model.predict({TEXTS!a}); print(ascii(model._words.rows))"
    options = {"cwd": folders("like the base")[1], "text": True}
    first, second = (
        subprocess.check_output(
            [sys.executable, "-B", "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}, **options
        )
        for seed in "12"
    )
    assert first == second


@skip_unless(BARE_PYTHON, "set HF_QUASITREE_BARE_PYTHON to a Python with only numpy, onnxruntime and regex")
def test_the_folder_runs_where_nothing_else_is_installed(folders):
    prelude = "from importlib.util import find_spec; assert not find_spec('torch') and not find_spec('transformers')"
    answer_in(BARE_PYTHON, folders("sentiment", True)[1], prelude)


@pytest.mark.parametrize("name", ["quasi", "tbcnn"])
def test_threads_do_not_race(name, folders):
    _, folder = folders(name)
    assert "ScatterND" not in str(onnx.load(folder / "model.onnx", load_external_data=False).graph)
    expected, model = exported.load(folder).predict_proba([LONG]), exported.load(folder, threads=2)
    np.testing.assert_allclose([model.predict_proba([LONG]) for _ in range(25)], [expected] * 25, atol=1e-6)

"""The engine, against the torch model and the tokenizer that it stands in for."""

import json
import multiprocessing
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from random import Random
from threading import Event, Thread

import numpy as np
import pytest
import torch
from helpers import (
    LIKE_THE_BASE,
    OTHERS,
    ROOT,
    TEXTS,
    WINDOWED,
    constituency_trees,
    dependency_trees,
    run_python,
    tiny,
    with_torch,
)
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hf_quasitree import Tree, load
from hf_quasitree.engine import activations, chain
from hf_quasitree.engine.cache import Cache, slot_bytes
from hf_quasitree.engine.dense import Dense, apply
from hf_quasitree.engine.lanes import WIDTH, store
from hf_quasitree.engine.lanes import load as load_lanes
from hf_quasitree.engine.pieces import spell
from hf_quasitree.serving.with_engine import ChainModel, EngineModel
from hf_quasitree.serving.with_torch import TorchModel
from hf_quasitree.text.parser import TextError

TOLERANCE = 0.002
FRAGMENTS = [
    *("not", "bad", "Good", "FILM", "a", "I", "A", "x" * 30, "y" * 200, "7", "3.50", "1,000", "and/or", "e-mail", "%b"),
    *("isn't", "isnt", "ISNT", "cannot", "Gonna", "gotta", "want", "'s", "’ll", "Dr", "Mr", "etc", "vs", "No", "U.S"),
    *("-", "-", "B", ":", ";", "$", "%", "5", "s", "'", "shouldnt", "amendment"),
    *("wonderfull", "wondreful", "wonderul", "unbelievableness", "C++", "www", "com", "-LRB-", "\\/", "`", "''", '"'),
    *(
        "é",
        "e\u0301",
        "Straße",
        "İ",
        "ﬁn",
        "Привет",
        "κόσμε",
        "مرحبا",
        "שלום",
        "नमस्ते",
        "สวัสดี",
        "你好",
        "こんにちは",
        "한국어",
    ),
    *(
        "😍",
        "👨\u200d👩\u200d👧",
        "❤\ufe0f",
        "\ufe0f",
        "🇩🇪",
        "©",
        "¨",
        "\u200b",
        "\u00ad",
        "\xa0",
        "\u2028",
        "\x00",
        "\ud83d",
    ),
    *(".", ".", ".", ",", "?", "!", "...", "(", ")", "。", " ", " ", " ", " ", " ", " ", " ", " ", "\n", "\n\n", "\t"),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=20).map("".join)
worded_texts = texts.map("so {}".format)


@cache
def packaged(name):
    return load(name), with_torch(name)


@pytest.fixture
def saved(tmp_path):
    """Saves a tiny model, with no weight at its initial 0 or 1, which would hide a mistake."""

    def save(*, base=False, **fields):
        model, tokenizer = tiny(**fields)
        for weight in model.parameters():
            weight.data += 0.3 * torch.randn_like(weight)
        (model.model if base else model).save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        return tmp_path

    return save


def assert_same_answers(ours, reference, rows):
    assert isinstance(ours, EngineModel)
    np.testing.assert_allclose(ours.embed(rows), reference.embed(rows), atol=TOLERANCE, rtol=0)
    if ours.labels:
        probabilities = ours.predict_proba(rows)
        np.testing.assert_allclose(probabilities, reference.predict_proba(rows), atol=TOLERANCE, rtol=0)
        logits = ours._compute(ours._encode([rows])).logits
        for found, plain in zip(ours.predict(rows), ours.task.answers(logits), strict=True):
            assert found == {name: pytest.approx(value, abs=1e-6) for name, value in plain.items()}


@pytest.mark.parametrize(
    ("name", "expected", "inputs"),
    [
        ("exp", np.exp, np.linspace(-40, 40, 50 * WIDTH)),
        ("log", np.log, np.exp(np.linspace(-39, 39, 50 * WIDTH))),
        ("sigmoid", lambda x: np.exp(-np.logaddexp(0, -x)), np.linspace(-200, 200, 500 * WIDTH)),
        ("gelu", lambda x: torch.nn.GELU("tanh")(torch.from_numpy(x)), np.linspace(-50, 50, 500 * WIDTH)),
    ],
)
def test_an_activation_is_right_to_four_digits(name, expected, inputs):
    import numba

    function, rows = getattr(activations, name), inputs.astype(np.float32).reshape(-1, WIDTH)

    @numba.njit
    def in_place(rows):
        for row in range(len(rows)):
            store(rows, row, 0, function(load_lanes(rows, row, 0)))

    in_place(rows)
    np.testing.assert_allclose(rows.ravel(), expected(inputs), rtol=5e-5, atol=5e-5 * (name != "exp"))


@given(st.integers(1, 15), st.integers(1, 70), st.integers(1, 70))
def test_a_dense_layer_gives_a_row_the_same_bits_in_any_batch(rows, inputs, outputs):
    random = np.random.default_rng(0)
    x, weight, bias = (
        random.standard_normal(shape, np.float32) for shape in ((rows, inputs), (outputs, inputs), outputs)
    )
    layer, padded = Dense.of(weight, bias), np.pad(x, ((0, 0), (0, -inputs % WIDTH)))
    found = apply(layer, padded)
    np.testing.assert_allclose(found[:, :outputs], x @ weight.T + bias, atol=1e-4 * inputs)
    assert not found[:, outputs:].any()
    assert np.array_equal(found, np.concatenate([apply(layer, row[None]) for row in padded]))


@pytest.mark.parametrize("size", [WIDTH, 4096])
def test_no_sum_of_a_dense_layer_overflows(size):
    for vector in (np.ones((1, size), np.float32), -np.eye(1, size, dtype=np.float32)):
        assert apply(Dense.of(1e6 * vector), 1e6 * vector)[0, 0] == pytest.approx(1e12 * abs(vector).sum(), rel=2e-3)


@settings(max_examples=1500)
@given(st.lists(texts, min_size=1, max_size=3))
@example(["No. 5 and No.  5, No. x", "Dr. Who", "see Dr.", "Dr.\u200b \u200b", "Dr.\xa0 \u200b é", "J. K. I. etc. x"])
def test_words_pieces_and_characters_are_the_tokenizers(rows):
    ours, reference = packaged("base")
    try:
        expected = reference._encode([rows])
    except TextError as error:
        with pytest.raises(TextError) as raised:
            ours._encode([rows])
        assert str(raised.value) == str(error)
        return
    content, spans, bounds = ours._encode([rows])
    pieces, characters = spell(ours.network.weights[0], content, spans)
    assert np.diff(bounds).tolist() == expected.lengths.tolist()
    assert characters.tolist() == expected.fields["character_ids"].tolist()
    assert pieces.tolist() == np.column_stack([expected.fields["input_ids"], expected.fields["piece_ids"]]).tolist()


@pytest.mark.parametrize("name", [None, "base"])
@given(rows=st.lists(worded_texts, min_size=1, max_size=5))
@pytest.mark.slow
def test_the_packaged_models_answer_as_with_torch(name, rows):
    assert_same_answers(*packaged(name), rows)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"base": True},
        {"linear_buckets": 0, "hidden_size": 70, "embedding_size": 40, "sentence_size": 33, "word_mlp_size": 35},
        {"num_labels": 1, "score_mean": 3.0, "score_deviation": 0.5},
        {"num_labels": 2, "logit_scale": 0.7, "logit_offsets": [0.1, -0.4], "thresholds": [0.8, 0.2]},
        {"problem_type": "multi_label_classification", "logit_scale": 1.2, "thresholds": [0.3, 0.5, 0.9]},
    ],
)
def test_every_kind_of_answer_is_as_with_torch(fields, saved):
    folder = saved(**{**LIKE_THE_BASE, "parser": "chain", **fields})
    tree = Tree.from_heads(["a", "bad", "film"], [3, 3, 0])
    for rows in ([*TEXTS, *OTHERS, " ".join(FRAGMENTS)], [tree, tree.binarize(), "Dull."]):
        assert_same_answers(load(folder), with_torch(folder), rows)


@pytest.mark.parametrize(
    "fields",
    [{}, {"inner_nodes": "zero", "hidden_size": 40, "base": True}, {"tree": "dependency"}, {"parser": "builtin"}],
)
@pytest.mark.slow
def test_the_papers_model_answers_as_with_torch(fields, saved):
    folder = saved(**fields)
    ours, reference = load(folder), with_torch(folder)
    sentences = dependency_trees() if "tree" in fields else constituency_trees()

    @given(st.lists(st.lists(sentences, min_size=1, max_size=3).map(Tree.join), min_size=1, max_size=4))
    def check(trees):
        assert_same_answers(ours, reference, trees)

    check()
    assert_same_answers(pickle.loads(pickle.dumps(ours)), reference, [*TEXTS, *OTHERS])


@pytest.mark.parametrize(
    "fields",
    [
        {**WINDOWED, "parser": "chain"},
        {**LIKE_THE_BASE, "parser": "balanced"},
        *({**LIKE_THE_BASE, "parser": "chain", name: 2} for name in ("num_hidden_layers", "classifier_hidden_size")),
        *({"pairs": True}, {"layer_norm": True}, {"encoder": "tbcnn"}, {"inner_nodes": "mean"}, {"pooling": "max"}),
        {"linear_buckets": 11},
    ],
)
def test_any_other_model_runs_on_torch(fields, saved):
    assert isinstance(load(saved(**fields)), TorchModel)


def test_a_fallback_to_torch_is_said_once_with_its_cause(saved, caplog):
    folder = saved(pooling="max")
    for _ in range(2):
        load(folder)
    load()
    (said,) = [message for message in caplog.messages if "runs on torch" in message]
    assert "pooling=max" in said


def test_a_config_field_that_the_engine_does_not_know_is_not_passed_over(saved, caplog):
    config = saved(**LIKE_THE_BASE, parser="chain") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"gate_scale": 2}))
    assert isinstance(load(config.parent), TorchModel)
    assert "gate_scale=2" in caplog.text


def many_texts(count, seed=0):
    random = Random(seed)
    words = ["".join(random.choices("etaoinsh", k=random.randint(1, 6))) for _ in range(2000)] + FRAGMENTS
    return [f"so {' '.join(random.choices(words, k=random.randint(0, 40)))}" for _ in range(count)]


@pytest.mark.parametrize("cache_bytes", [0, 100_000, 1_000_000])
def test_the_cache_never_changes_an_answer(cache_bytes, saved):
    folder, rows = saved(**LIKE_THE_BASE, parser="chain"), many_texts(600)
    expected, model = load(folder).predict_proba(rows), load(folder, cache_bytes=cache_bytes)
    assert np.array_equal(model.predict_proba(rows), expected)
    assert np.array_equal(model.predict_proba(rows[::-1]), expected[::-1])
    assert np.array_equal(np.concatenate([model.predict_proba(row) for row in rows]), expected)


def test_the_cache_is_bounded_in_bytes_whatever_the_words(monkeypatch):
    made, empty = [], Cache.empty
    monkeypatch.setattr(Cache, "empty", lambda *sizes: made.append(empty(*sizes)) or made[-1])
    model = load(cache_bytes=1_000_000)
    for rows in ([f"{number}{'é' * 20_000} é{number} w{number}" for number in range(300)], many_texts(300)):
        model.predict(rows)
    (kept,) = made
    size = sum(array.nbytes for part in kept for array in (part if isinstance(part, tuple) else [part]))
    assert 900_000 < size <= 1_000_000 + slot_bytes(*model.network.widths)
    assert model.splitter._remembered.cache_info().currsize < 700  # None of the long ones.


def test_threads_run_side_by_side_and_agree(monkeypatch):
    model, rows = load(cache_bytes=1_000_000), many_texts(300)
    expected = packaged(None)[0].predict(rows)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, [rows] * 8)) == [expected] * 8
        with stuck_in_a_call(model, monkeypatch):
            assert pool.submit(model.predict, rows).result(timeout=60) == expected


class stuck_in_a_call:
    """While this is open, another thread has borrowed a cache and is about to use it."""

    def __init__(self, model, monkeypatch):
        self.arrived, self.may_go_on, answer = Event(), Event(), chain._answer

        def wait(*arguments):
            monkeypatch.setattr(chain, "_answer", answer)
            self.arrived.set()
            self.may_go_on.wait()
            return answer(*arguments)

        monkeypatch.setattr(chain, "_answer", wait)
        self.thread = Thread(target=model.predict, args=[[*TEXTS, "zyzzyva"]])

    def __enter__(self):
        self.thread.start()
        assert self.arrived.wait(60)

    def __exit__(self, *_):
        self.may_go_on.set()
        self.thread.join()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_fork_answers_while_another_thread_predicts(monkeypatch):
    model, expected, context = load(), packaged(None)[0].predict(TEXTS), multiprocessing.get_context("fork")
    answers = context.Queue()
    with stuck_in_a_call(model, monkeypatch):
        context.Process(target=lambda: answers.put(model.predict(TEXTS)), daemon=True).start()
        assert answers.get(timeout=60) == expected


def test_a_pickle_has_the_weights_and_no_word_that_was_read(saved):
    model = load(folder := saved(**LIKE_THE_BASE, parser="chain"))
    unused, expected = pickle.dumps(model), model.predict([*TEXTS, "secrét"])
    (folder / "model.safetensors").unlink()
    assert pickle.dumps(model) == unused
    assert pickle.loads(unused).predict([*TEXTS, "secrét"]) == expected


@pytest.mark.parametrize("word", ["good", "é", "a" * 70])
def test_the_length_limit_is_the_tokenizers_or_a_books(word):
    fits, too_long = f"{word} " * 16_384, f"{word} " * 16_384 + "bad " * 9
    ours, reference = packaged(None)
    np.testing.assert_allclose(ours.predict_proba(fits), reference.predict_proba(fits), atol=TOLERANCE)
    with pytest.raises(ValueError, match=r"index 1 has more than the 16,384 words.*truncation=True"):
        reference.predict(["fine", too_long])
    with pytest.raises(ValueError, match=r"index 1 has more than the 2,000,000 words.*truncation=True"):
        ours.predict(["fine", "a " * 2_000_000 + word])
    assert load(truncation=True).predict([too_long, "fine"]) == ours.predict([fits, "fine"])


def test_a_word_that_was_added_to_the_tokenizer_is_read(tmp_path):
    model, tokenizer = tiny(**LIKE_THE_BASE, parser="chain")
    tokenizer.add_tokens(["zyzzyva", "and/or"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    assert_same_answers(load(tmp_path), with_torch(tmp_path), ["Zyzzyva and/or zyzzva, good/bad"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"vocab_size": 5}, "does not belong"), ({"vocabulary_id": 1}, "does not belong"), ({"hidden_size": 8}, "shape")],
)
def test_files_that_do_not_belong_together_are_refused(changes, message, saved):
    path = saved(**LIKE_THE_BASE, parser="chain") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))
    with pytest.raises((ValueError, OSError), match=message):
        load(path.parent)


def test_damaged_weights_are_named(saved):
    path = saved(**LIKE_THE_BASE, parser="chain") / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(OSError, match="are damaged"):
        load(path.parent)


def test_it_serves_with_no_torch_transformers_or_datasets(saved, tmp_path):
    """In CI, in the environment that the manual describes. Elsewhere, with those libraries out of reach."""
    program = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "datasets", "huggingface_hub", "sklearn", "pandas"]))
import hf_quasitree
from hf_quasitree_launcher import main
print(json.dumps(hf_quasitree.load().predict("A wonderful film.")[0]))
print(json.dumps(hf_quasitree.load(sys.argv[1]).predict(hf_quasitree.Tree.from_heads(["good"], [0]))[0]))
assert main(["predict", "--file", sys.argv[2]]) == 0
assert main(["predict", "--checkpoint", sys.argv[3], "Good"]) == 1
"""
    table, folder = tmp_path / "rows.csv", saved()
    table.write_text("id;text\n1;A wonderful film.\n2;Dull, dull, dull.\n")
    needs_torch, python = ROOT / "tests/checkpoints/v2/tbcnn", os.environ.get("HF_QUASITREE_ENGINE_PYTHON")
    output = run_python("-c", program, folder, table, needs_torch, cwd=tmp_path, python=python)
    of_text, of_tree, *of_table = map(json.loads, output.splitlines())
    assert [of_text, of_tree] == [*packaged(None)[0].predict("A wonderful film."), *load(folder).predict("good")]
    assert [row["label"].split()[-1] for row in of_table] == ["positive", "negative"]
    assert isinstance(packaged(None)[0], ChainModel)

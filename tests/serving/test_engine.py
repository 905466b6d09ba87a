"""The engine, against the torch model and the tokenizer that it stands in for."""

import json
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from random import Random

import numpy as np
import pytest
import torch
from helpers import (
    LIKE_THE_BASE,
    OTHERS,
    ROOT,
    TEXTS,
    WINDOWED,
    compiled,
    constituency_trees,
    dependency_trees,
    run_python,
    tiny,
    with_torch,
)
from hypothesis import given
from hypothesis import strategies as st

from hf_quasitree import Tree, load
from hf_quasitree.engine.cache import borrow
from hf_quasitree.engine.jit.handles import Handle, contents_of
from hf_quasitree.engine.jit.locks import acquire, release
from hf_quasitree.serving.with_engine import ChainModel, EngineModel
from hf_quasitree.serving.with_torch import TorchModel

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


@pytest.mark.parametrize("deviation", [1e-5, 1e6])
def test_a_score_of_any_size_is_as_with_torch(deviation, saved):
    folder = saved(**LIKE_THE_BASE, parser="chain", num_labels=1, score_deviation=deviation)
    found, expected = (model.predict_proba(TEXTS) / deviation for model in (load(folder), with_torch(folder)))
    np.testing.assert_allclose(found, expected, atol=TOLERANCE, rtol=0)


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


def cache_of(model):
    (handle,) = model.network._by_process.values()
    return handle.contents[1:]


def bytes_in(part):
    return sum(map(bytes_in, part)) if isinstance(part, tuple) else getattr(part, "nbytes", 0)


def test_the_cache_is_bounded_in_bytes_whatever_the_words():
    model = load(cache_bytes=1_000_000)
    for rows in ([f"{number}{'é' * 20_000} é{number} w{number}" for number in range(300)], many_texts(300)):
        model.predict(rows)
    assert 900_000 < bytes_in(cache_of(model)) <= 1_000_000 * (1 + 1 / model.network.slots)


@pytest.mark.parametrize("cache_bytes", [1_000_000, 20_000_000])
def test_threads_share_one_cache_and_agree(cache_bytes):
    model, rows = load(cache_bytes=cache_bytes), [many_texts(300, seed) for seed in range(16)]
    expected = list(map(packaged(None)[0].predict, rows))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, rows)) == expected
    index, _ = cache_of(model)
    assert not index.entries["users"].any()


@compiled
def borrow_slots(handle, spans):
    return borrow(contents_of(handle)[0], spans)


@compiled
def hold_lock(lock, is_held):
    if is_held:
        acquire(lock)
    else:
        release(lock)


@pytest.mark.parametrize("others", [0, 200])
def test_a_thread_reads_no_record_that_another_has_yet_to_write(others):
    """The other one borrows slots for the same words, or also for nearly all that the cache holds, and never writes."""
    model, rows = load(cache_bytes=1_000_000), many_texts(300)
    words = model.splitter.split([*rows[:3], " ".join(f"w{number}" for number in range(others + 1))])
    slots, new = borrow_slots(Handle(cache_of(model)), words.spans)
    assert len(new) > others
    assert model.predict(rows) == packaged(None)[0].predict(rows)
    assert cache_of(model)[0].entries["key"][slots].tolist() == words.spans[:, -1].tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_fork_answers_while_another_thread_holds_the_caches_lock():
    model, expected, context = load(), packaged(None)[0].predict(TEXTS), multiprocessing.get_context("fork")
    answers = context.Queue()
    index, _ = cache_of(model)
    hold_lock(index.lock, True)
    context.Process(target=lambda: answers.put(model.predict(TEXTS)), daemon=True).start()
    assert answers.get(timeout=60) == expected
    hold_lock(index.lock, False)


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


def test_of_a_text_of_very_many_bytes_only_the_start_is_read_and_only_on_request():
    huge = "Wonderful. " + "é" * 2**23 + " Awful, awful, awful."
    with pytest.raises(ValueError, match=r"index 1 has more than 16,777,216 bytes.*truncation=True"):
        packaged(None)[0].predict(["fine", huge])
    assert load(truncation=True).predict(huge) == packaged(None)[0].predict("Wonderful. " + "é" * 300)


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
    needs_torch = ROOT / "tests/checkpoints/v2/tbcnn"
    output = run_python("-c", program, folder, table, needs_torch, cwd=tmp_path)
    of_text, of_tree, *of_table = map(json.loads, output.splitlines())
    assert [of_text, of_tree] == [*packaged(None)[0].predict("A wonderful film."), *load(folder).predict("good")]
    assert [row["label"].split()[-1] for row in of_table] == ["positive", "negative"]
    assert isinstance(packaged(None)[0], ChainModel)

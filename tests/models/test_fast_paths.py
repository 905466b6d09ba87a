import pytest
import torch
from helpers import LIKE_THE_BASE, OTHERS, TEXTS, assert_same_with_gradients, encode, tiny
from sklearn.feature_extraction.text import CountVectorizer

from hf_quasitree.engine.words.batches import ChainReader
from hf_quasitree.evaluation.baselines import CharacterNgrams
from hf_quasitree.layers.basic import Linear

both_trees = pytest.mark.parametrize("tree", ["constituency", "dependency"])


def node_logits(model, batch):
    return model(**batch, output_node_logits=True).node_logits


@both_trees
def test_equal_inputs_are_multiplied_once(tree, monkeypatch):
    model, tokenizer = tiny(tree=tree, num_hidden_layers=2)
    batch, seen = encode(tokenizer), []
    expected = node_logits(model, batch)
    monkeypatch.setattr("hf_quasitree.layouts.packed._SMALL_PRODUCT", 0)
    assert_same_with_gradients(node_logits(model, batch), expected, list(model.parameters()), atol=1e-5, rtol=1e-4)
    model.model.encoder.layers[0].node.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    with torch.no_grad():
        torch.testing.assert_close(node_logits(model, batch), expected, atol=2e-6, rtol=0)
    assert seen == [len(batch["input_ids"][batch["attention_mask"] == 1].unique())]


def test_training_in_bf16_meets_few_shapes(monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "numba")
    layer, plain, shapes = Linear(8, 4), torch.nn.functional.linear, set()
    monkeypatch.setattr("torch.nn.functional.linear", lambda x, *rest: shapes.add(len(x)) or plain(x, *rest))
    for rows in (0, 3, *range(129, 145), 250):
        inputs = torch.randn(rows, 8, requires_grad=True)
        with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
            found, expected = layer(inputs), plain(inputs, layer.weight, layer.bias)
        assert_same_with_gradients(found, expected, [inputs, *layer.parameters()], atol=1e-2, rtol=1e-2)
    assert shapes == {0, 3, 144, 256}


@pytest.mark.parametrize("fields", [{}, {"pairs": True, "exact_match_size": 2, "alignment": True}])
def test_reading_each_word_once_changes_no_output_or_gradient(fields, monkeypatch):
    model, tokenizer = tiny(**LIKE_THE_BASE, **fields, encoder="chain", parser="chain", unknown_word_rate=0.0)
    batch, rows = encode(tokenizer), []
    model.model.inputs.projection.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    expected = model.train()(**batch).logits
    monkeypatch.setattr("hf_quasitree.layers.words._SMALL_PRODUCT", 0)
    assert_same_with_gradients(model(**batch).logits, expected, list(model.parameters()), atol=1e-5, rtol=1e-4)
    assert rows[1] < rows[0]


def test_the_chain_reader_gives_the_tokenizers_logits():
    model, tokenizer = tiny(**LIKE_THE_BASE, parser="chain")
    rows = ChainReader(tokenizer._vocabulary, 100).encode(TEXTS)
    batch = {name: torch.from_numpy(field) for name, field in rows.pad().items()}
    torch.testing.assert_close(model(**batch).logits, model(**encode(tokenizer)).logits)


def test_the_baselines_character_ngrams_are_scikit_learns():
    plain, ours = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5)).fit(TEXTS), CharacterNgrams().fit(TEXTS)
    assert (ours.transform(OTHERS) != plain.transform(OTHERS)).nnz == 0

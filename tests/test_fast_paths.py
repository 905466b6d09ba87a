import pytest
import torch
from helpers import assert_same_with_gradients, encode, tiny

from hf_quasitree.inference.word_products import precomputed_words
from hf_quasitree.models import encoder_quasi
from hf_quasitree.models.encoder_layers import Linear

both_trees = pytest.mark.parametrize("tree", ["constituency", "dependency"])


def node_logits(model, batch):
    return model(**batch, output_node_logits=True).node_logits


@both_trees
@pytest.mark.parametrize("backend", ["numba", "auto"])
def test_equal_inputs_are_multiplied_once(tree, backend, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    monkeypatch.setattr("hf_quasitree.models.kernel_dispatch._work_before_numba", 10**9)
    model, tokenizer = tiny(tree=tree, num_hidden_layers=2)
    batch, seen = encode(tokenizer), []
    expected = node_logits(model, batch)
    monkeypatch.setattr(encoder_quasi, "_SMALL_PRODUCT", 0)
    assert_same_with_gradients(node_logits(model, batch), expected, list(model.parameters()), atol=1e-5, rtol=1e-4)
    model.model.encoder.layers[0].node.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    with torch.no_grad():
        torch.testing.assert_close(node_logits(model, batch), expected, atol=2e-6, rtol=0)
    assert seen == [len(batch["input_ids"][batch["attention_mask"] == 1].unique())]


@both_trees
@pytest.mark.parametrize("inner_nodes", ["learned", "zero"])
@torch.no_grad()
def test_precomputed_words_serve_inside_the_block_only(tree, inner_nodes):
    model, tokenizer = tiny(tree=tree, num_hidden_layers=2, inner_nodes=inner_nodes)
    model.model.inputs.words.unknown.normal_()
    batch = encode(tokenizer)
    expected = node_logits(model, batch)
    with precomputed_words(model):
        model.model.encoder.layers[0].node.weight.zero_()
        torch.testing.assert_close(node_logits(model, batch), expected, atol=2e-6, rtol=0)
    assert not torch.allclose(node_logits(model, batch), expected, atol=1e-3)


@pytest.mark.parametrize("fields", [{"encoder": "tbcnn"}, {"inner_nodes": "mean"}, {"pairs": True, "alignment": True}])
def test_words_are_not_precomputed_where_that_would_be_wrong(fields):
    with pytest.raises(ValueError, match=list(fields)[-1]), precomputed_words(tiny(**fields)[0]):
        pass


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

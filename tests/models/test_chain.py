"""The chain encoder against the tree encoder that it stands for, and its short cut for one text."""

import json

import pytest
import torch
from helpers import LIKE_THE_BASE, TEXTS, WORDS, assert_same_with_gradients, encode, tiny
from hypothesis import example, given
from hypothesis import strategies as st

from hf_quasitree import QuasiTreeConfig, QuasiTreeTokenizer
from hf_quasitree.encoder_names import name_encoder
from hf_quasitree.models import modeling_quasitree

PAIRS = {"pairs": True, "exact_match_size": 2, "alignment": True}


def chain(**fields):
    model, tokenizer = tiny(**LIKE_THE_BASE | fields, encoder="chain", parser="chain")
    torch.nn.init.normal_(model.model.inputs.projection.norm.bias)  # It starts as zeros, which would hide a mistake.
    return model, tokenizer


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("fields", [{}, PAIRS], ids=["texts", "pairs"])
def test_it_computes_what_a_tree_encoder_does_on_chains(fields, backend, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    model, tokenizer = chain(**fields)
    tree, _ = tiny(**LIKE_THE_BASE | fields, parser="chain")
    assert type(tree.model.encoder) is not type(model.model.encoder)
    batch = encode(tokenizer)
    expected = torch.func.functional_call(tree, model.state_dict(keep_vars=True), kwargs=dict(batch), strict=True)
    assert_same_with_gradients(model(**batch).logits, expected.logits, list(model.parameters()), atol=1e-5, rtol=1e-4)


def test_its_config_has_its_name_and_none_of_the_switches_of_trees(tmp_path):
    chain()[0].config.save_pretrained(tmp_path)
    saved = json.loads((tmp_path / "config.json").read_bytes())
    assert saved["encoder"] == "chain"
    assert {"top_down", "inner_nodes", "num_relations", "word_window"}.isdisjoint(saved)
    assert QuasiTreeConfig.from_pretrained(tmp_path).num_hidden_layers == 1


@pytest.mark.parametrize(
    ("changes", "parser", "name"),
    [({}, "chain", "chain"), ({}, "builtin", "quasi"), ({"num_hidden_layers": 2}, "chain", "quasi")],
)
def test_a_model_is_a_chain_only_with_its_shape_and_its_parser(changes, parser, name):
    assert name_encoder({**LIKE_THE_BASE, "encoder": "chain", **changes}, parser)["encoder"] == name


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_words_in_the_order_of_a_tree_are_refused(mode):
    model, tokenizer = chain()
    other = QuasiTreeTokenizer(tokenizer.get_vocab(), tree="dependency", parser="balanced", open_words=True)
    with mode(), pytest.raises(ValueError, match="reads words in order"):
        model(**other(TEXTS[2], return_tensors="pt"))


@pytest.fixture
def short_cuts(monkeypatch):
    """Gets an entry each time that the short cut is taken."""
    taken = []
    read = modeling_quasitree.read_one_text
    monkeypatch.delenv("HF_QUASITREE_BACKEND", raising=False)
    monkeypatch.setattr(modeling_quasitree, "read_one_text", lambda *given: taken.append(1) or read(*given))
    return taken


@pytest.mark.parametrize("fields", [{}, {"linear_buckets": 0, "num_labels": 1, "classifier_hidden_size": 4}])
@given(words=st.lists(st.sampled_from(WORDS) | st.text("abcdult猫😍", min_size=1, max_size=25), min_size=1, max_size=8))
@example(words=["good", "film"] * 50)
def test_the_short_cut_gives_the_layers_logits(fields, words, short_cuts):
    model, tokenizer = chain(**fields)
    batch = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    short_cuts.clear()
    expected = model(**batch).logits
    with torch.no_grad():
        torch.testing.assert_close(model(**batch).logits, expected, atol=1e-5, rtol=1e-4)
    assert len(short_cuts) == 1


def with_a_hook(model):
    model.model.encoder.register_forward_hook(lambda _, inputs, states: [states[0] * 0])


def with_another_layer(model):
    model.model.pooling.embed = torch.nn.Sequential(model.model.pooling.embed, torch.nn.ReLU())
    model.model.pooling.embed.weight = model.model.pooling.embed[0].weight
    model.eval()


@pytest.mark.parametrize("change", [with_a_hook, with_another_layer, torch.nn.Module.double, torch.nn.Module.train])
def test_a_changed_model_takes_the_usual_way(change, short_cuts):
    model, tokenizer = chain()
    change(model)
    with torch.no_grad():
        model(**encode(tokenizer, slice(1)))
    assert not short_cuts


def test_padding_and_states_take_the_usual_way(short_cuts):
    model, tokenizer = chain()
    with torch.no_grad():
        padded = model(**encode(tokenizer, slice(1), padding="max_length", max_length=9))
        with_states = model(**encode(tokenizer, slice(1)), output_hidden_states=True)
    assert (short_cuts, len(with_states.hidden_states)) == ([], 2)
    torch.testing.assert_close(padded.logits, with_states.logits)


@pytest.mark.parametrize("field", ["input_ids", "piece_ids"])
@pytest.mark.parametrize("number", [-1, 1000])
def test_the_short_cut_never_reads_beyond_the_vocabulary(field, number, short_cuts):
    model, tokenizer = chain()
    batch = encode(tokenizer, slice(1))
    batch[field][0, 0] = number
    with torch.no_grad(), pytest.raises((ValueError, RuntimeError, IndexError)):
        model(**batch)
    assert not short_cuts

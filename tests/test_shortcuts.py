"""The two shortcuts of inference on a CPU, against the modules that they stand in for."""

import pytest
import torch
from helpers import LIKE_THE_BASE, OPEN, OTHERS, TEXTS, tiny
from hypothesis import given
from hypothesis import strategies as st

from hf_quasitree import QuasiTreeModel, Tree
from hf_quasitree.models.inputs_words import Words

BASE = {**LIKE_THE_BASE, "layer_norm": True, "parser": "chain"}
texts = st.lists(st.sampled_from(["not", "bad", "Dull.", "cast", "x" * 30, "😍", "A", "!", "好"]), min_size=1).map(
    " ".join
)


def shaken(**fields):
    """With no weight at its initial 0 or 1, which would hide a mistake."""
    model, tokenizer = tiny(**fields)
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return model, tokenizer


def assert_same_without_gradients(model, batch):
    """No shortcut is taken while gradients are on."""
    expected = model(**batch)
    with torch.no_grad():
        torch.testing.assert_close(dict(model(**batch)), dict(expected), atol=2e-5, rtol=1e-4)


@pytest.fixture
def calls(monkeypatch):
    """Counts the calls of a method."""

    def watch(owner, name):
        seen, method = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: seen.append(1) or method(*args, **kwargs))
        return seen

    return watch


@pytest.mark.parametrize(
    "fields",
    [{}, {"word_window": 5, "num_hidden_layers": 3, "num_labels": 1}, {"linear_buckets": 0, "num_hidden_layers": 1}],
)
def test_one_text_in_numpy(fields, calls):
    (model, tokenizer), slow = shaken(**{**BASE, **fields}), calls(QuasiTreeModel, "_encode")

    @given(texts)
    def check(text):
        slow.clear()
        for part in (model, model.model):
            assert_same_without_gradients(part, tokenizer(text, return_tensors="pt"))
        assert len(slow) == 2  # Only with gradients.

    check()


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.model.pooling.embed.weight.data.mul_(-2),
        lambda model: model.load_state_dict(shaken(**BASE)[0].state_dict(), assign=True),
        lambda model: setattr(model.model.pooling.embed.bias, "data", torch.ones(7)),
        lambda model: model.model.encoder.layers[1].node.register_forward_hook(lambda _, __, output: -output),
        lambda model: setattr(
            model.model.pooling, "weigh", torch.nn.Sequential(model.model.pooling.weigh, torch.nn.Tanh())
        ),
        lambda model: model.linear_path.register_forward_hook(lambda _, __, output: -output),
        lambda model: model.double(),
    ],
)
def test_one_text_follows_any_change_to_the_model(change):
    model, tokenizer = tiny(**BASE)
    batch = tokenizer(TEXTS[2], return_tensors="pt")
    assert_same_without_gradients(model, batch)
    change(model)
    assert_same_without_gradients(model, batch)


def test_one_text_that_is_no_plain_chain():
    model, tokenizer = shaken(**BASE)
    for heads in ([3, 3, 0], [0, 1, 2]):
        assert_same_without_gradients(
            model, tokenizer(Tree.from_heads(["a", "bad", "film"], heads), return_tensors="pt")
        )
    assert_same_without_gradients(model, tokenizer("a film", padding="max_length", max_length=5, return_tensors="pt"))
    with torch.no_grad(), pytest.raises(ValueError, match="tokenizer that was saved"):
        model(**{**tokenizer("a film", return_tensors="pt"), "input_ids": torch.tensor([[3, -1]])})


@pytest.mark.parametrize(
    "fields", [BASE, {**LIKE_THE_BASE, "word_window": 5}, {**LIKE_THE_BASE, "tree": "constituency"}, OPEN]
)
def test_a_large_batch_computes_each_distinct_word_once(fields, calls):
    (model, tokenizer), taken = shaken(**fields), calls(Words, "without_repeats")
    batch = tokenizer(4 * [*TEXTS, *OTHERS, "Dulls dull dully"], padding=True, return_tensors="pt")
    assert_same_without_gradients(model, {**batch, "output_node_logits": True})
    assert len(taken) == 1

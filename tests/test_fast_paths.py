import copy
import threading

import datasets
import pytest
import torch
from helpers import TEXTS, assert_same_with_gradients, encode, pad_rows, parent_rows, tiny
from hypothesis import given
from hypothesis import strategies as st
from transformers import DataCollatorWithPadding

from hf_quasitree import QuasiTreeLSTM
from hf_quasitree.models import kernel_word_table as word_table
from hf_quasitree.training.flat_rows import FlatRows

both_trees = pytest.mark.parametrize("tree", ["constituency", "dependency"])


@both_trees
@given(data=st.data(), hidden=st.sampled_from([1, 37]))
def test_the_fused_cell_matches_the_plain_one(tree, hidden, data):
    parents, mask = pad_rows(data.draw(st.lists(parent_rows(binary=tree == "constituency"), min_size=1, max_size=3)))
    torch.manual_seed(0)
    layer, x = QuasiTreeLSTM(3, hidden, tree=tree), torch.randn(*parents.shape, 3, requires_grad=True)
    fused = layer(x, parents, mask)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hf_quasitree.models.encoder_quasi._load_fused", lambda: None)
        plain = layer(x, parents, mask)
    assert_same_with_gradients(fused, plain, [x, *layer.parameters()], atol=2e-5, rtol=1e-4)


def assert_looked_up_rightly(model, batch):
    expected = model(**batch, output_node_logits=True).node_logits  # With a gradient, nothing is looked up.
    with torch.inference_mode():
        torch.testing.assert_close(model(**batch, output_node_logits=True).node_logits, expected, atol=2e-6, rtol=0)


def table_of(model):
    return word_table._TABLES[model.model.encoder.layers[0]]


@both_trees
def test_each_word_is_multiplied_once(tree):
    model, tokenizer = tiny(tree=tree, num_hidden_layers=2)
    for rows in (slice(2), slice(None), slice(None)):
        assert_looked_up_rightly(model, batch := encode(tokenizer, rows))
    assert table_of(model).used == len(batch["input_ids"].unique())  # Row 0 stands in for padding.


@both_trees
def test_the_table_is_never_stale(tree):
    model, tokenizer = tiny(tree=tree)
    batch = encode(tokenizer)
    for weight in model.parameters():
        assert_looked_up_rightly(model, batch)
        weight.detach().numpy()[:] += 0.25  # Which torch does not see.
    model.get_input_embeddings().register_forward_hook(lambda module, inputs, output: output.flip(0))
    assert_looked_up_rightly(model, batch)
    assert_looked_up_rightly(copy.deepcopy(model), batch)


@both_trees
@pytest.mark.parametrize("max_bytes", [1, 1500, 3000])
def test_the_table_keeps_to_its_bound(tree, max_bytes, monkeypatch):
    monkeypatch.setattr(word_table, "MAX_BYTES", max_bytes)
    model, tokenizer = tiny(tree=tree)
    for row in 2 * list(range(len(TEXTS))):
        assert_looked_up_rightly(model, encode(tokenizer, slice(row, row + 1)))
    table = table_of(model)
    assert table.vectors[1:].nbytes + sum(products[1:].nbytes for products in table.products.values()) <= max_bytes


def test_a_second_thread_does_not_wait_for_the_table():
    model, tokenizer = tiny()
    assert_looked_up_rightly(model, encode(tokenizer, slice(1)))
    used, done = table_of(model).used, []
    with table_of(model).lock:
        thread = threading.Thread(target=lambda: done.append(assert_looked_up_rightly(model, encode(tokenizer))))
        thread.start()
        thread.join(60)
    assert done and table_of(model).used == used


@pytest.mark.parametrize("labels", [[0, 1, 2, 1], [0.5, 1.0, 2.0, 1.5]])
def test_flat_rows_match_the_stock_collator(labels):
    _, tokenizer = tiny()
    columns = {**tokenizer(TEXTS), "label": labels}
    dataset = datasets.Dataset.from_dict({**columns, "node_labels": columns["parents"]}).select([3, 0, 2])
    expected = DataCollatorWithPadding(tokenizer)([dataset[2], dataset[0]])
    torch.testing.assert_close(FlatRows.of(dataset)([2, 0]), dict(expected))
    assert FlatRows.of(dataset.with_transform(dict)) is None

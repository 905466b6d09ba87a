"""A table of pieces in 4 bits, against the same vectors as floats, in every runtime."""

import copy

import numpy as np
import pytest
import torch
import transformers
from helpers import LIKE_THE_BASE, OTHERS, ROOT, TEXTS, encode, tiny, with_torch

import hf_quasitree
from hf_quasitree.layers.quantized import QuantizedEmbedding
from hf_quasitree.serving.with_engine import ChainModel


@pytest.fixture
def quantized():
    model, tokenizer = tiny(parser="chain", **LIKE_THE_BASE)
    rows = len(tokenizer) // 2
    model.set_input_embeddings(QuantizedEmbedding.of(model.get_input_embeddings().weight, rows))
    model.config.update({"table_bits": 4, "table_rows": rows})
    return model.eval(), tokenizer


def test_rounding_keeps_a_vector_and_leaves_zeros_alone():
    vectors = torch.randn(50, 256, generator=torch.Generator().manual_seed(0)) * torch.arange(50)[:, None]
    rounded = QuantizedEmbedding.of(vectors, 50)(torch.arange(50))
    assert not rounded[0].any()
    assert ((rounded - vectors).norm(dim=1) <= 0.15 * vectors.norm(dim=1)).all()


def test_a_later_piece_shares_the_row_of_its_like_and_keeps_its_own_length():
    own = torch.randn(50, 256, generator=torch.Generator().manual_seed(0))
    later = torch.stack([3 * own[7], own[20] / 2 + own[21] / 50, 0 * own[0]])
    table = QuantizedEmbedding.of(torch.cat([own, later]), 50)
    assert (len(table.codes), table.row_of[50:52].tolist()) == (50, [7, 20])
    assert ((table(torch.arange(50, 53)) - later).norm(dim=1) <= 0.15 * later.norm(dim=1)).all()


def test_a_piece_whose_row_is_missing_is_an_error(quantized, tmp_path):
    model, tokenizer = quantized
    model.get_input_embeddings().row_of[-1] = model.config.table_rows
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(OSError, match="damaged"):
        hf_quasitree.load(tmp_path)


@pytest.mark.parametrize("way", ["packed", "padded", "one text"])
@torch.no_grad()
def test_torch_answers_as_with_floats(way, quantized, keep_padding):
    model, tokenizer = quantized
    plain = copy.deepcopy(model)
    plain.unquantize_table()
    batch = encode(tokenizer, slice(1, 2) if way == "one text" else slice(None))
    with torch.enable_grad():  # Which keeps it off any short cut.
        expected = plain(**batch).logits
    if way == "padded":
        keep_padding()
    torch.testing.assert_close(model(**batch).logits, expected, atol=1e-5, rtol=1e-4)


def test_the_engine_answers_as_torch_does(quantized, tmp_path):
    for part in quantized:
        part.save_pretrained(tmp_path)
    ours = hf_quasitree.load(tmp_path)
    assert isinstance(ours, ChainModel)
    texts = [*TEXTS, *OTHERS]
    np.testing.assert_allclose(ours.predict_proba(texts), with_torch(tmp_path).predict_proba(texts), atol=0.002)


def test_a_table_that_grows_becomes_one_of_floats_with_the_same_answers(quantized):
    model, tokenizer = quantized
    before = model(**encode(tokenizer)).logits
    assert isinstance(model.resize_token_embeddings(len(tokenizer)), QuantizedEmbedding)
    table = model.resize_token_embeddings(len(tokenizer) + 1, mean_resizing=False)
    assert (table.weight.requires_grad, model.config.table_bits) == (True, 32)
    torch.testing.assert_close(model(**encode(tokenizer)).logits, before)


@pytest.mark.slow
def test_the_bases_pieces_are_trained_on_request(tmp_path):
    flags = {"max_steps": 3, "eval_strategy": "epoch", "skip_baselines": True, "linear_path": False}
    rows = ROOT / "hf_quasitree/data/samples/intents.tsv"
    hf_quasitree.train(rows, output_dir=tmp_path, config_overrides="table_bits=32", **flags)
    base = transformers.AutoModel.from_pretrained(ROOT / "hf_quasitree/pretrained/base").get_input_embeddings()
    trained = transformers.AutoModel.from_pretrained(tmp_path).get_input_embeddings()
    changed = (trained.weight != base.in_floats().weight).any(dim=1)
    assert 10 < changed.sum() < 500

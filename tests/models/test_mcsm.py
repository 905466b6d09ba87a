import math

import pytest
import torch
import torch.nn.functional as F
from helpers import OTHERS, TEXTS, assert_same_with_gradients, encode, tiny

from hf_quasitree.layers.basic import Dropout
from hf_quasitree.papers.recipes import find_recipe


def question_by_hand(model, side, ids, phrases, matches):
    """The paper's equations for one question, with torch's own convolution."""
    inputs, highway, encoder = model.inputs, model.highway, model.blocks[0].encoder
    words = torch.stack([inputs.words.unknown if word == 1 else inputs.words.table.weight[word] for word in ids])
    e = torch.cat(
        [words, inputs.phrase(phrases), inputs.exact_match(matches), inputs.positions.weight[: len(ids)]], dim=1
    )
    t = highway.gate(e).sigmoid()
    h = t * highway.transform(e) + (1 - t) * e
    convolutions, gate = (
        layer.groups[min(side, len(layer.groups) - 1)] for layer in (encoder.convolutions, encoder.gate)
    )
    kernels = convolutions.weight.unflatten(1, (5, -1)).permute(0, 2, 1)
    e1, e2 = F.conv1d(h.T, kernels, convolutions.bias, padding=2).T.chunk(2, dim=1)
    g = (e2 @ gate.weight.T).sigmoid() if encoder.bounded else e2.sigmoid() @ gate.weight.T
    m = h * (1 - g) + g * e1.relu()
    return torch.cat([m.amax(0), m.mean(0)])


@pytest.mark.parametrize("fields", [{}, {"bounded_gate": True}, {"share_gate": False}, {"share_convolutions": False}])
def test_matches_the_equations(fields):
    model, tokenizer = tiny("mcsm", phrase_size=3, freeze_embeddings=False, **fields)
    tokenizer.noun_chunks = False
    batch = encode(tokenizer)
    batch["phrase_ids"] = batch["input_ids"] % 2
    model.double()
    expected = []
    for row in range(len(TEXTS)):
        p, q = (
            question_by_hand(
                model.model, side, *(batch[name][row, real] for name in ("input_ids", "phrase_ids", "exact_match"))
            )
            for side in (0, 1)
            for real in [(batch["token_type_ids"][row] == side) & (batch["attention_mask"][row] == 1)]
        )
        expected.append(model.head.output(p * q))
    assert_same_with_gradients(model(**batch).logits, torch.stack(expected), list(model.parameters()))


def test_alignment_matches_its_equation():
    model, tokenizer = tiny("mcsm", alignment=True)
    alignment, seen = model.double().model.blocks[0].alignment, {}
    alignment.register_forward_hook(lambda _, inputs, output: seen.update(x=inputs[0], y=output))
    model(**tokenizer("not bad", "a very good film", return_tensors="pt"))
    p, q = seen["x"].split([2, 4])
    a = torch.cat([(x @ other.T / math.sqrt(12)).softmax(1) @ other for x, other in ((p, q), (q, p))])
    expected = alignment.compare(torch.cat([seen["x"], seen["x"] - a, seen["x"] * a], dim=1)).relu()
    assert_same_with_gradients(seen["y"], expected, [seen["x"]])


def test_positions_start_as_sinusoids_from_one():
    table = tiny("mcsm")[0].model.inputs.positions.weight
    torch.testing.assert_close(table[0], torch.tensor([math.sin(1), math.cos(1), math.sin(0.01), math.cos(0.01)]))


def test_best_gives_the_same_answer_for_swapped_questions():
    model, tokenizer = tiny("mcsm", **find_recipe("qqp", "paraphrase", "mcsm", "best", None).config)
    forward, swapped = (
        model(**tokenizer(*sides, padding=True, return_tensors="pt")).logits
        for sides in ((TEXTS, OTHERS), (OTHERS, TEXTS))
    )
    torch.testing.assert_close(forward, swapped, atol=1e-5, rtol=0)


def test_dropout_decays_with_the_step():
    torch.manual_seed(0)
    dropout = Dropout(0.0, decay=0.997)
    assert dropout(torch.ones(1000)).eq(1).all()
    dropout.steps.fill_(2_000_000)
    dropped = dropout(torch.ones(100_000))
    assert (dropped > 0).float().mean() == pytest.approx(0.997**200, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
    assert dropout.state_dict()["steps"] == 2_000_001


def test_a_single_text_is_refused():
    model, tokenizer = tiny("mcsm")
    batch = encode(tokenizer)
    with pytest.raises(ValueError, match="compares two texts"):
        model(**{**batch, "token_type_ids": 0 * batch["token_type_ids"]})


def test_a_missing_feature_is_refused_and_never_zero():
    model, tokenizer = tiny("mcsm", phrase_size=3)
    with pytest.raises(ValueError, match="balanced parser gives none"):
        encode(tokenizer)
    tokenizer.noun_chunks = False
    with pytest.raises(ValueError, match="needs phrase_ids"):
        model(**encode(tokenizer))

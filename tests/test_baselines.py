"""The comparison-only models under benchmarks/."""

import pytest
import torch
import torch.nn.functional as F
from helpers import TEXTS, assert_same_with_gradients, encode, tiny

from benchmarks.baselines import Baseline, BiMPM, DecAtt, MatchPyramid, SiameseCNN, SiameseLSTM


def make(body):
    model, tokenizer = tiny("mcsm")
    return Baseline(body, model.config, tokenizer).eval(), tokenizer


@pytest.mark.parametrize("body", [SiameseCNN, SiameseLSTM, MatchPyramid, DecAtt, BiMPM])
def test_padding_does_not_leak_and_every_weight_trains(body, keep_padding):
    model, tokenizer = make(body)
    alone = torch.cat([model(**encode(tokenizer, slice(row, row + 1))).logits for row in range(len(TEXTS))])
    torch.testing.assert_close(model(**encode(tokenizer)).logits, alone, atol=1e-5, rtol=0)
    with torch.autocast("cpu", torch.bfloat16):
        model(**encode(tokenizer), labels=torch.tensor([0, 1, 2, 0])).loss.backward()
    assert all(weight.grad.any() for weight in model.body.parameters())
    keep_padding()
    torch.testing.assert_close(model(**encode(tokenizer)).logits, alone, atol=1e-5, rtol=0)


def test_bimpms_matching_is_the_papers():
    body = make(BiMPM)[0].body.double()
    states = torch.randn(1, 2, 3, 100, dtype=torch.double, requires_grad=True)
    full, pooled, attentive, best = body.weights[0]

    def cosines(a, b, weights):
        return F.cosine_similarity(weights * a, weights * b)

    expected = []
    for own, other in (states[0], states[0].flip(0)):
        for word in own:
            alike = F.cosine_similarity(word[None], other)
            matches = [
                cosines(word, other[-1], full),
                torch.stack([cosines(word, each, pooled) for each in other]).amax(0),
                cosines(word, alike @ other, attentive),
                cosines(word, other[alike.argmax()], best),
            ]
            expected.append(torch.cat(matches))
    actual = body._match(states, torch.ones(1, 2, 3, dtype=torch.bool), states[:, :, -1], body.weights[0])
    assert_same_with_gradients(
        actual.flatten(0, 2), torch.stack(expected), [states, body.weights], atol=1e-4, rtol=1e-4
    )

"""The comparison-only models under benchmarks/."""

import pytest
import torch
import torch.nn.functional as F
from helpers import TEXTS, assert_same_with_gradients, encode, tiny

from benchmarks.papers.baselines import LDC, Baseline, BiLSTM, BiMPM, CharacterDecAtt
from benchmarks.papers.pairs import ROWS
from hf_quasitree import MCSMConfig
from hf_quasitree.layouts.choosing import make_packing


def make(body):
    model, tokenizer = tiny("mcsm", hidden_size=200)
    return Baseline(body, model.config, tokenizer).eval(), tokenizer


@pytest.mark.parametrize("body", dict.fromkeys(row.body for row in ROWS if row.body))
def test_padding_does_not_leak_and_every_weight_trains(body, keep_padding):
    model, tokenizer = make(body)
    alone = torch.cat([model(**encode(tokenizer, slice(row, row + 1))).logits for row in range(len(TEXTS))])
    torch.testing.assert_close(model(**encode(tokenizer)).logits, alone, atol=1e-5, rtol=0)
    with torch.autocast("cpu", torch.bfloat16):
        model(**encode(tokenizer), labels=torch.tensor([0, 1, 2, 0])).loss.backward()
    assert all(weight.grad.any() for weight in model.body.parameters())
    keep_padding()
    torch.testing.assert_close(model(**encode(tokenizer)).logits, alone, atol=1e-5, rtol=0)


def test_the_padded_bilstm_is_torchs_on_each_question_alone():
    ours, theirs = BiLSTM(3, 4), torch.nn.LSTM(3, 2, bidirectional=True)
    theirs.load_state_dict(ours.onward.state_dict() | {f"{k}_reverse": v for k, v in ours.back.state_dict().items()})
    questions, lengths = torch.randn(2, 2, 5, 3), torch.tensor([[5, 1], [2, 4]])
    states = ours(questions, torch.arange(5) < lengths[..., None])
    for question, found, length in zip(questions.flatten(0, 1), states.flatten(0, 1), lengths.flatten(), strict=True):
        torch.testing.assert_close(found, F.pad(theirs(question[:length])[0], (0, 0, 0, 5 - length)))


def test_ldc_splits_a_word_along_its_best_match_in_the_other_question():
    words = torch.tensor([[9.0, 9], [9, 8], [2, 1], [1, 3], [5, 0], [0, 7]])
    packing = make_packing(torch.tensor([[1, 1, 0, 0], [1, 1, 1, 1]]), torch.tensor([[0, 1, 0, 0], [0, 0, 1, 1]]))
    torch.testing.assert_close(LDC.decompose(words, packing)[2:4], torch.tensor([[2.0, 0, 0, 1], [0, 3, 1, 0]]))


def test_words_spelled_alike_share_character_ngrams():
    body = CharacterDecAtt(1, MCSMConfig(vocab_size=3, hidden_size=4))
    body.learn_spellings(["learn", "learns", "cook"])
    learn, learns, cook = ({*row} - {0} for row in body.spellings.tolist())
    assert (len(learn), len(learn & learns), len(learn & cook)) == (12, 9, 0)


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

"""`explain`: what it finds, and how that is shown."""

from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import LIKE_THE_BASE, tiny

from hf_quasitree import Tree, explain
from hf_quasitree.explaining.drawing import WIDTH
from hf_quasitree.serving.with_torch import TorchModel
from hf_quasitree.tasks.several_labels import SeveralLabels

REVIEWS = [
    "The staff at the front desk were wonderful and we will come again in May",
    "We took the train on Monday and the whole trip was dreadful from start to end",
    "I read the book last week and found it a delightful way to spend the time",
    "The second half of the film is tedious and goes on for an hour",
    "My sister ordered the soup of the day and it was excellent as usual",
    "They sent the parcel to my office and the thing inside was a useless mess",
    "It is a beautiful story about two people who meet in a small town",
    "What we got for the money that evening was a stupid and ugly show",
]
SEVERAL = SeveralLabels(("a", "b", "c")).config_fields()
KINDS = [{}, {"tree": "dependency"}, {"pairs": True}, {"family": "mcsm"}, {"num_labels": 1}, SEVERAL]


def score_of(predictor, label, *texts):
    return predictor.predict_proba([texts])[0, predictor.labels.index(label)]


def test_removing_the_highest_ranked_words_costs_far_more_than_removing_random_ones():
    predictor, random = TorchModel.load(None), np.random.default_rng(0)
    ranked_drops, random_drops = [], []
    for text in REVIEWS:
        found, words = explain(text, model=predictor.model, tokenizer=predictor.tokenizer), np.array(text.split())
        ranked = np.argsort([-effect.weight for effect in found.effects])
        for drops, order in [(ranked_drops, ranked), *((random_drops, random.permutation(ranked)) for _ in range(10))]:
            drops.append(found.score - score_of(predictor, found.label, " ".join(np.delete(words, order[:2]))))
    assert np.mean(ranked_drops) > max(0.25, 3 * np.mean(random_drops))


@pytest.mark.parametrize("fields", [{}, {"num_labels": 1}, SEVERAL, {"pairs": True}])
def test_each_effect_is_what_the_model_says_without_those_words(fields):
    model, tokenizer = tiny(parser="chain", **LIKE_THE_BASE, **fields)
    texts = ["not a very good film", "a bad plot"][: 1 + tokenizer.pairs]
    found, predictor = explain(*texts, model=model, tokenizer=tokenizer), TorchModel(model, tokenizer)
    assert found.score == pytest.approx(score_of(predictor, found.label, *texts), abs=1e-5)
    assert len(found.effects) == len(" ".join(texts).split())
    for side, start, end, weight, score_without in (*found.effects, *found.strongest):
        shorter = [*texts]
        shorter[side] = " ".join(np.delete(texts[side].split(), slice(start, end)))
        assert score_without == pytest.approx(score_of(predictor, found.label, *shorter), abs=1e-5)
        assert (weight > 0) == (score_without < found.score)
    for phrase in found.phrases:
        alone = " ".join(texts[0].split()[phrase.start : phrase.end])
        assert phrase.score == pytest.approx(score_of(predictor, phrase.label, alone), abs=1e-5)


def test_another_label_can_be_explained():
    model, tokenizer = tiny(num_labels=2)
    first, second = (explain("not bad", model=model, tokenizer=tokenizer, label=f"LABEL_{at}") for at in (0, 1))
    assert first.score == pytest.approx(1 - second.score)
    assert [one.weight for one in first.effects] == pytest.approx([-one.weight for one in second.effects])
    with pytest.raises(ValueError, match="Choose one of LABEL_0, LABEL_1"):
        explain("not bad", model=model, tokenizer=tokenizer, label="good")


def test_the_tree_shows_where_not_flips_a_phrase(command, tmp_path):
    explanation = explain("It is not good.")
    labels = {(phrase.start, phrase.end): phrase.label for phrase in explanation.phrases}
    assert (labels[3, 4][-8:], labels[0, 5][-8:], explanation.label) == ("positive", "negative", labels[0, 5])
    _, output, _ = command("explain", "It is not good.", f"--output={tmp_path / 'page.html'}")
    assert output == f"{explanation}\n"
    assert "└─ " in output
    assert explanation.to_svg() in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_only_a_model_that_learned_phrases_shows_their_labels():
    model, tokenizer = tiny(parser="chain", **LIKE_THE_BASE)
    plain = explain("It is not a good film. We left.", model=model, tokenizer=tokenizer)
    assert "Each phrase" not in plain.to_svg()
    assert "└─" not in str(plain)
    model.config.phrase_labels = True
    parsed = explain("It is not a good film. We left.", model=model, tokenizer=tokenizer)
    assert "Each phrase" in parsed.to_svg()
    assert (3, 6) in [(phrase.start, phrase.end) for phrase in parsed.phrases]


@pytest.mark.parametrize("fields", KINDS)
def test_pictures_escape_their_text(fields):
    model, tokenizer = tiny(**fields)
    model.config.id2label = dict.fromkeys(model.config.id2label, "<b>\x1b")
    model.config.phrase_labels = True
    tree = Tree.from_heads(["<script>", "&\x00", "good"], [3, 3, 0])
    explanation = explain(tree, "Good" if tokenizer.pairs else None, model=model, tokenizer=tokenizer)
    assert "<script>" in [node.text for node in ElementTree.fromstring(explanation.to_svg()).iter()]
    assert "\x1b" not in str(explanation)
    for page in (explanation.to_html(), explanation._repr_html_()):
        assert "<script" not in page
        assert "<b>" not in page


def test_a_pair_has_its_matches_and_gates():
    model, tokenizer = tiny("mcsm", bounded_gate=True)
    explanation = explain("A good film", "Good plot", model=model, tokenizer=tokenizer)
    assert [[word.matched for word in text] for text in explanation.texts] == [[False, True, False], [True, False]]
    assert len({word.gate for text in explanation.texts for word in text if 0 < word.gate < 1}) == 5
    assert explanation.to_svg().count('"underline"') == 2
    assert "gate" in str(explanation)


@pytest.mark.parametrize("text", ["good", " ".join(REVIEWS[:4]) + " " + "x" * 500])
def test_everything_stays_on_the_page(text, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    explanation = explain(text)
    boxes = [node for node in ElementTree.fromstring(explanation.to_svg()).iter() if "rx" in node.attrib]
    assert max(int(box.get("x")) + int(box.get("width")) for box in boxes) < WIDTH
    assert max(map(len, str(explanation).splitlines())) <= 80


def test_a_long_deep_text_is_weighed_in_runs():
    model, tokenizer = tiny(tree="dependency")
    effects = explain(Tree.from_heads(["a"] * 2000, range(2000)), model=model, tokenizer=tokenizer).effects
    assert len(effects) <= 150
    assert [place for effect in effects for place in range(effect.start, effect.end)] == list(range(2000))

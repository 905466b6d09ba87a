"""Open word inputs, the pooling over a whole text and the linear path, each against a plain transcription."""

import pickle

import pytest
import torch
import transformers
from helpers import LIKE_THE_BASE, TEXTS, assert_same_with_gradients, encode, tiny

from hf_quasitree import QuasiTreeTokenizer, Tree
from hf_quasitree.layers.words import Words, words_around
from hf_quasitree.layouts.choosing import make_packing

PIECES = ["un", "##believ", "##able", "##a", "well", "made", "face", "smiling", "猫", "'"]
tokenizer = QuasiTreeTokenizer(PIECES, tree="dependency", parser="chain", open_words=True)


@pytest.mark.parametrize(
    ("word", "pieces"),
    [
        ("Unbelievable", "un ##believ ##able"),
        ("well-made", "well made"),
        ("unaaaaaaa", "un ##a ##a ##a"),
        *((typo, "smiling") for typo in ("smilng", "smilling", "simling", "smilinng")),
        ("miling", "[UNK]"),
        ("猫", "猫"),
        ("😍", "smiling face"),
        ("xyz", "[UNK]"),
    ],
)
def test_a_word_is_its_pieces_and_its_characters(word, pieces):
    row = tokenizer(word)
    ids = [*row["input_ids"], *filter(None, row["piece_ids"][0])]
    assert tokenizer.convert_ids_to_tokens(ids) == pieces.split()
    assert "".join(map(chr, filter(None, row["character_ids"][0]))) == f"\x02{word.lower()}\x03"


def test_an_emoji_is_the_same_with_its_variation_selector():
    assert tokenizer("❤\ufe0f") == tokenizer("❤")


def test_a_chain_follows_each_sentence():
    assert tokenizer("Well made. Un face")["parents"] == [2, 3, 0, 5, 0]
    (tree,) = QuasiTreeTokenizer(parser="chain").parse(["a b c"])
    assert tree.spans() == [(0, 1), (1, 2), (0, 2), (2, 3), (0, 3)]
    assert tokenizer(tree) == tokenizer("a b c")
    assert tokenizer(Tree.from_heads(["a", "b", "c"], [2, 0, 2])) == tokenizer("a b c")
    (chain,) = tokenizer.parse(["a b. C"])
    assert tokenizer(chain) == tokenizer("a b. C")
    assert chain == Tree.from_heads(["a", "b", ".", "C"], [2, 3, 0, 0], offsets=chain.offsets)


def ngrams(hasher, word, lengths, buckets):
    marked, factors = f"\x02{word}\x03", hasher.factors.tolist()
    grams = [marked[start : start + length] for start in range(len(marked) - 1) for length in lengths]
    return [
        sum(ord(letter) * factor for letter, factor in zip(gram, factors, strict=False)) % buckets for gram in grams
    ]


def test_a_words_vector():
    model, reader = tiny(**LIKE_THE_BASE)
    layer, batch = model.model.inputs.words, reader("dull", return_tensors="pt")
    found = layer(Words(batch["input_ids"][0], batch["piece_ids"][0], batch["character_ids"][0]))[0]
    pieces = layer.table.weight[reader.convert_tokens_to_ids(["d", "##u", "##l", "##l"])].sum(0)
    expected = torch.cat([pieces, layer.ngrams.weight[ngrams(layer.hasher, "dull", (3, 4), 97)].mean(0)])
    assert_same_with_gradients(found, expected, [layer.table.weight, layer.ngrams.weight], atol=1e-6, rtol=1e-5)


def test_the_linear_path_is_tf_idf_in_two_parts():
    model, reader = tiny(**LIKE_THE_BASE)
    path, batch = model.linear_path, reader("not bad", return_tensors="pt")
    with_path, model.linear_path = model(**batch).logits[0], None
    first, second = path.hasher.words(batch["character_ids"][0]).tolist()
    words = [row % 211 for row in (first, second, 48_271 + first, 48_271 * (first + 1) + second)]
    characters = [row for word in ("not", "bad") for row in ngrams(path.hasher, word, (2, 3, 4, 5), 211)]
    sums = [path.table[rows].sum(0) for rows in (words, characters)]
    torch.testing.assert_close(
        with_path - model(**batch).logits[0], sum(s[:-1] / s[-1].clamp(min=1).sqrt() for s in sums)
    )


def test_with_closed_words_the_linear_path_reads_ids():
    model, reader = tiny("mcsm", linear_buckets=211)
    path, batch = model.linear_path, reader("not bad", "bad", return_tensors="pt")
    with pytest.raises(ValueError, match="Pass input_ids"):
        model(**{**batch, "input_ids": None}, inputs_embeds=model.get_input_embeddings()(batch["input_ids"]))
    with_path, model.linear_path = model(**batch).logits[0], None
    alone, shared = 2 * reader.convert_tokens_to_ids("not"), 2 * reader.convert_tokens_to_ids("bad") + 1
    rows = (alone, shared, shared, 48_271 + alone, 48_271 * (alone + 1) + shared, 48_271 + shared)
    total = path.table[[row % 211 for row in rows]].sum(0)
    torch.testing.assert_close(with_path - model(**batch).logits[0], total[:-1] / total[-1].clamp(min=1).sqrt())


def test_words_meet_their_neighbours_in_reading_order_and_not_across_texts():
    positions, sides = torch.tensor([[2, 0, 1, 3, 1, 2]]), torch.tensor([[0, 0, 0, 0, 1, 1]])
    around = words_around(make_packing(torch.ones_like(sides), sides), positions[0], 3)
    assert around.tolist() == [[2, 0, 3], [6, 6, 6], [6, 2, 0], [0, 3, 6], [6, 4, 5], [4, 5, 6]]


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_the_default_models_states_are_its_equations_across_sentences(backend, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    model, reader = tiny(**LIKE_THE_BASE, parser="chain")
    inputs, layer, size = model.model.inputs, model.model.encoder.layers[0], model.config.hidden_size // 2
    batch = encode(reader)

    def one_way(z, way):
        own, near = (
            torch.cat([matrix(z).chunk(2, dim=1)[way] for matrix in matrices], dim=1)
            for matrices in ((layer.node, layer.parent_forget), (layer.window, layer.child_forget))
        )
        cell, states = 0, []
        for t in range(len(z)):
            i, o, u, f = (own[t] + (near[t - 1] if t else 0)).split(size)
            cell = i.sigmoid() * u.tanh() + f.sigmoid() * cell
            states.append(o.sigmoid() * cell.tanh())
        return torch.stack(states)

    def plainly(row, length):
        x = inputs.words(Words(*(batch[name][row, :length] for name in ("input_ids", "piece_ids", "character_ids"))))
        mlp = inputs.projection
        z = mlp.norm(mlp.direct(x) + mlp.output(torch.nn.GELU("tanh")(mlp.hidden(x))))
        return 2 * torch.cat([one_way(z, 0), one_way(z.flip(0), 1).flip(0)], dim=1) + z / 2

    expected = torch.cat([plainly(*row) for row in enumerate(batch["attention_mask"].sum(1))])
    found = model.model(**batch).last_hidden_state[batch["attention_mask"] == 1]
    assert_same_with_gradients(found, expected, list(model.model.parameters()), atol=1e-4, rtol=1e-4)


def test_pooling_weighs_every_word_of_the_text_whatever_its_sentence():
    model, reader = tiny(**LIKE_THE_BASE)
    batch, pooling = reader("Not bad. A very good film!", return_tensors="pt"), model.model.pooling
    output = model.model(**batch)
    states = output.last_hidden_state[0]
    words = model.model.inputs.words(Words(batch["input_ids"][0], batch["piece_ids"][0], batch["character_ids"][0]))
    weights = pooling.weigh(states).sigmoid()[:, 0] + 1e-4
    shares = weights / weights.sum()
    expected = pooling.embed(torch.cat([shares @ words, shares @ states, (shares @ (2 * states).exp()).log() / 2]))
    torch.testing.assert_close(output.pooler_output[0], expected / expected.norm())


def test_a_roots_logits_are_its_sentences():
    model, reader = tiny(**{**LIKE_THE_BASE, "linear_buckets": 0}, parser="chain")
    output = model(**reader("not bad at all", return_tensors="pt"), output_node_logits=True)
    torch.testing.assert_close(output.node_logits[:, -1], output.logits)


def test_stock_collators_and_pipelines_pad_the_spelling(tmp_path):
    model, reader = tiny(**LIKE_THE_BASE, parser="chain")
    batch = encode(reader)
    collated = transformers.DataCollatorWithPadding(reader)([reader(text) for text in TEXTS])
    torch.testing.assert_close(dict(collated), dict(batch))
    model.save_pretrained(tmp_path)
    pickle.loads(pickle.dumps(reader)).save_pretrained(tmp_path)
    answers = transformers.pipeline("text-classification", str(tmp_path), trust_remote_code=True)(TEXTS, batch_size=3)
    expected = model(**batch).logits.softmax(1).amax(1).tolist()
    assert [answer["score"] for answer in answers] == pytest.approx(expected, abs=1e-5)


def test_a_batch_without_the_spelling_is_refused():
    model, reader = tiny(**LIKE_THE_BASE)
    with pytest.raises(ValueError, match="needs character_ids"):
        model(**{**encode(reader), "character_ids": None})

"""What holds for every model, and the configs."""

import pytest
import torch
from helpers import LIKE_THE_BASE, OPEN, TEXTS, WINDOWED, assert_same_with_gradients, encode, tiny
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoModel, AutoModelForSequenceClassification

from hf_quasitree import MCSMConfig, QuasiTreeConfig, Tree
from hf_quasitree.layers.head import match

MODELS = {
    "quasi": {},
    "quasi-random-inner": {"inner_nodes": "random"},
    "quasi-stack": {"tree": "dependency", "num_hidden_layers": 3, "top_down": True, "layer_norm": True},
    "quasi-pairs": {"pairs": True, "alignment": True, "exact_match_size": 2, "pooling": "max"},
    "open": LIKE_THE_BASE,
    "windowed": WINDOWED,
    "open-constituency": {**WINDOWED, "tree": "constituency"},
    "open-pairs": {**LIKE_THE_BASE, "pairs": True, "alignment": True, "exact_match_size": 2},
    "open-tbcnn": {**OPEN, "encoder": "tbcnn", "pooling": "max"},
    "open-mcsm": {**OPEN, "family": "mcsm"},
    "treelstm": {"encoder": "treelstm", "inner_nodes": "zero"},
    "treelstm-score": {"encoder": "treelstm", "tree": "dependency", "pairs": True, "num_labels": 1, "score_bins": 5},
    "tbcnn": {"encoder": "tbcnn", "inner_nodes": "mean", "pooling": "slots", "classifier_hidden_size": 4},
    "tbcnn-dependency": {"encoder": "tbcnn", "tree": "dependency", "pooling": "slots"},
    "mcsm": {"family": "mcsm"},
    "mcsm-unshared": {"family": "mcsm", "share_gate": False, "share_convolutions": False},
    "mcsm-cnn": {"family": "mcsm", "encoder": "cnn"},
    "mcsm-bilstm": {"family": "mcsm", "encoder": "bilstm"},
    "mcsm-aligned": {
        "family": "mcsm",
        "alignment": True,
        "num_hidden_layers": 2,
        "hidden_size": 8,
        "bounded_gate": True,
    },
}
every_model = pytest.mark.parametrize("fields", MODELS.values(), ids=MODELS)
CLOSE = {"atol": 1e-5, "rtol": 0}


@every_model
@pytest.mark.slow
def test_logits_are_the_same_alone_in_a_batch_and_padded(fields, keep_padding):
    model, tokenizer = tiny(**fields)
    alone = torch.cat([model(**encode(tokenizer, slice(row, row + 1))).logits for row in range(len(TEXTS))])
    assert alone.std(0).min() > 1e-4
    with torch.no_grad():  # Where repeated words are projected once.
        torch.testing.assert_close(model(**encode(tokenizer)).logits, alone, **CLOSE)
    padded = encode(tokenizer, padding="max_length", max_length=90)
    torch.testing.assert_close(model(**padded).logits, alone, **CLOSE)
    keep_padding()  # Where inner nodes, too, are projected one by one.
    assert_same_with_gradients(
        model(**padded).logits, alone, [w for w in model.parameters() if w.requires_grad], atol=1e-5, rtol=1e-4
    )


@every_model
def test_save_and_load(fields, tmp_path):
    model, tokenizer = tiny(**fields)
    model.save_pretrained(tmp_path)
    loaded, report = AutoModelForSequenceClassification.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())
    batch = encode(tokenizer)
    torch.testing.assert_close(loaded(**batch).logits, model(**batch).logits, atol=1e-7, rtol=0)
    output = AutoModel.from_pretrained(tmp_path)(**batch)
    torch.testing.assert_close(output.pooler_output, model.model(**batch).pooler_output, atol=1e-7, rtol=0)
    assert output.last_hidden_state.shape[:2] == batch["input_ids"].shape


@every_model
def test_every_weight_trains_under_bf16(fields):
    model, tokenizer = tiny(**fields, hidden_dropout=0.1)
    labels = torch.tensor([1, 2, 2, 1], dtype=torch.float if model.config.num_labels == 1 else torch.long)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.train()(**encode(tokenizer), labels=labels).loss
    loss.backward()
    idle = [
        name
        for name, w in model.named_parameters()
        if w.requires_grad and not (w.grad.any() and w.grad.isfinite().all())
    ]
    assert loss.dtype == torch.float32
    assert idle == (["model.encoder.layers.0.parent_forget.weight"] if fields.get("inner_nodes") == "zero" else [])


@pytest.mark.parametrize("name", ["quasi", "quasi-stack", "quasi-pairs", "mcsm", "mcsm-aligned", "open-pairs"])
def test_forward_never_reads_a_value_on_the_host(name):
    """Meta tensors have no values, so anything that would wait for a GPU fails on them."""
    model, tokenizer = tiny(**MODELS[name])
    batch = {field: values.to("meta") for field, values in encode(tokenizer).items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "is_autocast_enabled", lambda device: False)  # It knows no meta device.
        assert model.to("meta").train()(**batch).logits.shape == (4, 3)


@pytest.mark.parametrize("name", ["quasi", "mcsm"])
def test_padding_costs_no_arithmetic(name):
    model, tokenizer = tiny(**MODELS[name])
    counts = []
    for options in ({}, {"padding": "max_length", "max_length": 500}):
        with FlopCounterMode(display=False) as counter:
            model(**encode(tokenizer, **options))
        counts.append(counter.get_total_flops())
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("pooling", ["root", "max"])
def test_node_logits_and_their_loss(pooling):
    model, tokenizer = tiny(pooling=pooling, text_loss_weight=0.5)
    batch = encode(tokenizer, slice(0, 2))
    node_labels = torch.full_like(batch["input_ids"], -100)
    node_labels[0, :3], labels = torch.tensor([0, 1, 2]), torch.tensor([1, 0])
    output = model(**batch, labels=labels, node_labels=node_labels, output_node_logits=True)
    roots = batch["attention_mask"].sum(1) - 1
    torch.testing.assert_close(output.node_logits[[0, 1], roots], output.logits)
    loss = torch.nn.functional.cross_entropy
    torch.testing.assert_close(
        output.loss, loss(output.node_logits[0, :3], node_labels[0, :3]) + 0.5 * loss(output.logits, labels)
    )
    assert model(**batch).node_logits is None


def test_a_text_is_the_mean_of_its_sentences():
    model, tokenizer = tiny()
    pooled = model.model(**tokenizer(["Not bad. A film!", "Not bad.", "A film!"], padding=True, return_tensors="pt"))[1]
    torch.testing.assert_close(pooled[0], pooled[1:].mean(0))


def test_matching_vectors():
    texts = torch.tensor([[[2.0], [5.0]]])
    assert match(texts, "absolute").tolist() == [[2, 5, 3, 10]]
    assert match(texts, "signed").tolist() == [[2, 5, -3, 10]]
    assert match(texts, "distance").tolist() == [[10, 3]]


def test_the_relatedness_head_is_tais():
    model, tokenizer = tiny(**MODELS["treelstm-score"])
    batch = encode(tokenizer, slice(0, 1))
    output = model(**batch, labels=torch.tensor([3.25]))
    p = model.head.output(model.model(**batch).pooler_output).softmax(1)[0]
    torch.testing.assert_close(output.logits[0, 0], p @ torch.arange(1.0, 6))
    torch.testing.assert_close(output.loss, 0.75 * (0.75 / p[2]).log() + 0.25 * (0.25 / p[3]).log())
    assert model.config.problem_type == "regression"


def test_a_frozen_table_stays_frozen_and_unknown_words_still_train(tmp_path):
    model, tokenizer = tiny(freeze_embeddings=True, unknown_word_rate=0.5)
    model.save_pretrained(tmp_path)
    loaded = AutoModelForSequenceClassification.from_pretrained(tmp_path).train()
    loaded(**tokenizer("not bad at all , not very bad", return_tensors="pt")).logits.sum().backward()
    assert loaded.get_input_embeddings().weight.grad is None
    assert loaded.model.inputs.words.unknown.grad.any()


def test_initial_values_survive_post_init():
    assert tiny()[0].model.encoder.layers[0].parent_forget.bias.eq(1).all()


@pytest.mark.parametrize("encoder", ["quasi", "treelstm", "tbcnn"])
def test_a_chain_5000_deep(encoder):
    model, tokenizer = tiny(encoder=encoder, tree="dependency", pooling="max")
    chain = Tree.from_heads(["very"] * 5000, range(5000))
    loss = model(**tokenizer(chain, return_tensors="pt"), labels=torch.tensor([0])).loss
    loss.backward()
    assert model.model.encoder.layers[0].node.weight.grad.isfinite().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parents": torch.tensor([[3, 3, 1]])}, r"parents\[0, 2\] is 1"),
        ({"attention_mask": torch.tensor([[1, 1, 0]])}, r"parents\[0, 0\] is 3"),
        ({"attention_mask": torch.tensor([[0, 1, 1]])}, "Pad on the right"),
        ({"parents": None}, "needs parents"),
        ({"parents": torch.tensor([[2, 0]])}, "parents has shape"),
        ({"input_ids": torch.tensor([[3, 99, 2]])}, "tokenizer that was saved"),
        ({"token_type_ids": torch.tensor([[0, 1, 1]])}, "single texts"),
    ],
)
def test_bad_batches_are_refused(change, message):
    model, tokenizer = tiny()
    with pytest.raises(ValueError, match=message):
        model(**{**tokenizer("not bad", return_tensors="pt"), **change})


@pytest.mark.parametrize(
    ("config_class", "fields", "message"),
    [
        (QuasiTreeConfig, {"hiden_size": 3}, "'hiden_size'. Did you mean hidden_size"),
        (QuasiTreeConfig, {"hidden_size": "3"}, "hidden_size is '3'"),
        (QuasiTreeConfig, {"hidden_size": True}, "hidden_size is True"),
        (QuasiTreeConfig, {"encoder": "lstm"}, "encoder is 'lstm'"),
        (QuasiTreeConfig, {"output_dropout": 1}, "output_dropout is 1"),
        (QuasiTreeConfig, {"alignment": True}, "needs pairs=True"),
        (QuasiTreeConfig, {"bidirectional": True}, "needs tree='dependency'"),
        (QuasiTreeConfig, {**LIKE_THE_BASE, "hidden_size": 5}, "must be even"),
        (QuasiTreeConfig, {"format_version": 5}, "format_version 5"),
        (MCSMConfig, {"problem_type": "regression"}, "problem_type is"),
        (MCSMConfig, {"window": 4}, "window is 4"),
        (MCSMConfig, {"max_length": 4}, "'max_length'"),
    ],
)
def test_bad_configs_are_refused_by_name(config_class, fields, message):
    with pytest.raises(ValueError, match=message):
        config_class(**fields)


def test_an_override_at_load_is_checked(tmp_path):
    QuasiTreeConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="pooling is 'sum'"):
        QuasiTreeConfig.from_pretrained(tmp_path, pooling="sum")

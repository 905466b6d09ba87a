"""`QuasiTreeTrainer`, its optimiser and its batches."""

import copy
import inspect

import datasets
import pytest
import torch
from helpers import OTHERS, TEXTS, tiny
from transformers import DataCollatorWithPadding, Trainer, TrainingArguments

from hf_quasitree import QuasiTreeTokenizer, QuasiTreeTrainer
from hf_quasitree.loop.batches import ArrayCollator, SimilarLengths
from hf_quasitree.loop.optimizers import LadderOptimizer
from hf_quasitree.loop.trainer import word_tables


def make_trainer(folder, family="tree", trainer_class=QuasiTreeTrainer, fields=None, extras=None, **settings):
    model, tokenizer = tiny(family, **{"unknown_word_rate": 0.0, **(fields or {})})
    rows = []
    for number, (text, other) in enumerate(zip(TEXTS * 2, OTHERS * 2, strict=True)):
        row = {**tokenizer(text, other if tokenizer.pairs else None), "labels": number % 3}
        rows.append(row if tokenizer.pairs else {**row, "node_labels": [number % 3] * len(row["parents"])})
    defaults = {
        "use_cpu": True,
        "per_device_train_batch_size": 2,
        "learning_rate": 0.05,
        "disable_tqdm": True,
        "max_steps": 3,
    }
    arguments = TrainingArguments(folder, **{**defaults, **settings})
    return trainer_class(
        model, arguments, train_dataset=rows, eval_dataset=rows, processing_class=tokenizer, **(extras or {})
    )


def weights_after(trainer, **options):
    trainer.train(**options)
    return trainer.model.state_dict()


@pytest.mark.parametrize("optim", ["adagrad", "sgd"])
def test_sparse_steps_match_the_stock_trainers_dense_ones(tmp_path, optim):
    ours, stock = (
        make_trainer(tmp_path, trainer_class=kind, optim=optim, max_grad_norm=0.1)
        for kind in (QuasiTreeTrainer, Trainer)
    )
    seen = []
    ours.model.get_input_embeddings().weight.register_hook(lambda grad: seen.append(grad.is_sparse))
    torch.testing.assert_close(weights_after(ours), weights_after(stock), atol=1e-4, rtol=0)
    assert seen == [True] * 3
    assert not ours.model.get_input_embeddings().sparse


def test_accumulation_weighs_every_labelled_node_alike(tmp_path):
    settings = {"optim": "sgd", "train_sampling_strategy": "sequential"}
    whole = make_trainer(tmp_path, per_device_train_batch_size=4, **settings)
    parts = make_trainer(tmp_path, per_device_train_batch_size=1, gradient_accumulation_steps=4, **settings)
    torch.testing.assert_close(weights_after(parts), weights_after(whole))


@pytest.mark.parametrize(
    ("algorithm", "reference"),
    [("adam", torch.optim.AdamW), ("adagrad", torch.optim.Adagrad), ("sgd", torch.optim.SGD)],
)
def test_each_rung_is_torchs_optimiser(algorithm, reference):
    torch.manual_seed(0)
    ours = torch.nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    ladder = LadderOptimizer(
        [{"params": list(ours.parameters()), "weight_decay": 0.1}], [("sgd", 1.0), (algorithm, 0.01)], patience=1
    )
    assert ladder.report(0.5)
    assert ladder.report(0.5)
    for model, optimizer in ((ours, ladder), (theirs, reference(theirs.parameters(), lr=0.01, weight_decay=0.1))):
        for _ in range(3):
            model.zero_grad()
            model(torch.ones(3)).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert ladder.report(0.6)
    assert not ladder.report(0.6)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_step_leaves_unused_rows_alone(sparse):
    table = torch.nn.Embedding(3, 2, sparse=sparse)
    optimizer = LadderOptimizer([{"params": [table.weight], "by_rows": True}], [("adam", 0.1)])
    for row in (0, 1):
        before = table.weight.detach().clone()
        table.zero_grad()
        table(torch.tensor([row, row])).sum().backward()
        optimizer.step()
        assert (table.weight != before).any(1).tolist() == [row == 0, row == 1, False]


@pytest.mark.parametrize("average_decay", [0.0, 0.9])
def test_the_ladder_and_the_decaying_dropout_survive_a_resume(tmp_path, average_decay):
    def trainer(name):
        extras = {
            "optimizer_ladder": [("adagrad", 1e-2), ("sgd", 3e-3)],
            "ladder_patience": 2,
            "average_decay": average_decay,
        }
        return make_trainer(
            tmp_path / name,
            "mcsm",
            fields={"dropout_decay": 1e-30},
            extras={**extras, "compute_metrics": lambda _: {"stalled": 0.5}},
            max_steps=100,
            eval_strategy="epoch",
            save_strategy="epoch",
            metric_for_best_model="stalled",
            lr_scheduler_type="constant",
        )

    whole = trainer("whole")
    expected = weights_after(whole)
    assert (whole.state.epoch, whole.optimizer.optimizer.rung) == (7, ("sgd", 3e-3))
    assert expected["head.dropout.steps"] == whole.state.global_step == 28
    resumed = weights_after(trainer("resumed"), resume_from_checkpoint=str(tmp_path / "whole" / "checkpoint-16"))
    torch.testing.assert_close(resumed, expected, atol=0, rtol=0)


def test_the_average_is_swapped_in_and_out():
    weight = torch.nn.Parameter(torch.zeros(1))
    optimizer = LadderOptimizer([{"params": [weight]}], [("sgd", 1.0)], average_decay=0.1)
    for _ in range(2):
        weight.grad = -torch.ones(1)
        optimizer.step()
    optimizer.eval()
    assert weight.item() == pytest.approx(0.1 * 1 + 0.9 * 2)
    optimizer.train()
    assert weight.item() == 2


def test_batches_have_similar_lengths_and_an_order_for_each_epoch():
    sampler = SimilarLengths(range(22), 4, seed=0)
    order = list(sampler)
    assert list(sampler) == order != sorted(order) == list(range(22))
    assert all(order[start] % 4 == 0 and order[start + 1] == order[start] + 1 for start in range(0, 22, 4))
    sampler.set_epoch(1)
    assert list(sampler) != order


def test_a_nan_loss_stops_the_run(tmp_path):
    trainer = make_trainer(tmp_path, save_strategy="steps", save_steps=1)
    trainer.model.head.output.bias.data[0] = torch.nan
    with pytest.raises(ValueError, match="NaN or infinite by step 1"):
        trainer.train()
    assert not list(tmp_path.glob("checkpoint-*"))


def test_class_weights_scale_each_rows_loss(tmp_path):
    settings = {"max_steps": 1, "train_sampling_strategy": "sequential", "fields": {"dropout_decay": 1.0}}
    trainer = make_trainer(tmp_path, "mcsm", extras={"class_weights": [2.0, 0.0, 0.0]}, **settings)
    first_alone = trainer.model(**trainer.data_collator(trainer.train_dataset[:1])).loss.item()
    assert trainer.train().training_loss == pytest.approx(first_alone)
    assert trainer.model.head.class_weights is None


@pytest.mark.parametrize("family", ["tree", "mcsm"])
def test_the_stock_trainer_and_a_plain_loop_take_the_same_step(tmp_path, family):
    settings = {"optim": "sgd", "max_steps": 1, "max_grad_norm": 0, "train_sampling_strategy": "sequential"}
    stock = make_trainer(tmp_path, family, Trainer, **settings)
    stock.data_collator = DataCollatorWithPadding(stock.processing_class)
    model, before = copy.deepcopy(stock.model).train(), copy.deepcopy(stock.model.head.output.weight)
    model(**stock.data_collator(stock.train_dataset[:2])).loss.backward()
    torch.optim.SGD(model.parameters(), lr=0.05).step()
    torch.testing.assert_close(weights_after(stock), model.state_dict())
    assert not torch.equal(model.head.output.weight, before)


def test_a_stream_of_unknown_length_trains_like_its_rows(tmp_path):
    listed, streamed = (make_trainer(tmp_path, train_sampling_strategy="sequential") for _ in range(2))
    streamed.train_dataset = datasets.Dataset.from_list(listed.train_dataset).to_iterable_dataset()
    torch.testing.assert_close(weights_after(streamed), weights_after(listed))


@pytest.mark.parametrize("labels", [[0, 2, 1, 1], [0.5, 1.0, 2.0, 3.0], [[0.5, 0.5]] * 3 + [[0.0, 1.0]]])
def test_arrays_are_padded_as_the_stock_collator_pads(labels):
    tokenizer = QuasiTreeTokenizer(["not", "##s", "good"], open_words=True)
    columns = {**tokenizer(TEXTS), "label": labels}
    dataset = datasets.Dataset.from_dict({**columns, "node_labels": columns["parents"]}).select([3, 0, 2])
    expected = DataCollatorWithPadding(tokenizer)([dataset[2], dataset[0]])
    torch.testing.assert_close(ArrayCollator.of(dataset)([2, 0]), dict(expected))
    assert ArrayCollator.of(dataset.with_transform(dict)) is None


@pytest.mark.parametrize("algorithm", ["adam", "adagrad", "sgd"])
def test_dense_and_sparse_gradients_move_a_table_alike(algorithm):
    def weights(sparse):
        torch.manual_seed(0)
        table = torch.nn.EmbeddingBag(6, 2, sparse=sparse)
        optimizer = LadderOptimizer([{"params": [table.weight], "by_rows": True}], [(algorithm, 0.1)])
        for rows in ([0, 1, 1], [2, 3, 0], [1, 4, 4]):
            table.zero_grad()
            table(torch.tensor([rows])).square().sum().backward()
            optimizer.step()
        return table.weight

    torch.testing.assert_close(weights(sparse=False), weights(sparse=True))


def test_every_large_table_is_trained_by_rows(tmp_path):
    tokenizer = QuasiTreeTokenizer(["not", "##s", "good"], open_words=True)
    model, _ = tiny(word_inputs="open", ngram_size=2, ngram_buckets=5000)
    rows = [{**tokenizer(text), "labels": [0.2, 0.3, 0.5]} for text in TEXTS]
    tables, are_sparse = word_tables(model), []
    before = [table.weight.detach().clone() for table in tables]
    for table in tables:
        table.weight.register_hook(lambda grad: are_sparse.append(grad.is_sparse))
    arguments = TrainingArguments(tmp_path, max_steps=1, weight_decay=0.5, learning_rate=0.1, use_cpu=True)
    QuasiTreeTrainer(model, arguments, train_dataset=rows, processing_class=tokenizer).train()
    assert are_sparse == [True, True]
    assert 0 < (tables[1].weight != before[1]).any(1).sum() < 200


@pytest.mark.parametrize("family", ["tree", "mcsm"])
def test_a_batch_cut_into_parts_gives_the_same_step_and_answers(tmp_path, monkeypatch, family):
    settings = {
        "optim": "sgd",
        "per_device_train_batch_size": 8,
        "fields": {"dropout_decay": 1.0} if family == "mcsm" else {},
    }
    whole, cut = (make_trainer(tmp_path, family, **settings) for _ in range(2))
    expected, answers = weights_after(whole), whole.predict(whole.eval_dataset)
    monkeypatch.setattr("hf_quasitree.loop.trainer._MAX_NODES_ON_CPU", 40)
    sizes = []
    cut.model.register_forward_pre_hook(lambda _, __, batch: sizes.append(batch["input_ids"].numel()), with_kwargs=True)
    torch.testing.assert_close(weights_after(cut), expected)
    found = cut.predict(cut.eval_dataset)
    torch.testing.assert_close(found[:2], answers[:2])
    assert max(sizes) <= 40
    if family == "mcsm":  # A loss on nodes is the mean of the batches' means.
        assert found.metrics["test_loss"] == pytest.approx(answers.metrics["test_loss"])


def test_the_private_methods_that_we_override_are_still_trainers():
    overridden = {name for name in vars(QuasiTreeTrainer) if name[0] == "_" != name[1] and hasattr(Trainer, name)}
    assert overridden == {"_get_dataloader", "_clip_grad_norm", "_get_grad_norm"}
    for name in overridden:
        ours, stock = (inspect.signature(getattr(kind, name)).parameters for kind in (QuasiTreeTrainer, Trainer))
        assert list(ours) == list(stock), name
    assert "dataset" in inspect.signature(Trainer._remove_unused_columns).parameters


def trainer_with_model_init(folder, **extras):
    made = make_trainer(folder, eval_strategy="epoch", data_seed=1, extras=extras)
    data = {"train_dataset": made.train_dataset, "eval_dataset": made.eval_dataset}
    return made, QuasiTreeTrainer(
        model_init=lambda: tiny(unknown_word_rate=0.0)[0],
        args=made.args,
        processing_class=made.processing_class,
        **data,
        **extras,
    )


def test_model_init_trains_as_a_model_does(tmp_path):
    given, made = trainer_with_model_init(tmp_path, average_decay=0.9)
    expected = weights_after(given)
    for _ in range(2):
        torch.testing.assert_close(weights_after(made), expected)
        assert not made.model.get_input_embeddings().sparse


@pytest.mark.slow
def test_hyperparameter_search_trains_each_trial_afresh(tmp_path):
    rates, losses = [0.05, 0.002, 0.1], []
    for rate in rates:
        alone = make_trainer(tmp_path, learning_rate=rate, data_seed=1, extras={"average_decay": 0.5})
        alone.train()
        losses.append(alone.evaluate()["eval_loss"])
    _, trainer = trainer_with_model_init(tmp_path, average_decay=0.5)
    best = trainer.hyperparameter_search(
        lambda trial: {"learning_rate": rates[trial.number]}, n_trials=3, backend="optuna"
    )
    assert (best.run_id, best.objective) == (str(losses.index(min(losses))), pytest.approx(min(losses)))

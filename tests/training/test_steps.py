"""A training step as a GPU takes it, on the static backend: it never waits for the host, and it compiles."""

import os
import sys
from unittest import mock

import pytest
import torch
from helpers import DATA, needs_data
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import TrainerCallback

from hf_quasitree.loop.optimizers import LadderOptimizer
from hf_quasitree.planning.planner import plan_from_values
from hf_quasitree.training.run import choose_run, prepare_data
from hf_quasitree.training.trainer_setup import make_trainer

NO_NOISE = {"embedding_dropout": 0, "hidden_dropout": 0, "output_dropout": 0, "unknown_word_rate": 0}
ONLY_STEPS = {"eval_strategy": "no", "save_strategy": "no", "load_best_model_at_end": False, "optimizer_ladder": ""}
RECIPES = [
    ("custom", {"config_overrides": None}),  # Which starts from the packaged base.
    *(("sst", {}), ("sick", {}), ("sick", {"task": "relatedness"}), ("qqp", {}), ("custom", {"class_weights": True})),
    *(("sst", {"recipe": "paper"}), ("sst", {"recipe": "paper", "model": "tbcnn"}), ("qqp", {"recipe": "paper"})),
]
every_recipe = pytest.mark.parametrize(("dataset", "flags"), RECIPES, ids=str)


@pytest.fixture(autouse=True)
def static_backend(monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "torch")


@pytest.fixture
def trainer_for(tmp_path):
    def trainer_for(dataset, *callbacks, fields=None, **flags):
        overrides = {"embedding_size": 8, "hidden_size": 8, **(fields or {})}
        defaults = {"data": "sample", "max_steps": 3, "config_overrides": overrides, "output_dir": tmp_path}
        plan = plan_from_values(dataset, {**ONLY_STEPS, **defaults, "use_cpu": True, "vectors": "random", **flags})
        run = choose_run(plan)
        prepared = prepare_data(run)
        return make_trainer(plan, prepared, run.start_model(prepared), callbacks)

    return trainer_for


class Operations(TorchDispatchMode):
    """Those whose result, or whose result's shape, the host must wait for."""

    def __init__(self, found):
        super().__init__()
        self.found = found

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*function.tags}
        if waits or "sparse" in str(function):
            self.found.append(str(function))
        return function(*args, **(kwargs or {}))


class Conversions(TorchFunctionMode):
    """The ways to the host that are no operation on a CPU."""

    def __init__(self, found):
        super().__init__()
        self.found = found

    def __torch_function__(self, function, types, args=(), kwargs=None):
        is_sampler = sys._getframe(1).f_globals["__name__"] == "torch.utils.data.sampler"  # Its order is on the host.
        if function.__name__ in ("tolist", "numpy", "cpu", "__array__") and not is_sampler:
            self.found.append(function.__name__)
        return function(*args, **(kwargs or {}))


class WatchSecondStep(TrainerCallback):
    """From the start of one step to the start of the next, so with all that `Trainer` does between them."""

    def __init__(self):
        self.waits = []
        self.modes = [Operations(self.waits), Conversions(self.waits)]

    def on_step_begin(self, args, state, control, **_):
        if state.global_step == 1:
            for mode in self.modes:
                mode.__enter__()
        elif state.global_step == 2:
            for mode in reversed(self.modes):
                mode.__exit__(None, None, None)


@every_recipe
@pytest.mark.slow
def test_no_step_waits_for_the_host(dataset, flags, trainer_for):
    trainer_for(dataset, watch := WatchSecondStep(), gradient_accumulation_steps=2, **flags).train()
    assert watch.waits == []


def test_the_watch_sees_the_waits_of_the_packed_backend(trainer_for, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "numba")
    trainer_for("sst", watch := WatchSecondStep()).train()
    assert {"aten.nonzero.default", "aten._local_scalar_dense.default", "numpy"} <= {*watch.waits}


@pytest.mark.parametrize("algorithm", ["adam", "adagrad", "sgd"])
def test_the_optimiser_steps_where_no_value_can_be_read(algorithm):
    weight, table = (torch.nn.Parameter(torch.empty(4, 2, device="meta")) for _ in range(2))
    groups = [{"params": [weight]}, {"params": [table], "by_rows": True}]
    optimizer = LadderOptimizer(groups, [(algorithm, 0.1)], average_decay=0.9)
    (weight * table).sum().backward()
    optimizer.step()
    assert optimizer.state[weight]["shadow"].is_meta


@every_recipe
def test_every_trained_weight_has_a_gradient_as_ddp_is_told(dataset, flags, trainer_for):
    trainer = trainer_for(dataset, per_device_train_batch_size=1, **flags)
    trainer.model.train()(**next(iter(trainer.get_train_dataloader()))).loss.backward()
    assert [name for name, w in trainer.model.named_parameters() if w.requires_grad and w.grad is None] == []


def test_a_nan_loss_is_never_saved(trainer_for, tmp_path):
    trainer = trainer_for("sst", save_strategy="steps", save_steps=2)
    trainer.model.head.output.bias.data[0] = torch.nan
    with pytest.raises(ValueError, match="NaN or infinite"):
        trainer.train()
    assert not list(tmp_path.glob("checkpoint-*"))


@pytest.mark.parametrize("dataset", ["sst", "qqp"])
@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
@pytest.mark.slow
def test_half_precision_follows_the_full_loss(dataset, precision, trainer_for):
    full = trainer_for(dataset, fields=NO_NOISE).train().training_loss
    trainer = trainer_for(dataset, fields=NO_NOISE)
    trainer.autocast_smart_context_manager = lambda: torch.autocast("cpu", precision)
    half = trainer.train().training_loss
    assert full != half == pytest.approx(full, rel=0.02)


@pytest.mark.parametrize("dataset", ["sst", "qqp"])
@pytest.mark.usefixtures("several_threads")
def test_full_determinism_repeats_a_run(dataset, trainer_for):
    try:
        with mock.patch.dict(os.environ):  # Trainer sets some variables.
            first, second = (trainer_for(dataset, full_determinism=True).train().training_loss for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    assert first == second


@pytest.fixture
def compiled_graphs():
    from torch._dynamo.utils import counters

    torch.compiler.reset()
    counters.clear()
    return lambda: (counters["stats"]["unique_graphs"], list(counters["graph_break"]))


@pytest.mark.parametrize(("dataset", "model"), [("sst", "quasi"), ("sst", "tbcnn"), ("qqp", "mcsm")])
@pytest.mark.slow
def test_a_compiled_run_follows_the_eager_one(dataset, model, trainer_for, compiled_graphs):
    """24 rows make one batch that is compiled, and a short one that is not."""
    flags = {"model": model, "max_train_samples": 24, "max_steps": 4, "logging_strategy": "steps", "logging_steps": 1}
    losses = []
    for backend in (None, "aot_eager"):
        trainer = trainer_for(dataset, fields=NO_NOISE, torch_compile_backend=backend, learning_rate=0.02, **flags)
        trainer.train()
        losses.append([entry["loss"] for entry in trainer.state.log_history[:-1]])
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    assert compiled_graphs() in ((1, []), (2, []))


@needs_data
@pytest.mark.parametrize("dataset", ["sst", "qqp"])
@pytest.mark.slow
def test_an_epoch_of_real_data_compiles_a_few_graphs(dataset, trainer_for, compiled_graphs):
    data = {"data": DATA / dataset, "vectors": "random", "parser": "balanced", "inference_parser": "balanced"}
    flags = {"max_steps": -1, "num_train_epochs": 1, "max_train_samples": 20_000, "torch_compile_backend": "eager"}
    trainer = trainer_for(dataset, fields={"num_hidden_layers": 1}, **data, **flags)
    trainer.train()
    graphs, breaks = compiled_graphs()
    assert (1 < graphs <= 8, breaks) == (True, [])
    loader = trainer.get_train_dataloader()
    assert sum(batch["input_ids"].shape[1] > 128 for batch in loader if "input_ids" in batch) < len(loader) / 20

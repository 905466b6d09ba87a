"""From flags, a file or Python values to a run's plan."""

import json
from pathlib import Path

import datasets
import pytest
import torch
from helpers import ROOT, run_python
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import SchedulerType, TrainingArguments

from hf_quasitree.data.cache import cached_map
from hf_quasitree.layouts.bags import Bags
from hf_quasitree.loop.batches import BoundedCollator
from hf_quasitree.loop.devices import adapt
from hf_quasitree.planning.planner import plan_from_command_line, plan_from_values

VALUES = {"data": "sample", "learning_rate": 1e-3, "do_lower_case": False, "config_overrides": {"hidden_size": 8}}
YAML = "data: sample\nlearning_rate: 1e-3\ndo-lower-case: no\nconfig_overrides:\n  hidden_size: 8\n"


def test_flags_override_the_recipe():
    flags = ["--recipe", "paper", "--learning_rate", "0.1", "--config_overrides", "layer_norm=True,pooling=max"]
    plan = plan_from_command_line("sst", flags)
    assert (plan.training.learning_rate, plan.training.per_device_train_batch_size) == (0.1, 25)
    assert plan.overrides == {"layer_norm": True, "pooling": "max"}


def test_python_values_stay_values():
    flags = {"lr_scheduler_type": SchedulerType.COSINE, "lr_scheduler_kwargs": {"num_cycles": 2}, "report_to": ["none"]}
    plan = plan_from_values("sst", {**flags, "output_dir": Path("a, b"), "label_names": ["labels"], "seed": "7"})
    training = plan.training
    assert (training.lr_scheduler_type, training.lr_scheduler_kwargs) == ("cosine", {"num_cycles": 2})
    assert (training.report_to, training.output_dir, training.label_names, training.seed) == ([], "a, b", ["labels"], 7)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("run.json", json.dumps(VALUES)), ("run.yaml", YAML)], ids=["json", "yaml"])
def test_flags_come_from_a_file(name, text, encoding, tmp_path):
    (file := tmp_path / name).write_text(text, encoding=encoding)
    for argv in ([str(file)], [f"--args_file={file}"]):
        plan = plan_from_command_line("sst", argv)
        assert (plan.data.data, plan.data.do_lower_case) == ("sample", False)
        assert (plan.training.learning_rate, plan.overrides) == (1e-3, {"hidden_size": 8})
    assert plan_from_command_line("sst", [str(file), "--learning_rate=1"]).training.learning_rate == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat: 1", "no flag learning_rat. Did you mean learning_rate"),
        ("model: bert", "Choose quasi or"),
        ("seed: 1.5", "seed cannot be 1.5"),
        ("seed: [1, 2]", "seed cannot be"),
        ("- seed", "name and value"),
        ("seed: [", "line 1"),
    ],
)
def test_a_mistake_in_a_file_names_the_file(text, message, tmp_path):
    (file := tmp_path / "run.yml").write_text(text)
    with pytest.raises(ValueError, match=rf"run\.yml.*{message}"):
        plan_from_command_line("sst", [str(file)])


def test_data_given_twice_is_an_error():
    with pytest.raises(ValueError, match=r"a\.json and --data sample"):
        plan_from_command_line("sst", ["a.json", "--data", "sample"])


def test_a_mac_trains_on_its_cpu_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda check_available=False: torch.device("mps"))
    with caplog.at_level("INFO", "hf_quasitree"):
        assert plan_from_values("sst", {}).training.use_cpu
    assert "--use_cpu false" in caplog.text


def test_several_gpus_without_a_launcher_do_not_multiply_the_batch(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    arguments = TrainingArguments(tmp_path, per_device_train_batch_size=8)
    assert arguments.train_batch_size == 32
    adapt(arguments)
    assert (arguments.train_batch_size, "accelerate launch" in caplog.text) == (8, True)


@pytest.mark.parametrize("instructions", [{"avx2": True, "avx512_bf16": False}, {"amx_bf16": True}, {"bf16": True}])
def test_bf16_warns_on_a_cpu_without_its_instructions(instructions, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: instructions)
    adapt(TrainingArguments(tmp_path, bf16=True, use_cpu=True))
    assert ("times slower" in caplog.text) == ("avx2" in instructions)


@pytest.mark.parametrize("model", ["quasi", "treelstm"])
def test_only_tree_lstm_searches_for_unused_weights_and_is_not_compiled(model):
    training = plan_from_values("sst", {"model": model, "torch_compile_backend": "eager"}).training
    assert (training.ddp_find_unused_parameters, training.torch_compile) == (model == "treelstm", model == "quasi")


@pytest.mark.parametrize(("steps", "mode"), [(1, "max-autotune"), (2, "max-autotune-no-cudagraphs")])
@pytest.mark.slow
def test_cuda_graphs_are_left_out_where_gradients_accumulate(steps, mode):
    program = f"""
import transformers, helpers, hf_quasitree
flags = transformers.TrainingArguments(torch_compile_mode="max-autotune", gradient_accumulation_steps={steps})
print(hf_quasitree.QuasiTreeTrainer(helpers.tiny()[0], flags).accelerator.state.dynamo_plugin.mode)
"""
    assert run_python("-c", program, cwd=ROOT / "tests").split() == [mode]


def test_a_batch_of_long_pairs_is_bounded_by_its_alignment():
    rows = [{"input_ids": [0] * 4096}] * 32
    assert BoundedCollator(len, 2**17)(rows) == 32
    assert BoundedCollator(len, 2**17, pairs=True)(rows) == {"parts": [1] * 32}


def test_the_static_linear_path_makes_no_copy_of_its_rows():
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            result = operation(*arguments, **(options or {}))
            sizes.extend(each.numel() for each in tree_leaves(result) if isinstance(each, torch.Tensor))
            return result

    with Watch():
        Bags(torch.zeros(100, 19, 4, dtype=torch.long), torch.ones(100, 19, dtype=torch.bool)).sum(torch.ones(9, 500))
    assert max(sizes) == 100 * 500


def test_workers_are_not_forked_on_macos(monkeypatch):
    methods = []
    monkeypatch.setattr("hf_quasitree.data.cache._FORKS", False)
    monkeypatch.setattr("multiprocess.set_start_method", lambda method, force: methods.append(method))
    monkeypatch.setattr("datasets.Dataset.map", lambda *_, **options: methods.append(options["num_proc"]))
    cached_map(datasets.Dataset.from_dict({"a": [1, 2]}), dict, "key", "Mapping", workers=2)
    assert methods == ["spawn", 2]


@pytest.mark.parametrize(
    ("metric", "is_a_gain"), [("mse", False), ("eval_calibration_error", False), ("pearson", True)]
)
def test_the_best_epoch_has_the_least_error(metric, is_a_gain):
    plan = plan_from_values("sick", {"data": "sample", "metric_for_best_model": metric})
    assert plan.training.greater_is_better is is_a_gain

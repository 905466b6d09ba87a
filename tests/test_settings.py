"""From flags, a file or Python values to a run's settings."""

import json
from pathlib import Path

import pytest
import torch
from transformers import SchedulerType, TrainingArguments

from hf_quasitree.training.devices import adapt
from hf_quasitree.training.settings import Settings

VALUES = {"data": "sample", "learning_rate": 1e-3, "do_lower_case": False, "config_overrides": {"hidden_size": 8}}
YAML = "data: sample\nlearning_rate: 1e-3\ndo-lower-case: no\nconfig_overrides:\n  hidden_size: 8\n"


def test_flags_override_the_recipe():
    flags = ["--recipe", "paper", "--learning_rate", "0.1", "--config_overrides", "layer_norm=True,pooling=max"]
    settings = Settings.from_command_line("sst", flags)
    assert (settings.training.learning_rate, settings.training.per_device_train_batch_size) == (0.1, 25)
    assert settings.overrides == {"layer_norm": True, "pooling": "max"}


def test_python_values_stay_values():
    flags = {"lr_scheduler_type": SchedulerType.COSINE, "lr_scheduler_kwargs": {"num_cycles": 2}, "report_to": ["none"]}
    settings = Settings.from_values(
        "sst", {**flags, "output_dir": Path("a, b"), "label_names": ["labels"], "seed": "7"}
    )
    training = settings.training
    assert (training.lr_scheduler_type, training.lr_scheduler_kwargs) == ("cosine", {"num_cycles": 2})
    assert (training.report_to, training.output_dir, training.label_names, training.seed) == ([], "a, b", ["labels"], 7)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("run.json", json.dumps(VALUES)), ("run.yaml", YAML)], ids=["json", "yaml"])
def test_flags_come_from_a_file(name, text, encoding, tmp_path):
    (file := tmp_path / name).write_text(text, encoding=encoding)
    for argv in ([str(file)], [f"--args_file={file}"]):
        settings = Settings.from_command_line("sst", argv)
        assert (settings.data.data, settings.data.do_lower_case) == ("sample", False)
        assert (settings.training.learning_rate, settings.overrides) == (1e-3, {"hidden_size": 8})
    assert Settings.from_command_line("sst", [str(file), "--learning_rate=1"]).training.learning_rate == 1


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
        Settings.from_command_line("sst", [str(file)])


def test_data_given_twice_is_an_error():
    with pytest.raises(ValueError, match=r"a\.json and --data sample"):
        Settings.from_command_line("sst", ["a.json", "--data", "sample"])


def test_a_mac_trains_on_its_cpu_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda check_available=False: torch.device("mps"))
    with caplog.at_level("INFO", "hf_quasitree"):
        assert Settings.from_values("sst", {}).training.use_cpu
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
    training = Settings.from_values("sst", {"model": model, "torch_compile_backend": "eager"}).training
    assert (training.ddp_find_unused_parameters, training.torch_compile) == (model == "treelstm", model == "quasi")

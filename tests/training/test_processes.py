"""Runs in several processes, and runs that are killed."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import ROOT, results_of, run_python
from safetensors.torch import load_file

NO_DROPOUT = "embedding_dropout=0,hidden_dropout=0,output_dropout=0,unknown_word_rate=0"
SMALL = ["--data=sample", "--skip_baselines", "--disable_tqdm=true"]
SIZES = "--config_overrides=embedding_size=8,hidden_size=8"
KILL = """
import json, os, signal, sys
from transformers import Trainer
from hf_quasitree_launcher import main

method, step, arguments = json.loads(sys.argv[1])
original = getattr(Trainer, method)

def die_at_step(trainer, *args, **kwargs):
    if trainer.state.global_step == step:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return original(trainer, *args, **kwargs)

setattr(Trainer, method, die_at_step)
main(arguments)
"""


def weights(folder):
    return load_file(folder / "model.safetensors")


def on_one_machine(*arguments, cwd):
    launch = ["-m", "torch.distributed.run", "--standalone", "--local_addr=127.0.0.1", "--nproc_per_node=2"]
    return run_python(*launch, *arguments, cwd=cwd)


def on_two_machines(*arguments, cwd):
    """Two launches that meet on loopback, each with a cache of its own."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--main_process_ip=127.0.0.1", f"--main_process_port={free.getsockname()[1]}"]
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_machines=2", "--num_processes=2", *address]

    def machine(rank):
        cache = {"HF_DATASETS_CACHE": str(cwd / f"cache-{rank}"), "GLOO_SOCKET_IFNAME": "lo"}
        return run_python(*launch, f"--machine_rank={rank}", *arguments, cwd=cwd, **cache)

    with ThreadPoolExecutor(2) as pool:
        return "".join(pool.map(machine, (0, 1)))


@pytest.mark.skipif(sys.platform != "linux", reason="several CPU processes have been tried on Linux only")
@pytest.mark.parametrize(
    ("launch", "dataset", "flag"),
    [(on_two_machines, "sst", "--max_train_samples=43"), (on_one_machine, "qqp", "--streaming")],
)
@pytest.mark.slow
def test_two_processes_give_the_weights_of_one(launch, dataset, flag, command, tmp_path):
    """43 rows leave the second process nothing in an epoch's last step, and no split of the samples fills a batch."""
    flags = [*SMALL, f"{SIZES},{NO_DROPOUT}", "--max_train_samples=48", flag, "--num_train_epochs=2", "--optim=sgd"]
    flags += ["--learning_rate=0.1", "--per_device_eval_batch_size=8", "--load_best_model_at_end=false"]
    one, two = tmp_path / "one", tmp_path / "two"
    assert command("train", dataset, *flags, "--per_device_train_batch_size=16", f"--output_dir={one}")[0] == 0
    shares = ["--per_device_train_batch_size=4", "--gradient_accumulation_steps=2", f"--output_dir={two}"]
    output = launch(ROOT / "train_scripts" / f"train_{dataset}.py", *flags, *shares, cwd=tmp_path)
    torch.testing.assert_close(weights(two), weights(one), atol=1e-5, rtol=0)
    assert (results_of(two)["processes"], output.count("The checkpoint is in")) == (2, 1)
    for name in ("eval_samples", "test_samples", "eval_accuracy", "test_accuracy"):
        assert results_of(two)[name] == results_of(one)[name]


ADAGRAD = ["sst", "--recipe=paper", "--num_train_epochs=3", "--eval_strategy=steps", "--eval_steps=3"]
LADDER = ["qqp", "--recipe=paper", "--ladder_patience=1", "--num_train_epochs=30", "--load_best_model_at_end=false"]


@pytest.mark.parametrize(
    ("recipe", "method", "step"),
    [
        ([*ADAGRAD, "--save_strategy=steps", "--save_steps=3", "--load_best_model_at_end=false"], "training_step", 7),
        (ADAGRAD[:3], "_save_rng_state", 8),
        (LADDER, "_save_rng_state", 12),
    ],
    ids=["adagrad-in-an-epoch", "adagrad-in-a-save", "ladder-in-a-save"],
)
@pytest.mark.slow
@pytest.mark.usefixtures("several_threads")
def test_a_killed_run_resumes_to_the_same_weights(recipe, method, step, command, tmp_path):
    whole, killed = (
        ["train", *recipe, *SMALL, SIZES, "--max_train_samples=64", f"--output_dir={tmp_path / name}"] for name in "wk"
    )
    assert command(*whole)[0] == 0
    died = subprocess.run([sys.executable, "-c", KILL, json.dumps([method, step, killed])], capture_output=True)
    assert died.returncode and b"Traceback" not in died.stderr
    assert "--resume_from_checkpoint latest" in command(*killed)[2]
    status, _, said = command(*killed, "--resume_from_checkpoint=latest")
    assert (status, "Resuming from" in said, "Passing over" in said) == (0, True, method != "training_step")
    torch.testing.assert_close(weights(tmp_path / "k"), weights(tmp_path / "w"), atol=0, rtol=0)
    assert "finished checkpoint" in command(*killed, "--resume_from_checkpoint=latest")[2]


@pytest.mark.slow
@pytest.mark.usefixtures("several_threads")
def test_workers_run_under_spawn(command, tmp_path):
    flags = ["train", "sst", *SMALL, SIZES, "--max_steps=2", "--eval_strategy=no", "--load_best_model_at_end=false"]
    (tmp_path / "spawning.py").write_text(f"""
import multiprocess, multiprocessing
from hf_quasitree_launcher import main

if __name__ == "__main__":
    for library in (multiprocess, multiprocessing):
        library.set_start_method("spawn")
    from transformers import Trainer
    from hf_quasitree.data import tokenizing

    def in_workers(*args, workers, map=tokenizing.cached_map):
        return map(*args, workers=2 if args[-1] in ("Parsing", "Encoding train") else 1)

    tokenizing.cached_map = in_workers  # Each worker takes seconds to start, so only these get any.
    evaluate = Trainer.predict
    Trainer.predict = lambda self, *a, **k: setattr(self.args, "dataloader_num_workers", 0) or evaluate(self, *a, **k)
    assert main({[*flags, "--dataloader_num_workers=1", "--output_dir=spawned"]}) == 0
""")
    run_python("spawning.py", cwd=tmp_path, HF_DATASETS_CACHE=str(tmp_path / "cache"))
    assert command(*flags, f"--output_dir={tmp_path / 'plain'}")[0] == 0
    torch.testing.assert_close(weights(tmp_path / "spawned"), weights(tmp_path / "plain"))

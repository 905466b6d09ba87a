"""Whole runs, from the command line."""

import json
import os
import re
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import transformers
from helpers import DATA, ROOT, needs_data, needs_spacy, results_of, run_python

import hf_quasitree
from hf_quasitree import QuasiTreeConfig, QuasiTreeTokenizer
from hf_quasitree.loop.resuming import saved_steps
from hf_quasitree.planning.planner import plan_from_values
from hf_quasitree.training.run import choose_run, prepare_data
from hf_quasitree_launcher import main

SMALL = ["--config_overrides=embedding_size=8,hidden_size=8", "--num_train_epochs=1", "--skip_baselines"]


def last_state(folder):
    states = (json.loads(path.read_bytes()) for path in folder.glob("*/trainer_state.json"))
    return max(states, key=lambda state: state["global_step"])


@pytest.mark.slow
def test_accelerate_launch_trains_on_the_sample(tmp_path):
    script = ROOT / "train_scripts" / "train_qqp.py"
    run_python("-m", "accelerate.commands.launch", script, "--data", "sample", "--num_train_epochs=2", cwd=tmp_path)
    results = results_of(tmp_path / "out" / "qqp")
    assert {"test_accuracy", "test_f1", "test_precision", "test_recall", "test_auc"} <= results.keys()
    assert results["train_samples_per_second"] > 0


@pytest.mark.slow
def test_the_sample_can_be_learned(train):
    flags = (
        "--task=binary --num_train_epochs=12 --learning_rate=1e-2 --embedding_learning_rate=5e-2 --save_total_limit=2"
    )
    folder = train("sst", flags)
    results, history = results_of(folder), last_state(folder)["log_history"]
    assert min(entry.get("loss", 1) for entry in history) < 0.5
    # The mean of the logged losses would count the first epochs, and dropout. This is the last epoch's own.
    rows = prepare_data(choose_run(plan_from_values("sst", {"data": "sample", "task": "binary"}))).splits["train"]
    chances = hf_quasitree.load(saved_steps(folder)[0]).predict_proba(rows["texts"])[range(len(rows)), rows["labels"]]
    assert -np.log(chances).mean() < 0.5
    assert results["eval_accuracy"] == max(entry.get("eval_accuracy", 0) for entry in history)


def test_the_reported_accuracies_are_the_saved_models(train):
    """Counted here from the stock pipeline's answers. Of five classes, two are positive and two negative."""
    folder, names = train("sst"), ["very negative", "negative", "neutral", "positive", "very positive"]
    test = prepare_data(choose_run(plan_from_values("sst", {"data": "sample"}))).splits["test"]
    answers = transformers.pipeline("text-classification", model=folder)([t for (t,) in test["texts"]], top_k=None)
    scores = np.array([[{each["label"]: each["score"] for each in row}[name] for name in names] for row in answers])
    labels, is_positive = np.array(test["labels"]), scores[:, 3:].sum(1) > scores[:, :2].sum(1)
    assert results_of(folder)["test_accuracy"] == (scores.argmax(1) == labels).mean()
    assert results_of(folder)["test_binary_accuracy"] == (is_positive == (labels > 2))[labels != 2].mean()


@pytest.mark.parametrize("model", ["quasi", "treelstm", "tbcnn"])
@pytest.mark.parametrize(("dataset", "tree"), [("sst", "dependency"), ("sick", "constituency")])
@pytest.mark.slow
def test_paper_recipes_run(train, dataset, model, tree):
    folder = train(dataset, f"--recipe=paper --model={model} --tree={tree} --num_train_epochs=1 --bf16")
    config = QuasiTreeConfig.from_pretrained(folder)
    assert (config.encoder, config.tree, config.pairs) == (model, tree, dataset == "sick")
    assert results_of(folder)["training"]["optim"] == "adagrad"


def test_relatedness_reports_its_metrics(train):
    assert {"test_pearson", "test_spearman", "test_mse"} <= results_of(train("sick", "--task=relatedness")).keys()


def test_relations_reach_the_model_only_when_it_reads_them(train):
    flags = "--recipe=paper --model=tbcnn --tree=dependency --num_train_epochs=1 --bf16"
    assert "det" in QuasiTreeTokenizer.from_pretrained(train("sst", flags, "num_relations=15,pooling=slots")).relations
    assert not QuasiTreeTokenizer.from_pretrained(train("sst", flags)).relations


def test_a_parser_with_no_chunks_means_a_model_without_that_feature(command, tmp_path):
    flags = [
        "train",
        "qqp",
        "--data=sample",
        "--recipe=paper",
        "--parser=balanced",
        "--max_steps=1",
        f"--output_dir={tmp_path}",
    ]
    status, _, errors = command(*flags, "--config_overrides=phrase_size=4")
    assert (status, "so phrase_size cannot be 4" in errors) == (1, True)
    status, _, errors = command(*flags, "--config_overrides=hidden_size=8")
    assert (status, "configured without that feature" in errors) == (0, True)
    assert json.loads((tmp_path / "config.json").read_bytes())["phrase_size"] == 0


def test_prepared_data_trains_the_same_with_no_parser(train, command, monkeypatch):
    direct, prepared = results_of(train("sst")), train("sst", "--prepare_only")
    monkeypatch.setattr("hf_quasitree.text.parser.Parser.parse", None)
    assert (
        results_of(train("sst", f"--data={prepared} --per_device_train_batch_size=16"))["test_loss"]
        == direct["test_loss"]
    )
    assert "was prepared for sst with --task fine" in command("train", "sst", f"--data={prepared}", "--task=binary")[2]


@needs_data
@needs_spacy
@pytest.mark.slow
def test_real_data_with_spacy_teaches_a_builtin_parser(train, monkeypatch):
    files = " ".join(f"--{split}_file={DATA / 'sst' / 'dev.txt'}" for split in ("train", "validation", "test"))
    folder = train("sst", f"{files} --tree=dependency --parser=spacy --max_train_samples=300 --num_train_epochs=1")
    data = results_of(folder)["data"]
    assert (data["trees"], data["inference_parser"]) == ("spacy:en_core_web_sm", "builtin")
    assert f"{data['parser_agreement']['heads']:.1%}" in (folder / "README.md").read_text(encoding="utf-8")
    monkeypatch.setitem(sys.modules, "spacy", None)
    assert QuasiTreeTokenizer.from_pretrained(folder)("A good film.")["parents"].count(0) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sst --data=sample --config_overrides=hiden_size=3", "no field 'hiden_size'"),
        ("sst --data=sample --config_overrides=hidden_size", "name=value"),
        ("sst --data=sample --config_overrides=vocab_size=3", "cannot set vocab_size"),
        ("sst --data=sample --model=mcsm", "compares two texts"),
        ("sst --data=sample --task=entailment", "Choose fine or binary"),
        ("sst --data=sample --vectors=missing.txt", "--vectors missing.txt is not a file"),
        ("sst --data=sample --parser=spacy:no_such_model", "python -m spacy download no_such_model"),
        ("sst --data=sample --language=de", "builtin parser is for English"),
        ("sst --data=sample --distill_parser", "needs --parser stanza or spacy"),
        ("sst --data=sample --no_such_flag", "unrecognized arguments"),
        ("sst --data=./missing", "does not exist"),
        ("qqp --data=sample --optimizer_ladder=lion:1", "'lion:1'"),
    ],
)
def test_mistakes_get_one_clear_line(command, tmp_path, arguments, message):
    status, _, errors = command("train", *arguments.split(), f"--output_dir={tmp_path}")
    assert status == 1
    assert message in errors.splitlines()[-1]


def test_offline_with_no_arguments_names_the_remedies(command, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    status, _, errors = command("train", "qqp", f"--output_dir={tmp_path}")
    assert status == 1
    assert all(flag in errors for flag in ("--data", "--vectors", "--parser"))


def test_a_finished_checkpoint_is_not_overwritten(train, command):
    assert "--overwrite_output_dir" in command("train", "sst", "--data=sample", f"--output_dir={train('sst')}")[2]


def test_a_run_shows_one_bar_and_a_short_result(command, tmp_path):
    status, output, errors = command("train", "sst", "sample", *SMALL, f"--output_dir={tmp_path}")
    assert (status, output.startswith("test, "), "{" in output + errors) == (0, True, False)
    assert set(re.findall(r"([A-Za-z ]+): +\d+%\|", errors)) == {"Training"}
    assert "dev accuracy" in errors


def test_early_stopping_ends_the_run(train):
    folder = train(
        "sst", "--learning_rate=0 --embedding_learning_rate=0 --num_train_epochs=9 --early_stopping_patience=2"
    )
    assert results_of(folder)["epoch"] == 3


def test_callbacks_reach_the_trainer(tmp_path):
    rows = [{"text": f"It is {word} {n}", "label": word} for word in ("good", "bad") for n in range(10)]
    flags = {"vectors": "random", "config_overrides": {"embedding_size": 4, "hidden_size": 4}, "skip_baselines": True}
    stop = transformers.EarlyStoppingCallback(early_stopping_threshold=100)
    assert hf_quasitree.train(rows, callbacks=[stop], report_to=["none"], output_dir=tmp_path, **flags)["epoch"] == 2


@pytest.mark.parametrize("flag", ["--disable_tqdm=false", "--disable_tqdm=true"])
def test_a_run_finishes_when_nobody_reads_its_output(flag, tmp_path, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", buffering=1) as pipe:
        monkeypatch.setattr("sys.stdout", pipe)
        assert main(["train", "sst", "sample", *SMALL, flag, f"--output_dir={tmp_path}"]) == 0
    assert results_of(tmp_path)["epoch"] == 1


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt, 130, "--resume_from_checkpoint"), (BrokenPipeError(32, "Broken pipe"), 1, "pipe")],
)
def test_a_run_that_is_cut_off_says_so(error, status, message, command, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.Trainer.training_step", Mock(side_effect=error))
    found, _, errors = command("train", "sst", "sample", *SMALL, f"--output_dir={tmp_path}")
    assert (found, message in errors.splitlines()[-1]) == (status, True)


def test_help_imports_nothing_heavy(tmp_path):
    code = "import sys; sys.modules['torch'] = None; import hf_quasitree_launcher as l; l.main(['--help'])"
    assert "predict" in run_python("-c", code, cwd=tmp_path)

"""Programs written against a release keep working, and what it saved still opens. See released/README.md."""

import io
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
import torch
from helpers import ROOT, results_of, run_python, skip_unless
from transformers import AutoModel

from hf_quasitree import load

RELEASED = ROOT / "tests" / "released"
UPGRADE_STEPS = {"--licence": "--license"}
THIRD_UPGRADE_STEPS = {
    "--unique unique.csv": "--unique unique.csv --min_score 0.8",
    '"word_hashes", "word_scores"}': '"word_hashes", "word_scores", "word_characters"}',
    'output_dir="held"': 'output_dir="held", eval_strategy="epoch"',
}
"""Those of CHANGELOG.md that each program needs."""


def parts_of(name, upgrade_steps):
    source = (RELEASED / f"{name}.py").read_text(encoding="utf-8")
    for old, new in upgrade_steps.items():
        assert old in source
        source = source.replace(old, new)
    program = {"__file__": str(RELEASED / f"{name}.py"), "__name__": name}
    exec(compile(source, program["__file__"], "exec"), program)
    return program["PARTS"]


def last_logged(run):
    states = [json.loads(path.read_bytes()) for path in run.glob("*/trainer_state.json")]
    return max(states, key=lambda state: state["global_step"])["log_history"][-1]


SAVED = json.loads((RELEASED / "expected.json").read_bytes())


@pytest.mark.parametrize("part", parts_of("program", UPGRADE_STEPS), ids=lambda part: part.__name__)
@pytest.mark.slow
def test_a_program_for_the_first_release_still_works(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    part()


@pytest.mark.parametrize("part", parts_of("program_722e28f", THIRD_UPGRADE_STEPS), ids=lambda part: part.__name__)
@pytest.mark.slow
def test_a_program_for_the_third_release_still_works(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    part()


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.slow
def test_what_the_first_release_saved_is_finished(name, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "copy"))
    expected = SAVED[name]
    status, _, said = command(*expected["command"].split(), "--save_total_limit=2")  # So that its log stays.
    assert status == 0, said
    results = results_of(tmp_path / "copy" / expected["output_dir"])
    assert (results["data"]["label_names"], results["eval_samples"]) == (expected["labels"], expected["eval_samples"])
    if name.startswith("run"):
        assert re.search(r"Resuming from .*checkpoint-\d", said)
        assert last_logged(Path(name))["eval_loss"] == pytest.approx(expected["eval_loss"], abs=1e-4)
    else:  # A new run starts from random weights, which no release promises, so it need only learn.
        assert results["eval_accuracy"] == expected["eval_accuracy"]


SECOND_RELEASE = "dbdeb9d"
THIRD_RELEASE = "722e28f"
has_history = shutil.which("git") and not subprocess.run(["git", "cat-file", "-e", SECOND_RELEASE], cwd=ROOT).returncode


def unpack(release, folder):
    code = ["git", "archive", "--format=zip", release, "hf_quasitree", "hf_quasitree_launcher.py"]
    zipfile.ZipFile(io.BytesIO(subprocess.check_output(code, cwd=ROOT))).extractall(folder)


@skip_unless(has_history, "needs the git history, for the base of format 2")
@pytest.mark.slow
def test_what_the_second_release_began_from_its_base_is_finished(command, tmp_path, monkeypatch):
    """That base is too large to keep among the tests, so the release itself makes the folders."""
    unpack(SECOND_RELEASE, tmp_path / "release")
    rows = ROOT / "hf_quasitree/data/samples/intents.tsv"
    flags = ["--num_train_epochs=2", "--skip_baselines", "--text_noise=false"]  # No release promises its greetings.
    program = """
import sys, hf_quasitree, hf_quasitree_launcher as launcher
assert "release" in hf_quasitree.__file__
for ending in (["--output_dir=whole"], ["--output_dir=prepared", "--prepare_only"]):
    assert launcher.main(["train", "custom", *sys.argv[1:], *ending]) == 0
"""
    run_python("-c", program, rows, *flags, cwd=tmp_path, PYTHONPATH=str(tmp_path / "release"))
    monkeypatch.chdir(tmp_path)
    first_epoch = min(Path("whole").glob("checkpoint-*"), key=lambda step: int(step.name.split("-")[1]))
    shutil.copytree(first_epoch, Path("cut", first_epoch.name))

    resume = ["--output_dir=cut", "--resume_from_checkpoint=latest", "--save_total_limit=2"]
    status, _, said = command("train", "custom", rows, *flags, *resume)
    assert (status, "Resuming from" in said) == (0, True), said
    # The last step is saved before the stages of fitting, which are today's.
    whole, resumed = (last_logged(tmp_path / name) for name in ("whole", "cut"))
    assert resumed["eval_loss"] == pytest.approx(whole["eval_loss"], abs=1e-3)
    assert results_of(tmp_path / "cut")["test_accuracy"] >= results_of(tmp_path / "whole")["test_accuracy"]
    assert command("train", "custom", "prepared", *flags, "--output_dir=new")[0] == 0
    for folder in ("whole", "cut", "new"):
        assert load(folder).predict("I forgot my password")[0]["label"] == "sign in"
    assert command("train", "custom", rows, *flags, "--model_name_or_path=whole", "--output_dir=tuned")[0] == 0


SAMPLES = ROOT / "hf_quasitree" / "data" / "samples"
QUIET = "--text_noise=false"  # No release promises its greetings.
WITH_DEV = "--load_best_model_at_end=false"  # A flag that watches dev, so the run holds rows out.
THIRD_RUNS = {
    "held out": ["custom", SAMPLES / "sentiment.tsv", WITH_DEV, QUIET],
    "closed": ["custom", SAMPLES / "intents.tsv", "--vectors=random", "--config_overrides=embedding_size=8", WITH_DEV],
    "reranker": ["reranker", SAMPLES / "questions.tsv", WITH_DEV],
    "tagger": ["custom", SAMPLES / "assistant.jsonl", "--config_overrides=output_dropout=0"],
    "few rows": ["custom", SAMPLES / "intents.tsv", QUIET],
}
"""Today's code chooses other words for the second, and makes other rows for the third. The last has no dev split.

A tagger's two heads no longer share one mask of output dropout, so with that its random draws would differ.
"""
BRIEF = [
    "--max_steps=4",
    "--save_strategy=steps",
    "--save_steps=2",
    "--logging_strategy=steps",
    "--logging_steps=1",
    "--skip_baselines",
]


@pytest.fixture(scope="module")
def third_release(made_once):
    return made_once("third release", run_the_third_release)


def run_the_third_release(folder):
    """Has that release make each of the runs, and prepare the data of two."""
    unpack(THIRD_RELEASE, folder / "release")
    commands = [[*flags, f"--output_dir={name}"] for name, flags in THIRD_RUNS.items()]
    commands.append([*THIRD_RUNS["held out"], "--output_dir=prepared", "--prepare_only"])
    commands.append([*THIRD_RUNS["tagger"], "--output_dir=prepared tagger", "--prepare_only"])
    program = """
import json, sys, hf_quasitree, hf_quasitree_launcher as launcher
assert "release" in hf_quasitree.__file__
for command in json.loads(sys.argv[1]):
    assert launcher.main(["train", *command]) == 0
"""
    arguments = json.dumps([[*command, *BRIEF] for command in commands], default=str)
    run_python("-c", program, arguments, cwd=folder, PYTHONPATH=str(folder / "release"))


def logged_losses(step):
    return [
        log["loss"] for log in json.loads((step / "trainer_state.json").read_bytes())["log_history"] if "loss" in log
    ]


def encoder_weights(step):
    """As today's code opens them, less a base's tables, in which it no longer trains the rows that few texts use."""
    weights = AutoModel.from_pretrained(step).parameters()
    return torch.cat([weight.detach().flatten() for weight in weights if len(weight) < 10_000])


@skip_unless(has_history, "needs the git history, for the runs of format 3")
@pytest.mark.slow
@pytest.mark.parametrize("name", THIRD_RUNS)
def test_what_the_third_release_began_is_finished(name, third_release, command, tmp_path):
    shutil.copytree(third_release / name / "checkpoint-2", tmp_path / "checkpoint-2")
    status, _, said = command(
        "train", *THIRD_RUNS[name], *BRIEF, f"--output_dir={tmp_path}", "--resume_from_checkpoint=latest"
    )
    assert (status, "Resuming from" in said) == (0, True), said
    whole, resumed = results_of(third_release / name), results_of(tmp_path)
    assert (resumed["folds"], resumed["data"]["held_out"]) == (whole["folds"], whole["data"]["held_out"])
    assert (whole["folds"] > 0) == (name == "few rows")
    if WITH_DEV in THIRD_RUNS[name]:
        assert resumed["eval_loss"] == pytest.approx(whole["eval_loss"], rel=0.25)
    assert (tmp_path / "tokenizer.json").read_bytes() == (third_release / name / "tokenizer.json").read_bytes()
    assert load(tmp_path).labels == load(third_release / name).labels

    # The last step is saved before any stage of fitting, so later releases may add such stages.
    steps = third_release / name / "checkpoint-2", third_release / name / "checkpoint-4", tmp_path / "checkpoint-4"
    before, unbroken, found = map(logged_losses, steps)
    assert (found[:2], len(found)) == (before, 4)
    if name != "reranker":  # Whose last two steps have other rows.
        assert found == pytest.approx(unbroken, rel=0.01)
        before, unbroken, found = map(encoder_weights, steps)
        assert (found - unbroken).norm() < 0.1 * (unbroken - before).norm()  # With a fresh optimiser, about 1.


@skip_unless(has_history, "needs the git history, for the runs of format 3")
@pytest.mark.slow
def test_what_the_third_release_prepared_is_trained_on(third_release, command, tmp_path):
    assert command("train", "custom", third_release / "prepared", *BRIEF, WITH_DEV, f"--output_dir={tmp_path}")[0] == 0
    whole, new = results_of(third_release / "held out"), results_of(tmp_path)
    assert new["test_samples"] == whole["test_samples"]
    assert new["test_accuracy"] >= whole["test_accuracy"] - 0.15  # It starts from today's base, which may do better.


@skip_unless(has_history, "needs the git history, for the runs of format 3")
@pytest.mark.slow
def test_what_the_third_release_prepared_for_a_tagger_is_trained_on(third_release, command, tmp_path):
    flags = ["--max_steps=40", "--skip_baselines", f"--output_dir={tmp_path}"]
    status, _, said = command("train", "custom", third_release / "prepared tagger", *flags)
    assert status == 0, said
    whole, new = results_of(third_release / "tagger"), results_of(tmp_path)
    assert (new["test_samples"], new["data"]["label_names"]) == (whole["test_samples"], whole["data"]["label_names"])
    assert min(new["test_f1"], new["test_intent_accuracy"]) > 0.8
    (answer,) = load(tmp_path).predict(["Will it snow in Madrid tomorrow?"])
    spans = [(entity["text"], entity["label"]) for entity in answer["entities"]]
    assert (answer["label"], spans) == ("weather", [("Madrid", "city"), ("tomorrow", "date")])


@skip_unless(has_history, "needs the git history, for the runs of format 3")
@pytest.mark.slow
def test_what_the_third_release_began_from_a_teachers_pieces_is_finished(teachers, command, tmp_path):
    """Outside English, that release first made a small base of its own, here with other sizes than the packaged one."""
    unpack(THIRD_RELEASE, tmp_path / "release")
    flags = ["custom", SAMPLES / "intents.tsv", QUIET, *BRIEF]
    program = """
import sys, hf_quasitree, hf_quasitree_launcher as launcher
assert "release" in hf_quasitree.__file__
for ending in (["--output_dir=whole"], ["--output_dir=prepared", "--prepare_only"]):
    assert launcher.main(["train", *sys.argv[1:], *ending]) == 0
"""
    pieces = f"--vectors=pieces:{teachers.encoder}"
    run_python("-c", program, *flags, pieces, cwd=tmp_path, PYTHONPATH=str(tmp_path / "release"))
    shutil.copytree(tmp_path / "whole" / "checkpoint-2", tmp_path / "cut" / "checkpoint-2")
    status, _, said = command("train", *flags, f"--output_dir={tmp_path / 'cut'}", "--resume_from_checkpoint=latest")
    assert (status, "Resuming from" in said) == (0, True), said
    unbroken, found = (logged_losses(tmp_path / name / "checkpoint-4") for name in ("whole", "cut"))
    assert found == pytest.approx(unbroken, rel=0.05)

    status, _, said = command("train", "custom", tmp_path / "prepared", *BRIEF, f"--output_dir={tmp_path / 'new'}")
    assert status == 0, said
    assert load(tmp_path / "new").predict("I forgot my password")[0]["label"] == "sign in"
